//! The verdict on one path, as a state machine: answers and the time in, the next action out.

mod allowance;
mod checks;
mod conditions;
pub(crate) mod divergence;
pub(crate) mod failure;
pub(crate) mod genesis;
mod import;
mod pacing;
pub(crate) mod receipts;
mod rejection;
mod waiting;

use alloy_primitives::B256;
use std::time::Duration;

pub use self::pacing::Timing;
use self::{
    failure::{Cause, Failure},
    pacing::{Backoff, Due, Pacing},
};
use crate::client::rpc::types::{BlockSummary, PayloadStatus, RpcError, Status};
use crate::corpus::chain::{Announce, ChainPath, Expect, Needed};
use crate::eth::block::Block;
use crate::sync::{condition::Condition, store::Served};

/// The longest pause before a forkchoice update that geth's busy syncer refused is repeated.
const BUSY_PAUSE: Duration = Duration::from_millis(50);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
/// A fast client can answer before the peer has booked its last write.
const COVERAGE_PATIENCE: Duration = Duration::from_secs(2);
/// The Engine API's error for a reorg beyond a client's own limit.
const TOO_DEEP_REORG: i64 = -38006;

/// A call to the client. Numbers are indexes into the path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    NewPayload(usize),
    Forkchoice(usize),
    /// A forkchoice update that names a made-up head.
    UnservedHead,
    BlockByHash(usize),
    BlockByNumber(usize),
    Latest,
    /// The blocks that the client has found invalid. Not every client tells.
    BadBlocks,
}

impl Call {
    /// The method, without its version.
    pub fn method(self) -> &'static str {
        match self {
            Call::NewPayload(_) => "engine_newPayload",
            Call::Forkchoice(_) | Call::UnservedHead => "engine_forkchoiceUpdated",
            Call::BlockByHash(_) => "eth_getBlockByHash",
            Call::BlockByNumber(_) | Call::Latest => "eth_getBlockByNumber",
            Call::BadBlocks => "debug_getBadBlocks",
        }
    }
}

/// The result of a [`Call`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Status(PayloadStatus),
    Block(Option<BlockSummary>),
    Hashes(Vec<B256>),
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
    /// Whether it has asked for a header that the peer does not have.
    pub has_asked_in_vain: bool,
    /// Whether the peer has hung up on it on purpose.
    pub has_hung_up: bool,
}

/// What the judge is waiting for.
#[derive(Debug)]
enum State {
    Start,
    /// The client has time to go looking for the head that is never served.
    AwaitingSearch {
        until: Duration,
    },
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
    /// `patience` is the sum of the pauses still to come: the time in calls is not counted.
    Confirming {
        patience: Duration,
        pause: Duration,
    },
    Verifying {
        until: Duration,
        pause: Backoff,
    },
    Covering {
        until: Duration,
        rejection: Option<PayloadStatus>,
    },
    /// An answer about the first invalid block, after this rejection.
    CheckingInvalid(PayloadStatus),
    CheckingParent {
        until: Duration,
        is_last: bool,
    },
}

type Step = Result<Action, Failure>;

/// Judges one path on one client.
pub struct Judge<'a> {
    path: &'a ChainPath,
    genesis: &'a Block,
    timing: Timing,
    /// The block that is being announced: the head, or later the last valid block.
    goal: usize,
    state: State,
    pacing: Option<Pacing>,
    /// What has yet to be seen served.
    needed: Vec<Needed<'a>>,
    /// Whether this client has fetched a head that was named by its hash.
    fetches_heads: bool,
    condition: Condition,
    /// Whether the redial after the peer's own hang-up has been scheduled.
    is_redial_due: bool,
    /// The call in flight; while geth refuses it as busy, since when, and the next pause.
    call: Call,
    busy: Option<(Duration, Backoff)>,
    last_status: Option<PayloadStatus>,
    /// The last forkchoice update that was refused without that being a verdict, and their count.
    refused_updates: Option<(PayloadStatus, u32)>,
    /// Whether the client has kept its old head, where the Engine API allows that.
    pub has_stayed: bool,
    /// Lines for the log.
    pub notes: Vec<String>,
}

impl<'a> Judge<'a> {
    pub fn new(
        path: &'a ChainPath,
        genesis: &'a Block,
        timing: Timing,
        fetches_heads: bool,
    ) -> Judge<'a> {
        Judge {
            path,
            genesis,
            timing: timing.extended_by(allowance::of(path)),
            goal: path.head_index(),
            state: State::Start,
            pacing: None,
            needed: path.needed().collect(),
            fetches_heads,
            condition: Condition::Plain,
            is_redial_due: false,
            call: Call::Latest,
            busy: None,
            last_status: None,
            refused_updates: None,
            has_stayed: false,
            notes: Vec::new(),
        }
    }

    /// The name under which `--timing-data` books the time until the next step.
    pub fn phase(&self) -> &'static str {
        let rejects = self.path.expect != Expect::Import;
        match self.state {
            _ if self.is_on_parent() => "Confirm latest valid block",
            State::Start
            | State::AwaitingSearch { .. }
            | State::Announcing(None)
            | State::Naming(None, _) => "Announce sync target",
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
            Some(Err(error)) => self.on_error(now, error, wire),
            Some(Ok(answer)) => {
                self.busy = None;
                match answer {
                    Answer::Status(status) => self.on_status(now, status, wire),
                    Answer::Block(block) => self.on_block(now, block, wire),
                    Answer::Hashes(bad) => self.on_bad_blocks(now, Some(&bad), wire),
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
            (State::Start, _) if self.condition == Condition::NewHead => {
                self.call(Call::UnservedHead, now, State::Start)
            }
            (&State::AwaitingSearch { until }, _) => self.await_search(now, until, wire),
            (State::Start, _) => self.announce(now, None),
            (State::Redialing, _) => self.announce(now, Some(Due::Announcement)),
            (State::Covering { until, rejection }, _) => {
                self.cover(now, *until, rejection.clone(), wire)
            }
            _ => self.await_sync(now, None, wire),
        }
    }

    fn on_error(&mut self, now: Duration, error: RpcError, wire: Wire) -> Step {
        match (&self.state, &error) {
            (&State::ErrorCode(code), _) => return self.on_error_code(code, Err(error)),
            (_, RpcError::Refused(_) | RpcError::Malformed(_)) if self.call == Call::BadBlocks => {
                return self.on_bad_blocks(now, None, wire);
            }
            (_, RpcError::Refused(refusal))
                if refusal.code == TOO_DEEP_REORG && self.may_refuse_reorg() =>
            {
                self.notes
                    .push(format!("Client refused the reorg, as the Engine API allows: {error}"));
                return self.stay(now, wire);
            }
            // A client may answer an invalid block, or its absurd number, with an error.
            (State::CheckingInvalid(rejection), RpcError::Refused(_)) if !error.is_busy() => {
                return self.on_invalid_block(now, rejection.clone(), None);
            }
            _ => {}
        }
        if error.is_busy() && matches!(self.call, Call::Forkchoice(_) | Call::UnservedHead) {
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
        if status.is_refusal()
            && matches!(self.call, Call::Forkchoice(_))
            && self.call != self.verdict_call()
        {
            let before = self.refused_updates.take().map_or(0, |(_, count)| count);
            self.refused_updates = Some((status.clone(), before + 1));
        }
        let finished = match std::mem::replace(&mut self.state, State::Idle) {
            State::Start => return self.on_unserved_head(now, &status, wire),
            State::ErrorCode(code) => return self.on_error_code(code, Ok(status)),
            State::Confirming { patience, pause } => {
                return self.on_confirmation(now, &status, patience, pause);
            }
            State::CheckingParent { until, is_last } => {
                return self.on_parent_status(now, &status, until, is_last);
            }
            State::CheckingInvalid(rejection) => {
                let holds = (status.status == Status::Valid).then(|| format!("answered {status}"));
                return self.on_invalid_block(now, rejection, holds);
            }
            State::Announcing(due) => {
                // The forkchoice update follows even a rejection: it must not be `VALID` either.
                let rejection = self.rejection_in(status, wire)?;
                return self.call(Call::Forkchoice(self.goal), now, State::Naming(due, rejection));
            }
            State::Naming(_, Some(rejection)) => {
                self.rejection_in(status, wire)?;
                return self.on_rejection(now, rejection, wire);
            }
            State::Naming(due, None) => due.map(|due| (due, now)),
            State::Reading { began } => Some((Due::Read, began)),
            _ => Some((Due::Probe, now)),
        };
        match self.rejection_in(status, wire)? {
            Some(rejection) => self.on_rejection(now, rejection, wire),
            None => self.await_sync(now, finished, wire),
        }
    }

    /// Fails on a wrong verdict, and returns the right rejection if this is one.
    fn rejection_in(
        &self,
        status: PayloadStatus,
        wire: Wire,
    ) -> Result<Option<PayloadStatus>, Failure> {
        let (method, head) = (self.call.method(), self.goal().id());
        let fail = |cause, what: &str| {
            Err(Failure::new(cause, format!("Client {what} {head}: {method} answered {status}")))
        };
        match status.status {
            Status::Valid if self.awaits_rejection() => {
                fail(Cause::InvalidChainAccepted, "accepted the invalid head")
            }
            _ if !status.is_refusal() || self.call != self.verdict_call() => Ok(None),
            Status::Invalid if self.awaits_rejection() => {
                self.check_seen(wire).map(|()| Some(status))
            }
            _ if self.awaits_rejection() => fail(
                Cause::InvalidBlockHash,
                "claims a wrong hash, though every payload hashes to its blockHash, for the head",
            ),
            // Some clients call a proof-of-work head that they hold invalid.
            _ if self.path.is_proof_of_work() => Ok(None),
            _ if self.is_on_parent() => fail(
                Cause::ValidParentRejected,
                "rejected the valid parent of the first invalid block,",
            ),
            _ => fail(Cause::ValidChainRejected, "rejected the valid chain with the head"),
        }
    }

    /// The checks of a rejection come after this, so that what they make the client fetch is no evidence.
    fn cover(
        &mut self,
        now: Duration,
        until: Duration,
        rejection: Option<PayloadStatus>,
        wire: Wire,
    ) -> Step {
        if self.path.asserts_coverage() && !self.needed.is_empty() {
            self.state = State::Covering { until, rejection };
            return if now < until {
                Ok(Action::Wait(until))
            } else {
                Err(checks::missing_coverage(&self.needed, wire.served))
            };
        }
        match rejection {
            Some(rejection) => self.check_invalid_block(now, rejection),
            None => Ok(Action::Done(Ok(()))),
        }
    }
}

#[cfg(test)]
mod tests;
