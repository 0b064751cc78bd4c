//! The command line.

use clap::{Args, Parser, Subcommand};
use std::{ffi::OsString, path::PathBuf};

use super::{
    gate::GateArgs, input::InputArgs, output::OutputArgs, reports::ReportFiles, source::SourceArgs,
};
use crate::fill::FillArgs;
use crate::run::plan::schedule::Shard;
use crate::sync::options::Options;

const MAX_WORKERS: usize = 1024;

const EXAMPLES: &str = "\
Examples:
  wirex run --client geth --input bundled
  wirex run --client geth --input tests@v21.0.2 -n auto --sim.limit '.*fork_Osaka'
  HIVE_SIMULATOR=http://127.0.0.1:3000 wirex --input ./fixtures -n 4
  wirex run --client-cmd ./start.sh --shard 1/4 --results out-1 --known-failures known.txt

Exit codes:
  0 green, 1 failures or errors, 2 interrupted, 3 internal error, 4 bad usage or input,
  5 nothing selected or everything skipped";

/// Makes an Ethereum execution client full-sync consensus tests from a mock devp2p peer.
///
/// Without a command, `run` is meant.
#[derive(Debug, Parser)]
#[command(name = "wirex", version, args_override_self = true, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run fixtures against a client
    #[command(after_help = EXAMPLES)]
    Run(Box<RunArgs>),
    /// Turn YAML scenarios into fixtures
    #[command(after_help = "Example:\n  wirex fill my-chain.yaml --output filled")]
    Fill(FillArgs),
    /// Run one failure again, from its evidence alone
    #[command(
        after_help = "Examples:\n  wirex repro out/evidence/00012-test_x --client geth\n  wirex repro out/evidence/00012-test_x --attach"
    )]
    Repro(Box<ReproArgs>),
    /// Merge shards, apply the gate, compare runs and write reports
    #[command(
        after_help = "Example:\n  wirex report out-* --known-failures known.txt --baseline yesterday --html report.html"
    )]
    Report(ReportArgs),
    /// Download and unpack fixtures, and print their path
    #[command(after_help = "Example:\n  wirex cache --input tests@v21.0.2")]
    Cache(InputArgs),
    /// List the client containers that a dead run left
    Clean {
        /// Remove them
        #[arg(long)]
        force: bool,
    },
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(wirex completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub source: SourceArgs,
    #[command(flatten)]
    pub select: SelectArgs,
    #[command(flatten)]
    pub schedule: ScheduleArgs,
    #[command(flatten)]
    pub options: Options,
    #[command(flatten)]
    pub gate: GateArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    /// Run only what the record in --results lacks, and its errors
    #[arg(long, requires = "results", help_heading = "Results")]
    pub resume: bool,
    /// Accepted for existing jobs; WireX never matches exceptions
    #[arg(long, value_name = "NAMES", hide = true)]
    pub disable_strict_exception_matching: Option<String>,
    /// Accepted for existing jobs; a group always stays together
    #[arg(long, value_parser = ["loadgroup"], hide = true)]
    pub dist: Option<String>,
}

#[derive(Debug, Args)]
pub struct ReproArgs {
    /// One failure's folder, below `evidence` in a run's results
    pub evidence_dir: PathBuf,
    #[command(flatten)]
    pub source: SourceArgs,
    /// Wait for a client that you start, and never time out
    #[arg(long, group = "source", help_heading = "Clients")]
    pub attach: bool,
    /// Each that is given replaces the failed run's.
    #[command(flatten)]
    pub options: Options,
    #[command(flatten)]
    pub output: OutputArgs,
}

#[derive(Debug, Args)]
pub struct ReportArgs {
    /// The results of runs or shards; every record below each folder is read
    #[arg(required = true)]
    pub results_dir: Vec<PathBuf>,
    /// Show what changed since this run, or this folder of shards
    #[arg(long, value_name = "RESULTS_DIR")]
    pub baseline: Vec<PathBuf>,
    #[command(flatten)]
    pub files: ReportFiles,
    /// Print every list whole
    #[arg(short, long)]
    pub verbose: bool,
    #[command(flatten)]
    pub gate: GateArgs,
    /// Write or update this JSON list from the results
    #[arg(long, value_name = "FILE", help_heading = "Gate")]
    pub update_known_failures: Option<PathBuf>,
}

// A filter is a list only so that a second value can be refused. Elsewhere the last value wins.
#[derive(Debug, Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectArgs {
    /// A regex matched from the start of the test name, id:TEXT, or collectonly[:…] [default: HIVE_TEST_PATTERN]
    #[arg(long = "sim.limit", value_name = "PATTERN", conflicts_with = "regex")]
    pub limit: Vec<String>,
    /// A regex matched from the start of the test name
    #[arg(long)]
    pub regex: Vec<String>,
    /// Parts of the test name, joined by and, or, not
    #[arg(short = 'k', value_name = "EXPRESSION")]
    pub keywords: Vec<String>,
    /// Forks and formats, joined by and, or, not
    #[arg(short = 'm', value_name = "EXPRESSION")]
    pub markers: Vec<String>,
    /// Only the tests that failed or erred in these results
    #[arg(long, value_name = "RESULTS_DIR")]
    pub failed: Vec<PathBuf>,
    /// Part I of N, balanced by cost
    #[arg(long, value_name = "I/N")]
    pub shard: Vec<Shard>,
    /// Print the test names, and start no client
    #[arg(long, aliases = ["co", "collectonly"])]
    pub collect_only: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Scheduling")]
pub struct ScheduleArgs {
    /// Workers, or auto [default: HIVE_PARALLELISM, else 1]
    #[arg(short = 'n', long = "numprocesses", value_name = "N", value_parser = workers)]
    pub workers: Option<usize>,
    /// Stop after the first failure
    #[arg(short = 'x', long)]
    pub exitfirst: bool,
    /// Stop after N failures; 0 never stops
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub maxfail: usize,
    /// Start the next client early while the CPU is idle (the default)
    #[arg(long, overrides_with = "no_pipeline_client_start")]
    pub pipeline_client_start: bool,
    /// Never start a client early
    #[arg(long)]
    pub no_pipeline_client_start: bool,
}

/// The last value of an option with these `names`, in a command line that does not parse.
pub fn unparsed_value<'a>(args: &'a [OsString], names: &[&str]) -> Option<&'a str> {
    let words: Vec<_> = args.iter().filter_map(|arg| arg.to_str()).collect();
    words.iter().enumerate().rev().find_map(|(at, word)| match word.split_once('=') {
        Some((name, value)) => names.contains(&name).then_some(value),
        None => names.contains(word).then(|| words.get(at + 1).copied().unwrap_or_default()),
    })
}

/// Reads `-n`. pytest's 0, for no workers, runs one test at a time too.
pub fn workers(text: &str) -> Result<usize, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "auto" | "logical" => Ok(std::thread::available_parallelism().map_or(1, usize::from)),
        number => {
            let number = number.parse().ok().filter(|&number| number <= MAX_WORKERS);
            number
                .map(|number: usize| number.max(1))
                .ok_or(format!("expected auto, or a number up to {MAX_WORKERS}"))
        }
    }
}
