//! `make bench`: the figures of docs/performance.md. Every run on geth must give the reference outcomes.

mod boot;
mod containers;
mod corpora;
mod files;
mod local;
mod presets;
mod process;
mod records;
mod scripted;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use std::{
    cell::Cell,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use tempfile::TempDir;

use self::process::{Cost, measure};

#[derive(Parser)]
struct Args {
    wirex: PathBuf,
    /// The scripted client
    client: PathBuf,
    /// A folder with smoke.tar.gz, wide.tar.gz and verdicts/wide.tsv
    corpus: PathBuf,
    /// All of them by default
    parts: Vec<Part>,
    /// A Hive in dev mode with geth. With it, times are in boots too
    #[arg(long, env = "HIVE_SIMULATOR")]
    hive: Option<String>,
    /// The image that this Hive has built for geth
    #[arg(long, default_value = "hive/clients/go-ethereum:latest")]
    image: String,
    /// reth=PATH, besu=PATH or erigon=PATH, to compare with the flags of its Hive wrapper
    #[arg(long)]
    preset: Vec<String>,
    #[arg(long, default_value = "auto")]
    workers: String,

    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Startup,
    Local,
    Conditions,
    Presets,
    HiveSmoke,
    HiveWide,
    HiveGroups,
    Scripted,
    SlowBoots,
    Tools,
    Report,
    Genesis,
}

struct Bench {
    args: Args,
    work: TempDir,
    wide: PathBuf,
    /// The latest measure of one boot, in seconds.
    boot: Cell<Option<f64>>,
}

fn row(measure: &str, value: String, reference: String) {
    println!("| {measure} | {value} | {reference} |");
}

fn main() -> Result<()> {
    let mut bench = Bench {
        args: Args::parse(),
        work: TempDir::new()?,
        wide: PathBuf::new(),
        boot: Cell::default(),
    };
    bench.wide = bench.unpack("wide")?;
    let verdicts = fs::read_to_string(bench.args.corpus.join("verdicts/wide.tsv"))?;
    let failures = verdicts
        .lines()
        .filter(|line| line.starts_with("failed"))
        .filter_map(|line| line.rsplit('\t').next());
    fs::write(bench.path("known.txt"), failures.collect::<Vec<_>>().join("\n"))?;

    fs::write(bench.path("all.txt"), "*")?;

    println!("| Measure | WireX | Compared with |\n|---|---|---|");

    for part in Part::value_variants()
        .iter()
        .filter(|part| bench.args.parts.is_empty() || bench.args.parts.contains(part))
    {
        match (part, &bench.args.hive) {
            (Part::Startup, _) => bench.startup()?,
            (Part::Local, _) => bench.local()?,
            (Part::Conditions, _) => bench.conditions()?,
            (Part::Presets, _) => bench.presets()?,
            (Part::HiveSmoke, Some(hive)) => bench.hive_smoke(hive)?,
            (Part::HiveWide, Some(hive)) => bench.hive_wide(hive)?,
            (Part::HiveGroups, Some(hive)) => bench.largest_groups(hive)?,
            (Part::HiveSmoke | Part::HiveGroups | Part::HiveWide, None) => {}
            (Part::Scripted, _) => bench.scripted()?,
            (Part::SlowBoots, _) => bench.slow_boots()?,
            (Part::Tools, _) => bench.tools()?,
            (Part::Report, _) => bench.report()?,
            (Part::Genesis, _) => bench.genesis()?,
        }
    }
    Ok(())
}

/// A floor is the CPU time of everything but WireX, spread over these.
fn cores() -> f64 {
    std::thread::available_parallelism().map_or(1, usize::from) as f64
}

impl Bench {
    fn path(&self, name: &str) -> PathBuf {
        self.work.path().join(name)
    }

    fn wirex(&self, command: &str) -> Command {
        let mut wirex = Command::new(&self.args.wirex);
        wirex.arg(command);
        wirex
    }

    fn cache(&self, archive: &Path, folder: &str) -> Result<Cost> {
        measure(
            self.wirex("cache")
                .arg("--input")
                .arg(archive)
                .arg("--cache-folder")
                .arg(self.path(folder))
                .stderr(Stdio::null()),
        )
    }

    fn unpack(&self, name: &str) -> Result<PathBuf> {
        Ok(self
            .cache(&self.args.corpus.join(format!("{name}.tar.gz")), "cache")?
            .output
            .trim()
            .into())
    }

    fn run(&self, input: &Path, more: &[&str]) -> Command {
        let mut run = self.wirex("run");
        run.arg("--input")
            .arg(input)
            .arg("--log-to")
            .arg(self.path("logs"))
            .arg("--known-failures")
            .arg(self.path("known.txt"));
        run.args(["-q", "-n", &self.args.workers]).args(more);
        run
    }

    /// Prints the row of a whole run. The machine's speed drifts, so a boot is measured on both sides of it.
    fn in_boots(&self, measure_name: &str, run: &mut Command) -> Result<Cost> {
        let boot = || self.args.hive.as_deref().map(boot::seconds).transpose();
        let before = self.boot.get().map_or_else(boot, |latest| Ok(Some(latest)))?;
        let cost = measure(run)?;
        self.boot.set(boot()?);
        let boot = before.zip(self.boot.get()).map(|(before, after)| before.midpoint(after));
        let shown = |seconds: f64| match boot {
            Some(boot) => format!("{:.0} boots ({seconds:.1} s)", seconds / boot),
            None => format!("{seconds:.1} s"),
        };
        let unit = boot.map_or(String::new(), |boot| format!("; a boot is {boot:.3} s"));
        let value = format!("{}; {} starts{unit}", shown(cost.wall), cost.starts()?);
        row(measure_name, value, format!("a floor of {}", shown(cost.others_cpu / cores())));
        Ok(cost)
    }

    fn own_cost(&self, of: &str, cost: &Cost) -> Result<()> {
        row(
            &format!("Simulator CPU a test, {of}"),
            format!(
                "{:.2} ms, {:.2} of it in the kernel",
                1000.0 * cost.own_cpu / cost.tests()?,
                1000.0 * cost.own_kernel_cpu / cost.tests()?
            ),
            String::new(),
        );
        row(&format!("Peak memory, {of}"), format!("{:.0} MiB", cost.peak_memory), String::new());
        Ok(())
    }
}
