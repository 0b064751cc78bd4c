//! `make bench`: the figures of docs/performance.md. Every run must give the reference outcomes.

mod boot;
mod corpora;
mod process;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};
use tempfile::TempDir;
use wirex::text::shell_command;

use self::process::{Cost, measure, median_wall};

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
    /// The archive that `cache` unpacks [default: wide]
    #[arg(long)]
    tarball: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Startup,
    Local,
    HiveSmoke,
    HiveGroups,
    HiveWide,
    Scripted,
    SlowBoots,
    Tools,
}

struct Bench {
    args: Args,
    work: TempDir,
    wide: PathBuf,
    /// In seconds, if there is a Hive.
    boot: Option<f64>,
}

fn row(measure: &str, value: String, floor: String, mark: &str) {
    println!("| {measure} | {value} | {floor} | {mark} |");
}

fn main() -> Result<()> {
    let mut bench =
        Bench { args: Args::parse(), work: TempDir::new()?, wide: PathBuf::new(), boot: None };
    bench.wide = bench.unpack("wide")?;
    let verdicts = fs::read_to_string(bench.args.corpus.join("verdicts/wide.tsv"))?;
    let failures = verdicts
        .lines()
        .filter(|line| line.starts_with("failed"))
        .filter_map(|line| line.rsplit('\t').next());
    fs::write(bench.path("known.txt"), failures.collect::<Vec<_>>().join("\n"))?;
    bench.boot = bench.args.hive.as_deref().map(boot::seconds).transpose()?;

    println!("| Measure | WireX | Floor | Must reach |\n|---|---|---|---|");
    row(
        "One boot",
        bench.boot.map_or("needs HIVE_SIMULATOR".into(), |boot| format!("{boot:.3} s")),
        String::new(),
        "",
    );
    for part in Part::value_variants()
        .iter()
        .filter(|part| bench.args.parts.is_empty() || bench.args.parts.contains(part))
    {
        match (part, &bench.args.hive) {
            (Part::Startup, _) => bench.startup()?,
            (Part::Local, _) => bench.local()?,
            (Part::HiveSmoke, Some(hive)) => bench.under_hive(hive, "smoke", "57 boots")?,
            (Part::HiveGroups, Some(hive)) => bench.largest_groups(hive)?,
            (Part::HiveWide, Some(hive)) => bench.under_hive(hive, "wide", "950 boots")?,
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

    fn in_boots(&self, seconds: f64) -> String {
        self.boot.map_or(format!("{seconds:.1} s"), |boot| {
            format!("{:.0} boots ({seconds:.1} s)", seconds / boot)
        })
    }

    fn own_cost(&self, of: &str, cost: &Cost) -> Result<()> {
        row(
            &format!("Simulator CPU a test, {of}"),
            format!("{:.2} ms", 1000.0 * cost.own_cpu / cost.tests()?),
            String::new(),
            "1 ms",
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
        let cost =
            measure(&mut self.run(&self.wide, &["--client", "geth", "--strict-known-failures"]))?;
        row(
            "wide on local geth",
            self.in_boots(cost.wall),
            self.in_boots(cost.others_cpu / cores()),
            "335 boots",
        );
        self.own_cost("wide on local geth", &cost)
    }

    fn under_hive(&self, hive: &str, name: &str, mark: &str) -> Result<()> {
        let cost = measure(
            &mut self
                .run(&self.unpack(name)?, &["--hive-simulator", hive, "--strict-known-failures"]),
        )?;
        row(
            &format!("{name} under Hive"),
            self.in_boots(cost.wall),
            format!("{}; {} starts", self.in_boots(cost.others_cpu / cores()), cost.starts()?),
            mark,
        );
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
        let once = measure(&mut self.run(&self.wide, &["--client-cmd", &client]))?;
        let rates = format!(
            "{:.0} tests/s; {:.0} a second of WireX's CPU",
            once.tests()? / once.wall,
            once.tests()? / once.own_cpu
        );
        row("wide on the scripted client", rates, String::new(), "");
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
        let archive =
            self.args.tarball.clone().unwrap_or_else(|| self.args.corpus.join("wide.tar.gz"));
        let (cold, warm) = (self.cache(&archive, "cold")?, self.cache(&archive, "cold")?);
        fs::create_dir(self.path("untarred"))?;
        let tar = measure(
            Command::new("tar").arg("xzf").arg(&archive).arg("-C").arg(self.path("untarred")),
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
