//! A valid chain, once the client has its head: it must confirm it, and make it canonical.

use std::time::Duration;

use super::{
    Action, COVERAGE_PATIENCE, Call, FIRST_PAUSE, Judge, State, Step, Wire, checks,
    failure::{Cause, Failure},
    pacing::{Backoff, Due},
};
use crate::client::rpc::types::{BlockSummary, PayloadStatus, Status};
use crate::corpus::chain::Expect;

/// How long the confirming forkchoice update may stay `SYNCING`, and its longest pause.
const CONFIRM_PATIENCE: Duration = Duration::from_millis(4500);
const CONFIRM_PAUSE: Duration = Duration::from_millis(500);

impl Judge<'_> {
    pub(super) fn on_block(
        &mut self,
        now: Duration,
        block: Option<BlockSummary>,
        wire: Wire,
    ) -> Step {
        // nethermind shows a payload that it has only stored. A probe must not make that count sooner.
        let probe_lead = self.pacing.as_ref().map_or(Duration::ZERO, |it| it.probe_lead(now));
        let is_premature = !probe_lead.is_zero() && !self.needed.is_empty();
        match self.state {
            State::Reading { began } if block.is_none() || is_premature => {
                self.await_sync(now, Some((Due::Read, began)), wire)
            }
            State::CheckingInvalid(ref rejection) => {
                let is_canonical = block.is_some_and(|it| it.hash == self.invalid_block().hash);
                self.on_invalid_block(
                    now,
                    rejection.clone(),
                    is_canonical.then(|| "shows it as canonical".into()),
                )
            }
            State::Verifying { .. }
                if self.path.before.is_below_finalized
                    && block.is_some_and(|it| self.path.before.other_heads.contains(&it.hash)) =>
            {
                self.notes.push(
                    "Client kept its head, as the Engine API allows below a finalized block".into(),
                );
                self.stay(now, wire)
            }
            State::Verifying { until, mut pause } => {
                let label = if self.call == Call::Latest { "latest" } else { "canonical" };
                match checks::canonical(self.goal(), label, block) {
                    // Without a `VALID` to go by, the chain may become canonical a little later.
                    Err(_) if self.path.is_proof_of_work() && now < until => {
                        pause.again(now);
                        self.call(self.call, pause.due, State::Verifying { until, pause })
                    }
                    Err(failure) => Err(failure),
                    Ok(()) if self.is_on_parent() => Ok(Action::Done(Ok(()))),
                    Ok(()) => self.cover(now, now + COVERAGE_PATIENCE, None, wire),
                }
            }
            _ => {
                let state = State::Confirming {
                    patience: CONFIRM_PATIENCE.saturating_add(probe_lead),
                    pause: FIRST_PAUSE,
                };
                self.call(Call::Forkchoice(self.goal), now, state)
            }
        }
    }

    /// Only a step can be refused. Between tests, the rules of reuse keep a reorg shallow.
    pub(super) fn may_refuse_reorg(&self) -> bool {
        self.path.expect == Expect::Import
            && matches!(self.call, Call::Forkchoice(_))
            && !self.path.before.other_heads.is_empty()
    }

    pub(super) fn stay(&mut self, now: Duration, wire: Wire) -> Step {
        self.has_stayed = true;
        self.cover(now, now + COVERAGE_PATIENCE, None, wire)
    }

    pub(super) fn on_confirmation(
        &mut self,
        now: Duration,
        status: &PayloadStatus,
        patience: Duration,
        pause: Duration,
    ) -> Step {
        let verifying = State::Verifying {
            until: now + patience,
            pause: Backoff::start(now, FIRST_PAUSE, CONFIRM_PAUSE),
        };
        if self.path.is_proof_of_work() {
            self.notes.push(format!(
                "The forkchoice update for the proof-of-work head answered {status}"
            ));
            return self.call(Call::BlockByNumber(self.goal), now, verifying);
        }
        let cause = match status.status {
            Status::Valid => return self.call(Call::Latest, now, verifying),
            Status::Syncing if !patience.is_zero() => {
                let pause = pause.min(patience);
                let state = State::Confirming {
                    patience: patience - pause,
                    pause: (2 * pause).min(CONFIRM_PAUSE),
                };
                return self.call(self.call, now + pause, state);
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
}
