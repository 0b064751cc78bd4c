//! Runs on geth's Hive image.

use anyhow::Result;

use crate::{
    Bench, cores, corpora,
    process::{Cost, measure, median},
    row,
};

impl Bench {
    pub fn hive_smoke(&self, hive: &str) -> Result<()> {
        let smoke = self.unpack("smoke")?;
        let under_hive = || self.run(&smoke, &["--hive-simulator", hive]);
        self.in_boots("smoke under Hive", &mut under_hive())?;
        let on_image = || self.run(&smoke, &["--client-image", &self.args.image]);
        self.in_boots("smoke with `--client-image`", &mut on_image())?;
        // In turns, because the machine's speed drifts.
        let ratio =
            median(3, |_| Ok(measure(&mut under_hive())?.wall / measure(&mut on_image())?.wall))?;
        row("The same, median of three", format!("{ratio:.2} times as fast"), "Hive".into());
        Ok(())
    }

    pub fn hive_wide(&self, hive: &str) -> Result<()> {
        let name = "wide under Hive";
        let run = &mut self.run(&self.wide, &["--hive-simulator", hive, "--strict-known-failures"]);
        self.own_cost(name, &self.in_boots(name, run)?)
    }

    pub fn largest_groups(&self, hive: &str) -> Result<()> {
        let input = self.path("largest");
        corpora::two_largest_groups(&self.wide, &input)?;
        let cost = measure(&mut self.run(&input, &["--hive-simulator", hive, "-n", "2"]))?;

        let per_test = |seconds: f64, cost: &Cost| {
            anyhow::Ok(format!("{:.1} ms", 1000.0 * seconds / cost.tests()?))
        };
        row(
            "The two largest groups under Hive, a test and worker",
            per_test(2.0 * cost.wall, &cost)?,
            format!("a floor of {}", per_test(2.0 * cost.others_cpu / cores(), &cost)?),
        );
        Ok(())
    }
}
