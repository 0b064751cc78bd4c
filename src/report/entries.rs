//! What results say about the entries of a list: which are needed, and which match nothing.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::names::{Item, Names};
use crate::run::{
    event::{Outcome, TestResult},
    gate::{List, is_pattern},
};
use crate::util::text::counted;

/// How much of the input a set of results covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// A shard is missing or unfinished.
    Incomplete,
    /// Every test that the filters selected.
    Filtered,
    Whole,
}

/// What the tests of one entry did.
#[derive(Debug, Default)]
pub struct Usage {
    passes: usize,
    pub excused: usize,
    /// The clients on which one of them failed, or could not be judged.
    pub needed_by: BTreeSet<String>,
    /// Those of its failures.
    pub reasons: BTreeSet<String>,
    /// Whether it may also stand for tests that a filter kept out.
    is_broad: bool,
}

impl Usage {
    /// Whether the results hold every test that the entry stands for.
    pub fn is_whole(&self, coverage: Coverage) -> bool {
        coverage == Coverage::Whole || (coverage == Coverage::Filtered && !self.is_broad)
    }

    pub fn is_removable(&self, coverage: Coverage) -> bool {
        self.passes > 0 && self.needed_by.is_empty() && self.is_whole(coverage)
    }
}

/// Follows results, and notes what they say about one list.
pub struct Entries<'a> {
    list: &'a List,
    has_one_client: bool,
    /// Of the entries that match a test.
    pub usage: BTreeMap<&'a str, Usage>,
    /// Entries whose fixture has a result, under whatever suffixes.
    of_seen_fixtures: HashSet<&'a str>,
    /// The list with no format in its names, and those of its names that match a test.
    any_format: List,
    matched_in_any_format: HashSet<String>,
}

impl<'a> Entries<'a> {
    /// `clients` is how many the results are of.
    pub fn of(list: &'a List, clients: usize) -> Entries<'a> {
        let mut any_format = List::default();
        for (name, entry) in list.entries() {
            any_format.insert(&without_format(name), entry.clone());
        }
        Entries {
            list,
            has_one_client: clients == 1,
            usage: BTreeMap::new(),
            of_seen_fixtures: HashSet::new(),
            any_format,
            matched_in_any_format: HashSet::new(),
        }
    }

    pub fn add(&mut self, result: &TestResult) {
        if self.list.is_empty() {
            return;
        }
        let id = result.id();
        for (name, entry) in self.list.matches_as(id, result) {
            let usage = self.usage.entry(name).or_default();
            usage.passes += usize::from(result.outcome == Outcome::Passed);
            if result.outcome.is_red() {
                usage.needed_by.insert(result.client.clone());
            }
            if result.outcome == Outcome::Failed {
                usage.excused += usize::from(entry.excuses(&result.reason));
                usage.reasons.insert(result.reason.clone());
            }
            let lacks_only_client = *name == format!("{id}{}", result.variant);
            usage.is_broad |= *name != result.name && !(lacks_only_client && self.has_one_client);
        }
        self.of_seen_fixtures.extend(self.list.of_fixture(id).map(|(name, _)| &**name));
        let alike = self.any_format.matches_as(&without_format(id), result);
        self.matched_in_any_format.extend(alike.into_iter().map(|(name, _)| name.clone()));
    }

    /// The groups of entries that a summary shows, with their titles. `option` gave the list.
    pub fn findings(
        &self,
        option: &str,
        expects_failures: bool,
        coverage: Coverage,
        limit: usize,
    ) -> Vec<(String, Names)> {
        let mut groups = BTreeMap::new();
        for (name, _) in self.list.entries() {
            let finding = match self.usage.get(&**name) {
                Some(usage) if expects_failures && usage.is_removable(coverage) => {
                    Finding::Removable
                }
                Some(_) if is_pattern(name) => Finding::Pattern,
                Some(_) => continue,
                None if self.matched_in_any_format.contains(&without_format(name)) => {
                    Finding::OtherFormat
                }
                None if coverage != Coverage::Whole || self.of_seen_fixtures.contains(&**name) => {
                    Finding::NotRun
                }
                None => Finding::Unmatched,
            };
            // These are no news, so they are named only if every list is asked for whole.
            let is_quiet = finding == Finding::NotRun && limit < usize::MAX;
            let names =
                groups.entry(finding).or_insert(Names::keeping(if is_quiet { 0 } else { limit }));
            names.add(name, || match self.usage.get(&**name).filter(|_| is_pattern(name)) {
                Some(usage) => Item::noted(format!("excused {}", counted(usage.excused, "test"))),
                None => Item::default(),
            });
        }
        let titled = |(finding, names): (Finding, _)| {
            (format!("Entries of {option} {}", finding.words()), names)
        };
        groups.into_iter().map(titled).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Removable,
    Pattern,
    OtherFormat,
    Unmatched,
    NotRun,
}

impl Finding {
    fn words(self) -> &'static str {
        match self {
            Finding::Removable => "that no client here needs, and that can be removed",
            Finding::Pattern => "that are patterns",
            Finding::OtherFormat => "that would match but for the fixture format in their name",
            Finding::Unmatched => "that match nothing",
            Finding::NotRun => "for tests or clients that were not run here",
        }
    }
}

/// The formats of one test, WireX's or not, differ in what follows `blockchain_test` in its name.
fn without_format(name: &str) -> String {
    let Some((before, after)) = name.rsplit_once("blockchain_test") else { return name.into() };
    let endings = ["_engine", "_x", "_sync"];
    let rest = endings.iter().fold(after, |rest, ending| rest.strip_prefix(ending).unwrap_or(rest));
    format!("{before}blockchain_test{rest}")
}
