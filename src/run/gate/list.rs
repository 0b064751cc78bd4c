//! One list of the gate: reading it, and finding the entries for a test.

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use std::{collections::BTreeMap, ops::Bound};

use super::pattern;
use crate::client::hive::SUITE;
use crate::run::event::TestResult;

/// Every pattern is tried on every test.
const MAX_PATTERNS: usize = 1000;

/// What a list says of the tests that one name or pattern stands for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Entry {
    /// Empty if there is none.
    pub pr: String,
    /// The only reasons that it excuses. Without any, it excuses all.
    pub reasons: Vec<String>,
}

impl Entry {
    fn read(value: &Value) -> Result<Entry> {
        let member = |name: &str| {
            let mut members = value.as_object().into_iter().flatten();
            members.find(|(key, it)| key.eq_ignore_ascii_case(name) && !it.is_null()).map(|it| it.1)
        };
        let pr = member("pr").map(|pr| pr.as_str().map_or_else(|| pr.to_string(), Into::into));
        let mut reasons = Vec::new();
        member("reason").map(|reason| texts(reason, "a reason", &mut reasons)).transpose()?;
        reasons.retain(|reason| !reason.is_empty());
        Ok(Entry { pr: pr.unwrap_or_default(), reasons })
    }

    pub fn excuses(&self, reason: &str) -> bool {
        self.reasons.is_empty()
            || self.reasons.iter().any(|pinned| pinned.eq_ignore_ascii_case(reason))
    }
}

/// Entries, by the name or pattern that each has.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct List {
    names: BTreeMap<String, Entry>,
    patterns: BTreeMap<String, Entry>,
    /// The suites of a file that has some, but not WireX's.
    pub other_suites: Vec<String>,
}

impl List {
    /// Reads JSON from name to `pr`, `note` and `reason`, YAML from suite to names, or one name a
    /// line.
    pub fn parse(text: &str) -> Result<List> {
        let text = text.trim_start_matches('\u{feff}');
        let lines =
            || text.split(['\r', '\n']).map(without_comment).filter(|line| !line.is_empty());
        let mut list = List::default();
        match lines().next() {
            Some(first) if first.starts_with(['{', '[']) => {
                list.add(&serde_json::from_str(text)?)?
            }
            Some(first)
                if first.starts_with(['-', '%'])
                    || first.ends_with(':')
                    || first.split_once(' ').is_some_and(|(key, _)| key.ends_with(':')) =>
            {
                // An alias for each of a few suites is ordinary here, and still bounded in size.
                let mut options = serde_saphyr::Options::default();
                options
                    .budget
                    .iter_mut()
                    .for_each(|budget| budget.enforce_alias_anchor_ratio = false);
                list.add(&serde_saphyr::from_str_with_options(text, options)?)?;
            }
            Some(first) => {
                // JSON or YAML below a foreign first line would pass for names that match nothing.
                let is_markup =
                    |line: &&str| line.starts_with(['{', '"']) || line.starts_with("- ");
                if let Some(line) = lines().find(is_markup) {
                    bail!(
                        "it begins as one name a line (`{first:.80}`), but `{line:.80}` is JSON or YAML; only `#` starts a comment, and JSON has none"
                    );
                }
                lines().for_each(|name| list.insert(name, Entry::default()));
            }
            None => {}
        }
        ensure!(list.patterns.len() <= MAX_PATTERNS, "it has more than {MAX_PATTERNS} patterns");
        Ok(list)
    }

    fn add(&mut self, value: &Value) -> Result<()> {
        let Value::Object(members) = value else { return self.add_names(value) };
        let is_ours = |key: &str| key.trim().eq_ignore_ascii_case(SUITE);
        for (key, value) in members {
            let is_entry = key.contains("::") || pattern::is_pattern(key.trim());
            if is_ours(key) {
                self.add_names(value)?;
            } else if value.is_object() || (is_entry && !value.is_array()) {
                self.insert(key.trim(), Entry::read(value)?);
            } else {
                self.other_suites.push(key.clone());
            }
        }
        if members.keys().any(|key| is_ours(key)) {
            self.other_suites.clear();
        }
        Ok(())
    }

    fn add_names(&mut self, value: &Value) -> Result<()> {
        let mut names = Vec::new();
        texts(value, "a test name", &mut names)?;
        names.iter().for_each(|name| self.insert(name, Entry::default()));
        Ok(())
    }

    /// Two entries of one name excuse whatever either does.
    pub fn insert(&mut self, name: &str, new: Entry) {
        let entries = if pattern::is_pattern(name) { &mut self.patterns } else { &mut self.names };
        let Some(old) = entries.get_mut(name) else {
            return drop(entries.insert(name.into(), new));
        };
        if old.pr.is_empty() {
            old.pr = new.pr;
        }
        if old.reasons.is_empty() || new.reasons.is_empty() {
            old.reasons.clear();
        } else {
            old.reasons.extend(new.reasons);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.patterns.is_empty()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        self.names.iter().chain(&self.patterns)
    }

    /// The entries for a test, the most specific first.
    pub fn matches(&self, result: &TestResult) -> Vec<(&String, &Entry)> {
        if self.is_empty() { Vec::new() } else { self.matches_as(result.id(), result) }
    }

    /// The entries that the test would have if its fixture's ID were `id`.
    pub fn matches_as(&self, id: &str, result: &TestResult) -> Vec<(&String, &Entry)> {
        let mut found: Vec<_> = self
            .of_fixture(id)
            .filter(|(name, _)| suffixes_fit(&name[id.len()..], result))
            .collect();
        found.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
        if !self.patterns.is_empty() {
            let with_client = format!("{id}-{}", result.client);
            let names = [id, &with_client, &format!("{with_client}{}", result.variant)];
            let fits = |pattern: &str| names.iter().any(|name| pattern::matches(pattern, name));
            found.extend(self.patterns.iter().filter(|(pattern, _)| fits(pattern)));
        }
        found
    }

    /// The entries that name a fixture, with any suffixes.
    pub fn of_fixture(&self, id: &str) -> impl Iterator<Item = (&String, &Entry)> {
        let prefix = format!("{id}-");
        let after = self.names.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        let with_suffixes = after.take_while(move |(name, _)| name.starts_with(&prefix));
        self.names.get_key_value(id).into_iter().chain(with_suffixes)
    }
}

/// Whether each of an entry's suffixes is one of the test's. One that it leaves out matches any.
fn suffixes_fit(suffixes: &str, result: &TestResult) -> bool {
    let variant = result.variant.to_string();
    let own = [&*result.client].into_iter().chain(variant.split('-').skip(1));
    let unexplained = own.fold(suffixes, |rest, suffix| {
        let after = rest.strip_prefix('-').and_then(|rest| rest.strip_prefix(suffix));
        after.filter(|after| after.is_empty() || after.starts_with('-')).unwrap_or(rest)
    });
    unexplained.is_empty()
}

/// Collects a text, or those of nested lists.
fn texts(value: &Value, what: &str, found: &mut Vec<String>) -> Result<()> {
    match value {
        Value::Null => {}
        Value::String(text) => found.push(text.trim().into()),
        Value::Array(nested) => nested.iter().try_for_each(|value| texts(value, what, found))?,
        other => bail!("expected {what}, found {:.200}", other.to_string()),
    }
    Ok(())
}

fn without_comment(line: &str) -> &str {
    let comment = line
        .match_indices('#')
        .find(|&(at, _)| at == 0 || line[..at].ends_with(char::is_whitespace));
    line[..comment.map_or(line.len(), |(at, _)| at)].trim()
}
