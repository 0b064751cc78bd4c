//! Suites, tests and containers, under the rules of Hive's API.

use axum::http::StatusCode;
use serde_json::Value;
use std::{collections::BTreeMap, ops::Range};

use super::container::Container;

pub type Answer<T = Value> = Result<T, (StatusCode, String)>;

#[derive(Debug, Clone)]
pub struct Suite {
    pub name: String,
    pub description: String,
    pub is_open: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Test {
    pub suite: usize,
    pub name: String,
    pub description: String,
    /// `None` while it runs.
    pub pass: Option<bool>,
    pub details: String,
    /// The containers that end with it.
    pub owns: Vec<usize>,
    /// Its part of the log of each container that was registered with it.
    pub logs: BTreeMap<usize, Range<usize>>,
}

#[derive(Default)]
pub struct Ledger {
    pub suites: Vec<Suite>,
    /// IDs count from 1, across suites.
    pub tests: Vec<Test>,
    pub containers: Vec<Container>,
}

pub fn refuse<T>(status: u16, why: &str) -> Answer<T> {
    Err((StatusCode::from_u16(status).unwrap(), why.into()))
}

fn text(body: &Value, key: &str) -> String {
    body[key].as_str().unwrap_or_default().into()
}

impl Ledger {
    pub fn suite(&self, id: &str) -> Answer<usize> {
        let suite =
            id.parse().ok().filter(|&id| self.suites.get(id).is_some_and(|it: &Suite| it.is_open));
        suite.map_or_else(|| refuse(400, "no such suite is running"), Ok)
    }

    /// As in Hive, the test need not belong to the suite in the path.
    pub fn running(&self, id: &str) -> Answer<usize> {
        let test = self.known(id).filter(|&test| self.tests[test].pass.is_none());
        test.map_or_else(|| refuse(400, "no such test is running"), Ok)
    }

    fn known(&self, id: &str) -> Option<usize> {
        id.parse::<usize>().ok()?.checked_sub(1).filter(|&test| test < self.tests.len())
    }

    pub fn container(&self, test: usize, id: &str) -> Answer<usize> {
        let Test { owns, logs, .. } = &self.tests[test];
        let container = id.parse().ok().filter(|id| owns.contains(id) || logs.contains_key(id));
        container.map_or_else(|| refuse(404, "the test has no such client"), Ok)
    }

    pub fn open_suite(&mut self, body: &Value) -> usize {
        let (name, description) = (text(body, "name"), text(body, "description"));
        self.suites.push(Suite { name, description, is_open: true });
        self.suites.len() - 1
    }

    pub fn end_suite(&mut self, suite: usize) -> Answer {
        if self.tests.iter().any(|test| test.suite == suite && test.pass.is_none()) {
            return refuse(500, "a test of the suite is still running");
        }
        self.suites[suite].is_open = false;
        Ok(Value::Null)
    }

    pub fn open_test(&mut self, suite: usize, body: &Value) -> usize {
        let (name, description) = (text(body, "name"), text(body, "description"));
        self.tests.push(Test { suite, name, description, ..Test::default() });
        self.tests.len()
    }

    pub fn end_test(&mut self, test: usize, body: &Value) -> Answer {
        let test = &mut self.tests[test];
        (test.pass, test.details) = (Some(body["pass"] == true), text(body, "details"));
        for (&container, range) in &mut test.logs {
            range.end = self.containers[container].log().len();
        }
        test.owns.iter().for_each(|&container| self.containers[container].stop());
        Ok(Value::Null)
    }

    pub fn register(
        &mut self,
        suite: usize,
        owner: usize,
        container: &str,
        target: &str,
    ) -> Answer {
        let Some(target) = self.known(target).filter(|&test| self.tests[test].suite == suite)
        else {
            return refuse(400, "the target is not a test of this suite");
        };
        let container = self.container(owner, container)?;
        let target = &mut self.tests[target];
        if target.pass.is_some() {
            return refuse(500, "the target has ended");
        }
        // Registered with its own owner, a container can no longer be stopped.
        target.owns.retain(|&owned| owned != container);
        let at = self.containers[container].log().len();
        target.logs.insert(container, at..at);
        Ok(Value::Null)
    }

    pub fn stop(&mut self, test: usize, container: &str) -> Answer {
        let container = self.container(test, container)?;
        if self.tests[test].owns.contains(&container) {
            self.containers[container].stop();
        }
        Ok(Value::Null)
    }
}
