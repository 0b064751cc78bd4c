//! When to read, when to announce again, and when to give up.

use serde::{Deserialize, Serialize};
use std::time::Duration;

/// The shortest pause before a read.
const QUICK_READ: Duration = Duration::from_millis(1);
/// The first pause before an announcement that the client may have dropped is repeated.
const FIRST_REPEAT: Duration = Duration::from_millis(25);
/// The first pause before a client that is syncing a valid chain is asked for its verdict. That
/// wakes geth when its downloader has missed a new head.
const FIRST_PROBE: Duration = Duration::from_millis(50);
/// The first pause before a client that has all of a valid chain is asked for its bad blocks.
const FIRST_BAD_BLOCKS_READ: Duration = Duration::from_millis(100);

/// The user's timing options.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    pub sync_timeout: Duration,
    /// Zero turns it off.
    pub verdict_grace: Duration,
    pub announce_interval: Duration,
    pub pre_merge_announce_interval: Duration,
    pub poll_interval: Duration,
}

impl Timing {
    /// With `extra` added to each limit that is not turned off.
    pub fn extended_by(self, extra: Duration) -> Timing {
        let grace = self.verdict_grace;
        Timing {
            sync_timeout: self.sync_timeout + extra,
            verdict_grace: if grace.is_zero() { grace } else { grace + extra },
            ..self
        }
    }
}

/// A timer whose pause doubles up to a cap.
#[derive(Debug, Clone, Copy)]
pub(super) struct Backoff {
    pub due: Duration,
    pause: Duration,
    cap: Duration,
}

impl Backoff {
    pub fn start(now: Duration, first: Duration, cap: Duration) -> Backoff {
        let pause = first.min(cap);
        Backoff { due: now.saturating_add(pause), pause, cap }
    }

    pub fn again(&mut self, now: Duration) {
        *self = Backoff::start(now, self.pause.saturating_mul(2), self.cap);
    }
}

/// A limit that has run out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Limit {
    Timeout,
    Grace,
    HeadPatience,
}

/// What is due next while a sync is awaited.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Due {
    Read,
    Probe,
    BadBlocks,
    /// The client has asked for nothing, so it may have dropped the announcement.
    EarlyAnnouncement,
    /// The regular one, before which a lost connection is redialed.
    Announcement,
    NothingUntil(Duration),
}

/// The timers of one wait for a sync, from the return of its first announcement.
#[derive(Debug)]
pub(super) struct Pacing {
    interval: Duration,
    timeout_at: Duration,
    grace: Duration,
    /// When everything needed was first seen served.
    served_at: Option<Duration>,
    head_patience_at: Option<Duration>,
    read_interval: Duration,
    read: Backoff,
    probe: Option<Backoff>,
    /// When the head would have been sent again, had no probe come before.
    probed_ahead_of: Duration,
    bad_blocks: Option<Backoff>,
    early: Backoff,
    announce_at: Duration,
}

impl Pacing {
    /// `read_interval` is the longest pause between reads.
    pub fn start(
        now: Duration,
        timing: &Timing,
        interval: Duration,
        read_interval: Duration,
        head_patience: Option<Duration>,
    ) -> Pacing {
        Pacing {
            interval,
            timeout_at: now.saturating_add(timing.sync_timeout),
            grace: timing.verdict_grace,
            served_at: None,
            head_patience_at: head_patience
                .map(|patience| now.saturating_add(patience.min(timing.sync_timeout))),
            read_interval,
            read: Backoff::start(now, read_interval, read_interval),

            probe: None,
            bad_blocks: None,
            probed_ahead_of: Duration::ZERO,
            early: Backoff::start(now, FIRST_REPEAT, interval),
            announce_at: now.saturating_add(interval),
        }
    }

    /// Starts the grace, and quick reads: from here on the verdict is near.
    pub fn all_served(&mut self, now: Duration, is_valid: bool) {
        if self.served_at.is_none() {
            self.served_at = Some(now);
            self.bad_blocks =
                is_valid.then(|| Backoff::start(now, FIRST_BAD_BLOCKS_READ, self.interval));
            self.read = Backoff::start(now, QUICK_READ, self.read_interval);
        }
    }

    pub fn allow_probes(&mut self, now: Duration, allowed: bool) {
        self.probe =
            allowed.then(|| self.probe.unwrap_or(Backoff::start(now, FIRST_PROBE, self.interval)));
    }

    /// By how much a probe has brought the head earlier than the next regular announcement.
    pub fn probe_lead(&self, now: Duration) -> Duration {
        self.probed_ahead_of.saturating_sub(now)
    }

    pub fn stop_reading_bad_blocks(&mut self) {
        self.bad_blocks = None;
    }

    /// Moves the next regular announcement forward.
    pub fn announce_by(&mut self, at: Duration) {
        self.announce_at = self.announce_at.min(at);
    }

    pub fn head_fetched(&mut self) {
        self.head_patience_at = None;
    }

    /// The limit that ends first, and when.
    pub fn deadline(&self) -> (Limit, Duration) {
        let grace_at = self
            .served_at
            .filter(|_| !self.grace.is_zero())
            .map(|at| at.saturating_add(self.grace));
        let limits = [
            self.head_patience_at.map(|at| (Limit::HeadPatience, at)),
            grace_at.map(|at| (Limit::Grace, at)),
        ];
        let earlier = limits.into_iter().flatten().filter(|&(_, at)| at <= self.timeout_at);
        earlier.min_by_key(|&(_, at)| at).unwrap_or((Limit::Timeout, self.timeout_at))
    }

    /// What to do now. Reading comes first; `has_read` says that the last action was a read.
    pub fn due(&mut self, now: Duration, client_has_asked: bool, has_read: bool) -> Due {
        let deadline = self.deadline().1;
        let early = (!client_has_asked && self.served_at.is_none()).then_some(self.early.due);
        let probe = self.probe.as_ref().map(|probe| probe.due);
        let bad_blocks = self.bad_blocks.map(|read| read.due);
        let is_due = |at: Option<Duration>| at.is_some_and(|at| at <= now);
        if deadline <= now || (self.read.due <= now && !has_read) {
            Due::Read
        } else if self.announce_at <= now {
            Due::Announcement
        } else if is_due(early) {
            Due::EarlyAnnouncement
        } else if is_due(probe) {
            Due::Probe
        } else if is_due(bad_blocks) {
            Due::BadBlocks
        } else {
            Due::NothingUntil(
                [early, probe, bad_blocks]
                    .into_iter()
                    .flatten()
                    .fold(deadline.min(self.read.due).min(self.announce_at), Duration::min),
            )
        }
    }

    /// Restarts the timer of an action that has just returned, however long it took.
    pub fn done(&mut self, now: Duration, action: Due) {
        match action {
            Due::Read => self.read.again(now),
            Due::Probe => {
                self.probed_ahead_of = self.announce_at;
                self.probe.iter_mut().for_each(|probe| probe.again(now));
            }
            Due::BadBlocks => self.bad_blocks.iter_mut().for_each(|read| read.again(now)),
            Due::EarlyAnnouncement => self.early.again(now),
            Due::Announcement => {
                self.announce_at = now.saturating_add(self.interval);
                // The regular cadence has caught up with the quick ones.
                self.early.due = Duration::MAX;
                self.bad_blocks = None;
                self.probe.iter_mut().for_each(|probe| probe.due = Duration::MAX);
            }
            Due::NothingUntil(_) => {}
        }
    }
}
