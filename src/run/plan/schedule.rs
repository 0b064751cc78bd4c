//! Units of work: the tests that share a client, in order, and their split into shards.

use serde::{Deserialize, Serialize};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
    fmt,
};

use super::Test;
use crate::sync::{condition::Condition, reuse};

/// A client's start, in small tests: between geth's as a local process and under Hive.
const START_COST: u64 = 60;
/// Fixture bytes that cost as much as one small test.
const BYTES_PER_COST: u64 = 100_000;
/// A piece below this cost is not worth a client of its own, unless shards must balance.
const MIN_SPLIT_COST: u64 = 1000;
/// Keeps a peer's memory, and what an order-dependent failure depends on, within bounds.
const MAX_UNIT_COST: u64 = 5000;

/// Tests that run in order on one client, replacements aside. Never empty. Under `catch-up`, that
/// client only builds their blocks.
pub type Unit = Vec<Test>;

fn test_cost(test: &Test) -> u64 {
    let start = if test.variant.condition == Condition::CatchUp { START_COST } else { 0 };
    start + 1 + test.entry.size() / BYTES_PER_COST
}

/// An estimate of how long a unit takes.
pub fn cost(unit: &[Test]) -> u64 {
    let starts = unit
        .first()
        .and_then(|test| test.entry.found())
        .map_or(0, |found| found.own_clients.max(1));
    u64::from(starts) * START_COST + unit.iter().map(test_cost).sum::<u64>()
}

/// The units of a run on `workers` workers, the longest first.
pub fn units(tests: Vec<Test>, workers: usize, sort_by_length: bool) -> Vec<Unit> {
    let groups = groups(tests, sort_by_length);
    // Each piece needs a client start, which is slow with a large group's large genesis. So a
    // group is split only if it is over its share by a quarter.
    let cap = fair_share(&groups, workers) * 5 / 4;
    split(groups, cap.clamp(MIN_SPLIT_COST, MAX_UNIT_COST))
}

/// What each of `parts` has to do: a longer unit would outlast the rest.
fn fair_share(groups: &[Unit], parts: usize) -> u64 {
    groups.iter().map(|group| cost(group)).sum::<u64>() / parts.max(1) as u64
}

/// Valid chains run before invalid ones, short before long: some clients stall on a chain
/// shorter than their own, or back off after a bad block.
fn groups(tests: Vec<Test>, sort_by_length: bool) -> Vec<Unit> {
    let mut groups: BTreeMap<_, Unit> = BTreeMap::new();
    for test in tests {
        let found = test.entry.found();
        let alone = reuse::runs_alone(&test.entry, &test.client);
        let group = found.map(|found| found.outline.group.clone());
        groups
            .entry((group, test.client.clone(), test.variant, alone.then_some(test.index)))
            .or_default()
            .push(test);
    }
    let shape = |test: &Test| {
        let outline = test.entry.found().filter(|_| sort_by_length).map(|found| &found.outline);
        outline.map(|outline| (outline.has_invalid_block, outline.longest_path))
    };
    let mut groups: Vec<Unit> = groups.into_values().collect();
    for group in &mut groups {
        group.sort_by(|a, b| (shape(a), &a.entry.id).cmp(&(shape(b), &b.entry.id)));
    }
    groups
}

/// Cuts each group into the fewest even pieces of about `cap` or less, and sorts them.
fn split(groups: Vec<Unit>, cap: u64) -> Vec<Unit> {
    let mut units = Vec::new();
    for group in groups {
        let total: u64 = group.iter().map(test_cost).sum();
        let pieces = total.div_ceil(cap);
        let mut before = 0;
        let mut previous = None;
        for test in group {
            let piece = before * pieces / total;
            before += test_cost(&test);
            if previous.replace(piece) != Some(piece) {
                units.push(Vec::new());
            }
            units.last_mut().expect("a piece has just been opened").push(test);
        }
    }
    units.sort_by_cached_key(|unit| Reverse(cost(unit)));
    units
}

/// Part `index`, counted from 1, of `count`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u16,
    pub count: u16,
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 1, count: 1 };

    /// This shard's tests. The split depends on the selection alone, not on `-n` or the order.
    pub fn take(self, tests: Vec<Test>) -> Vec<Test> {
        if self == Shard::WHOLE {
            return tests;
        }
        let groups = groups(tests, true);
        let cap = (fair_share(&groups, self.count.into()) / 2).max(START_COST);
        let mut loads: BinaryHeap<_> = (1..=self.count).map(|index| Reverse((0, index))).collect();
        let mut own = Vec::new();
        for unit in split(groups, cap) {
            let mut lightest = loads.peek_mut().expect("there is at least one shard");
            let Reverse((load, index)) = &mut *lightest;
            *load += cost(&unit);
            if *index == self.index {
                own.extend(unit);
            }
        }
        own.sort_by_key(|test| test.index);
        own
    }
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let parse = |(index, count): (&str, &str)| {
            Some(Shard { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        let shard = text
            .split_once('/')
            .and_then(parse)
            .filter(|shard| (1..=shard.count).contains(&shard.index));
        shard.ok_or("expected I/N with I from 1 to N, such as 2/4")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
