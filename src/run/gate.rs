//! Known failures and flaky tests: which results leave a run green.

use anyhow::{Result, bail};
use serde_json::Value;
use std::{collections::BTreeMap, fmt};

use crate::client::hive::SUITE;
use crate::run::{
    event::{Outcome, TestResult},
    plan,
};

/// Test names, each with its `pr` or an empty text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct List(BTreeMap<String, String>);

impl List {
    /// Reads JSON from name to `pr` and `note`, YAML from suite to names, or one name a line.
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
                list.0.extend(lines().map(|name| (name.to_owned(), String::new())));
            }
            None => {}
        }
        Ok(list)
    }

    fn add(&mut self, value: &Value) -> Result<()> {
        let Value::Object(members) = value else { return self.add_names(value) };
        for (key, value) in members {
            if key.trim().eq_ignore_ascii_case(SUITE) {
                self.add_names(value)?;
            } else if value.is_object() || (!value.is_array() && key.contains("::")) {
                let pr = value
                    .as_object()
                    .into_iter()
                    .flatten()
                    .find(|(key, _)| key.eq_ignore_ascii_case("pr"));
                let pr = pr.map(|(_, pr)| pr).filter(|pr| !pr.is_null());
                self.0.insert(
                    key.trim().into(),
                    pr.map(|pr| pr.as_str().map_or_else(|| pr.to_string(), Into::into))
                        .unwrap_or_default(),
                );
            }
        }
        Ok(())
    }

    fn add_names(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Null => {}
            Value::String(name) => drop(self.0.insert(name.trim().into(), String::new())),
            Value::Array(nested) => nested.iter().try_for_each(|value| self.add_names(value))?,
            other => bail!("expected a test name, found {:.200}", other.to_string()),
        }
        Ok(())
    }

    /// The entries for a test, most specific first. A client or BAL suffix that an entry leaves out matches any.
    fn matches(&self, result: &TestResult) -> impl Iterator<Item = (&String, &String)> {
        let id = result.id();
        let names = (!self.0.is_empty()).then(|| {
            [
                result.name.clone(),
                plan::name(id, &result.client, Default::default()),
                format!("{id}{}", result.variant),
                id.into(),
            ]
        });
        names.into_iter().flatten().filter_map(|name| self.0.get_key_value(&name))
    }
}

fn without_comment(line: &str) -> &str {
    let comment = line
        .match_indices('#')
        .find(|&(at, _)| at == 0 || line[..at].ends_with(char::is_whitespace));
    line[..comment.map_or(line.len(), |(at, _)| at)].trim()
}

/// What the gate makes of a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GateStatus<'a> {
    Unlisted,
    KnownFail {
        pr: &'a str,
    },
    UnexpectedPass,
    /// A failure of a test whose either outcome is green.
    Ignored,
}

impl GateStatus<'_> {
    /// Whether this is a failure that leaves the run green.
    pub fn is_excused(self) -> bool {
        matches!(self, GateStatus::KnownFail { .. } | GateStatus::Ignored)
    }
}

impl fmt::Display for GateStatus<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            GateStatus::Unlisted => Ok(()),
            GateStatus::KnownFail { pr: "" } => f.write_str("KNOWN_FAIL"),
            GateStatus::KnownFail { pr } => {
                write!(f, "KNOWN_FAIL ({})", crate::util::text::one_line(pr))
            }
            GateStatus::UnexpectedPass => f.write_str("UNEXPECTED_PASS"),
            GateStatus::Ignored => f.write_str("IGNORED"),
        }
    }
}

/// The lists that a run is held against.
#[derive(Debug, Clone, Default)]
pub struct Gate {
    pub known: List,
    pub ignored: List,
    /// Whether an unexpected pass is red.
    pub strict: bool,
}

impl Gate {
    /// Errors are never excused.
    pub fn status(&self, result: &TestResult) -> GateStatus<'_> {
        let is_ignored = self.ignored.matches(result).next().is_some();
        match (result.outcome, is_ignored, self.known.matches(result).next()) {
            (Outcome::Failed, true, _) => GateStatus::Ignored,
            (Outcome::Failed, false, Some((_, pr))) => GateStatus::KnownFail { pr },
            (Outcome::Passed, false, Some(_)) => GateStatus::UnexpectedPass,
            _ => GateStatus::Unlisted,
        }
    }

    /// Whether the result makes the run red.
    pub fn is_red(&self, result: &TestResult) -> bool {
        match self.status(result) {
            GateStatus::Unlisted => result.outcome.is_red(),
            status => self.strict && status == GateStatus::UnexpectedPass,
        }
    }

    /// The entries of both lists.
    pub fn entries(&self) -> impl Iterator<Item = &String> {
        self.known.0.keys().chain(self.ignored.0.keys())
    }

    /// The entries of both lists that name this test.
    pub fn entries_for(&self, result: &TestResult) -> impl Iterator<Item = &String> {
        self.known.matches(result).chain(self.ignored.matches(result)).map(|(name, _)| name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn result(outcome: &str) -> TestResult {
        let line = json!({
            "name": "t::a[x]-reth-bal_served", "outcome": outcome, "index": 0, "client": "reth", "fork": "Amsterdam",
            "format": "blockchain_test_engine_x", "bal": "served", "seconds": 0,
        });
        serde_json::from_value(line).unwrap()
    }

    fn names(text: &str) -> Vec<String> {
        List::parse(text).unwrap().0.into_keys().collect()
    }

    #[test]
    fn the_three_forms_as_people_save_them() {
        let forms = [
            "{\n \"t::a[x y#1]\": {\"pr\": 7, \"note\": \"n\"},\n \"t::b\": {}\n}",
            "# reth\nengine-api:\nrpc-compat: [other]\neels/consume-enginex: &x\n  - t::a[x y#1] # why\n\neels/consume-wirex:\n  - *x\n  - - \"t::b\"\n",
            "---\nEELS/consume-wirex: ['t::a[x y#1]', 't::b']\n",
            "# heading\nt::a[x y#1]\n\n  t::b  # why\n",
        ];
        for form in forms {
            for saved in [form.to_owned(), format!("\u{feff}\n{}\r\n", form.replace('\n', "\r\n"))]
            {
                assert_eq!(names(&saved), ["t::a[x y#1]", "t::b"], "{saved}");
            }
        }
        assert_eq!(names("# heading\rt::a\rt::b"), ["t::a", "t::b"]);
        assert!(List::parse(&format!("// note\n{}", forms[0])).is_err());
        assert!(List::parse(&format!("```yaml\n{}```", forms[1])).is_err());
        assert!(names("").is_empty() && names("eels/consume-enginex: [t::a]").is_empty());
        assert!(
            List::parse("{\"t::a\": ").is_err()
                && List::parse("eels/consume-wirex: [{a: b}]").is_err()
        );
    }

    #[test]
    fn a_suffix_in_an_entry_must_match() {
        let table = [
            ("t::a[x]", true),
            ("t::a[x]-reth", true),
            ("t::a[x]-bal_served", true),
            ("t::a[x]-reth-bal_served", true),
            ("t::a[x]-besu", false),
            ("t::a[x]-reth-bal_withheld", false),
            ("t::a", false),
        ];
        for (entry, excused) in table {
            let gate = Gate { known: List::parse(entry).unwrap(), ..Gate::default() };
            assert_eq!(gate.is_red(&result("failed")), !excused, "{entry}");
        }
    }

    #[test]
    fn status() {
        let list = || List::parse(r##"{"t::a[x]": {"pr": "#7"}}"##).unwrap();
        let judge = |gate: Gate| {
            ["passed", "failed", "error", "skipped"].map(|outcome| {
                format!(
                    "{}{}",
                    gate.status(&result(outcome)),
                    if gate.is_red(&result(outcome)) { "!" } else { "" }
                )
            })
        };
        assert_eq!(judge(Gate::default()), ["", "!", "!", ""]);
        assert_eq!(
            judge(Gate { known: list(), ..Gate::default() }),
            ["UNEXPECTED_PASS", "KNOWN_FAIL (#7)", "!", ""]
        );
        assert_eq!(
            judge(Gate { known: list(), strict: true, ..Gate::default() })[..2],
            ["UNEXPECTED_PASS!", "KNOWN_FAIL (#7)"]
        );
        assert_eq!(
            judge(Gate { known: list(), ignored: list(), strict: true }),
            ["", "IGNORED", "!", ""]
        );
    }
}
