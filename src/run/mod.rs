//! Workers that take whole units, carry out the judge's actions and emit events.

mod attempt;
mod calls;
mod clients;
mod diagnosis;
pub mod event;
pub mod evidence;
mod failure;
mod feed;
pub mod gate;
mod health;
mod idle;
mod node;
pub mod plan;
pub mod rerun;
mod sync_loop;
mod trace;
mod trouble;
mod worker;

use anyhow::{Context, Result};
use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};
use tokio::task::JoinSet;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{health::Health, idle::Idleness, trace::Trace};
use crate::{
    client::launch::Launcher,
    run::{
        event::{Event, Outcome, Sink, TestResult},
        evidence::Evidence,
        gate::Gate,
        plan::{
            Test,
            queue::{Queue, Taken},
            schedule::Unit,
        },
        rerun::Rerun,
    },
    sync::options::Options,
    util::{exit::unless_interrupted, lock::lock, text::counted},
};

/// How a run goes about its units.
#[derive(Debug, Clone)]
pub struct Config {
    pub options: Options,
    pub workers: usize,
    pub start_ahead: bool,
    pub timing_data: bool,
    /// The run winds down after this many red results.
    pub max_red: Option<usize>,
    /// A person starts the client and may stop it in a debugger.
    pub is_attached: bool,
}

impl Config {
    /// An Engine API call may block for much longer than a sync is given.
    fn call_timeout(&self) -> Duration {
        (5 * self.options.timing().sync_timeout).max(Duration::from_secs(10))
    }

    /// For a started client to open its ports.
    fn start_timeout(&self) -> Duration {
        self.options.timing().sync_timeout.max(Duration::from_secs(30))
    }
}

/// What a run works with.
pub struct Parts {
    pub config: Config,
    pub launcher: Arc<dyn Launcher>,
    /// In the order in which they hear of an event.
    pub sinks: Vec<Arc<dyn Sink>>,
    pub gate: Arc<Gate>,
    pub evidence: Evidence,
    pub rerun: Rerun,
}

/// What the workers share.
struct Run {
    config: Config,
    launcher: Arc<dyn Launcher>,
    sinks: Vec<Arc<dyn Sink>>,
    gate: Arc<Gate>,
    evidence: Evidence,
    rerun: Rerun,
    queue: Mutex<Queue>,
    health: Mutex<HashMap<Arc<str>, Health>>,
    idleness: Mutex<Option<Idleness>>,
    stopping: TaskTracker,
    red: AtomicUsize,
    starts: AtomicUsize,
    wind_down: OnceLock<String>,
}

/// How a run that was not cut short ended.
#[derive(Debug)]
pub struct Ending {
    /// Why tests were left, if any were.
    pub wound_down: Option<String>,
    pub clients_started: usize,
}

/// Runs the units. Clients may be left; the launcher's shutdown removes them.
pub async fn run(parts: Parts, units: Vec<Unit>, interrupt: &CancellationToken) -> Result<Ending> {
    let Parts { config, launcher, sinks, gate, evidence, rerun } = parts;
    let run = Arc::new(Run {
        queue: Mutex::new(Queue::new(units, config.workers)),
        config,
        launcher,
        sinks,
        gate,
        evidence,
        rerun,
        health: Mutex::default(),
        idleness: Mutex::new(Idleness::watch()),
        stopping: TaskTracker::new(),
        red: AtomicUsize::new(0),
        starts: AtomicUsize::new(0),
        wind_down: OnceLock::new(),
    });
    let first_units = std::iter::from_fn(|| run.take_unit()).take(run.config.workers);
    let mut workers: JoinSet<_> = first_units.map(|unit| worker::work(run.clone(), unit)).collect();
    let all_done = async {
        while let Some(ended) = workers.join_next().await {
            ended.context("a worker panicked")??;
        }
        Ok(())
    };
    let ended = unless_interrupted(interrupt, all_done).await;
    workers.shutdown().await;
    run.stopping.close();
    run.stopping.wait().await;
    ended.map(|()| Ending {
        wound_down: run.wind_down.get().cloned(),
        clients_started: run.starts.load(Ordering::Relaxed),
    })
}

impl Run {
    fn take_unit(&self) -> Option<Taken> {
        lock(&self.queue).take().filter(|_| !self.is_winding_down())
    }

    fn health<T>(&self, test: &Test, with: impl FnOnce(&mut Health) -> T) -> T {
        with(lock(&self.health).entry(test.client.clone()).or_default())
    }

    fn started(&self, test: &Test, port_wait: Duration) {
        self.starts.fetch_add(1, Ordering::Relaxed);
        self.health(test, |health| health.started(&test.entry.fork, port_wait));
    }

    /// Whether a failure of the test would leave the run green.
    fn excuses(&self, test: &Test) -> bool {
        self.gate.standing(&TestResult::new(test, Outcome::Failed, "", "")).is_excused()
    }

    fn should_start_ahead(&self) -> bool {
        self.config.start_ahead
            && lock(&self.idleness).as_mut().is_some_and(Idleness::has_spare_cpu)
    }

    /// Lets running tests end, and begins no others.
    fn wind_down(&self, why: &str) {
        self.wind_down.get_or_init(|| why.into());
    }

    fn is_winding_down(&self) -> bool {
        self.wind_down.get().is_some()
    }

    async fn emit(&self, event: Event<'_>) -> Result<()> {
        for sink in &self.sinks {
            sink.on(event).await?;
        }
        Ok(())
    }

    async fn finish(&self, mut result: TestResult, trace: &Trace<'_>) -> Result<()> {
        result.seconds = trace.elapsed().as_micros() as f64 / 1e6;
        result.timing_data = (self.config.timing_data && result.outcome != Outcome::Skipped)
            .then(|| trace.timing_data());
        if self.gate.objects_to(&result) {
            let red = self.red.fetch_add(1, Ordering::Relaxed) + 1;
            if self.config.max_red == Some(red) {
                self.wind_down(&format!("stopping after {}", counted(red, "failure")));
            }
        }
        self.emit(Event::Finished { result: &result, log: &trace.lines }).await
    }
}
