//! What changed since an earlier run. Tests are known by a hash, since names would fill memory.

use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    interner::Interner,
    names::{Item, Names},
    record::Record,
    review::{Review, client_names},
};
use crate::run::event::{Outcome, TestResult};

/// How one test differs from the baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    NewlyFailing,
    OtherReason,
    Fixed,
    NewlySkipped,
    /// Between failed and error, or from skipped to passed.
    OtherOutcome,
    /// Not in the baseline, and not failing.
    Added,
    Removed,
    /// Only in the baseline, but a missing shard or a filter may be why.
    NotCompared,
}

/// How a test ended: its outcome, and its reason if that is red.
type Ending = (Outcome, String);

impl Change {
    fn between(before: Option<&Ending>, now: &Ending) -> Option<Change> {
        let (was, outcome) = (before.map(|before| before.0), now.0);
        let was_red = was.is_some_and(Outcome::is_red);
        Some(match outcome {
            _ if before == Some(now) => return None,
            _ if was == Some(outcome) => Change::OtherReason,
            _ if outcome.is_red() && !was_red => Change::NewlyFailing,
            _ if was.is_none() => Change::Added,
            Outcome::Passed if was_red => Change::Fixed,
            Outcome::Skipped => Change::NewlySkipped,
            _ => Change::OtherOutcome,
        })
    }

    pub fn label(self) -> &'static str {
        match self {
            Change::NewlyFailing => "newly failing",
            Change::OtherReason => "failing for another reason",
            Change::Fixed => "fixed",
            Change::NewlySkipped => "newly skipped",
            Change::OtherOutcome => "with another outcome",
            Change::Added => "new",
            Change::Removed => "no longer run",
            Change::NotCompared => "not compared, since they were not selected or have no result",
        }
    }
}

/// One test on both sides, as numbers of endings. Of several results of a test, the worst counts.
#[derive(Debug, Default)]
struct Pair {
    before: Option<u16>,
    now: Option<u16>,
}

/// The differences between a baseline and a review.
#[derive(Debug)]
pub struct Changes {
    pub lists: BTreeMap<Change, Names>,
    /// A client of the baseline, and the one that it is compared with.
    pub renamed: Option<(String, String)>,
    /// The tests that differ.
    tests: HashMap<u64, Pair>,
    endings: Interner<Ending>,
}

impl Changes {
    pub fn since(baseline: &[Record], review: &Review) -> Result<Changes> {
        let renamed = renamed_client(baseline, review.clients());
        let mut changes = Changes {
            lists: BTreeMap::new(),
            renamed: renamed.clone(),
            tests: HashMap::new(),
            endings: Interner::default(),
        };
        let client_now = |result: &TestResult| match &renamed {
            Some((before, now)) if *before == result.client => now.clone(),
            _ => result.client.clone(),
        };
        for record in baseline {
            record.each_result(|result| {
                changes.note(key(&result, &client_now(&result)), &result, |pair| &mut pair.before)
            })?;
        }
        review.each_result(|_, result| {
            changes.note(key(&result, &result.client), &result, |pair| &mut pair.now)
        })?;
        changes.tests.retain(|_, pair| pair.before != pair.now);
        changes.tests.shrink_to_fit();

        if changes.tests.values().any(|pair| pair.now.is_some()) {
            changes.list_changed(review)?;
        }
        if changes.tests.values().any(|pair| pair.now.is_none()) {
            changes.list_absent(baseline, review, client_now)?;
        }
        Ok(changes)
    }

    fn note(
        &mut self,
        key: u64,
        result: &TestResult,
        side: fn(&mut Pair) -> &mut Option<u16>,
    ) -> Result<()> {
        let number = u16::try_from(self.endings.number(ending(result)))
            .map_err(|_| anyhow::anyhow!("the results have too many different reasons"))?;
        let rank = |&number: &u16| {
            let (outcome, reason) = &self.endings[number.into()];
            (*outcome == Outcome::Failed, outcome.is_red(), *outcome == Outcome::Passed, reason)
        };
        let side = side(self.tests.entry(key).or_default());
        *side = side.iter().copied().chain([number]).max_by_key(rank);
        Ok(())
    }

    fn list_changed(&mut self, review: &Review) -> Result<()> {
        let mut listed = HashSet::new();
        review.each_result(|_, result| {
            if let Some((change, before)) = self.of(&result)
                && listed.insert(key(&result, &result.client))
            {
                let note = match change {
                    Change::OtherReason | Change::OtherOutcome => {
                        format!("was {before}; now {}", describe(&ending(&result)))
                    }
                    _ => String::new(),
                };
                let names = self.lists.entry(change).or_insert(Names::keeping(review.limit()));
                names.add(&result.name, || Item::noted(note));
            }
            Ok(())
        })
    }

    /// A test is called gone only if the review would have had its result.
    fn list_absent(
        &mut self,
        baseline: &[Record],
        review: &Review,
        client_now: impl Fn(&TestResult) -> String,
    ) -> Result<()> {
        for record in baseline {
            let selects_as_much = |now: &&Record| {
                let filters = &now.header.selection.filters;
                filters.iter().all(|filter| record.header.selection.filters.contains(filter))
            };
            let covered: BTreeSet<_> = (review.records.iter().filter(selects_as_much))
                .flat_map(|now| now.header.client_names())
                .filter(|client| review.is_complete_for(client))
                .collect();
            record.each_result(|result| {
                let client = client_now(&result);
                let key = key(&result, &client);
                if self.tests.get(&key).is_some_and(|pair| pair.now.is_none()) {
                    self.tests.remove(&key);
                    let (change, limit) = match covered.contains(&*client) {
                        true => (Change::Removed, review.limit()),
                        false if review.is_verbose => (Change::NotCompared, review.limit()),
                        false => (Change::NotCompared, 0),
                    };
                    let names = self.lists.entry(change).or_insert(Names::keeping(limit));
                    names.add(&result.name, Item::default);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// How a result of the review differs, and how its test ended in the baseline.
    pub fn of(&self, result: &TestResult) -> Option<(Change, String)> {
        let pair = self.tests.get(&key(result, &result.client))?;
        let now = Some(&self.endings[pair.now?.into()]).filter(|&now| *now == ending(result))?;
        let before = pair.before.map(|number| &self.endings[number.into()]);
        Some((Change::between(before, now)?, before.map_or("not run".into(), describe)))
    }
}

/// If just one client is on each side only, the two are taken for builds of the same client.
pub fn renamed_client<'a>(
    earlier: &[Record],
    clients: impl IntoIterator<Item = &'a str>,
) -> Option<(String, String)> {
    let (before, now) = (client_names(earlier), BTreeSet::from_iter(clients));
    let only = |these: &BTreeSet<&str>, those: &BTreeSet<&str>| {
        let mut own = these.iter().filter(|name| !those.contains(**name));
        own.next().filter(|_| own.next().is_none()).map(|name| name.to_string())
    };
    only(&before, &now).zip(only(&now, &before))
}

fn key(result: &TestResult, client: &str) -> u64 {
    xxh3_64(format!("{}\n{client}\n{}", result.id(), result.variant).as_bytes())
}

fn ending(result: &TestResult) -> Ending {
    (result.outcome, if result.outcome.is_red() { result.reason.clone() } else { String::new() })
}

fn describe((outcome, reason): &Ending) -> String {
    match outcome {
        Outcome::Passed => "passed".into(),
        Outcome::Skipped => "skipped".into(),
        Outcome::Failed => format!("failed: {reason}"),
        Outcome::Error => format!("an error: {reason}"),
    }
}
