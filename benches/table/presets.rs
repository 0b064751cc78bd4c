//! `--client reth`, `besu` and `erigon`, against the same binary with its Hive wrapper's flags.

use anyhow::{Context, Result, bail};
use std::path::Path;

use crate::{
    Bench, corpora,
    process::{Cost, measure},
    records, row,
};

/// Leaving out a test that a bug fails can make the next one fail.
const MAX_ROUNDS: usize = 6;

impl Bench {
    pub fn presets(&self) -> Result<()> {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/table/wrapper-flags.sh");
        for preset in &self.args.preset {
            let (name, binary) = preset.split_once('=').context("--preset takes NAME=PATH")?;
            let input = self.path(name);
            let own = self.leave_out_failures(preset, &input)?;
            let mut run = self.excused_run(&input, &format!("{name}={}", script.display()));
            let wrapper = measure(run.env("BENCH_CLIENT", name).env("BENCH_BINARY", binary))?;
            let shown = |cost: &Cost| {
                let (passed, starts) = (cost.count(" passed")?, cost.starts()?);
                anyhow::Ok(format!("{:.1} s, {passed} passed, {starts} starts", cost.wall))
            };
            row(
                &format!("smoke on `--client {name}`, without its failures"),
                format!("{:.2} times as fast; {}", wrapper.wall / own.wall, shown(&own)?),
                format!("its wrapper's flags: {}", shown(&wrapper)?),
            );
        }
        Ok(())
    }

    /// No failure of this run is diagnosed, or ends the benchmark.
    fn excused_run(&self, input: &Path, client: &str) -> std::process::Command {
        let mut run = self.run(input, &["--client", client, "--ignored"]);
        run.arg(self.path("all.txt"));
        // Only the tests that are left out reach these limits.
        run.args(["--wirex-sync-timeout", "20", "--wirex-verdict-grace", "8"]);
        run
    }

    /// Makes `input` the tests of smoke that the client passes, and returns what they cost.
    fn leave_out_failures(&self, client: &str, input: &Path) -> Result<Cost> {
        let (smoke, mut failed) = (self.unpack("smoke")?, Vec::<String>::new());
        for round in 0..MAX_ROUNDS {
            corpora::filtered(&smoke, input, |id| !failed.iter().any(|name| name.starts_with(id)))?;
            let results = input.with_extension(round.to_string());
            let cost = measure(self.excused_run(input, client).arg("--results").arg(&results))?;
            let (before, tests) = (failed.len(), records::read(&results)?);
            let failures = tests.iter().filter(|test| test["outcome"] == "failed");
            failed.extend(failures.filter_map(|test| Some(test["name"].as_str()?.to_owned())));
            if failed.len() == before {
                return Ok(cost);
            }
        }
        bail!("{client} still fails tests after {MAX_ROUNDS} runs")
    }
}
