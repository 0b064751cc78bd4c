//! What `run` and `repro` share: from selected tests, through the runner, to reports and an exit code.

use anyhow::{Context, Result, anyhow};
use futures_util::FutureExt;
use std::{collections::HashSet, panic::AssertUnwindSafe, path::Path, sync::Arc, time::Instant};
use tokio_util::sync::CancellationToken;
use xxhash_rust::xxh3::Xxh3;

use super::{
    args::OutputArgs,
    output::{Places, report, start_logging},
    source::Source,
    variable,
};
use crate::{
    corpus,
    event::{Outcome, Sink},
    evidence::Evidence,
    exit::Exit,
    gate::Gate,
    input::Fixtures,
    launch::Client,
    logging,
    plan::{
        Test,
        schedule::{self, Shard, Unit},
        select::LeftOut,
    },
    record::{self, Corpus, Header, Recorder, Selected},
    report::{
        summary,
        terminal::{Terminal, Verbosity, say},
    },
    runner::{self, Config, Parts},
};

/// Selected tests, and how to run them.
pub struct Job {
    /// Of all shards.
    pub tests: Vec<Test>,
    /// Whether each client gets all tests as they stand, not as the schedule orders them.
    pub keeps_order: bool,
    pub shard: Shard,
    pub left_out: LeftOut,
    pub filters: Vec<String>,
    pub clients: Vec<Client>,
    /// An `--input` that gives these fixtures.
    pub input: String,
    pub fixtures: Option<Fixtures>,
    pub config: Config,
    pub gate: Arc<Gate>,
    pub resume: bool,
}

/// How a job ended, if nothing cut it short.
pub struct Finished {
    pub exit: Exit,
    /// Why it is not green, if no test that failed in this run shows that.
    pub unexplained: Option<String>,
}

impl Finished {
    pub fn nothing_ran(why: &str) -> Finished {
        Finished { exit: Exit::NothingRan, unexplained: Some(why.into()) }
    }
}

/// Runs `job`, and ends Hive's suite however it ends, a panic included.
pub async fn concluding(
    source: &Source,
    job: impl Future<Output = Result<Finished>>,
) -> Result<Exit> {
    let finished = AssertUnwindSafe(job)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(anyhow!("WireX panicked")));
    let unexplained = finished
        .as_ref()
        .map_or_else(|why| Some(format!("{why:#}")), |finished| finished.unexplained.clone());
    let concluded = source.conclude(unexplained.as_deref()).await;
    if let (Err(_), Err(also)) = (&finished, &concluded) {
        crate::console::complain(&format!("wirex: {also:#}"));
    }
    let exit = finished?.exit;
    concluded.map(|()| exit)
}

pub async fn execute(
    mut job: Job,
    source: &Source,
    output: &OutputArgs,
    interrupt: &CancellationToken,
) -> Result<Finished> {
    let began = Instant::now();
    let (header, mut tests) = header_and_shard(&mut job)?;
    let places = Places::create(output, &header)?;
    let verbosity = start_logging(output, &places.log)?;

    let (mut done, mut old_red) = (HashSet::new(), 0);
    let recorder = if job.resume && places.results.join(record::FILE).exists() {
        Recorder::resume(&places.results, &header, |result| {
            done.insert(result.index);
            old_red += usize::from(result.outcome.is_red());
            Ok(())
        })
    } else {
        Recorder::create(&places.results, &header)
    };
    let recorder: Arc<dyn Sink> = Arc::new(recorder?);
    tests.retain(|test| !done.contains(&test.index));
    let total = tests.len();
    let units = units(tests, &job);

    let Job { config, gate, clients, .. } = &job;
    if verbosity != Verbosity::Quiet {
        say(&opening(&job, &header, source, &places, done.len()))?;
    }
    let rerun = source.rerun(&job.input, &config.options)?;
    let (launcher, hive) = source.open(clients, &rerun, &config.options).await?;
    let terminal: Arc<dyn Sink> = Arc::new(Terminal::new(total, gate.clone(), verbosity)?);
    // A result that Hive never got stays out of the record, so that `--resume` runs it again.
    let sinks = hive.into_iter().chain([recorder, terminal]).collect();
    let evidence = Evidence::in_results(&places.results);
    let parts = Parts {
        config: config.clone(),
        launcher: launcher.clone(),
        sinks,
        gate: gate.clone(),
        evidence,
        rerun,
    };
    let ended = runner::run(parts, units, interrupt).await;
    crate::console::BAR.finish_and_clear();
    let ended = ended.and_then(|ending| logging::check().map(|()| ending));
    let shut_down = launcher.shutdown().await.context("cannot stop every client");
    let ended = match ended {
        // A refused resume leaves the reports of its record as they are.
        Err(refusal) if Exit::of(&refusal) == Exit::Usage => return Err(refusal),
        ended => ended.and_then(|ending| shut_down.map(|()| ending)),
    };
    let reviewed = report(&ended, gate, output, &places, began);
    ended?;
    let review = reviewed?;
    let new_red =
        review.tally.count(Outcome::Failed) + review.tally.count(Outcome::Error) - old_red;
    Ok(match review.exit() {
        Exit::NothingRan if header.planned == 0 => Finished::nothing_ran("this shard has no tests"),
        Exit::NothingRan => Finished::nothing_ran("every selected test was skipped"),
        exit => {
            let why = format!(
                "the run is red, though no test failed in it: {}",
                console::strip_ansi_codes(&summary::totals(&review, exit))
            );
            Finished { exit, unexplained: (exit != Exit::Green && new_red == 0).then_some(why) }
        }
    })
}

fn header_and_shard(job: &mut Job) -> Result<(Header, Vec<Test>)> {
    let tests = std::mem::take(&mut job.tests);
    let mut names = Xxh3::new();
    tests.iter().for_each(|test| names.update(format!("{test}\n").as_bytes()));
    let selection = Selected {
        tests: tests.len(),
        hash: format!("{:032x}", names.digest128()),
        filters: job.filters.clone(),
    };
    let release = job.fixtures.as_ref().and_then(|fixtures| fixtures.release.clone());
    let fixtures = Corpus { input: job.input.clone(), release, hash: corpus::digest(&tests)? };
    let tests = job.shard.take(tests);
    let header = Header {
        version: record::VERSION,
        wirex: format!(
            "{} (binary {:016x})",
            env!("CARGO_PKG_VERSION"),
            corpus::binary_digest(&std::env::current_exe()?)?
        ),
        started: chrono::Utc::now(),
        clients: job.clients.clone(),
        fixtures,
        options: job.config.options.clone(),
        selection,
        shard: job.shard,
        planned: tests.len(),
        left_out: job.left_out.clone(),
    };
    Ok((header, tests))
}

fn units(tests: Vec<Test>, job: &Job) -> Vec<Unit> {
    if job.keeps_order {
        return tests.chunk_by(|a, b| a.client == b.client).map(<[Test]>::to_vec).collect();
    }
    schedule::units(tests, job.config.workers, !job.config.options.wirex_no_sort_by_chain_length)
}

fn opening(job: &Job, header: &Header, source: &Source, places: &Places, done: usize) -> String {
    let options = &header.options;
    let mut lines = vec![format!("WireX {}", header.wirex), format!("Fixtures: {}", job.input)];
    lines.extend(header.fixtures.release.iter().map(|release| format!("Release: {release}")));
    let root = job
        .fixtures
        .as_ref()
        .map(|fixtures| &fixtures.root)
        .filter(|_| !Path::new(&job.input).is_dir());
    lines.extend(root.map(|root| format!("Unpacked in: {}", root.display())));
    lines.extend(source.describe());
    lines.push(format!(
        "Clients: {}",
        header.clients.iter().map(|client| &*client.name).collect::<Vec<_>>().join(", ")
    ));
    lines.push(format!("BAL mode: {}", format!("{:?}", options.wirex_bals).to_lowercase()));
    lines.push(format!(
        "Sync loop interval: {}",
        options.describe_sync_loop().unwrap_or("none requested".into())
    ));
    lines.extend(
        ["HIVE_LOGLEVEL", "HIVE_RANDOM_SEED"]
            .iter()
            .filter(|name| variable(name).is_some())
            .map(|name| format!("{name} is set, and has no effect on WireX")),
    );
    lines.extend([
        format!("Log file: {}", places.log.display()),
        format!("Results: {}", places.results.display()),
    ]);
    let shard = if header.shard == Shard::WHOLE {
        String::new()
    } else {
        format!(" (shard {} of {} tests)", header.shard, header.selection.tests)
    };
    let resumed =
        if job.resume { format!(", {done} of them recorded already") } else { String::new() };
    lines.push(format!(
        "Running {} tests{shard}{resumed}, with {} worker(s)",
        header.planned, job.config.workers
    ));
    lines.join("\n")
}
