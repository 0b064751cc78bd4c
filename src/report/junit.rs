//! JUnit XML. It is written a test at a time, since a whole document would fill memory.

use anyhow::Result;
use html_escape::{encode_double_quoted_attribute, encode_text};
use std::io::Write;

use super::review::Review;
use crate::client::hive::SUITE;
use crate::run::{
    event::{Outcome, TestResult},
    gate::GateStatus,
};
use crate::util::{exit::INCOMPLETE, text::printable};

/// Every test has its true outcome; what the gate makes of it is a property.
pub fn write(out: &mut dyn Write, review: &Review) -> Result<()> {
    let tally = &review.tally;
    // A reader that sees only this file must not take an unfinished run for green.
    let is_incomplete = !review.gaps.is_empty() && !review.was_told_to_stop;
    let counts = format!(
        r#"tests="{}" skipped="{}" failures="{}" errors="{}" time="{:.3}""#,
        tally.total() + usize::from(is_incomplete),
        tally.count(Outcome::Skipped),
        tally.count(Outcome::Failed),
        tally.count(Outcome::Error) + usize::from(is_incomplete),
        tally.seconds
    );
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="wirex" {counts}>"#)?;
    writeln!(out, r#"  <testsuite name="{SUITE}" {counts}>"#)?;
    review.each_result(|record, result| {
        let status = review.gate.status(&result);
        let gate = (status != GateStatus::Unlisted).then(|| ("gate", status.to_string()));
        let properties = result.properties(record.header.options.sync_loop_interval_ms());
        write_case(out, &result, properties.chain(gate).collect())
    })?;
    if is_incomplete {
        let why = attribute(&review.gaps.join("; "));
        writeln!(out, r#"    <testcase name="{INCOMPLETE}"><error message="{why}"/></testcase>"#)?;
    }
    Ok(writeln!(out, "  </testsuite>\n</testsuites>")?)
}

fn write_case(
    out: &mut dyn Write,
    result: &TestResult,
    properties: Vec<(&str, String)>,
) -> Result<()> {
    let (name, seconds) = (attribute(&result.name), result.seconds);
    writeln!(out, r#"    <testcase name="{name}" classname="{SUITE}" time="{seconds:.3}">"#)?;
    if !properties.is_empty() {
        write!(out, "      <properties>")?;
        for (name, value) in properties {
            write!(out, r#"<property name="{name}" value="{}"/>"#, attribute(&value))?;
        }
        writeln!(out, "</properties>")?;
    }
    let tag = match result.outcome {
        Outcome::Passed => None,
        Outcome::Failed => Some("failure"),
        Outcome::Error => Some("error"),
        Outcome::Skipped => Some("skipped"),
    };
    if let Some(tag) = tag {
        writeln!(
            out,
            r#"      <{tag} message="{}" type="{}">{}</{tag}>"#,
            attribute(result.message.lines().next().unwrap_or_default()),
            attribute(&result.reason),
            encode_text(&printable(&result.message))
        )?;
    }
    Ok(writeln!(out, "    </testcase>")?)
}

/// A parser would read a bare line break or tab in an attribute as a space.
fn attribute(text: &str) -> String {
    encode_double_quoted_attribute(&printable(text)).replace('\n', "&#10;").replace('\t', "&#9;")
}
