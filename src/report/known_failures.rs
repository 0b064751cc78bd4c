//! `--update-known-failures`: a JSON list of known failures, brought in line with results.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use super::{entries::Entries, review::Review};
use crate::run::{
    event::Outcome,
    gate::{Entry, GateStatus, List, is_pattern},
};

const FORM: &str = "it must be a JSON object with an object for each test name";

/// The new list, and how many of its entries differ from the old one's.
pub struct Update {
    pub list: Value,
    added: usize,
    changed: usize,
    removed: usize,
}

/// `old` is the list's text, which may be empty. Of an entry that stays, only `reason` changes.
pub fn update(old: &str, review: &Review) -> Result<Update> {
    let old = Some(old.trim_start_matches('\u{feff}').trim()).filter(|it| !it.is_empty());
    let old = old.unwrap_or("{}");
    let members: Map<String, Value> = serde_json::from_str(old).context(FORM)?;
    ensure!(!members.values().any(Value::is_array), FORM);
    let mut members: Map<_, _> =
        members.into_iter().map(|(name, value)| (name.trim().to_owned(), value)).collect();
    let list = List::parse(old)?;

    let mut entries = Entries::of(&list, review.clients().len());
    let mut unlisted: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    review.each_result(|_, result| {
        entries.add(&result);
        // A pattern is never widened, so a failure that it does not excuse gets its own entry.
        let takes_it =
            |(name, entry): &(&String, &Entry)| !is_pattern(name) || entry.excuses(&result.reason);
        if result.outcome == Outcome::Failed
            && review.gate.status(&result) != GateStatus::Ignored
            && !list.matches(&result).iter().any(takes_it)
        {
            unlisted.entry(result.name).or_default().insert(result.reason);
        }
        Ok(())
    })?;

    let (mut changed, mut removed, coverage) = (0, 0, review.coverage());
    for (name, entry) in list.entries() {
        let Some(usage) = entries.usage.get(&**name) else { continue };
        if usage.is_removable(coverage) {
            removed += usize::from(members.remove(name).is_some());
        } else if !is_pattern(name) && !usage.reasons.is_empty() {
            let mut reasons = usage.reasons.clone();
            reasons.extend(entry.reasons.iter().filter(|_| !usage.is_whole(coverage)).cloned());
            if reasons != entry.reasons.iter().cloned().collect() {
                set_reasons(members.entry(name).or_insert(Value::Null), reasons);
                changed += 1;
            }
        }
    }
    let added = unlisted.len();
    for (name, reasons) in unlisted {
        set_reasons(members.entry(name).or_insert(Value::Null), reasons);
    }
    Ok(Update { list: members.into(), added, changed, removed })
}

fn set_reasons(entry: &mut Value, reasons: BTreeSet<String>) {
    let mut members = match entry.take() {
        Value::Object(members) => members,
        Value::Null => Map::new(),
        note => Map::from_iter([("note".into(), note)]),
    };
    members.retain(|key, _| !key.eq_ignore_ascii_case("reason"));
    let reason = if reasons.len() == 1 { json!(reasons.first()) } else { json!(reasons) };
    members.insert("reason".into(), reason);
    *entry = members.into();
}

impl fmt::Display for Update {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Update { added, changed, removed, .. } = self;
        write!(f, "{added} added, {changed} with a new reason, {removed} removed")
    }
}
