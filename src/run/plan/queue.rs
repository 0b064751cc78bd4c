//! The order in which workers take units.

use std::{collections::VecDeque, sync::Arc};

use super::{
    Test,
    schedule::{Unit, cost},
};

/// A unit that a worker has taken. The queue counts it as under way until this is dropped.
#[derive(Debug)]
pub struct Taken {
    pub unread: VecDeque<Test>,
    _large: Option<Arc<()>>,
}

/// Hands units out the longest first. But a large fixture takes several times its size in memory,
/// so while there is other work, units with one go to half of the workers at most.
#[derive(Debug)]
pub struct Queue {
    small: VecDeque<Unit>,
    large: VecDeque<Unit>,
    large_under_way: Arc<()>,
    max_large: usize,
}

impl Queue {
    /// `units` are sorted, the longest first.
    pub fn new(units: Vec<Unit>, workers: usize) -> Queue {
        let has_large = |unit: &Unit| unit.iter().any(|test| test.entry.is_large());
        let (large, small) = units.into_iter().partition(has_large);
        Queue { small, large, large_under_way: Arc::default(), max_large: workers.div_ceil(2) }
    }

    pub fn take(&mut self) -> Option<Taken> {
        let has_room = Arc::strong_count(&self.large_under_way) <= self.max_large;
        let next_cost = |units: &VecDeque<Unit>| units.front().map(|unit| cost(unit));
        if self.small.is_empty() || (has_room && next_cost(&self.large) >= next_cost(&self.small)) {
            Some(Taken {
                unread: self.large.pop_front()?.into(),
                _large: Some(self.large_under_way.clone()),
            })
        } else {
            Some(Taken { unread: self.small.pop_front()?.into(), _large: None })
        }
    }
}
