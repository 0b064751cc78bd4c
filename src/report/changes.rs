//! What changed since an earlier run.

use anyhow::Result;
use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
};

use super::review::Review;
use crate::report::record::Record;
use crate::run::event::Outcome;

/// How one test differs from the baseline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    NewlyFailing,
    Fixed,
    NewlySkipped,
    /// Between failed and error, or from skipped to passed.
    Other,
    /// Not in the baseline, and not failing.
    Added,
    Removed,
}

impl Change {
    fn between(before: Option<Outcome>, now: Outcome) -> Option<Change> {
        let was_red = before.is_some_and(Outcome::is_red);
        Some(match now {
            _ if before == Some(now) => return None,
            _ if now.is_red() && !was_red => Change::NewlyFailing,
            _ if before.is_none() => Change::Added,
            Outcome::Passed if was_red => Change::Fixed,
            Outcome::Skipped => Change::NewlySkipped,
            _ => Change::Other,
        })
    }

    pub fn label(self) -> &'static str {
        match self {
            Change::NewlyFailing => "newly failing",
            Change::Fixed => "fixed",
            Change::NewlySkipped => "newly skipped",
            Change::Other => "with another outcome",
            Change::Added => "new",
            Change::Removed => "no longer run",
        }
    }
}

/// The names of the tests that changed, in order, by kind of change.
pub type Changes = BTreeMap<Change, Vec<String>>;

/// Compares by test name with the records in `baseline`.
pub fn since(baseline: &[PathBuf], review: &Review) -> Result<Changes> {
    let mut before = HashMap::new();
    for folder in baseline {
        Record::read(folder, |result| {
            before.insert(result.name, result.outcome);
            Ok(())
        })?;
    }
    let mut changes = Changes::new();
    review.each_result(|_, result| {
        if let Some(change) = Change::between(before.remove(&result.name), result.outcome) {
            changes.entry(change).or_default().push(result.name);
        }
        Ok(())
    })?;
    before.into_keys().for_each(|name| changes.entry(Change::Removed).or_default().push(name));
    changes.values_mut().for_each(|names| names.sort_unstable());
    Ok(changes)
}
