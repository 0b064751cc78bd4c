//! An open suite. It knows which of its tests are open, so that it can always be closed.

use anyhow::{Context, Result};
use reqwest::{Method, RequestBuilder};
use serde_json::json;
use std::{collections::BTreeSet, sync::Mutex};

use super::api::{self, Api, HiveError, Retries};
use crate::client::hive::SUITE;
use crate::util::lock::lock;

/// Hive's number for a test.
pub type TestId = u64;

/// What is known of the IDs that Hive has handed out.
#[derive(Debug, Default)]
struct Ids {
    last: TestId,
    /// Openings since then that got no reply. Each may have made a test whose ID is unknown.
    unanswered: u64,
}

/// The suite of one run.
#[derive(Debug)]
pub struct Suite {
    pub api: Api,
    id: u64,
    /// Held across an opening, so that IDs arrive in order.
    ids: tokio::sync::Mutex<Ids>,
    open: Mutex<BTreeSet<TestId>>,
    /// Holds the clients that tests share.
    owner: tokio::sync::OnceCell<TestId>,
}

impl Suite {
    pub async fn open(api: Api, description: &str) -> Result<Suite, HiveError> {
        let body = json!({"name": SUITE, "description": description});
        let id = api::send_with_retries(|| api.request(Method::POST, &[&"testsuite"]).json(&body))
            .await?;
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

    /// Hive cannot end a suite with an open test. So if a reply was lost, the IDs that Hive has
    /// skipped are noted as open, and [`Suite::close`] fails them.
    pub async fn open_test(&self, name: &str, description: &str) -> Result<TestId> {
        let body = json!({"name": name, "description": description});
        let mut ids = self.ids.lock().await;
        let mut retries = Retries::default();
        let id = loop {
            // Counted first, since an interrupt can drop the request halfway.
            ids.unanswered += 1;
            let request = self.api.request(Method::POST, &[&"testsuite", &self.id, &"test"]);
            let reply = api::send::<TestId>(request.json(&body)).await;
            ids.unanswered -= u64::from(!matches!(reply, Err(HiveError::Lost(_))));
            match reply {
                Ok(id) => break id,
                Err(error) => retries
                    .after(error)
                    .await
                    .with_context(|| format!("cannot open the test {name} in Hive"))?,
            }
        };
        // A wider gap holds tests of another suite, which must not be touched.
        let skipped = id.saturating_sub(ids.last).saturating_sub(1);
        let first = if skipped <= ids.unanswered { id - skipped } else { id };
        lock(&self.open).extend(first..=id);
        *ids = Ids { last: id, unanswered: 0 };
        Ok(id)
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
        let open = lock(&self.open).clone();
        for id in open {
            let why = "WireX has no result for this entry: the run ended first, or Hive's reply to its opening was lost.";
            // It may have ended already. If it is still open, Hive refuses to end the suite.
            let _ = self.end_test(id, false, why).await;
        }
        api::send_ending(|| self.api.request(Method::DELETE, &[&"testsuite", &self.id]))
            .await
            .context("cannot end the suite in Hive")
    }
}
