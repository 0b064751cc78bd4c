//! Workers that take whole units, carry out the judge's actions and emit events.

mod client_logs;
mod clients;
mod diagnosis;
pub mod event;
pub(crate) mod evidence;
mod failure;
mod feed;
pub(crate) mod gate;
mod health;
mod idle;
mod path;
pub(crate) mod plan;
pub(crate) mod rerun;
mod suspension;
mod thread;
mod worker;

use anyhow::{Context, Result};
use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};
use tokio::task::JoinSet;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{health::Health, idle::Idleness, suspension::Suspensions};
use crate::client::launch::Launcher;
use crate::run::{
    event::{Event, Outcome, Sink, TestResult},
    evidence::Evidence,
    gate::Gate,
    plan::{
        Test,
        queue::{Queue, Taken},
        schedule::Unit,
    },
    rerun::Rerun,
};
use crate::sync::{node::Settings, trace::Trace, verdict::failure::Cause};
use crate::util::{exit::unless_interrupted, lock::lock, text::counted};

/// How a run goes about its units.
#[derive(Debug, Clone)]
pub struct Config {
    pub sync: Arc<Settings>,
    pub workers: usize,
    pub start_ahead: bool,
    pub timing_data: bool,
    /// The run winds down after this many red results.
    pub max_red: Option<usize>,
}

/// What a run works with.
pub struct Parts {
    pub config: Config,
    pub launcher: Arc<dyn Launcher>,
    /// In the order in which they hear of an event.
    pub sinks: Vec<Arc<dyn Sink>>,
    pub gate: Arc<Gate>,
    pub evidence: Evidence,
    pub keeps_client_logs: bool,
    pub rerun: Rerun,
}

/// What the workers share.
struct Run {
    parts: Parts,
    queue: Mutex<Queue>,
    health: Mutex<HashMap<Arc<str>, Health>>,
    idleness: Mutex<Option<Idleness>>,
    suspensions: Suspensions,
    stopping: TaskTracker,
    red: AtomicUsize,
    starts: AtomicUsize,
    stop_early: OnceLock<String>,
}

/// How a run that was not cut short ended.
#[derive(Debug)]
pub struct Ending {
    /// Why tests were left, if any were.
    pub stopped_early: Option<String>,
    pub clients_started: usize,
}

/// Runs the units. Clients may be left; the launcher's shutdown removes them.
pub async fn run(parts: Parts, units: Vec<Unit>, interrupt: &CancellationToken) -> Result<Ending> {
    let run = Arc::new(Run {
        queue: Mutex::new(Queue::new(units, parts.config.workers)),
        parts,
        health: Mutex::default(),
        idleness: Mutex::new(Idleness::watch()),
        suspensions: Suspensions::new(),
        stopping: TaskTracker::new(),
        red: AtomicUsize::new(0),
        starts: AtomicUsize::new(0),
        stop_early: OnceLock::new(),
    });
    let first_units = std::iter::from_fn(|| run.take_unit()).take(run.parts.config.workers);
    let mut workers = JoinSet::new();
    // All are taken first, so that no early worker can take another's.
    for unit in Vec::from_iter(first_units) {
        workers.spawn_on(worker::work(run.clone(), unit), &thread::start()?);
    }
    let all_done = async {
        while let Some(ended) = workers.join_next().await {
            ended.context("a worker panicked")??;
        }
        Ok(())
    };
    let ended = tokio::select! {
        ended = unless_interrupted(interrupt, all_done) => ended,
        never = run.suspensions.watch() => match never {},
    };
    workers.shutdown().await;
    run.stopping.close();
    run.stopping.wait().await;
    ended.map(|()| Ending {
        stopped_early: run.stop_early.get().cloned(),
        clients_started: run.starts.load(Ordering::Relaxed),
    })
}

impl Run {
    fn take_unit(&self) -> Option<Taken> {
        lock(&self.queue).take().filter(|_| !self.is_stopping_early())
    }

    fn health<T>(&self, test: &Test, with: impl FnOnce(&mut Health) -> T) -> T {
        with(lock(&self.health).entry(test.client.clone()).or_default())
    }

    fn started(&self, test: &Test) {
        self.starts.fetch_add(1, Ordering::Relaxed);
        self.health(test, |health| health.started(&test.entry.fork));
    }

    /// Whether this failure of the test would leave the run green.
    fn excuses(&self, test: &Test, cause: Cause) -> bool {
        let failure = TestResult::new(test, Outcome::Failed, cause.to_string(), "");
        self.parts.gate.status(&failure).is_excused()
    }

    fn should_start_ahead(&self) -> bool {
        self.parts.config.start_ahead
            && lock(&self.idleness).as_mut().is_some_and(Idleness::has_spare_cpu)
    }

    /// Lets running tests end, and begins no others.
    fn stop_early(&self, why: &str) {
        self.stop_early.get_or_init(|| why.into());
    }

    fn is_stopping_early(&self) -> bool {
        self.stop_early.get().is_some()
    }

    async fn emit(&self, event: Event<'_>) -> Result<()> {
        for sink in &self.parts.sinks {
            sink.on(event).await?;
        }
        Ok(())
    }

    async fn finish(&self, mut result: TestResult, trace: &Trace) -> Result<()> {
        result.seconds = trace.elapsed().as_micros() as f64 / 1e6;
        let was_judged = matches!(result.outcome, Outcome::Passed | Outcome::Failed);
        result.exercised = was_judged.then(|| trace.exercised.clone());
        result.timing_data = (self.parts.config.timing_data && result.outcome != Outcome::Skipped)
            .then(|| trace.timing_data());
        if self.parts.gate.is_red(&result) {
            let red = self.red.fetch_add(1, Ordering::Relaxed) + 1;
            if self.parts.config.max_red == Some(red) {
                self.stop_early(&format!("stopping after {}", counted(red, "failure")));
            }
        }
        self.emit(Event::Finished { result: &result, log: &trace.lines }).await
    }
}
