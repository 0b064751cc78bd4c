//! Made-up records, for tests of `wirex report`.

use serde_json::{Value, json};
use std::fs;

use super::Sandbox;

/// The record of a whole run without filters, until a test edits it.
#[derive(Clone)]
pub struct Made {
    pub header: Value,
    pub results: Vec<Value>,
}

impl Made {
    /// Each test is a fixture's ID, and `passed`, `skipped`, `error` or the reason of a failure.
    pub fn of(client: &str, tests: &[(&str, &str)]) -> Made {
        let result = |(index, &(id, ending)): (usize, &(&str, &str))| {
            let is_outcome = ["passed", "skipped", "error"].contains(&ending);
            json!({
                "type": "test", "name": format!("{id}-{client}"), "index": index, "client": client,
                "outcome": if is_outcome { ending } else { "failed" }, "fork": "Osaka",
                "reason": if ending == "passed" { "" } else { ending }, "message": "It went wrong.",
                "format": "blockchain_test_engine_x", "seconds": 0.5,
            })
        };
        let header = json!({
            "type": "run", "version": 1, "wirex": "0.2.0", "started": "2027-01-02T03:04:05Z",
            "clients": [{"name": client, "build": "one"}],
            "fixtures": {"input": "bundled", "release": null, "hash": "f1c5"},
            "options": wirex::sync::options::Options::default(),
            "selection": {"tests": tests.len(), "hash": client, "filters": []},
            "shard": {"index": 1, "count": 1}, "planned": tests.len(), "left_out": {},
        });
        Made { header, results: tests.iter().enumerate().map(result).collect() }
    }

    /// Sets the header's value at a JSON pointer.
    pub fn with(mut self, pointer: &str, value: Value) -> Made {
        *self.header.pointer_mut(pointer).unwrap() = value;
        self
    }

    /// Deals the tests out in turn.
    pub fn shard(&self, index: usize, count: usize) -> Made {
        let results: Vec<_> = self.results.iter().skip(index - 1).step_by(count).cloned().collect();
        let planned = results.len();
        Made { header: self.header.clone(), results }
            .with("/shard", json!({"index": index, "count": count}))
            .with("/planned", planned.into())
    }

    pub fn write(&self, sandbox: &Sandbox, folder: &str) {
        let lines = [&self.header].into_iter().chain(&self.results);
        fs::create_dir_all(sandbox.path(folder)).unwrap();
        let text: String = lines.map(|line| format!("{line}\n")).collect();
        sandbox.write(&format!("{folder}/results.jsonl"), text);
    }
}
