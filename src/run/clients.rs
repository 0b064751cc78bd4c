//! The clients of one worker: the one in use, and at most one more.

use anyhow::Result;
use std::{collections::HashSet, sync::Arc};
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Run,
    feed::Feed,
    health::{self, Health, TIMEOUT_WEIGHT, UNIT_START_FAILURES},
    node::{Node, StartFailure},
    sync_loop::{self, Finding},
    trace::{START_CLIENT, Trace},
    trouble::{NO_CLIENT, NotRun, Trouble},
};
use crate::{
    client::setup::Setup,
    corpus::{chain::Path, fixture::genesis::Genesis},
    run::{
        event::Event,
        plan::{Test, queue::Taken},
    },
};

/// One in use, and one that starts ahead, diagnoses a failure or is stopping.
const CLIENTS_PER_WORKER: usize = 2;
/// The next unit's client starts when the current unit has at most this many tests left.
const AHEAD_TESTS: usize = 100;

/// A unit, and the client that was started ahead for it.
type Prepared = (Feed, Option<Node>);

/// Starts, lends and stops one worker's clients.
pub struct Clients {
    run: Arc<Run>,
    slots: Arc<Semaphore>,
    /// The current unit's client, between its tests.
    shared: Option<Node>,
    ahead: Option<AbortOnDropHandle<Result<Prepared>>>,
    /// The current unit's failed starts in a row, and the last one's message.
    start_failures: (u32, String),
    checked_sync_loop: HashSet<Arc<str>>,
}

impl Clients {
    pub fn new(run: Arc<Run>) -> Clients {
        let slots = Arc::new(Semaphore::new(CLIENTS_PER_WORKER));
        Clients {
            run,
            slots,
            shared: None,
            ahead: None,
            start_failures: Default::default(),
            checked_sync_loop: HashSet::new(),
        }
    }

    /// Ends the current unit, and takes the next, which is `assigned` if there is one.
    pub async fn next_unit(&mut self, assigned: Option<Taken>) -> Result<Option<Feed>> {
        self.stop_shared();
        self.start_failures = Default::default();
        if let Some(ahead) = self.ahead.take() {
            // While this start is awaited, the worker's other slot is free for the next.
            if !ahead.is_finished() {
                self.look_ahead(0);
            }
            let feed;
            (feed, self.shared) = ahead.await??;
            return Ok(Some(feed));
        }
        match assigned.or_else(|| self.run.take_unit()) {
            Some(unit) => Feed::open(unit, self.run.config.options.path_rules()).await.map(Some),
            None => Ok(None),
        }
    }

    /// Starts the next unit's client, if the current one is near its end and the CPU is idle.
    pub fn look_ahead(&mut self, tests_left: usize) {
        if self.ahead.is_some() || tests_left > AHEAD_TESTS || !self.run.should_start_ahead() {
            return;
        }
        let Some(unit) = self.run.take_unit() else { return };
        let (run, slots) = (self.run.clone(), self.slots.clone());
        self.ahead = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let mut feed = Feed::open(unit, run.config.options.path_rules()).await?;
            let Some((test, genesis)) = feed.first_to_run().await? else { return Ok((feed, None)) };
            if run.health(&test, |health| health.allows_start(&test.entry.fork)).is_err() {
                return Ok((feed, None));
            }
            // If this start fails, the unit's first test makes another and reports that.
            Ok((feed, start(&run, &slots, &test, genesis).await?.ok()))
        })));
    }

    /// The unit's client if `path` can run on it, or else a fresh one.
    pub async fn for_path(
        &mut self,
        path: &Path,
        genesis: &Arc<Genesis>,
        is_isolated: bool,
        trace: &mut Trace<'_>,
    ) -> Result<Node, NotRun> {
        let test = trace.test;
        if let Some(mut node) = self.shared.take_if(|node| !node.history.is_empty() && !is_isolated)
        {
            self.run.emit(Event::UsesClient { test, instance: node.instance.id() }).await?;
            let Err(objection) = node.take_up(path, &self.run.config, trace).await else {
                return Ok(node);
            };
            trace.warn(format!("{objection}; replacing the client"));
            self.stop(node);
        }
        let mut node = match self.shared.take_if(|node| node.history.is_empty()) {
            Some(unused) => unused,
            None => trace.timed(START_CLIENT, self.start_for_unit(test, genesis)).await?,
        };
        let introduced = self.introduce(&mut node, trace).await;
        match introduced {
            Ok(()) => Ok(node),
            Err(trouble) => {
                self.stop(node);
                Err(trouble)
            }
        }
    }

    /// Keeps a client for the unit's next test.
    pub fn keep(&mut self, node: Node) {
        self.shared = Some(node);
    }

    /// Stops a client off the critical path.
    pub fn stop(&self, node: Node) {
        self.run.stopping.spawn(node.stop());
    }

    pub fn stop_shared(&mut self) {
        if let Some(node) = self.shared.take() {
            self.stop(node);
        }
    }

    /// A client beside the unit's. One that was started ahead makes room for it.
    pub async fn fresh(
        &mut self,
        test: &Test,
        genesis: &Arc<Genesis>,
    ) -> Result<Result<Node, StartFailure>> {
        if self.shared.is_some()
            && let Some(ahead) = self.ahead.take()
        {
            let (feed, node) = ahead.await??;
            node.into_iter().for_each(|node| self.stop(node));
            self.ahead = Some(AbortOnDropHandle::new(tokio::spawn(async { Ok((feed, None)) })));
        }
        start(&self.run, &self.slots, test, genesis.clone()).await
    }

    async fn start_for_unit(
        &mut self,
        test: &Test,
        genesis: &Arc<Genesis>,
    ) -> Result<Node, NotRun> {
        let fork = &test.entry.fork;
        if self.start_failures.0 >= UNIT_START_FAILURES {
            return Err(health::given_up(&self.start_failures.1));
        }
        self.run.health(test, |health| health.allows_start(fork))?;
        let StartFailure { message, timed_out } = match self.fresh(test, genesis).await? {
            Ok(node) => {
                self.start_failures.0 = 0;
                return Ok(node);
            }
            Err(failure) => failure,
        };
        let weight = if timed_out { TIMEOUT_WEIGHT } else { 1 };
        self.run.health(test, |health| health.failed_to_start(fork, weight, &message));
        self.start_failures = (self.start_failures.0 + 1, message.clone());
        Err(Trouble::unjudged(NO_CLIENT, message))
    }

    /// What a fresh client goes through before its first test.
    async fn introduce(&mut self, node: &mut Node, trace: &mut Trace<'_>) -> Result<(), NotRun> {
        let test = trace.test;
        self.run.emit(Event::UsesClient { test, instance: node.instance.id() }).await?;
        if !self.run.health(test, |health| health.is_identified)
            && let Some(version) = node.version().await
        {
            self.run
                .emit(Event::Identified { client: &test.client, version: version.as_str() })
                .await?;
            self.run.health(test, |health| health.is_identified = true);
        }
        let asked = node.setup.sync_loop_interval_ms;
        if asked == 0 || !self.checked_sync_loop.insert(test.client.clone()) {
            return Ok(());
        }
        let is_demanded = self.run.config.options.wirex_sync_loop_interval.is_some();
        match sync_loop::assess(&test.client, asked, is_demanded, node.sync_loop_interval().await) {
            Finding::Applied(line) => trace.info(line),
            Finding::Doubtful(warning) => {
                if self.run.health(test, Health::is_first_sync_loop_warning) {
                    trace.warn(warning);
                }
            }
            Finding::Disobeyed(message) => {
                self.run.wind_down(&message);
                return Err(Trouble::unjudged("sync loop interval ignored", message));
            }
        }
        Ok(())
    }
}

async fn start(
    run: &Run,
    slots: &Arc<Semaphore>,
    test: &Test,
    genesis: Arc<Genesis>,
) -> Result<Result<Node, StartFailure>> {
    let slot = slots.clone().acquire_owned().await?;
    let setup =
        Setup { genesis, sync_loop_interval_ms: run.config.options.sync_loop_interval_ms() };
    let mut port_wait = run.health(test, |health| health.least_port_wait());
    let started = Node::start(&*run.launcher, &run.config, test, setup, slot, &mut port_wait).await;
    Ok(started.inspect(|_| run.started(test, port_wait)))
}
