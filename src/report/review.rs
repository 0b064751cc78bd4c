//! Records, merged and held against the gate: what every final report is made from.

use anyhow::{Result, bail, ensure};
use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    path::PathBuf,
    sync::Arc,
};

use crate::corpus::entry::LeftOut;
use crate::report::record::Record;
use crate::run::{
    event::{Outcome, TestResult},
    gate::{Gate, GateStatus},
};
use crate::util::exit::Exit;

/// The most names kept for each list of a summary.
pub const MAX_LISTED: usize = 20;

/// Tests of one kind: how many, and the first of their names.
#[derive(Debug, Default)]
pub struct Bucket {
    pub count: usize,
    pub names: Vec<String>,
}

impl Bucket {
    pub fn add(&mut self, name: &str) {
        self.count += 1;
        if self.names.len() < MAX_LISTED {
            self.names.push(name.into());
        }
    }
}

/// Counts of results.
#[derive(Debug, Default)]
pub struct Tally {
    outcomes: BTreeMap<Outcome, usize>,
    /// Failures and errors that the gate does not excuse, by reason.
    pub red: BTreeMap<(Outcome, String), Bucket>,
    pub skips: BTreeMap<String, usize>,
    pub known_failures: usize,
    pub ignored_failures: usize,
    pub unexpected_passes: Bucket,
    pub without_evidence: usize,
    is_red: bool,
}

impl Tally {
    fn add(&mut self, result: &TestResult, gate: &Gate) {
        *self.outcomes.entry(result.outcome).or_default() += 1;
        self.is_red |= gate.is_red(result);
        self.without_evidence +=
            usize::from(result.outcome == Outcome::Failed && result.evidence.is_none());
        match (gate.status(result), result.outcome) {
            (GateStatus::KnownFail { .. }, _) => self.known_failures += 1,
            (GateStatus::Ignored, _) => self.ignored_failures += 1,
            (GateStatus::UnexpectedPass, _) => self.unexpected_passes.add(&result.name),
            (_, Outcome::Passed) => {}
            (_, Outcome::Skipped) => *self.skips.entry(result.reason.clone()).or_default() += 1,
            (_, red) => self.red.entry((red, result.reason.clone())).or_default().add(&result.name),
        }
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.outcomes.get(&outcome).copied().unwrap_or(0)
    }
}

/// One or more records, which may be shards of several runs.
#[derive(Debug)]
pub struct Review {
    pub records: Vec<Record>,
    pub gate: Arc<Gate>,
    pub tally: Tally,
    /// Why the records do not cover what was selected: missing shards, unfinished ones, a run cut short.
    pub gaps: Vec<String>,
    /// Entries of the gate's lists that name no test.
    pub unmatched: Bucket,
    /// Whether the gaps are only those that `-x` or the like asked for.
    pub was_told_to_stop: bool,
    /// The folders in which a test was judged.
    tested: HashSet<PathBuf>,
}

impl Review {
    /// Reads the records in `folders`. Shards that are not among them are no gap yet.
    pub fn of(folders: &[PathBuf], gate: Arc<Gate>) -> Result<Review> {
        let (mut tally, mut gaps, mut records) = (Tally::default(), Vec::new(), Vec::new());
        let mut unused: BTreeSet<&String> = gate.entries().collect();
        let mut tested = HashSet::new();
        for folder in folders {
            let (mut seen, skipped_before) = (HashSet::new(), tally.count(Outcome::Skipped));
            let record = Record::read(folder, |result| {
                ensure!(seen.insert(result.index), "it has two results for {}", result.name);
                tally.add(&result, &gate);
                for entry in gate.entries_for(&result) {
                    unused.remove(entry);
                }
                Ok(())
            })?;
            if seen.len() > tally.count(Outcome::Skipped) - skipped_before {
                tested.insert(folder.clone());
            }
            let planned = record.header.planned;
            if seen.len() != planned {
                gaps.push(format!(
                    "{} is unfinished: {} of its {planned} tests have a result",
                    folder.display(),
                    seen.len()
                ));
            }
            records.push(record);
        }
        let mut unmatched = Bucket::default();
        unused.into_iter().for_each(|entry| unmatched.add(entry));
        Ok(Review { records, gate, tally, gaps, unmatched, was_told_to_stop: false, tested })
    }

    /// The records of each run: those that split the same selection in the same way.
    fn runs(&self) -> impl Iterator<Item = Vec<&Record>> {
        let mut runs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for record in &self.records {
            runs.entry((&record.header.selection.hash, record.header.shard.count))
                .or_default()
                .push(record);
        }
        runs.into_values()
    }

    /// Refuses shards that do not belong together, and notes the missing ones as gaps.
    pub fn demand_every_shard(&mut self) -> Result<()> {
        let mut gaps = Vec::new();
        for run in self.runs() {
            let (mut shards, mut versions) = (BTreeMap::new(), BTreeMap::new());
            for record in &run {
                let (folder, header) = (record.folder.display(), &record.header);
                if let Some(conflict) = header.conflict(&run[0].header) {
                    bail!(
                        "cannot merge {folder} with {}: it is the record of {conflict}",
                        run[0].folder.display()
                    );
                }
                if let Some(other) = shards.insert(header.shard.index, &record.folder) {
                    bail!(
                        "{folder} and {} both hold shard {} of the same tests; compare runs with --baseline",
                        other.display(),
                        header.shard
                    );
                }
                for (client, version) in &record.versions {
                    let first = versions.entry(client).or_insert(version);
                    ensure!(
                        *first == version,
                        "cannot merge {folder}: it is the record of another client build: {version:?}, not {first:?}"
                    );
                }
            }
            let (count, selected) = (run[0].header.shard.count, run[0].header.selection.tests);
            let missing: Vec<_> = (1..=count)
                .filter(|index| !shards.contains_key(index))
                .map(|index| format!("shard {index}/{count} is missing"))
                .collect();
            let planned =
                run.iter().fold(0, |sum: usize, record| sum.saturating_add(record.header.planned));
            if missing.is_empty() && planned != selected {
                gaps.push(format!("the shards hold {planned} tests, but {selected} were selected"));
            }
            gaps.extend(missing);
            if !self.tested.is_empty()
                && !run.iter().any(|record| self.tested.contains(&record.folder))
            {
                gaps.push(format!("the run in {} tested nothing", run[0].folder.display()));
            }
        }
        self.gaps.extend(gaps);
        Ok(())
    }

    /// Tests that were never part of the runs, by reason. Shards repeat their run's.
    pub fn left_out(&self) -> LeftOut {
        let mut left_out = LeftOut::new();
        for (reason, count) in self.runs().flat_map(|run| &run[0].header.left_out) {
            let total = left_out.entry(reason.clone()).or_default();
            *total = total.saturating_add(*count);
        }
        left_out
    }

    /// Reads every result again, with its record.
    pub fn each_result(
        &self,
        mut each: impl FnMut(&Record, TestResult) -> Result<()>,
    ) -> Result<()> {
        self.records.iter().try_for_each(|record| record.each_result(|result| each(record, result)))
    }

    /// Green only if every selected test has a result, one of them ran, and the gate objects to none.
    pub fn exit(&self) -> Exit {
        if self.tally.is_red || !self.gaps.is_empty() {
            Exit::Red
        } else if self.tally.count(Outcome::Passed) + self.tally.count(Outcome::Failed) == 0 {
            Exit::NothingRan
        } else {
            Exit::Green
        }
    }
}
