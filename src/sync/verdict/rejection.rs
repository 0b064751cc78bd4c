//! An invalid chain, once the client has rejected it: it must blame the right block.

use std::time::Duration;

use super::{
    Action, COVERAGE_PATIENCE, Call, Judge, State, Step, Wire, checks,
    failure::{Cause, Failure},
    pacing::Limit,
};
use crate::client::rpc::types::{PayloadStatus, Status};
use crate::corpus::chain::Expect;

impl Judge<'_> {
    /// The index of the parent of the first invalid block, unless that is genesis.
    fn last_valid(&self) -> Option<usize> {
        match self.path.expect {
            Expect::Reject { first_invalid } => first_invalid.checked_sub(1),
            _ => None,
        }
    }

    pub(super) fn on_rejection(
        &mut self,
        now: Duration,
        status: &PayloadStatus,
        wire: Wire,
    ) -> Step {
        self.notes.push(format!("Client rejected the invalid head {}: {status}", self.goal().id()));
        let blocks = || {
            std::iter::once(self.genesis).chain(self.path.blocks().iter().map(|block| &*block.wire))
        };
        let expected =
            self.last_valid().map_or(self.genesis, |index| &self.path.blocks()[index].wire);
        let note = checks::latest_valid_hash(
            status.latest_valid_hash,
            expected.id(),
            self.last_valid().is_none() || self.path.is_proof_of_work(),
            |hash| blocks().find(|block| block.hash == hash).map(|block| block.number),
        )?;
        self.notes.push(note);
        self.cover(now, now + COVERAGE_PATIENCE, wire)
    }

    /// Makes sure that the client accepts the last valid block. Genesis needs no check.
    pub(super) fn check_parent(&mut self, now: Duration) -> Step {
        let Some(parent) = self.last_valid() else { return Ok(Action::Done(Ok(()))) };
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
