//! The order in which workers take units.

use std::{collections::VecDeque, sync::Arc};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{
    Test,
    schedule::{Unit, cost},
};

/// A unit that a worker has taken. The queue counts it as under way until this is dropped.
#[derive(Debug)]
pub struct Taken {
    pub unread: VecDeque<Test>,
    _large: Option<OwnedSemaphorePermit>,
}

/// Hands units out the longest first. But a large fixture takes several times its size in memory,
/// so while there is other work, units with one go to half of the workers at most.
#[derive(Debug)]
pub struct Queue {
    small: VecDeque<Unit>,
    large: VecDeque<Unit>,
    large_slots: Arc<Semaphore>,
}

impl Queue {
    /// `units` are sorted, the longest first.
    pub fn new(units: Vec<Unit>, workers: usize) -> Queue {
        let has_large = |unit: &Unit| unit.iter().any(|test| test.entry.is_large());
        let (large, small) = units.into_iter().partition(has_large);
        Queue { small, large, large_slots: Arc::new(Semaphore::new(workers.div_ceil(2))) }
    }

    pub fn take(&mut self) -> Option<Taken> {
        let slot = self.large_slots.clone().try_acquire_owned().ok();
        let next_cost = |units: &VecDeque<Unit>| units.front().map(|unit| cost(unit));
        if self.small.is_empty()
            || (slot.is_some() && next_cost(&self.large) >= next_cost(&self.small))
        {
            Some(Taken { unread: self.large.pop_front()?.into(), _large: slot })
        } else {
            Some(Taken { unread: self.small.pop_front()?.into(), _large: None })
        }
    }
}
