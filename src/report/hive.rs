//! Tests as Hive shows them. Hive knows no skips, so those stay out; an error is a failure.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use html_escape::{encode_double_quoted_attribute, encode_text};
use reqwest::Method;
use serde::de::IgnoredAny;
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use super::summary;
use crate::client::hive::{
    api,
    suite::{Suite, TestId},
};
use crate::corpus::{entry::LeftOut, fixture::Info};
use crate::run::{
    event::{Event, Outcome, Sink, TestResult},
    plan::Test,
    rerun::Rerun,
};
use crate::sync::options::Options;
use crate::util::lock::lock;

/// The suite's description, as HTML.
pub fn suite_description(options: &Options, left_out: &LeftOut) -> String {
    let job = "Makes a client full-sync each consensus test's chain from a mock devp2p peer.";
    let interval =
        options.describe_sync_loop().map(|interval| format!("Sync loop interval: {interval}."));
    let left_out = summary::left_out(left_out).map(|line| format!("{}.", encode_text(&line)));
    [job.into()].into_iter().chain(interval).chain(left_out).collect::<Vec<_>>().join(" ")
}

/// The sink for Hive.
pub struct HiveReport {
    suite: Arc<Suite>,
    rerun: Rerun,
    sync_loop_interval_ms: u64,
    /// By the test's index.
    open: Mutex<HashMap<usize, TestId>>,
}

impl HiveReport {
    pub fn new(suite: Arc<Suite>, rerun: Rerun, options: &Options) -> HiveReport {
        HiveReport {
            suite,
            rerun,
            sync_loop_interval_ms: options.sync_loop_interval_ms(),
            open: Mutex::default(),
        }
    }

    /// HTML, in which the fixture's texts stay text.
    fn description(&self, test: &Test, info: &Info) -> String {
        let code = |title: &str, command: &str| {
            format!("<b>{title}</b>\n<code>{}</code>", encode_text(command))
        };
        let link = info
            .url
            .as_ref()
            .filter(|url| url.starts_with("https://") || url.starts_with("http://"));
        let mut parts = vec![code("Test", &test.entry.id)];
        parts.extend(
            link.map(|url| {
                format!("<a href=\"{}\">Source</a>", encode_double_quoted_attribute(url))
            }),
        );
        parts.extend(info.description.iter().map(|text| encode_text(text.trim()).into_owned()));
        match self.rerun.as_hive_simulator(test) {
            Some(command) => parts.push(code("Run it again", &command)),
            None => parts.extend([
                code("Start Hive", &self.rerun.hive_dev_mode(test)),
                code("Run it again", &self.rerun.by_name(test)),
            ]),
        }
        parts.join("\n\n").replace('\n', "<br/>")
    }

    /// The failure comes last, so that the details end with its command.
    fn details(&self, result: &TestResult, log: &[String]) -> String {
        let verdict = match result.outcome {
            Outcome::Error => format!("Test error: {}", result.reason),
            Outcome::Failed => format!("Test failed: {}", result.reason),
            Outcome::Skipped => format!("Test skipped: {}", result.reason),
            Outcome::Passed => "Test passed.".into(),
        };
        let properties = result
            .properties(self.sync_loop_interval_ms)
            .map(|(name, value)| format!("{name}: {value}"));
        let lines: Vec<String> =
            [verdict].into_iter().chain(properties).chain(log.iter().cloned()).collect();
        format!("{}\n\n{}", lines.join("\n"), result.message).trim_end().into()
    }
}

#[async_trait]
impl Sink for HiveReport {
    async fn on(&self, event: Event<'_>) -> Result<()> {
        let suite = &self.suite;
        match event {
            Event::Started { test, info } => {
                let id = suite.open_test(&test.name(), &self.description(test, info)).await?;
                lock(&self.open).insert(test.index, id);
            }
            Event::UsesClient { test, instance } => {
                let id = lock(&self.open)
                    .get(&test.index)
                    .copied()
                    .context("a test uses a client before it has started")?;
                let owner = suite.owner().await?;
                let register =
                    || suite.request(Method::POST, owner, &[&"node", &instance, &"register", &id]);
                api::send_with_retries::<IgnoredAny>(register)
                    .await
                    .context("cannot register a client with a test in Hive")?;
            }
            // A test is skipped after it has begun if its condition did not come about. Hive can only pass it.
            Event::Finished { result, log } => {
                let Some(id) = lock(&self.open).remove(&result.index) else {
                    ensure!(
                        result.outcome == Outcome::Skipped,
                        "a test ends before it has started"
                    );
                    return Ok(());
                };
                suite.end_test(id, !result.outcome.is_red(), &self.details(result, log)).await?;
            }
            Event::Identified { .. } => {}
        }
        Ok(())
    }
}
