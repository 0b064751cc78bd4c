//! Reading the gate's files.

use anyhow::{Context, Result, ensure};
use clap::Args;
use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::run::gate::{Gate, List};
use crate::util::exit::usage;

const MAX_LIST_BYTES: u64 = 64 << 20;

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Gate")]
pub struct GateArgs {
    /// Tests whose failure leaves the run green: JSON, YAML by suite, or one name a line
    #[arg(long, value_name = "FILE")]
    pub known_failures: Option<PathBuf>,
    /// Make the run red if a known failure passes
    #[arg(long)]
    pub strict_known_failures: bool,
    /// Flaky tests, whose either outcome is green, in the same forms
    #[arg(long, value_name = "FILE")]
    pub ignored: Option<PathBuf>,
}

pub fn load(args: &GateArgs) -> Result<Arc<Gate>> {
    let list = |option: &str, file: Option<&Path>| match file {
        Some(file) => {
            read(file).with_context(|| format!("{option} {}", file.display())).map_err(usage)
        }
        None => Ok(List::default()),
    };
    Ok(Arc::new(Gate {
        known: list("--known-failures", args.known_failures.as_deref())?,
        ignored: list("--ignored", args.ignored.as_deref())?,
        strict: args.strict_known_failures,
    }))
}

fn read(file: &Path) -> Result<List> {
    let text = std::io::read_to_string(File::open(file)?.take(MAX_LIST_BYTES + 1))?;
    ensure!(
        text.len() as u64 <= MAX_LIST_BYTES,
        "it is over the limit of {} MiB",
        MAX_LIST_BYTES >> 20
    );
    List::parse(&text)
}
