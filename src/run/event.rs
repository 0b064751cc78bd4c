//! What a run tells its reports. Every report hears the same events, so they agree.

use anyhow::Result;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use std::{fmt, path::PathBuf};

use crate::corpus::fixture::{Format, Info};
use crate::run::plan::{self, Test};
use crate::sync::{exercised::Exercised, variant::Variant};

/// How a test ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    /// The client did the wrong thing, crashed or gave no verdict.
    Failed,
    /// The test could not be judged.
    Error,
    Skipped,
}

impl Outcome {
    pub fn is_red(self) -> bool {
        matches!(self, Outcome::Failed | Outcome::Error)
    }
}

/// Whether a failure was seen again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Recurrence {
    /// On a fresh client.
    Reproducible,
    /// Only after the same earlier tests.
    OrderDependent,
    /// Neither.
    Flaky,
}

impl fmt::Display for Recurrence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Recurrence::Reproducible => "reproducible",
            Recurrence::OrderDependent => "order-dependent",
            Recurrence::Flaky => "flaky",
        })
    }
}

/// One finished test, as a line of `results.jsonl` holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    pub name: String,
    pub outcome: Outcome,
    /// Its place in the selection.
    pub index: usize,
    pub client: String,
    pub fork: String,
    pub format: Format,
    #[serde(flatten)]
    pub variant: Variant,
    pub seconds: f64,
    /// A few words to group by; empty for a pass.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recurrence: Option<Recurrence>,
    /// The skip reason of each path that was left out of a test that ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted_paths: Vec<String>,
    /// Only for a test that was judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exercised: Option<Exercised>,
    /// Relative to the results folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<PathBuf>,
    /// With `--client-logs`. Relative to the results folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_log: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timing_data: Option<String>,
}

impl TestResult {
    pub fn new(
        test: &Test,
        outcome: Outcome,
        reason: impl Into<String>,
        message: impl Into<String>,
    ) -> TestResult {
        TestResult {
            name: test.name(),
            outcome,
            index: test.index,
            client: test.client.to_string(),
            fork: test.entry.fork.to_string(),
            format: test.entry.format,
            variant: test.variant,
            seconds: 0.0,
            reason: reason.into(),
            message: message.into(),
            recurrence: None,
            exercised: None,
            omitted_paths: Vec::new(),
            evidence: None,
            client_log: None,
            timing_data: None,
        }
    }

    /// The fixture's ID: the name without the client and the variant.
    pub fn id(&self) -> &str {
        self.name.strip_suffix(&plan::name("", &self.client, self.variant)).unwrap_or(&self.name)
    }

    /// What JUnit and Hive show beside the outcome.
    pub fn properties(
        &self,
        sync_loop_interval_ms: u64,
    ) -> impl Iterator<Item = (&'static str, String)> {
        let interval = (sync_loop_interval_ms != 0).then(|| sync_loop_interval_ms.to_string());
        let all = [
            ("wirex_sync_loop_interval_ms", interval),
            ("timing_data", self.timing_data.clone()),
            ("recurrence", self.recurrence.map(|recurrence| recurrence.to_string())),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

/// Something that happened in a run.
#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A test that is not skipped begins.
    Started { test: &'a Test, info: &'a Info },
    /// The test is about to touch the client with this ID.
    UsesClient { test: &'a Test, instance: &'a str },
    /// The first client of this name has said what it is.
    Identified { client: &'a str, version: &'a str },
    /// `log` is what the test logged.
    Finished { result: &'a TestResult, log: &'a [String] },
}

/// A report that follows a run. The run waits for it, and ends if it fails.
#[async_trait]
pub trait Sink: Send + Sync {
    async fn on(&self, event: Event<'_>) -> Result<()>;
}
