//! Runs on a local geth.

use anyhow::{Context, Result, ensure};
use std::{
    path::Path,
    process::Stdio,
    time::{Duration, Instant},
};
use wirex::sync::{condition::Condition, trace::START_CLIENT};
use wirex::util::text::shell_command;

use crate::{
    Bench, cores,
    process::{measure, median},
    records, row,
};

impl Bench {
    pub fn startup(&self) -> Result<()> {
        let listing = median(9, |_| {
            Ok(measure(&mut self.run(&self.wide, &["--client", "geth", "--collect-only"]))?.wall)
        })?;
        row("`--collect-only` on wide", format!("{listing:.3} s"), String::new());
        let first_start = median(9, |run| {
            let mark = self.path(&format!("asked-{run}"));
            let client = format!(": > {}", shell_command(&[mark.to_string_lossy()]));
            let began = Instant::now();
            let mut wirex = self
                .run(&self.wide, &["--client-cmd", &client, "-x"])
                .stdout(Stdio::null())
                .spawn()?;
            while !mark.exists() {
                ensure!(wirex.try_wait()?.is_none() || mark.exists(), "no client was asked for");
                std::thread::sleep(Duration::from_millis(2));
            }
            let asked = began.elapsed().as_secs_f64();
            wirex.wait().map(|_| asked).map_err(Into::into)
        })?;
        row("First client asked for, on wide", format!("{first_start:.3} s"), String::new());
        Ok(())
    }

    pub fn local(&self) -> Result<()> {
        let name = "wide on local geth";
        let run = &mut self.run(&self.wide, &["--client", "geth", "--strict-known-failures"]);
        let plain = self.in_boots(name, run)?;
        self.own_cost(name, &plain)?;
        let more = measure(run.arg("--verify-serving"))?.wall / plain.wall - 1.0;
        row(
            "The same with `--verify-serving`",
            format!("{:+.0}% time", 100.0 * more),
            String::new(),
        );
        Ok(())
    }

    pub fn conditions(&self) -> Result<()> {
        let smoke = self.unpack("smoke")?;
        let start = self.start_seconds(&smoke)?;
        row("A start of geth, on smoke", format!("{start:.3} s"), String::new());
        for name in Condition::ALL.map(Condition::name) {
            let options = ["--client", "geth", "-n", "1", "--condition", name];
            let cost = measure(&mut self.run(&smoke, &options))?;
            let (tests, starts) = (cost.tests()?, cost.starts()?);
            let shown = |seconds: f64| {
                format!("{:.3} s, or {:.2} starts", seconds / tests, seconds / tests / start)
            };
            row(
                &format!("A test of smoke under {name}, one worker"),
                format!("{}; {tests} tests on {starts} clients", shown(cost.wall)),
                format!("a floor of {}", shown(cost.others_cpu / cores())),
            );
        }
        Ok(())
    }

    /// The mean time until a fresh geth answers, while nothing else runs.
    fn start_seconds(&self, input: &Path) -> Result<f64> {
        let results = self.path("starts");
        let options =
            ["--client", "geth", "-n", "1", "--no-pipeline-client-start", "--timing-data"];
        let cost = measure(self.run(input, &options).arg("--results").arg(&results))?;
        let mut seconds = 0.0;
        for test in records::read(&results)? {
            let phases = test["timing_data"].as_str().unwrap_or_default().lines();
            for time in phases.filter_map(|line| line.trim().strip_prefix(START_CLIENT)) {
                seconds += time.trim_start_matches(": ").parse::<f64>().context(START_CLIENT)?;
            }
        }
        Ok(seconds / cost.starts()?)
    }
}
