//! Every result, in a few bytes, as `script/data.js` reads it. Seven clients by 200,000 tests must
//! fit in a page, so what results share is stored once.

use serde::{Serialize, Serializer};
use std::{collections::BTreeSet, rc::Rc};

use crate::report::{interner::Interner, review::Review};
use crate::run::{
    event::{Outcome, TestResult},
    gate::GateStatus,
};
use crate::util::text::{Excerpt, one_line};

/// What is the same for a test on every client.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Case {
    id: Rc<str>,
    /// The numbers of the fork's name and the variant's.
    fork: u32,
    variant: u32,
}

/// All of a result but its case, its time and its details. A run has few different ones.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    client: String,
    /// What the test's name has after the fixture's ID.
    suffix: String,
    outcome: Outcome,
    reason: String,
    pub is_red: bool,
    /// What the gate makes of it.
    status: String,
    is_excused: bool,
    /// Why its entry must stay, although it passed.
    why_to_keep: Option<String>,
    recurrence: Option<String>,
    /// How it differs from the baseline, and how it ended there.
    pub change: Option<(&'static str, String)>,
}

impl Kind {
    fn of(result: &TestResult, suffix: &str, review: &Review) -> Kind {
        let status = review.gate.status(result);
        let change = review.changes.as_ref().and_then(|changes| changes.of(result));
        let shown = |text: String| Excerpt::of(text).to_string();
        Kind {
            client: one_line(&result.client).into(),
            suffix: one_line(suffix).into(),
            outcome: result.outcome,
            reason: shown(result.reason.clone()),
            is_red: review.gate.objects_to(result.outcome, status),
            status: status.to_string(),
            is_excused: status.is_excused(),
            why_to_keep: match status {
                GateStatus::UnexpectedPass { entry } => review.why_to_keep(entry).map(shown),
                _ => None,
            },
            recurrence: result.recurrence.map(|recurrence| recurrence.to_string()),
            change: change.map(|(change, before)| (change.label(), shown(before))),
        }
    }
}

struct Row {
    /// Its place in the order of reading.
    number: u32,
    case: u32,
    kind: u32,
    milliseconds: u32,
}

#[derive(Default)]
pub struct Table {
    forks: Interner<String>,
    variants: Interner<String>,
    cases: Interner<Case>,
    pub kinds: Interner<Kind>,
    rows: Vec<Row>,
}

impl Table {
    /// Returns the number of the result's row, and its kind with that kind's number.
    pub fn add(&mut self, result: &TestResult, review: &Review) -> (u32, (u32, &Kind)) {
        let (id, suffix) = result.name.split_at(result.id().len());
        let case = self.cases.number(Case {
            id: one_line(id).into(),
            fork: self.forks.number(one_line(&result.fork).into()),
            variant: self.variants.number(result.variant.to_string()),
        });
        let kind = self.kinds.number(Kind::of(result, suffix, review));
        let (number, milliseconds) = (self.rows.len() as u32, (result.seconds * 1000.0) as u32);
        self.rows.push(Row { number, case, kind, milliseconds });
        (number, (kind, &self.kinds[kind]))
    }

    pub fn forks(&self) -> BTreeSet<&String> {
        self.forks.values.iter().collect()
    }

    /// Sorts the rows by case, and returns the new place of each row's number.
    pub fn sort(&mut self) -> Vec<u32> {
        let mut cases = Vec::from_iter(0..self.cases.values.len() as u32);
        cases.sort_unstable_by_key(|&case| &self.cases[case]);
        let ranks = places(cases.into_iter());
        self.rows.sort_unstable_by_key(|row| (ranks[row.case as usize], row.number));
        places(self.rows.iter().map(|row| row.number))
    }
}

/// Where in `order` each of the numbers from 0 is.
fn places(order: impl ExactSizeIterator<Item = u32>) -> Vec<u32> {
    let mut places = vec![0; order.len()];
    order.zip(0..).for_each(|(number, place)| places[number as usize] = place);
    places
}

/// The forks' names, and then for each case: how much of the previous ID its own begins and ends
/// with, the rest of it, its fork, and the kind and the milliseconds of each of its results.
impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeSeq;
        let (mut sequence, mut previous) = (serializer.serialize_seq(None)?, "");
        sequence.serialize_element(&self.forks.values)?;
        for rows in self.rows.chunk_by(|a, b| a.case == b.case) {
            let Case { id, fork, .. } = &self.cases[rows[0].case];
            let start = shared(previous.bytes(), id.bytes());
            let end = shared(previous[start..].bytes().rev(), id[start..].bytes().rev());
            let results: Vec<_> =
                rows.iter().flat_map(|row| [row.kind, row.milliseconds]).collect();
            sequence.serialize_element(&(start, end, &id[start..id.len() - end], fork, results))?;
            previous = id;
        }
        sequence.end()
    }
}

/// Counts ASCII only, where JavaScript's lengths are the same as Rust's.
fn shared(a: impl Iterator<Item = u8>, b: impl Iterator<Item = u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b && a.is_ascii()).count()
}
