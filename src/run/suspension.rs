//! Notices when the run has stood still, because the machine slept or someone pressed Ctrl-Z.

use std::{
    sync::Mutex,
    time::{Duration, Instant, SystemTime},
};

use crate::util::lock::lock;

const TICK: Duration = Duration::from_millis(250);
/// Far above the delay of a tick on a loaded machine.
const MIN_GAP: Duration = Duration::from_millis(1500);

/// Counts the gaps between the ticks of a timer.
pub struct Suspensions(Mutex<Ticks>);

struct Ticks {
    /// The steady clock stops while the machine sleeps, and the wall clock can be set back.
    last: (Instant, SystemTime),
    gaps: u64,
}

impl Suspensions {
    pub fn new() -> Suspensions {
        Suspensions(Mutex::new(Ticks { last: (Instant::now(), SystemTime::now()), gaps: 0 }))
    }

    /// How often the run has been suspended so far.
    pub fn count(&self) -> u64 {
        let mut ticks = lock(&self.0);
        let (steady, wall) =
            std::mem::replace(&mut ticks.last, (Instant::now(), SystemTime::now()));
        ticks.gaps += u64::from(steady.elapsed().max(wall.elapsed().unwrap_or_default()) > MIN_GAP);
        ticks.gaps
    }

    /// Must run for as long as tests do.
    pub async fn watch(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(TICK).await;
            self.count();
        }
    }
}
