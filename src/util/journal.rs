//! A list of timed entries that a flood cannot grow without bound.

use std::{collections::VecDeque, time::Duration};

/// Entries kept at each end.
const KEPT: usize = 500;

/// Keeps the first and the last [`KEPT`] entries.
#[derive(Debug, Clone)]
pub struct Journal<T> {
    entries: VecDeque<(Duration, T)>,
    left_out: u64,
}

/// A line of a journal.
pub enum Line<'a, T> {
    Entry(Duration, &'a T),
    LeftOut(u64),
}

impl<T> Default for Journal<T> {
    fn default() -> Self {
        Journal { entries: VecDeque::new(), left_out: 0 }
    }
}

impl<T> Journal<T> {
    pub fn push(&mut self, at: Duration, entry: T) {
        if self.entries.len() == 2 * KEPT {
            self.entries.remove(KEPT);
            self.left_out += 1;
        }
        self.entries.push_back((at, entry));
    }

    pub fn last_mut(&mut self) -> Option<&mut T> {
        self.entries.back_mut().map(|(_, entry)| entry)
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_, T>> {
        let entries = self.entries.iter().map(|(at, entry)| Line::Entry(*at, entry));
        let gap = (self.left_out > 0).then_some(Line::LeftOut(self.left_out));
        entries.clone().take(KEPT).chain(gap).chain(entries.skip(KEPT))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_both_ends() {
        let mut journal = Journal::default();
        (0..5000).for_each(|entry| journal.push(Duration::ZERO, entry));
        let value = |line| match line {
            Line::Entry(_, &entry) => entry,
            Line::LeftOut(count) => -(count as i64),
        };
        let expected: Vec<i64> = (0..500).chain([-4000]).chain(4500..5000).collect();
        assert_eq!(journal.lines().map(value).collect::<Vec<_>>(), expected);
    }
}
