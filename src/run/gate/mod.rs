//! Known failures and flaky tests: which results leave a run green.

mod list;
mod pattern;

use std::fmt;

pub use self::{
    list::{Entry, List},
    pattern::is_pattern,
};
use crate::run::event::{Outcome, TestResult};
use crate::util::text::one_line;

/// What the gate makes of a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GateStatus<'a> {
    Unlisted,
    KnownFail {
        pr: &'a str,
    },
    /// A failure whose entry excuses other reasons only.
    OtherReason {
        listed: &'a [String],
    },
    UnexpectedPass {
        entry: &'a str,
    },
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
            GateStatus::KnownFail { pr } => write!(f, "KNOWN_FAIL ({})", one_line(pr)),
            GateStatus::OtherReason { listed } => {
                write!(f, "LISTED_FOR ({})", one_line(&listed.join(", ")))
            }
            GateStatus::UnexpectedPass { .. } => f.write_str("UNEXPECTED_PASS"),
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
    /// What the user must know about the files of the lists.
    pub warnings: Vec<String>,
}

impl Gate {
    /// Errors are never excused. A pattern does not expect each of its tests to fail.
    pub fn status(&self, result: &TestResult) -> GateStatus<'_> {
        let (ignored, known) = (self.ignored.matches(result), self.known.matches(result));
        let excuses = |(_, entry): &&(_, &Entry)| entry.excuses(&result.reason);
        match (result.outcome, known.iter().find(excuses), known.iter().chain(&ignored).next()) {
            (Outcome::Failed, ..) if ignored.iter().any(|it| excuses(&it)) => GateStatus::Ignored,
            (Outcome::Failed, Some((_, entry)), _) => GateStatus::KnownFail { pr: &entry.pr },
            (Outcome::Failed, _, Some((_, entry))) => {
                GateStatus::OtherReason { listed: &entry.reasons }
            }
            (Outcome::Passed, _, Some((entry, _))) if ignored.is_empty() && !is_pattern(entry) => {
                GateStatus::UnexpectedPass { entry }
            }
            _ => GateStatus::Unlisted,
        }
    }

    /// Whether the result makes the run red.
    pub fn is_red(&self, result: &TestResult) -> bool {
        self.objects_to(result.outcome, self.status(result))
    }

    /// Like [`Gate::is_red`], for a caller that has the status already.
    pub fn objects_to(&self, outcome: Outcome, status: GateStatus) -> bool {
        match status {
            GateStatus::UnexpectedPass { .. } => self.strict,
            status => outcome.is_red() && !status.is_excused(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn result(outcome: &str) -> TestResult {
        let line = json!({
            "name": "t::a[x]-reth-bal_served", "outcome": outcome, "index": 0, "client": "reth", "fork": "Amsterdam",
            "format": "blockchain_test_engine_x", "bal": "served", "seconds": 0, "reason": "wrong head",
        });
        serde_json::from_value(line).unwrap()
    }

    fn names(text: &str) -> Vec<String> {
        List::parse(text).unwrap().entries().map(|(name, _)| name.clone()).collect()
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
            ("t::a[x]-ret", false),
            ("t::*", true),
            ("*[x]", true),
            ("t::a[*]-reth", true),
            ("*-besu", false),
            ("t/", false),
        ];
        for (entry, excused) in table {
            let gate = Gate { known: List::parse(entry).unwrap(), ..Gate::default() };
            assert_eq!(gate.is_red(&result("failed")), !excused, "{entry}");
        }
    }

    #[test]
    fn a_pinned_entry_excuses_its_reasons_only() {
        for (reason, status) in [
            (json!(" Wrong Head"), "KNOWN_FAIL"),
            (json!(["client hung", "wrong head"]), "KNOWN_FAIL"),
            (json!("client hung"), "LISTED_FOR (client hung)"),
        ] {
            let known = List::parse(&json!({"t::a[x]": {"reason": reason}}).to_string()).unwrap();
            let gate = Gate { known, ..Gate::default() };
            assert_eq!(gate.status(&result("failed")).to_string(), status);
            assert_eq!(gate.is_red(&result("failed")), status != "KNOWN_FAIL");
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
            judge(Gate { known: list(), ignored: list(), strict: true, ..Gate::default() }),
            ["", "IGNORED", "!", ""]
        );
    }
}
