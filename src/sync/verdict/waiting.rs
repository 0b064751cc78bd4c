//! The wait between an announcement and the client's verdict.

use alloy_primitives::B256;
use std::time::Duration;

use super::{
    Action, Call, Judge, State, Step, Wire,
    failure::{Cause, Failure},
    pacing::{Due, Limit, Pacing},
};
use crate::corpus::chain::Announce;
use crate::util::text::counted;

/// How long a client that has never fetched a head by its hash is given to ask for one. Any other
/// has the whole sync timeout.
const HEAD_PATIENCE: Duration = Duration::from_secs(15);

impl Judge<'_> {
    pub(super) fn announce(&mut self, now: Duration, due: Option<Due>) -> Step {
        let state = if self.path.announce == Announce::Payload {
            State::Announcing(due)
        } else {
            State::Naming(due, None)
        };
        self.call(self.verdict_call(), now, state)
    }

    /// One turn of the wait for a sync. `finished` is the action that has just returned, and when it began.
    pub(super) fn await_sync(
        &mut self,
        now: Duration,
        finished: Option<(Due, Duration)>,
        wire: Wire,
    ) -> Step {
        let reads_by_naming = self.awaits_rejection() && self.path.announce == Announce::Hash;
        let all_served = self.needed.is_empty() && !self.is_on_parent();
        // While blocks are missing, the head's payload cannot execute. Later it could, at the same
        // time as the sync executes it, which has hung ethrex.
        let is_safe = wire.has_asked && self.path.announce == Announce::Payload;
        let probes = !self.awaits_rejection() && !all_served && is_safe;
        let head_patience = (self.path.announce == Announce::Hash && !self.is_on_parent())
            .then_some(if self.fetches_heads { Duration::MAX } else { HEAD_PATIENCE });
        let is_valid = !self.awaits_rejection();
        let head_fetched = wire.served.headers.contains(&self.goal().hash) || wire.has_hung_up;
        let redial_time = self.redial_time(now, wire);
        let interval = if self.path.is_proof_of_work() {
            self.timing.pre_merge_announce_interval
        } else {
            self.timing.announce_interval
        };
        let pacing = self.pacing.get_or_insert_with(|| {
            // A forkchoice update restarts the sync of some clients, so it cannot be a fast poll.
            let read_interval = if reads_by_naming { interval } else { self.timing.poll_interval };
            Pacing::start(now, &self.timing, interval, read_interval, head_patience)
        });
        if let Some((action, _)) = finished {
            pacing.done(now, action);
        }
        if let Some(at) = redial_time {
            pacing.announce_by(at);
        }
        if head_fetched {
            pacing.head_fetched();
        }
        if all_served {
            pacing.all_served(now, is_valid);
        }
        pacing.allow_probes(now, probes);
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
            Due::BadBlocks => self.call(Call::BadBlocks, now, State::Probing),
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

    /// A client that has rejected a valid chain says so only at the next announcement. Its list of
    /// bad blocks tells when that can come early. `None` means that it gives no such list.
    pub(super) fn on_bad_blocks(
        &mut self,
        now: Duration,
        bad: Option<&[B256]>,
        wire: Wire,
    ) -> Step {
        if let Some(pacing) = &mut self.pacing {
            match bad {
                Some(bad) if self.path.blocks().iter().any(|it| bad.contains(&it.wire.hash)) => {
                    pacing.announce_by(now)
                }
                Some(_) => {}
                None => pacing.stop_reading_bad_blocks(),
            }
        }
        self.await_sync(now, Some((Due::BadBlocks, now)), wire)
    }

    pub(super) fn no_verdict(&self, limit: Limit) -> Failure {
        let head = self.goal().id();
        let mut last = self.last_status.as_ref().map_or("none".into(), ToString::to_string);
        if let Some((status, count)) = &self.refused_updates {
            let updates = counted(*count as usize, "forkchoice update");
            last += &format!(", but it answered {updates} with {status}");
        }
        let (within, option) = match limit {
            Limit::Timeout => (
                format!("within the sync timeout of {:?}", self.timing.sync_timeout),
                "--wirex-sync-timeout",
            ),
            Limit::Grace => (
                format!(
                    "within the verdict grace of {:?} after the peer had served every block",
                    self.timing.verdict_grace
                ),
                "--wirex-verdict-grace",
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
            format!(
                "Client never {what} {head} {within}; last status: {last}. {option} sets the limit"
            ),
        )
    }
}
