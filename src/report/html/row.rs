//! One result, as `page.js` reads it.

use serde::Serialize;
use std::{borrow::Cow, path::Path};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{
    links::{Folder, Links},
    messages::Messages,
};
use crate::run::{
    event::{Outcome, Recurrence, TestResult},
    gate::{Gate, GateStatus},
};
use crate::util::text::{Excerpt, one_line};

/// Name, client, fork, outcome, milliseconds, case and details. Keys would double the file.
pub type Row<'a> = (Cow<'a, str>, Cow<'a, str>, Cow<'a, str>, Outcome, u64, u64, Option<Details>);

/// What there is to say of anything but a plain pass.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Details {
    reason: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_red: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recurrence: Option<Recurrence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<Folder>,
}

/// Makes the rows of one report.
pub struct Rows<'a> {
    gate: &'a Gate,
    links: Links,
    pub messages: Messages,
}

impl<'a> Rows<'a> {
    pub fn new(gate: &'a Gate, location: &Path) -> Rows<'a> {
        Rows { gate, links: Links::from_report_at(location), messages: Messages::default() }
    }

    /// `results` is the folder of the result's record.
    pub fn of<'r>(&mut self, result: &'r TestResult, results: &Path) -> Row<'r> {
        (
            one_line(&result.name),
            one_line(&result.client),
            one_line(&result.fork),
            result.outcome,
            (result.seconds * 1000.0) as u64,
            case(result),
            self.details(result, results),
        )
    }

    fn details(&mut self, result: &TestResult, results: &Path) -> Option<Details> {
        let status = self.gate.status(result);
        if result.outcome == Outcome::Passed && status == GateStatus::Unlisted {
            return None;
        }
        let mut details = Details {
            reason: Excerpt::of(&result.reason).to_string(),
            is_red: self.gate.is_red(result),
            status: status.to_string(),
            recurrence: result.recurrence,
            ..Details::default()
        };
        if result.outcome.is_red() {
            details.message = self.messages.admit(&result.message, &details.reason, details.is_red);
            details.evidence = result.evidence.as_ref().and_then(|it| self.links.to(results, it));
        }
        Some(details)
    }
}

/// The same number for a test on every client, small enough to be exact in JavaScript.
fn case(result: &TestResult) -> u64 {
    let mode = xxh3_64(result.variant.to_string().as_bytes());
    xxh3_64_with_seed(result.id().as_bytes(), mode) >> (u64::BITS - f64::MANTISSA_DIGITS)
}
