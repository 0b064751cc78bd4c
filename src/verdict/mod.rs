//! The verdict on one path, as a state machine: answers and the time in, the next action out.

mod checks;
pub mod divergence;
pub mod failure;
pub mod genesis;
mod pacing;
pub mod receipts;

use std::time::Duration;

pub use self::pacing::Timing;
use self::{
    failure::{Cause, Failure},
    pacing::{Backoff, Due, Limit, Pacing},
};
use crate::{
    block::Block,
    chain::{Announce, Expect, Needed, Path},
    rpc::types::{BlockSummary, PayloadStatus, RpcError, Status},
    store::Served,
};

/// How long the confirming forkchoice update may stay `SYNCING`, and its longest pause.
const CONFIRM_PATIENCE: Duration = Duration::from_millis(4500);
const CONFIRM_PAUSE: Duration = Duration::from_millis(500);
/// The longest pause before a forkchoice update that geth's busy syncer refused is repeated.
const BUSY_PAUSE: Duration = Duration::from_millis(50);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
/// A fast client can answer before the peer has booked its last write.
const COVERAGE_PATIENCE: Duration = Duration::from_secs(2);
/// How long a client that has never fetched a head by its hash is given to ask for one.
const HEAD_PATIENCE: Duration = Duration::from_secs(15);

/// A call to the client. Numbers are indexes into the path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    NewPayload(usize),
    Forkchoice(usize),
    BlockByHash(usize),
    BlockByNumber(usize),
    Latest,
}

impl Call {
    /// The method, without its version.
    pub fn method(self) -> &'static str {
        match self {
            Call::NewPayload(_) => "engine_newPayload",
            Call::Forkchoice(_) => "engine_forkchoiceUpdated",
            Call::BlockByHash(_) => "eth_getBlockByHash",
            Call::BlockByNumber(_) | Call::Latest => "eth_getBlockByNumber",
        }
    }
}

/// The result of a [`Call`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Status(PayloadStatus),
    Block(Option<BlockSummary>),
}

/// What the driver does next.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Make the call, not before that time, and report its answer.
    Call(Call, Duration),
    /// Step again at that time, or as soon as the peer has served something.
    Wait(Duration),
    /// Redial if the connection is lost, then step again.
    Redial,
    Done(Result<(), Failure>),
}

/// What the peer has seen of the client.
#[derive(Debug, Clone, Copy)]
pub struct Wire<'a> {
    pub served: &'a Served,
    /// Whether it has fetched anything of this path.
    pub has_asked: bool,
}

/// What the judge is waiting for.
#[derive(Debug)]
enum State {
    Start,
    ErrorCode(i64),
    /// An announcement's first call, or the redial before it. `None` is the first announcement.
    Announcing(Option<Due>),
    /// Its forkchoice update, and the refusal that its payload got.
    Naming(Option<Due>, Option<PayloadStatus>),
    Redialing,
    Idle,
    Reading {
        began: Duration,
    },
    Probing,
    Confirming {
        until: Duration,
        pause: Backoff,
    },
    Verifying {
        until: Duration,
        pause: Backoff,
    },
    Covering {
        until: Duration,
    },
    CheckingParent {
        until: Duration,
        is_last: bool,
    },
}

type Step = Result<Action, Failure>;

/// Judges one path on one client.
pub struct Judge<'a> {
    path: &'a Path,
    genesis: &'a Block,
    timing: Timing,
    /// The block that is being announced: the head, or later the last valid block.
    goal: usize,
    state: State,
    pacing: Option<Pacing>,
    /// What has yet to be seen served.
    needed: Vec<Needed<'a>>,
    may_ignore_heads: bool,
    /// The call in flight; while geth refuses it as busy, since when, and the next pause.
    call: Call,
    busy: Option<(Duration, Backoff)>,
    last_status: Option<PayloadStatus>,
    /// Lines for the log.
    pub notes: Vec<String>,
}

impl<'a> Judge<'a> {
    /// `has_fetched_a_head` says whether this client is known to fetch a head named by its hash.
    pub fn new(
        path: &'a Path,
        genesis: &'a Block,
        timing: Timing,
        has_fetched_a_head: bool,
    ) -> Judge<'a> {
        Judge {
            path,
            genesis,
            timing,
            goal: path.head_index(),
            state: State::Start,
            pacing: None,
            needed: path.needed(genesis).collect(),
            may_ignore_heads: path.announce == Announce::Hash && !has_fetched_a_head,
            call: Call::Latest,
            busy: None,
            last_status: None,
            notes: Vec::new(),
        }
    }

    /// The name under which `--timing-data` books the time until the next step.
    pub fn phase(&self) -> &'static str {
        let rejects = self.path.expect != Expect::Import;
        match self.state {
            _ if self.is_on_parent() => "Confirm latest valid block",
            State::Start | State::Announcing(None) | State::Naming(None, _) => {
                "Announce sync target"
            }
            _ if rejects => "Reject invalid chain",
            State::Confirming { .. } => "Confirm head",
            State::Verifying { .. } | State::Covering { .. } => "Verify head",
            _ => "Sync from peer",
        }
    }

    /// Advances. `answer` is that of the call that the last action asked for, if it did.
    pub fn step(
        &mut self,
        now: Duration,
        answer: Option<Result<Answer, RpcError>>,
        wire: Wire,
    ) -> Action {
        while self.needed.pop_if(|needed| wire.served.covers(needed)).is_some() {}
        let step = match answer {
            None => self.resume(now, wire),
            Some(Err(error)) => self.on_error(now, error),
            Some(Ok(answer)) => {
                self.busy = None;
                match answer {
                    Answer::Status(status) => self.on_status(now, status, wire),
                    Answer::Block(block) => self.on_block(now, block, wire),
                }
            }
        };
        step.unwrap_or_else(|failure| Action::Done(Err(failure)))
    }

    fn goal(&self) -> &'a Block {
        &self.path.blocks()[self.goal].wire
    }

    fn is_on_parent(&self) -> bool {
        self.goal != self.path.head_index()
    }

    fn awaits_rejection(&self) -> bool {
        self.path.expect != Expect::Import && !self.is_on_parent()
    }

    fn is_proof_of_work(&self) -> bool {
        self.path.is_proof_of_work(self.genesis)
    }

    /// The call whose answer can be `INVALID`.
    fn verdict_call(&self) -> Call {
        match self.path.announce {
            Announce::Payload => Call::NewPayload(self.goal),
            Announce::Hash => Call::Forkchoice(self.goal),
        }
    }

    fn call(&mut self, call: Call, at: Duration, state: State) -> Step {
        (self.call, self.state) = (call, state);
        Ok(Action::Call(call, at))
    }

    fn resume(&mut self, now: Duration, wire: Wire) -> Step {
        match (&self.state, self.path.expect) {
            (State::Start, Expect::ErrorCode(code)) => {
                self.call(Call::NewPayload(self.goal), now, State::ErrorCode(code))
            }
            (State::Start, _) => self.announce(now, None),
            (State::Redialing, _) => self.announce(now, Some(Due::Announcement)),
            (&State::Covering { until }, _) => self.cover(now, until, wire),
            _ => self.await_sync(now, None, wire),
        }
    }

    fn announce(&mut self, now: Duration, due: Option<Due>) -> Step {
        let state = if self.path.announce == Announce::Payload {
            State::Announcing(due)
        } else {
            State::Naming(due, None)
        };
        self.call(self.verdict_call(), now, state)
    }

    fn on_error(&mut self, now: Duration, error: RpcError) -> Step {
        if let State::ErrorCode(code) = self.state {
            return self.on_error_code(code, Err(error));
        }
        if error.is_busy() && matches!(self.call, Call::Forkchoice(_)) {
            let (since, pause) =
                self.busy.get_or_insert((now, Backoff::start(now, FIRST_PAUSE, BUSY_PAUSE)));
            pause.again(now);
            if now.saturating_sub(*since) < self.timing.sync_timeout {
                return Ok(Action::Call(self.call, pause.due));
            }
        }
        Err(Failure::of_call(self.call.method(), &error))
    }

    fn on_error_code(&mut self, code: i64, answer: Result<PayloadStatus, RpcError>) -> Step {
        self.notes.push(checks::error_code(self.goal().id(), code, answer)?);
        Ok(Action::Done(Ok(())))
    }

    fn on_status(&mut self, now: Duration, status: PayloadStatus, wire: Wire) -> Step {
        self.last_status = Some(status.clone());
        let finished = match std::mem::replace(&mut self.state, State::Idle) {
            State::ErrorCode(code) => return self.on_error_code(code, Ok(status)),
            State::Confirming { until, pause } => {
                return self.on_confirmation(now, &status, until, pause);
            }
            State::CheckingParent { until, is_last } => {
                return self.on_parent_status(now, &status, until, is_last);
            }
            State::Announcing(due) => {
                // The forkchoice update follows even a rejection: it must not be `VALID` either.
                let rejection = self.rejection_in(status)?;
                return self.call(Call::Forkchoice(self.goal), now, State::Naming(due, rejection));
            }
            State::Naming(_, Some(rejection)) => {
                self.rejection_in(status)?;
                return self.on_rejection(now, &rejection, wire);
            }
            State::Naming(due, None) => due.map(|due| (due, now)),
            State::Reading { began } => Some((Due::Read, began)),
            _ => Some((Due::Probe, now)),
        };
        match self.rejection_in(status)? {
            Some(rejection) => self.on_rejection(now, &rejection, wire),
            None => self.await_sync(now, finished, wire),
        }
    }

    /// Fails on a wrong verdict, and returns the right rejection if this is one.
    fn rejection_in(&self, status: PayloadStatus) -> Result<Option<PayloadStatus>, Failure> {
        let (method, head) = (self.call.method(), self.goal().id());
        let fail = |cause, what: &str| {
            Err(Failure::new(cause, format!("Client {what} {head}: {method} answered {status}")))
        };
        match status.status {
            Status::Valid if self.awaits_rejection() => {
                fail(Cause::InvalidChainAccepted, "accepted the invalid head")
            }
            _ if !status.is_refusal() || self.call != self.verdict_call() => Ok(None),
            Status::Invalid if self.awaits_rejection() => Ok(Some(status)),
            _ if self.awaits_rejection() => fail(
                Cause::InvalidBlockHash,
                "claims a wrong hash, though every payload hashes to its blockHash, for the head",
            ),
            // Some clients call a proof-of-work head that they hold invalid.
            _ if self.is_proof_of_work() => Ok(None),
            _ if self.is_on_parent() => fail(
                Cause::ValidParentRejected,
                "rejected the valid parent of the first invalid block,",
            ),
            _ => fail(Cause::ValidChainRejected, "rejected the valid chain with the head"),
        }
    }

    fn on_block(&mut self, now: Duration, block: Option<BlockSummary>, wire: Wire) -> Step {
        match self.state {
            State::Reading { began } if block.is_none() => {
                self.await_sync(now, Some((Due::Read, began)), wire)
            }
            State::Verifying { until, mut pause } => {
                let label = if self.call == Call::Latest { "latest" } else { "canonical" };
                match checks::canonical(self.goal(), label, block) {
                    // Without a `VALID` to go by, the chain may become canonical a little later.
                    Err(_) if self.is_proof_of_work() && now < until => {
                        pause.again(now);
                        self.call(self.call, pause.due, State::Verifying { until, pause })
                    }
                    Err(failure) => Err(failure),
                    Ok(()) if self.is_on_parent() => Ok(Action::Done(Ok(()))),
                    Ok(()) => self.cover(now, now + COVERAGE_PATIENCE, wire),
                }
            }
            _ => {
                let pause = Backoff::start(now, FIRST_PAUSE, CONFIRM_PAUSE);
                self.call(
                    Call::Forkchoice(self.goal),
                    now,
                    State::Confirming { until: now + CONFIRM_PATIENCE, pause },
                )
            }
        }
    }

    /// One turn of the wait for a sync. `finished` is the action that has just returned, and when it began.
    fn await_sync(&mut self, now: Duration, finished: Option<(Due, Duration)>, wire: Wire) -> Step {
        let reads_by_naming = self.awaits_rejection() && self.path.announce == Announce::Hash;
        let probes = !self.awaits_rejection() && !self.is_proof_of_work();
        let all_served = self.needed.is_empty() && !self.is_on_parent();
        let head_fetched = wire.served.headers.contains(&self.goal().hash);
        let interval = if self.is_proof_of_work() {
            self.timing.pre_merge_announce_interval
        } else {
            self.timing.announce_interval
        };
        let pacing = self.pacing.get_or_insert_with(|| {
            // A forkchoice update restarts the sync of some clients, so it cannot be a fast poll.
            let read_interval = if reads_by_naming { interval } else { self.timing.poll_interval };
            Pacing::start(
                now,
                &self.timing,
                interval,
                read_interval,
                self.may_ignore_heads.then_some(HEAD_PATIENCE),
            )
        });
        if let Some((action, _)) = finished {
            pacing.done(now, action);
        }
        if head_fetched {
            pacing.head_fetched();
        }
        if all_served {
            pacing.all_served(now, probes);
        }
        // Only a read that began after the limit ends the wait: a call can block for long.
        let (limit, deadline) = pacing.deadline();
        let read_began =
            finished.filter(|&(action, _)| action == Due::Read).map(|(_, began)| began);
        if read_began.is_some_and(|began| began >= deadline) {
            return Err(self.no_verdict(limit));
        }
        match pacing.due(now, wire.has_asked, read_began.is_some()) {
            Due::Read => {
                let read = if self.awaits_rejection() {
                    self.verdict_call()
                } else {
                    Call::BlockByHash(self.goal)
                };
                self.call(read, now, State::Reading { began: now })
            }
            Due::Probe => self.call(self.verdict_call(), now, State::Probing),
            Due::EarlyAnnouncement => self.announce(now, Some(Due::EarlyAnnouncement)),
            Due::Announcement => {
                self.state = State::Redialing;
                Ok(Action::Redial)
            }
            Due::NothingUntil(at) => {
                self.state = State::Idle;
                Ok(Action::Wait(at))
            }
        }
    }

    fn no_verdict(&self, limit: Limit) -> Failure {
        let head = self.goal().id();
        let last = self.last_status.as_ref().map_or("none".into(), ToString::to_string);
        let within = match limit {
            Limit::Timeout => format!("within the sync timeout of {:?}", self.timing.sync_timeout),
            Limit::Grace => format!(
                "within the verdict grace of {:?} after the peer had served every block",
                self.timing.verdict_grace
            ),
            Limit::HeadPatience => {
                let message = format!(
                    "Client never asked the peer for the head {head}, which was named only by its hash. The Engine API does not oblige it to, so the test cannot be judged; last status: {last}"
                );
                return Failure::new(Cause::HeadNeverFetched, message);
            }
        };
        let what = match (self.awaits_rejection(), self.is_on_parent()) {
            (true, _) => "rejected the invalid head",
            (_, true) => "accepted the valid parent of the first invalid block,",
            _ => "synced to the head",
        };
        Failure::new(
            Cause::NoVerdict,
            format!("Client never {what} {head} {within}; last status: {last}"),
        )
    }

    fn on_confirmation(
        &mut self,
        now: Duration,
        status: &PayloadStatus,
        until: Duration,
        mut pause: Backoff,
    ) -> Step {
        if self.is_proof_of_work() {
            self.notes.push(format!(
                "The forkchoice update for the proof-of-work head answered {status}"
            ));
            return self.call(
                Call::BlockByNumber(self.goal),
                now,
                State::Verifying { until, pause },
            );
        }
        let cause = match status.status {
            Status::Valid => {
                return self.call(Call::Latest, now, State::Verifying { until, pause });
            }
            Status::Syncing if now < until => {
                let at = pause.due.max(now);
                pause.again(at);
                return self.call(self.call, at, State::Confirming { until, pause });
            }
            Status::Syncing | Status::Accepted => Cause::HeadNotConfirmed,
            _ if self.is_on_parent() => Cause::ValidParentRejected,
            _ => Cause::ValidChainRejected,
        };
        let head = self.goal().id();
        Err(Failure::new(
            cause,
            format!(
                "Client imported the valid block {head}, but the confirming forkchoice update answered {status}, not VALID"
            ),
        ))
    }

    /// The index of the parent of the first invalid block, unless that is genesis.
    fn last_valid(&self) -> Option<usize> {
        match self.path.expect {
            Expect::Reject { first_invalid } => first_invalid.checked_sub(1),
            _ => None,
        }
    }

    fn on_rejection(&mut self, now: Duration, status: &PayloadStatus, wire: Wire) -> Step {
        self.notes.push(format!("Client rejected the invalid head {}: {status}", self.goal().id()));
        let blocks = || {
            std::iter::once(self.genesis).chain(self.path.blocks().iter().map(|block| &*block.wire))
        };
        let expected =
            self.last_valid().map_or(self.genesis, |index| &self.path.blocks()[index].wire);
        let note = checks::latest_valid_hash(
            status.latest_valid_hash,
            expected.id(),
            self.last_valid().is_none() || self.is_proof_of_work(),
            |hash| blocks().find(|block| block.hash == hash).map(|block| block.number),
        )?;
        self.notes.push(note);
        self.cover(now, now + COVERAGE_PATIENCE, wire)
    }

    /// The parent check comes after this, so that what it makes the client fetch is no evidence.
    fn cover(&mut self, now: Duration, until: Duration, wire: Wire) -> Step {
        if self.path.asserts_coverage() && !self.needed.is_empty() {
            self.state = State::Covering { until };
            return if now < until {
                Ok(Action::Wait(until))
            } else {
                Err(checks::missing_coverage(&self.needed, wire.served))
            };
        }
        let Some(parent) = self.last_valid() else { return Ok(Action::Done(Ok(()))) };
        (self.goal, self.pacing, self.may_ignore_heads) = (parent, None, false);
        if self.path.blocks()[parent].payload.is_none() {
            return self.announce(now, None);
        }
        let until = now.saturating_add(self.timing.sync_timeout);
        self.call(Call::NewPayload(parent), now, State::CheckingParent { until, is_last: false })
    }

    fn on_parent_status(
        &mut self,
        now: Duration,
        status: &PayloadStatus,
        until: Duration,
        is_last: bool,
    ) -> Step {
        if status.is_refusal() {
            let parent = self.goal().id();
            let message = format!(
                "Client rejected the valid parent of the first invalid block, {parent}: engine_newPayload answered {status}"
            );
            return Err(Failure::new(Cause::ValidParentRejected, message));
        }
        match status.status {
            Status::Valid => Ok(Action::Done(Ok(()))),
            _ if is_last => Err(self.no_verdict(Limit::Timeout)),
            _ => {
                let at = now.saturating_add(self.timing.poll_interval).min(until);
                self.call(self.call, at, State::CheckingParent { until, is_last: at == until })
            }
        }
    }
}

#[cfg(test)]
mod tests;
