//! An open suite. It knows which of its tests are open, so that it can always be closed.

use anyhow::{Context, Result};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::IgnoredAny;
use serde_json::json;
use std::{collections::BTreeSet, ops::Range, sync::Mutex};

use super::api::{self, Api, HiveError, Retries};
use crate::{client::hive::SUITE, util::lock::lock};

/// How far past the last known test ID one whose opening went unanswered is looked for. Other
/// suites on the same Hive take IDs too.
const SEARCH_WIDTH: u64 = 64;
/// The most IDs that are searched when a suite ends.
const MAX_SWEEP: usize = 100_000;

/// Hive's number for a test.
pub type TestId = u64;

/// What is known of the IDs that Hive has handed out.
#[derive(Debug, Default)]
struct Ids {
    last: TestId,
    /// Whether an opening is unanswered, and may have made a test whose ID is unknown.
    in_doubt: bool,
    /// Where such tests could be.
    suspect: Vec<Range<TestId>>,
}

/// The suite of one run.
#[derive(Debug)]
pub struct Suite {
    pub api: Api,
    id: u64,
    /// Held across an opening, so that at most one is in doubt.
    ids: tokio::sync::Mutex<Ids>,
    open: Mutex<BTreeSet<TestId>>,
    /// Holds the clients that tests share.
    owner: tokio::sync::OnceCell<TestId>,
}

impl Suite {
    pub async fn open(api: Api, description: &str) -> Result<Suite, HiveError> {
        let body = json!({"name": SUITE, "description": description});
        let id =
            api::send_patiently(|| api.request(Method::POST, &[&"testsuite"]).json(&body)).await?;
        Ok(Suite {
            api,
            id,
            ids: Default::default(),
            open: Mutex::default(),
            owner: Default::default(),
        })
    }

    /// A request below one test's path.
    pub fn request(&self, method: Method, test: TestId, rest: &[&dyn ToString]) -> RequestBuilder {
        let test: [&dyn ToString; 4] = [&"testsuite", &self.id, &"test", &test];
        self.api.request(method, &[&test, rest].concat())
    }

    /// The test under which clients are started. Its name has no `[`, so scripts pass over it.
    pub async fn owner(&self) -> Result<TestId> {
        let name = format!("{SUITE}-multi-test-clients");
        self.owner
            .get_or_try_init(|| self.open_test(&name, "Holds the clients that the tests share."))
            .await
            .copied()
    }

    /// Opening is not idempotent, so after a lost reply the test is looked for before it is opened again.
    pub async fn open_test(&self, name: &str, description: &str) -> Result<TestId> {
        let body = json!({"name": name, "description": description});
        let mut ids = self.ids.lock().await;
        let mut retries = Retries::default();
        // An opening that was cancelled may have made a test too, which must not pass for this one.
        let after_cancelled = std::mem::replace(&mut ids.in_doubt, true);
        let mut has_gap = after_cancelled;
        let id = loop {
            let request =
                self.api.request(Method::POST, &[&"testsuite", &self.id, &"test"]).json(&body);
            match api::send::<TestId>(request).await {
                Ok(id) => break id,
                Err(error) => retries
                    .after(error)
                    .await
                    .with_context(|| format!("cannot open the test {name} in Hive"))?,
            }
            has_gap = true;
            if !after_cancelled && let Some(id) = self.find_unknown(ids.after_last()).await? {
                break id;
            }
        };
        if has_gap {
            // An unanswered request may also reach Hive after the one that replaced it.
            let gap = ids.last.saturating_add(1)..id.saturating_add(1 + SEARCH_WIDTH);
            ids.suspect.push(gap);
        }
        (ids.last, ids.in_doubt) = (id, false);
        lock(&self.open).insert(id);
        Ok(id)
    }

    /// The first of `candidates` that is an open test of this suite.
    async fn find_unknown(&self, candidates: Range<TestId>) -> Result<Option<TestId>> {
        for id in candidates {
            if self.is_open_here(id).await? {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    /// Hive has no query for this. But it answers the registration of a client that does not
    /// exist with 404 only after checking that the test runs and belongs to the suite.
    async fn is_open_here(&self, id: TestId) -> Result<bool> {
        match api::send_patiently::<IgnoredAny>(|| {
            self.request(Method::POST, id, &[&"node", &"none", &"register", &id])
        })
        .await
        {
            Err(HiveError::Refused(status, _)) if status.is_client_error() => {
                Ok(status == StatusCode::NOT_FOUND)
            }
            answer => answer
                .map(|_| false)
                .context("cannot ask Hive for a test whose opening went unanswered"),
        }
    }

    pub async fn end_test(&self, id: TestId, pass: bool, details: &str) -> Result<()> {
        let body = json!({"pass": pass, "details": details});
        api::send_ending(|| self.request(Method::POST, id, &[]).json(&body))
            .await
            .context("cannot end a test in Hive")?;
        lock(&self.open).remove(&id);
        Ok(())
    }

    /// Ends the owner, which makes Hive remove every client that is left.
    pub async fn remove_clients(&self) -> Result<()> {
        match self.owner.get().filter(|owner| lock(&self.open).contains(owner)) {
            Some(&owner) => {
                self.end_test(owner, true, "The clients of this run have stopped.").await
            }
            None => Ok(()),
        }
    }

    /// Fails every test that is still open, and ends the suite. Only then does Hive write its result file.
    pub async fn close(&self) -> Result<()> {
        let ids = self.ids.lock().await;
        let known = lock(&self.open).clone();
        let gaps = ids.suspect.iter().cloned().chain(ids.in_doubt.then(|| ids.after_last()));
        let suspects: Vec<TestId> = gaps.flat_map(Iterator::rev).take(MAX_SWEEP).collect();
        for id in known.into_iter().chain(suspects) {
            // An ending that was cut short may have worked.
            if self.is_open_here(id).await? {
                self.end_test(id, false, "WireX has no result for this entry: the run ended first, or Hive's reply to its opening was lost.").await?;
            }
        }
        api::send_ending(|| self.api.request(Method::DELETE, &[&"testsuite", &self.id]))
            .await
            .context("cannot end the suite in Hive")
    }
}

impl Ids {
    fn after_last(&self) -> Range<TestId> {
        self.last.saturating_add(1)..self.last.saturating_add(1 + SEARCH_WIDTH)
    }
}
