//! The clients of one worker: the one in use, and at most one more.

use anyhow::Result;
use std::{collections::HashSet, sync::Arc};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Run,
    event::Event,
    feed::Feed,
    health::{self, Health, TIMEOUT_WEIGHT, UNIT_START_FAILURES},
    plan::{Test, queue::Taken},
};
use crate::client::setup::Setup;
use crate::corpus::{
    chain::ChainPath,
    fixture::{TestBlock, genesis::Genesis},
};
use crate::sync::{
    node::{Node, StartFailure},
    reuse,
    sync_loop::{self, Finding},
    trace::{START_CLIENT, Trace},
    verdict::failure::{Cause, Failure},
};
use crate::util::text::one_line;

/// One in use, and one that starts ahead, diagnoses a failure or is stopping.
const CLIENTS_PER_WORKER: usize = 2;
/// The next unit's client starts when the current unit has at most this many tests left.
const AHEAD_TESTS: usize = 100;
/// A test with many paths has a log from each of their clients.
const MAX_TEST_LOG_BYTES: usize = 16 << 20;

/// A running client, which counts against its worker's limit until it has stopped.
pub struct Client {
    pub node: Node,
    /// The tests that have run on it.
    pub history: Vec<Test>,
    slot: OwnedSemaphorePermit,
}

/// A unit, and the client that was started ahead for it.
type Prepared = (Feed, Option<Client>);

/// Starts, reuses and stops one worker's clients.
pub struct Clients {
    run: Arc<Run>,
    slots: Arc<Semaphore>,
    /// The current unit's client, between its tests.
    shared: Option<Client>,
    /// A client of the current unit that has run nothing yet.
    unused: Option<Client>,
    ahead: Option<AbortOnDropHandle<Result<Prepared>>>,
    /// The current unit's failed starts in a row, and the last one's message.
    start_failures: (u32, String),
    checked_sync_loop: HashSet<Arc<str>>,
    /// With `--client-logs`, what the current test's clients have logged, where that can be read.
    pub log: Option<Vec<u8>>,
}

impl Clients {
    pub fn new(run: Arc<Run>) -> Clients {
        let slots = Arc::new(Semaphore::new(CLIENTS_PER_WORKER));
        Clients {
            run,
            slots,
            shared: None,
            unused: None,
            ahead: None,
            start_failures: Default::default(),
            checked_sync_loop: HashSet::new(),
            log: None,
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
            (feed, self.unused) = ahead.await??;
            return Ok(Some(feed));
        }
        match assigned.or_else(|| self.run.take_unit()) {
            Some(unit) => {
                Feed::open(unit, self.run.parts.config.sync.options.path_rules()).await.map(Some)
            }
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
            let mut feed = Feed::open(unit, run.parts.config.sync.options.path_rules()).await?;
            let Some((test, genesis)) = feed.first_to_run().await? else { return Ok((feed, None)) };
            if run.health(&test, |health| health.allows_start(&test.entry.fork)).is_err() {
                return Ok((feed, None));
            }
            // If this start fails, the unit's first test makes another and reports that.
            let client = start(&run, &slots, &test, genesis).await?.ok();
            tracing::debug!("A client was started ahead for {}", one_line(&test.name()));
            Ok((feed, client))
        })));
    }

    /// Keeps a client for the unit's next test, unless `cause` or its isolation speaks against that.
    pub async fn give_back(
        &mut self,
        mut client: Client,
        test: &Test,
        cause: Option<Cause>,
        is_isolated: bool,
        trace: &mut Trace,
    ) {
        client.history.push(test.clone());
        if self.run.parts.keeps_client_logs
            && let Some(log) = client.node.instance.log().await
        {
            let kept = self.log.get_or_insert_default();
            kept.extend(log);
            kept.truncate(MAX_TEST_LOG_BYTES);
        }
        match cause.filter(|&cause| reuse::needs_fresh_client_after(cause)) {
            _ if is_isolated => self.stop(client),
            Some(cause) => {
                trace.warn(format!("The test ended with \"{cause}\"; replacing the client"));
                self.stop(client);
            }
            None => self.shared = Some(client),
        }
    }

    /// The unit's client if `path` can run on it, or else a fresh one.
    pub async fn client_for(
        &mut self,
        test: &Test,
        path: &ChainPath,
        genesis: &Arc<Genesis>,
        is_isolated: bool,
        trace: &mut Trace,
    ) -> Result<Result<Client, Failure>> {
        if let Err(refusal) = self.run.health(test, |health| health.allows(path)) {
            return Ok(Err(refusal));
        }
        if let Some(mut used) = self.shared.take_if(|_| !is_isolated) {
            self.run.emit(Event::UsesClient { test, instance: used.node.instance.id() }).await?;
            let Err(objection) = used.node.reuse_for(path, trace).await else {
                return Ok(Ok(used));
            };
            trace.warn(format!("{objection}; replacing the client"));
            self.stop(used);
        }
        let mut client = match self.unused.take() {
            Some(unused) => unused,
            None => match trace.timed(START_CLIENT, self.start_for_unit(test, genesis)).await? {
                Ok(started) => started,
                Err(failure) => return Ok(Err(failure)),
            },
        };
        let Some(failure) = self.introduce(test, &mut client.node, trace).await? else {
            return Ok(Ok(client));
        };
        self.stop(client);
        Ok(Err(failure))
    }

    /// Has the unit's used client build `count` blocks on `path`, while a fresh client starts.
    /// `None` if there is no used client, or it builds none.
    pub async fn build_on_used(
        &mut self,
        test: &Test,
        path: &ChainPath,
        count: usize,
        trace: &mut Trace,
    ) -> Result<Option<Vec<Arc<TestBlock>>>> {
        self.make_room().await?;
        let Some(mut used) = self.shared.take() else { return Ok(None) };
        self.run.emit(Event::UsesClient { test, instance: used.node.instance.id() }).await?;
        let genesis = used.node.setup.genesis.clone();
        let starting = async {
            if self.unused.is_none() {
                // If this start fails, the test makes another and reports that.
                let started = trace.timed(START_CLIENT, self.start_for_unit(test, &genesis)).await;
                self.unused = started?.ok();
            }
            anyhow::Ok(())
        };
        let (started, built) = tokio::join!(starting, used.node.import_and_build(path, count));
        started?;
        self.run.health(test, |health| {
            health.tried_building_when_used(&test.entry.fork, built.is_ok())
        });
        match &built {
            Ok(_) => self.shared = Some(used),
            Err(why) => {
                let why = one_line(&format!("{why:#}")).into_owned();
                trace.info(format!("A used client built no blocks, so a fresh one does: {why}"));
                self.stop(used);
            }
        }
        Ok(built.ok())
    }

    /// Stops a client while the worker goes on.
    pub fn stop(&self, Client { node, slot, .. }: Client) {
        self.run.stopping.spawn(async move {
            node.stop().await;
            drop(slot);
        });
    }

    pub fn stop_shared(&mut self) {
        for client in [self.shared.take(), self.unused.take()].into_iter().flatten() {
            self.stop(client);
        }
    }

    /// A client beside the unit's.
    pub async fn fresh(
        &mut self,
        test: &Test,
        genesis: &Arc<Genesis>,
    ) -> Result<Result<Client, StartFailure>> {
        self.make_room().await?;
        start(&self.run, &self.slots, test, genesis.clone()).await
    }

    /// Stops the client that was started ahead, if the unit's own takes the other slot.
    async fn make_room(&mut self) -> Result<()> {
        if self.shared.is_some()
            && let Some(ahead) = self.ahead.take()
        {
            let (feed, client) = ahead.await??;
            client.into_iter().for_each(|client| self.stop(client));
            self.ahead = Some(AbortOnDropHandle::new(tokio::spawn(async { Ok((feed, None)) })));
        }
        Ok(())
    }

    async fn start_for_unit(
        &mut self,
        test: &Test,
        genesis: &Arc<Genesis>,
    ) -> Result<Result<Client, Failure>> {
        let fork = &test.entry.fork;
        if self.start_failures.0 >= UNIT_START_FAILURES {
            return Ok(Err(health::given_up(&self.start_failures.1)));
        }
        if let Err(refusal) = self.run.health(test, |health| health.allows_start(fork)) {
            return Ok(Err(refusal));
        }
        let StartFailure { message, timed_out } = match self.fresh(test, genesis).await? {
            Ok(client) => {
                self.start_failures.0 = 0;
                return Ok(Ok(client));
            }
            Err(failure) => failure,
        };
        let weight = if timed_out { TIMEOUT_WEIGHT } else { 1 };
        self.run.health(test, |health| health.failed_to_start(fork, weight, &message));
        self.start_failures = (self.start_failures.0 + 1, message.clone());
        Ok(Err(Failure::new(Cause::NoClient, message)))
    }

    /// Records what a fresh client is, and returns the reason not to use it if there is one.
    async fn introduce(
        &mut self,
        test: &Test,
        node: &mut Node,
        trace: &mut Trace,
    ) -> Result<Option<Failure>> {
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
            return Ok(None);
        }
        let is_demanded = self.run.parts.config.sync.options.wirex_sync_loop_interval.is_some();
        match sync_loop::assess(&test.client, asked, is_demanded, node.sync_loop_interval().await) {
            Finding::NotApplicable => {}
            Finding::Applied(line) => trace.info(line),
            Finding::Doubtful(warning) => {
                if self.run.health(test, Health::is_first_sync_loop_warning) {
                    trace.warn(warning);
                }
            }
            Finding::Disobeyed(message) => {
                self.run.stop_early(&message);
                return Ok(Some(Failure::new(Cause::SyncLoopIgnored, message)));
            }
        }
        Ok(None)
    }
}

async fn start(
    run: &Run,
    slots: &Arc<Semaphore>,
    test: &Test,
    genesis: Arc<Genesis>,
) -> Result<Result<Client, StartFailure>> {
    let slot = slots.clone().acquire_owned().await?;
    let setup = Setup {
        genesis,
        sync_loop_interval_ms: run.parts.config.sync.options.sync_loop_interval_ms(),
    };
    let settings = run.parts.config.sync.clone();
    let started =
        Node::start(&*run.parts.launcher, settings, &test.client, test.variant, setup).await;
    let started = started.inspect(|_| run.started(test));
    Ok(started.map(|node| Client { node, history: Vec::new(), slot }))
}
