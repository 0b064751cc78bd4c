//! JUnit XML.

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use std::{
    io::{self, Write},
    time::Duration,
};

use super::review::Review;
use crate::client::hive::SUITE;
use crate::run::{
    event::{Outcome, TestResult},
    gate::GateStatus,
};
use crate::util::exit::INCOMPLETE;

/// Every test has its true outcome; what the gate makes of it is a property.
pub fn write(out: &mut dyn Write, review: &Review) -> Result<()> {
    let mut suite = TestSuite::new(SUITE);
    let mut total = Duration::ZERO;
    review.each_result(|record, result| {
        let time = Duration::try_from_secs_f64(result.seconds).unwrap_or_default();
        total = total.saturating_add(time);
        let mut case = TestCase::new(&result.name, case_status(&result));
        case.set_classname(SUITE).set_time(time);
        let status = review.gate.status(&result);
        let gate = (status != GateStatus::Unlisted).then(|| ("gate", status.to_string()));
        let properties =
            result.properties(record.header.options.sync_loop_interval_ms()).chain(gate);
        case.properties = properties.map(|(name, value)| (name, value.as_str()).into()).collect();
        case.properties.shrink_to_fit();
        suite.add_test_case(case);
        Ok(())
    })?;
    // A reader that sees only this file must not take an unfinished run for green.
    if !review.gaps.is_empty() && !review.was_told_to_stop {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(review.gaps.join("; "));
        suite.add_test_case(TestCase::new(INCOMPLETE, status));
    }
    suite.set_time(total);
    let mut report = Report::new("wirex");
    report.add_test_suite(suite);
    Ok(report.serialize(KeepLineBreaks { out, in_attribute: false })?)
}

/// quick-junit leaves line breaks in attributes bare, and XML parsers read those as spaces. It
/// does escape every quote in a text, so the bare ones tell where attributes are.
struct KeepLineBreaks<'a> {
    out: &'a mut dyn Write,
    in_attribute: bool,
}

impl Write for KeepLineBreaks<'_> {
    fn write(&mut self, xml: &[u8]) -> io::Result<usize> {
        for piece in xml.split_inclusive(|byte| matches!(byte, b'"' | b'\n')) {
            match piece.strip_suffix(b"\n").filter(|_| self.in_attribute) {
                Some(line) => self.out.write_all(&[line, b"&#10;"].concat())?,
                None => self.out.write_all(piece)?,
            }
            self.in_attribute ^= piece.ends_with(b"\"");
        }
        Ok(xml.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn case_status(result: &TestResult) -> TestCaseStatus {
    let mut status = match result.outcome {
        Outcome::Passed => return TestCaseStatus::success(),
        Outcome::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
        Outcome::Skipped => TestCaseStatus::skipped(),
    };
    status
        .set_type(&result.reason)
        .set_message(result.message.lines().next().unwrap_or_default())
        .set_description(&result.message);
    status
}
