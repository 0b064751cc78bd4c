//! How each kind of client has fared, and when the run stops spending time on a broken one.

use std::{collections::HashMap, time::Duration};

use crate::corpus::chain::{Announce, ChainPath, Expect};
use crate::sync::{
    reuse::needs_fresh_client_after,
    verdict::failure::{Cause, Failure},
};

/// Failed starts in a row after which a unit, a fork that has never started, or the client is given up.
pub const UNIT_START_FAILURES: u32 = 2;
const FORK_START_FAILURES: u32 = 6;
const CLIENT_START_FAILURES: u32 = 12;
/// A failure that took a timeout counts this many times, against starts and diagnoses alike.
pub const TIMEOUT_WEIGHT: u32 = 4;
/// A client that has never passed a sync is given up after this many tests without a verdict and
/// this much time spent on them, or after the larger number whatever they cost.
const STALLS: u32 = 10;
const STALLED_TIME: Duration = Duration::from_secs(300);
const QUICK_STALLS: u32 = 250;
/// Heads that a client may ignore before it is taken to fetch none by hash.
const IGNORED_HEADS: u32 = 2;
/// Failures of one client that are diagnosed on fresh ones.
pub const DIAGNOSES: u32 = 64;

/// Running this many earlier tests again counts as one more diagnosis.
const TESTS_PER_DIAGNOSIS: usize = 500;

/// The record of one kind of client in this run.
#[derive(Debug, Default)]
pub struct Health {
    start_failures: u32,
    /// `None` once a client has started on the fork.
    start_failures_by_fork: HashMap<String, Option<u32>>,
    last_start_failure: String,
    has_started: bool,
    has_synced: bool,
    stalls: u32,
    stalled_time: Duration,
    last_stall: String,
    has_fetched_a_head: bool,
    ignored_heads: u32,
    /// Whether a used client has ever built blocks, for each fork on which one was asked to.
    builds_when_used: HashMap<String, bool>,
    diagnoses: u32,
    pub is_identified: bool,
    has_warned_of_sync_loop: bool,
}

impl Health {
    pub fn started(&mut self, fork: &str) {
        self.has_started = true;
        self.start_failures = 0;
        self.start_failures_by_fork.insert(fork.into(), None);
    }

    pub fn failed_to_start(&mut self, fork: &str, weight: u32, why: &str) {
        match self.start_failures_by_fork.entry(fork.into()).or_insert(Some(0)) {
            // Forks that a working client lacks say nothing of the others.
            Some(failures) if self.has_started => *failures += weight,
            on_fork => {
                on_fork.iter_mut().for_each(|failures| *failures += weight);
                self.start_failures += weight;
            }
        }
        self.last_start_failure = why.into();
    }

    /// Refuses if no further client should be started on this fork.
    pub fn allows_start(&self, fork: &str) -> Result<(), Failure> {
        let on_fork = self.start_failures_by_fork.get(fork).copied().flatten().unwrap_or(0);
        if on_fork >= FORK_START_FAILURES || self.start_failures >= CLIENT_START_FAILURES {
            return Err(given_up(&self.last_start_failure));
        }
        Ok(())
    }

    /// Refuses if running the path could only waste time.
    pub fn allows(&self, path: &ChainPath) -> Result<(), Failure> {
        if path.announce == Announce::Hash
            && !self.has_fetched_a_head
            && self.ignored_heads >= IGNORED_HEADS
        {
            let message = "Not run: in earlier tests the client never asked the peer for a head that was named only by its hash. The Engine API does not oblige it to.";
            return Err(Failure::new(Cause::HeadNeverFetched, message));
        }
        let has_stalled = self.stalls >= QUICK_STALLS
            || (self.stalls >= STALLS && self.stalled_time >= STALLED_TIME);
        if has_stalled && !self.has_synced {
            let message = format!(
                "Not run: the client has passed no sync, and gave no verdict in {} tests. The last: {}",
                self.stalls, self.last_stall
            );
            return Err(Failure::new(Cause::GivenUp, message));
        }
        Ok(())
    }

    pub fn judged(
        &mut self,
        path: &ChainPath,
        failure: Option<&Failure>,
        took: Duration,
        fetched_head: bool,
    ) {
        self.has_fetched_a_head |= fetched_head;
        match failure {
            None => self.has_synced |= !matches!(path.expect, Expect::ErrorCode(_)),
            Some(Failure { cause: Cause::HeadNeverFetched, .. }) => self.ignored_heads += 1,
            Some(Failure { cause, .. }) if !needs_fresh_client_after(*cause) => {}
            Some(Failure { message, .. }) => {
                self.stalls += 1;
                self.stalled_time += took;
                self.last_stall.clone_from(message);
            }
        }
    }

    pub fn may_build_when_used(&self, fork: &str) -> bool {
        self.builds_when_used.get(fork) != Some(&false)
    }

    pub fn tried_building_when_used(&mut self, fork: &str, has_built: bool) {
        *self.builds_when_used.entry(fork.into()).or_default() |= has_built;
    }

    pub fn is_first_sync_loop_warning(&mut self) -> bool {
        !std::mem::replace(&mut self.has_warned_of_sync_loop, true)
    }

    /// Takes one diagnosis from the budget, if any is left.
    pub fn may_diagnose(&mut self, cause: Cause, earlier_tests: usize) -> bool {
        let allowed = self.diagnoses < DIAGNOSES;
        let weight = if needs_fresh_client_after(cause) { TIMEOUT_WEIGHT } else { 1 };
        let replays = u32::try_from(earlier_tests / TESTS_PER_DIAGNOSIS).unwrap_or(u32::MAX);
        self.diagnoses = self.diagnoses.saturating_add(weight).saturating_add(replays);
        allowed
    }
}

/// The error of a test for which no start is even tried.
pub fn given_up(last_failure: &str) -> Failure {
    Failure::new(
        Cause::NoClient,
        format!("No further client was started, after repeated failures. The last: {last_failure}"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::chain::sample::{BY_HASH, DEFAULT_RULES, path};

    #[test]
    fn a_fork_that_never_starts_is_given_up_alone() {
        let mut health = Health::default();
        health.started("Osaka");
        for _ in 0..FORK_START_FAILURES {
            assert!(health.allows_start("Bogota").is_ok());
            health.failed_to_start("Bogota", 1, "why");
        }
        assert!(health.allows_start("Bogota").is_err());
        for _ in 0..CLIENT_START_FAILURES {
            assert!(health.allows_start("Osaka").is_ok());
            health.failed_to_start("Osaka", 1, "why");
        }
        assert!(health.allows_start("Paris").is_err());
    }

    #[test]
    fn only_a_client_that_never_synced_is_given_up_for_stalling() {
        let (sync, refusal) = (path(1, "vS", DEFAULT_RULES), path(1, "vc", DEFAULT_RULES));
        let stalls_allowed = |passed: &ChainPath, seconds| {
            let mut health = Health::default();
            health.judged(passed, None, Duration::ZERO, false);
            let stall = Failure::new(Cause::NoVerdict, "");
            (1..1000).find(|_| {
                health.judged(&sync, Some(&stall), Duration::from_secs(seconds), false);
                health.allows(&sync).is_err()
            })
        };
        assert_eq!(
            [60, 15, 0].map(|seconds| stalls_allowed(&refusal, seconds)),
            [Some(10), Some(20), Some(250)]
        );
        assert_eq!(stalls_allowed(&sync, 60), None);
    }

    #[test]
    fn used_clients_build_on_each_fork_until_one_fails_before_any_has_built() {
        let mut health = Health::default();
        health.tried_building_when_used("Cancun", false);
        health.tried_building_when_used("Prague", true);
        health.tried_building_when_used("Prague", false);
        let allowed = ["Cancun", "Prague", "Osaka"].map(|fork| health.may_build_when_used(fork));
        assert_eq!(allowed, [false, true, true]);
    }

    #[test]
    fn a_client_that_ignores_heads_is_not_asked_for_ever() {
        let by_hash = path(1, "v", BY_HASH);
        let mut health = Health::default();
        for _ in 0..IGNORED_HEADS {
            assert!(health.allows(&by_hash).is_ok());
            health.judged(
                &by_hash,
                Some(&Failure::new(Cause::HeadNeverFetched, "")),
                Duration::ZERO,
                false,
            );
        }
        assert!(health.allows(&by_hash).is_err() && health.allows(&path(1, "vS", BY_HASH)).is_ok());
    }
}
