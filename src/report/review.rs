//! Records, merged and held against the gate: what every final report is made from.

use anyhow::{Result, ensure};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
};

use super::{
    changes::Changes,
    entries::{Coverage, Entries},
    merge,
    names::{MAX_KEPT, Names},
    record::Record,
    tally::Tally,
};
use crate::run::{
    event::{Outcome, TestResult},
    gate::Gate,
};
use crate::util::{exit::Exit, text::one_line};

/// One or more records, which may be shards of several runs.
#[derive(Debug)]
pub struct Review {
    pub records: Vec<Record>,
    pub gate: Arc<Gate>,
    pub tally: Tally,
    /// Why the records do not cover what was selected: missing shards, unfinished ones, a run cut short.
    pub gaps: Vec<String>,
    /// Whether the gaps are only those that `-x` or the like asked for.
    pub was_told_to_stop: bool,
    /// Groups of the gate's entries that need a word, with their titles.
    pub entries: Vec<(String, Names)>,
    /// Nothing without a baseline.
    pub changes: Option<Changes>,
    /// Whether every list is kept and shown whole.
    pub is_verbose: bool,
    /// The gaps that only a merge minds: a shard is not red for lack of the others.
    merge_gaps: Vec<String>,
    /// Those with a shard that is missing or unfinished.
    incomplete_clients: BTreeSet<String>,
    /// For each known failure's entry, the clients that need it.
    needed_by: HashMap<String, BTreeSet<String>>,
}

impl Review {
    /// Reads the records in `folders`, and refuses those that do not belong together.
    pub fn of(folders: &[PathBuf], gate: Arc<Gate>, is_verbose: bool) -> Result<Review> {
        let opened =
            folders.iter().map(|folder| Record::open(folder)).collect::<Result<Vec<_>>>()?;
        merge::runs(&opened).try_for_each(|run| merge::check_shards(&run))?;
        let mut review = Review::empty(gate.clone(), is_verbose);
        let clients = client_names(&opened).len();
        let mut lists = [&gate.known, &gate.ignored].map(|list| Entries::of(list, clients));
        let mut untested = Vec::new();
        for run in merge::runs(&opened) {
            let before = review.tally.total() - review.tally.count(Outcome::Skipped);
            review.read_run(&run, &mut lists)?;
            if review.tally.total() - review.tally.count(Outcome::Skipped) == before {
                untested.push(format!("the run in {} tested nothing", run[0].folder.display()));
            }
        }
        if review.tally.total() > review.tally.count(Outcome::Skipped) {
            review.merge_gaps.extend(untested);
        }
        merge::check_builds(&review.records)?;

        let ([known, ignored], coverage, limit) = (lists, review.coverage(), review.limit());
        review.entries = known.findings("--known-failures", true, coverage, limit);
        review.entries.extend(ignored.findings("--ignored", false, coverage, limit));
        review.needed_by =
            known.usage.into_iter().map(|(name, usage)| (name.into(), usage.needed_by)).collect();
        let mut passes = std::mem::take(&mut review.tally.unexpected_passes.kept);
        for (_, item) in passes.values_mut() {
            item.note = review.why_to_keep(&item.note).unwrap_or_default();
        }
        review.tally.unexpected_passes.kept = passes;
        Ok(review)
    }

    /// Stands for results that do not exist, for this reason.
    pub fn unfinished(why: &str) -> Review {
        Review { gaps: vec![why.into()], ..Review::empty(Arc::default(), false) }
    }

    fn empty(gate: Arc<Gate>, is_verbose: bool) -> Review {
        Review {
            records: Vec::new(),
            gate,
            tally: Tally::new(limit(is_verbose)),
            gaps: Vec::new(),
            was_told_to_stop: false,
            entries: Vec::new(),
            changes: None,
            is_verbose,
            merge_gaps: Vec::new(),
            incomplete_clients: BTreeSet::new(),
            needed_by: HashMap::new(),
        }
    }

    fn read_run(&mut self, run: &[&Record], lists: &mut [Entries]) -> Result<()> {
        let (mut seen, missing) = (HashSet::new(), merge::missing(run));
        let mut is_complete = missing.is_empty();
        self.merge_gaps.extend(missing);
        for Record { folder, header, .. } in run {
            let before = seen.len();
            self.records.push(Record::read(folder, |result| {
                ensure!(
                    seen.insert(result.index),
                    "its run has two results for {}",
                    one_line(&result.name)
                );
                self.tally.add(&result, header, folder, &self.gate);
                lists.iter_mut().for_each(|list| list.add(&result));
                Ok(())
            })?);
            let (done, planned) = (seen.len() - before, header.planned);
            if done != planned {
                is_complete = false;
                self.gaps.push(format!(
                    "{} is unfinished: {done} of its {planned} tests have a result",
                    folder.display()
                ));
            }
        }
        if !is_complete {
            self.incomplete_clients.extend(run[0].header.client_names().map(String::from));
        }
        Ok(())
    }

    /// Counts the shards that are not among the records as gaps.
    pub fn demand_every_shard(&mut self) {
        self.gaps.append(&mut self.merge_gaps);
    }

    /// Finds what changed since `baseline`, unless that is empty.
    pub fn compare_with(&mut self, baseline: &[Record]) -> Result<()> {
        self.changes =
            (!baseline.is_empty()).then(|| Changes::since(baseline, self)).transpose()?;
        Ok(())
    }

    pub fn clients(&self) -> BTreeSet<&str> {
        client_names(&self.records)
    }

    /// Whether every test that was selected for the client has a result.
    pub fn is_complete_for(&self, client: &str) -> bool {
        !self.incomplete_clients.contains(client)
    }

    pub(super) fn coverage(&self) -> Coverage {
        if !self.incomplete_clients.is_empty() {
            Coverage::Incomplete
        } else if self.records.iter().any(|record| !record.header.selection.filters.is_empty()) {
            Coverage::Filtered
        } else {
            Coverage::Whole
        }
    }

    /// Why a known failure's entry must stay, although one of its tests has passed.
    pub fn why_to_keep(&self, entry: &str) -> Option<String> {
        let clients = self.needed_by.get(entry).filter(|clients| !clients.is_empty())?;
        let clients = Vec::from_iter(clients.iter().map(String::as_str)).join(", ");
        Some(format!("its entry is still needed for {clients}"))
    }

    /// The most names that a list keeps.
    pub fn limit(&self) -> usize {
        limit(self.is_verbose)
    }

    /// Reads every result again, with its record.
    pub fn each_result<'a>(
        &'a self,
        mut each: impl FnMut(&'a Record, TestResult) -> Result<()>,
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

pub fn client_names(records: &[Record]) -> BTreeSet<&str> {
    records.iter().flat_map(|record| record.header.client_names()).collect()
}

fn limit(is_verbose: bool) -> usize {
    if is_verbose { usize::MAX } else { MAX_KEPT }
}
