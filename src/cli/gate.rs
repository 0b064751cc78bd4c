//! Reading the gate's files.

use anyhow::{Context, Result, ensure};
use clap::Args;
use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::client::hive::SUITE;
use crate::run::gate::{Gate, List};
use crate::util::{exit::usage, text::Excerpt};

const MAX_LIST_BYTES: u64 = 64 << 20;

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Gate")]
pub struct GateArgs {
    /// Tests whose failure leaves the run green: JSON, YAML by suite, or one name a line; repeatable
    #[arg(long, value_name = "FILE")]
    pub known_failures: Vec<PathBuf>,
    /// Make the run red if a known failure passes
    #[arg(long)]
    pub strict_known_failures: bool,
    /// Flaky tests, whose either outcome is green, in the same forms; repeatable
    #[arg(long, value_name = "FILE")]
    pub ignored: Vec<PathBuf>,
}

impl GateArgs {
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.known_failures.iter().chain(&self.ignored)
    }
}

pub fn load(args: &GateArgs) -> Result<Arc<Gate>> {
    let mut gate = Gate { strict: args.strict_known_failures, ..Gate::default() };
    for (option, files, sum) in [
        ("--known-failures", &args.known_failures, &mut gate.known),
        ("--ignored", &args.ignored, &mut gate.ignored),
    ] {
        for file in files {
            let given = format!("{option} {}", file.display());
            let list = read(file).and_then(|text| List::parse(&text));
            let list = list.context(given.clone()).map_err(usage)?;
            if !list.other_suites.is_empty() {
                let suites = Excerpt::of(list.other_suites.join(", "));
                gate.warnings
                    .push(format!("{given} has no suite {SUITE}. Its suites are: {suites}"));
            }
            list.entries().for_each(|(name, entry)| sum.insert(name, entry.clone()));
        }
    }
    Ok(Arc::new(gate))
}

/// The text of a list.
pub fn read(file: &Path) -> Result<String> {
    let text = std::io::read_to_string(File::open(file)?.take(MAX_LIST_BYTES + 1))?;
    ensure!(
        text.len() as u64 <= MAX_LIST_BYTES,
        "it is over the limit of {} MiB",
        MAX_LIST_BYTES >> 20
    );
    Ok(text)
}
