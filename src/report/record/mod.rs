//! `results.jsonl`: a header, then a line for each test as it ends. It survives `kill -9`.

mod find;
mod read;
mod write;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

pub use self::{
    find::{is_record, records_below},
    read::Record,
    write::Recorder,
};
use crate::client::launch::Client;
use crate::corpus::entry::LeftOut;
use crate::run::{event::TestResult, plan::schedule::Shard};
use crate::sync::options::Options;

pub const VERSION: u32 = 1;
pub const FILE: &str = "results.jsonl";

/// The first line: exactly what was run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub wirex: String,
    pub started: DateTime<Utc>,
    pub clients: Vec<Client>,
    pub fixtures: Corpus,
    pub options: Options,
    pub selection: Selected,
    pub shard: Shard,
    /// How often each test runs. Every time counts as a test, and has an index of its own.
    #[serde(default = "once")]
    pub repeat: usize,
    /// How many tests this shard has.
    pub planned: usize,
    pub left_out: LeftOut,
}

fn once() -> usize {
    1
}

/// The fixtures of a run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Corpus {
    pub input: String,
    pub release: Option<String>,
    /// Of the selected fixtures and their groups.
    pub hash: String,
}

/// The tests of all shards together.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Selected {
    pub tests: usize,
    /// Of their names.
    pub hash: String,
    /// The options that selected them.
    pub filters: Vec<String>,
}

impl Header {
    pub fn client_names(&self) -> impl Iterator<Item = &str> {
        self.clients.iter().map(|client| &*client.name)
    }

    /// What keeps the results under `other` from being part of the same run, shards aside.
    pub fn conflict(&self, other: &Header) -> Option<String> {
        if self.selection.hash != other.selection.hash {
            let describe = |it: &Header| {
                let clients: Vec<_> = it.client_names().collect();
                format!(
                    "{} tests of {} on {clients:?} with the filters {:?}",
                    it.selection.tests, it.fixtures.input, it.selection.filters
                )
            };
            Some(format!(
                "another selection, corpus or client: {}, not {}",
                describe(self),
                describe(other)
            ))
        } else if self.fixtures.hash != other.fixtures.hash {
            Some(format!(
                "another corpus: its fixtures have the hash {}, not {}",
                self.fixtures.hash, other.fixtures.hash
            ))
        } else if self.repeat != other.repeat {
            Some(format!("another --repeat: {}, not {}", self.repeat, other.repeat))
        } else {
            let describe = |options: &Options| format!("{:?}", options.to_args());
            (!self.options.tests_the_same_as(&other.options)).then(|| {
                format!(
                    "other options: {}, not {}",
                    describe(&self.options),
                    describe(&other.options)
                )
            })
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Line<'a> {
    Run(Cow<'a, Header>),
    Client { name: String, version: String },
    Test(Cow<'a, TestResult>),
}
