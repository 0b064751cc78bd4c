//! Counts of results.

use std::{collections::BTreeMap, path::Path};

use super::{
    exercised::Coverage,
    names::{Item, Names},
};
use crate::report::record::Header;
use crate::run::{
    event::{Outcome, TestResult},
    gate::{Gate, GateStatus},
};

#[derive(Debug)]
pub struct Tally {
    outcomes: BTreeMap<Outcome, usize>,
    pub seconds: f64,
    /// Failures and errors that the gate does not excuse, by reason.
    pub red: BTreeMap<(Outcome, String), Names>,
    pub skips: BTreeMap<String, usize>,
    /// Paths that were left out of tests that ran, by reason.
    pub omitted_paths: BTreeMap<String, usize>,
    /// By client.
    pub coverage: BTreeMap<String, Coverage>,
    pub known_failures: usize,
    pub ignored_failures: usize,
    /// Each is noted with its entry.
    pub unexpected_passes: Names,
    pub without_evidence: usize,
    /// Under `--repeat`, how often each test passed, and how often it ran.
    pub repeated: BTreeMap<String, (usize, usize)>,
    pub is_red: bool,
    limit: usize,
}

impl Tally {
    /// `limit` is the most names that each list keeps.
    pub fn new(limit: usize) -> Tally {
        Tally {
            outcomes: BTreeMap::new(),
            seconds: 0.0,
            red: BTreeMap::new(),
            skips: BTreeMap::new(),
            omitted_paths: BTreeMap::new(),
            coverage: BTreeMap::new(),
            known_failures: 0,
            ignored_failures: 0,
            unexpected_passes: Names::keeping(limit),
            without_evidence: 0,
            repeated: BTreeMap::new(),
            is_red: false,
            limit,
        }
    }

    /// `header` and `folder` are those of the result's record.
    pub fn add(&mut self, result: &TestResult, header: &Header, folder: &Path, gate: &Gate) {
        let (outcome, status) = (result.outcome, gate.status(result));
        *self.outcomes.entry(outcome).or_default() += 1;
        self.seconds += result.seconds;
        self.is_red |= gate.objects_to(outcome, status);
        self.without_evidence +=
            usize::from(outcome == Outcome::Failed && result.evidence.is_none());
        for reason in &result.omitted_paths {
            *self.omitted_paths.entry(reason.clone()).or_default() += 1;
        }
        if let Some(exercised) = &result.exercised {
            self.coverage.entry(result.client.clone()).or_default().add(result, exercised);
        }
        if header.repeat > 1 && outcome != Outcome::Skipped {
            let (passes, runs) = self.repeated.entry(result.name.clone()).or_default();
            (*passes, *runs) = (*passes + usize::from(outcome == Outcome::Passed), *runs + 1);
        }
        match (status, outcome) {
            (GateStatus::KnownFail { .. }, _) => self.known_failures += 1,
            (GateStatus::Ignored, _) => self.ignored_failures += 1,
            (GateStatus::UnexpectedPass { entry }, _) => {
                self.unexpected_passes.add(&result.name, || Item::noted(entry.into()))
            }
            (_, Outcome::Passed) => {}
            (_, Outcome::Skipped) => *self.skips.entry(result.reason.clone()).or_default() += 1,
            (_, red) => {
                let names = self.red.entry((red, result.reason.clone()));
                names.or_insert(Names::keeping(self.limit)).add(&result.name, || Item {
                    note: match status {
                        GateStatus::OtherReason { listed } => {
                            format!("listed for another reason: {}", listed.join(", "))
                        }
                        _ => String::new(),
                    },
                    headline: format!("{:.300}", result.message.lines().next().unwrap_or_default()),
                    evidence: result.evidence.clone().map(|evidence| (folder.into(), evidence)),
                })
            }
        }
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.outcomes.get(&outcome).copied().unwrap_or(0)
    }

    pub fn total(&self) -> usize {
        self.outcomes.values().sum()
    }
}
