//! An invalid chain, once the client has rejected it: it must have seen the invalid block, must
//! not hold it, must blame it, and must accept its parent.

use std::time::Duration;

use super::{
    Action, COVERAGE_PATIENCE, Call, Judge, State, Step, Wire, checks,
    failure::{Cause, Failure},
    pacing::Limit,
};
use crate::client::rpc::types::{PayloadStatus, Status};
use crate::corpus::chain::Expect;
use crate::eth::block::Block;

impl Judge<'_> {
    fn first_invalid(&self) -> usize {
        match self.path.expect {
            Expect::Reject { first_invalid } => first_invalid,
            _ => self.path.head_index(),
        }
    }

    pub(super) fn invalid_block(&self) -> &Block {
        &self.path.blocks()[self.first_invalid()].wire
    }

    /// Fails a rejection that came before the client could know. What it fetches later is no excuse.
    pub(super) fn check_seen(&self, wire: Wire) -> Result<(), Failure> {
        let invalid = self.invalid_block().hash;
        let is_needed =
            self.path.asserts_coverage() && self.needed.iter().any(|it| it.block.hash == invalid);
        if !is_needed || wire.served.headers.contains(&invalid) {
            return Ok(());
        }
        let Failure { cause, message } = checks::missing_coverage(&self.needed, wire.served);
        let method = self.call.method();
        Err(Failure::new(
            cause,
            format!(
                "{message}\n{method} answered INVALID before the first invalid block's header was served."
            ),
        ))
    }

    pub(super) fn on_rejection(
        &mut self,
        now: Duration,
        status: PayloadStatus,
        wire: Wire,
    ) -> Step {
        self.notes.push(format!("Client rejected the invalid head {}: {status}", self.goal().id()));
        // If it blames a later block of the test, the fault is the place of the rejection.
        let own =
            &self.path.blocks()[..self.path.blocks().len() - usize::from(self.path.has_target)];
        let mut parents = own.iter().skip(self.first_invalid() + 1).map(|block| block.wire.parent);
        if parents.any(|parent| status.latest_valid_hash == Some(parent)) {
            self.check_latest_valid_hash(&status)?;
        }
        self.cover(now, now + COVERAGE_PATIENCE, Some(status), wire)
    }

    /// A client may have accepted the invalid block, and rejected only one above it.
    pub(super) fn check_invalid_block(&mut self, now: Duration, rejection: PayloadStatus) -> Step {
        let index = self.first_invalid();
        let call = match self.path.blocks()[index].payload {
            // The rejection was its status.
            _ if index == self.path.head_index() => Call::BlockByNumber(index),
            Some(_) => Call::NewPayload(index),
            None => Call::Forkchoice(index),
        };
        self.call(call, now, State::CheckingInvalid(rejection))
    }

    /// `holds` says how the last answer shows that the client holds the invalid block, if it does.
    pub(super) fn on_invalid_block(
        &mut self,
        now: Duration,
        rejection: PayloadStatus,
        holds: Option<String>,
    ) -> Step {
        if let Some(how) = holds {
            let message = format!(
                "Client accepted the invalid block {}, though it rejected the head {}: {} {how}",
                self.invalid_block().id(),
                self.goal().id(),
                self.call.method()
            );
            return Err(Failure::new(Cause::InvalidChainAccepted, message));
        }
        let canonical = Call::BlockByNumber(self.first_invalid());
        if self.call != canonical {
            return self.call(canonical, now, State::CheckingInvalid(rejection));
        }
        self.check_latest_valid_hash(&rejection)?;
        self.check_parent(now)
    }

    fn check_latest_valid_hash(&mut self, rejection: &PayloadStatus) -> Result<(), Failure> {
        let blocks = || {
            std::iter::once(self.genesis).chain(self.path.blocks().iter().map(|block| &*block.wire))
        };
        let last_valid = blocks().nth(self.first_invalid()).unwrap_or(self.genesis);
        let note = checks::latest_valid_hash(
            rejection.latest_valid_hash,
            last_valid.id(),
            self.first_invalid() == 0 || self.path.is_proof_of_work(),
            |hash| blocks().find(|block| block.hash == hash).map(|block| block.number),
        )?;
        self.notes.push(note);
        Ok(())
    }

    /// Makes sure that the client accepts the last valid block. Genesis needs no check.
    fn check_parent(&mut self, now: Duration) -> Step {
        let Some(parent) = self.first_invalid().checked_sub(1) else {
            return Ok(Action::Done(Ok(())));
        };
        self.refused_updates = None;
        self.pacing = None;
        self.goal = parent;
        if self.path.blocks()[parent].payload.is_none() {
            return self.announce(now, None);
        }
        let until = now.saturating_add(self.timing.sync_timeout);
        self.call(Call::NewPayload(parent), now, State::CheckingParent { until, is_last: false })
    }

    pub(super) fn on_parent_status(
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
