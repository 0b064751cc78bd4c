//! `make bench`: the figures of docs/performance.md. Every run must give the reference outcomes.

mod boot;
mod corpora;
mod process;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use std::{
    cell::Cell,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};
use tempfile::TempDir;
use wirex::corpus::fixture::Format;
use wirex::sync::condition::Condition;
use wirex::util::text::shell_command;

use self::process::{Cost, measure, median_wall};

/// The size of a fixture release.
const RELEASE_BYTES: u64 = 650_000_000;

#[derive(Parser)]
struct Args {
    wirex: PathBuf,
    /// The scripted client
    client: PathBuf,
    /// A folder with smoke.tar.gz, wide.tar.gz and verdicts/wide.tsv
    corpus: PathBuf,
    /// All of them by default
    parts: Vec<Part>,
    /// With a Hive, times are in boots too
    #[arg(long, env = "HIVE_SIMULATOR")]
    hive: Option<String>,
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
    HiveSmoke,
    HiveWide,
    HiveGroups,
    Scripted,
    SlowBoots,
    Tools,
}

struct Bench {
    args: Args,
    work: TempDir,
    wide: PathBuf,
    /// The latest measure of one boot, in seconds.
    boot: Cell<Option<f64>>,
}

fn row(measure: &str, value: String, floor: String, mark: &str) {
    println!("| {measure} | {value} | {floor} | {mark} |");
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

    println!("| Measure | WireX | Floor | Must reach |\n|---|---|---|---|");

    for part in Part::value_variants()
        .iter()
        .filter(|part| bench.args.parts.is_empty() || bench.args.parts.contains(part))
    {
        match (part, &bench.args.hive) {
            (Part::Startup, _) => bench.startup()?,
            (Part::Local, _) => bench.local()?,
            (Part::Conditions, _) => bench.conditions()?,
            (Part::HiveSmoke, Some(hive)) => bench.under_hive(hive, "smoke", "57 boots")?,
            (Part::HiveWide, Some(hive)) => bench.under_hive(hive, "wide", "950 boots")?,
            (Part::HiveGroups, Some(hive)) => bench.largest_groups(hive)?,
            (Part::HiveSmoke | Part::HiveGroups | Part::HiveWide, None) => {}
            (Part::Scripted, _) => bench.scripted()?,
            (Part::SlowBoots, _) => bench.slow_boots()?,
            (Part::Tools, _) => bench.tools()?,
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
    fn in_boots(&self, measure_name: &str, run: &mut Command, mark: &str) -> Result<Cost> {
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
        row(measure_name, value, shown(cost.others_cpu / cores()), mark);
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
            "0.7 ms",
        );
        row(
            &format!("Peak memory, {of}"),
            format!("{:.0} MiB", cost.peak_memory),
            String::new(),
            "128 MiB",
        );
        Ok(())
    }

    fn startup(&self) -> Result<()> {
        let listing = median_wall(9, |_| {
            Ok(measure(&mut self.run(&self.wide, &["--client", "geth", "--collect-only"]))?.wall)
        })?;
        row("`--collect-only` on wide", format!("{listing:.3} s"), String::new(), "0.1 s");
        let first_start = median_wall(9, |run| {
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
        row(
            "First client asked for, on wide",
            format!("{first_start:.3} s"),
            String::new(),
            "0.3 s",
        );
        Ok(())
    }

    fn local(&self) -> Result<()> {
        let name = "wide on local geth";
        let run = &mut self.run(&self.wide, &["--client", "geth", "--strict-known-failures"]);
        let plain = self.in_boots(name, run, "335 boots")?;
        self.own_cost(name, &plain)?;
        let more = measure(run.arg("--verify-serving"))?.wall / plain.wall - 1.0;
        let more = format!("{:+.0}% time", 100.0 * more);
        row("The same with `--verify-serving`", more, String::new(), "+25%");
        Ok(())
    }

    fn conditions(&self) -> Result<()> {
        let smoke = self.unpack("smoke")?;
        for name in Condition::ALL.map(Condition::name) {
            let options = ["--client", "geth", "-n", "1", "--condition", name];
            let cost = measure(&mut self.run(&smoke, &options))?;
            let (tests, starts) = (cost.tests()?, cost.starts()?);
            let value = format!("{:.3} s; {tests} tests, {starts} starts", cost.wall / tests);
            row(&format!("A test of smoke under {name}, one worker"), value, String::new(), "");
        }
        Ok(())
    }

    fn under_hive(&self, hive: &str, name: &str, mark: &str) -> Result<()> {
        let run = &mut self
            .run(&self.unpack(name)?, &["--hive-simulator", hive, "--strict-known-failures"]);
        let cost = self.in_boots(&format!("{name} under Hive"), run, mark)?;
        if name == "wide" {
            self.own_cost("wide under Hive", &cost)?;
        }
        Ok(())
    }

    fn largest_groups(&self, hive: &str) -> Result<()> {
        let input = self.path("largest");
        corpora::two_largest_groups(&self.wide, &input)?;
        let cost = measure(&mut self.run(&input, &["--hive-simulator", hive, "-n", "2"]))?;

        let per_test = |seconds: f64, cost: &Cost| {
            anyhow::Ok(format!("{:.1} ms", 1000.0 * seconds / cost.tests()?))
        };
        row(
            "The two largest groups under Hive, a test and worker",
            per_test(2.0 * cost.wall, &cost)?,
            per_test(2.0 * cost.others_cpu / cores(), &cost)?,
            "14 ms",
        );
        Ok(())
    }

    /// The command of a client that answers as the fixtures of `wide` say.
    fn scripted_client(&self, more: &[&str]) -> Result<String> {
        let verdicts = self.path("verdicts");
        fs::write(
            &verdicts,
            measure(Command::new(&self.args.client).arg("--prepare").arg(&self.wide))?.output,
        )?;
        let (client, verdicts) = (self.args.client.to_string_lossy(), verdicts.to_string_lossy());
        Ok(shell_command(
            &[&["exec", &client, "--scripted", "--verdicts", &verdicts], more].concat(),
        ))
    }

    fn scripted(&self) -> Result<()> {
        let client = self.scripted_client(&[])?;
        let busy = measure(&mut self.run(&self.wide, &["--client-cmd", &client, "-n", "16"]))?;
        let rates = format!(
            "{:.0} tests/s; {:.0} a second of WireX's CPU",
            busy.tests()? / busy.wall,
            busy.tests()? / busy.own_cpu
        );
        row("wide on the scripted client, 16 workers", rates, String::new(), "");
        let share = format!("{:.0}%", 100.0 * busy.busiest_thread_cpu / busy.own_cpu);
        row("Its share of WireX's CPU on the busiest thread", share, String::new(), "25%");
        let once = measure(&mut self.run(&self.wide, &["--client-cmd", &client]))?;
        corpora::ten_times(&self.wide, &self.path("tenfold"))?;
        let tenfold = measure(&mut self.run(&self.path("tenfold"), &["--client-cmd", &client]))?;
        let memory = format!(
            "{:.2} times ({:.0} MiB)",
            tenfold.peak_memory / once.peak_memory,
            tenfold.peak_memory
        );
        row("The same ten times over, peak memory", memory, String::new(), "1.5 times");
        let time =
            format!("{:.2} times", (tenfold.wall / tenfold.tests()?) / (once.wall / once.tests()?));
        row("The same ten times over, time a test", time, String::new(), "unchanged");
        Ok(())
    }

    /// A worker can wait for two starts at once, so 200% is the most.
    fn slow_boots(&self) -> Result<()> {
        let client = self.scripted_client(&["--boot-seconds", "5"])?;
        let cost = measure(
            &mut self.run(&self.wide, &["--client-cmd", &client, "-n", "16", "--shard", "1/3"]),
        )?;
        let busy = 100.0 * cost.starts()? * 5.0 / (16.0 * cost.wall);
        row(
            "16 workers on a third of wide with 5 s boots, starts under way a worker",
            format!("{busy:.0}% in {:.0} s", cost.wall),
            "200%".into(),
            "",
        );
        Ok(())
    }

    /// The floors are the transition tool's CPU time, and `tar`.
    fn tools(&self) -> Result<()> {
        let scenarios = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/scenarios");
        let fill =
            measure(self.wirex("fill").arg(scenarios).arg("--output").arg(self.path("filled")))?;
        row(
            "`fill` of the bundled scenarios",
            format!("{:.2} s", fill.wall),
            format!("{:.2} s", fill.others_cpu / cores()),
            "",
        );
        let archive = self.path("release.tar.gz");
        corpora::release_of(RELEASE_BYTES, &self.wide, &archive)?;
        let (cold, warm) = (self.cache(&archive, "cold")?, self.cache(&archive, "cold")?);
        fs::create_dir(self.path("untarred"))?;
        let tar = measure(
            Command::new("tar")
                .arg("xzf")
                .arg(&archive)
                .arg("-C")
                .arg(self.path("untarred"))
                .arg(format!("fixtures/{}", Format::EngineX.folder())),
        )?;
        let measure =
            format!("`cache` of a {} MB archive; again", fs::metadata(&archive)?.len() / 1_000_000);
        row(
            &measure,
            format!("{:.2} s; {:.2} s", cold.wall, warm.wall),
            format!("{:.2} s with `tar`", tar.wall),
            "",
        );
        Ok(())
    }
}
