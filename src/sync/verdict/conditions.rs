//! The little that a condition changes for the judge. What passes stays the same.

use std::time::Duration;

use super::{
    Action, Judge, State, Step, Wire,
    failure::{Cause, Failure},
};
use crate::client::rpc::types::{PayloadStatus, Status};
use crate::sync::condition::Condition;

/// How long a client is left with the head that is never served, unless it asks for it sooner.
const SEARCH_TIME: Duration = Duration::from_millis(200);
/// Time for the client to notice a hang-up, so that it does not take the redial for a duplicate.
const REDIAL_PAUSE: Duration = Duration::from_millis(100);

impl Judge<'_> {
    pub fn under(mut self, condition: Condition) -> Self {
        self.condition = condition;
        if condition == Condition::Dropout {
            // A client may wait out its own request timeout before it asks again.
            self.timing.sync_timeout *= 2;
        }
        self
    }

    pub(super) fn on_unserved_head(
        &mut self,
        now: Duration,
        status: &PayloadStatus,
        wire: Wire,
    ) -> Step {
        if status.status != Status::Syncing {
            let message = format!(
                "Client judged a head that it cannot have seen: engine_forkchoiceUpdated answered {status}, not SYNCING"
            );
            return Err(Failure::new(Cause::UnknownHeadJudged, message));
        }
        self.await_search(now, now + SEARCH_TIME, wire)
    }

    pub(super) fn await_search(&mut self, now: Duration, until: Duration, wire: Wire) -> Step {
        if now >= until || wire.has_asked_in_vain {
            return self.announce(now, None);
        }
        self.state = State::AwaitingSearch { until };
        Ok(Action::Wait(until))
    }

    /// When the peer dials again, the first time that its hang-up is seen.
    pub(super) fn redial_time(&mut self, now: Duration, wire: Wire) -> Option<Duration> {
        let is_news = wire.has_hung_up && !std::mem::replace(&mut self.is_redial_due, true);
        is_news.then_some(now + REDIAL_PAUSE)
    }
}
