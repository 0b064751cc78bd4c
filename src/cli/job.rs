//! What `run` and `repro` hand to the runner.

use anyhow::Result;
use std::sync::Arc;
use xxhash_rust::xxh3::Xxh3;

use crate::client::launch::Client;
use crate::corpus::{self, entry::LeftOut, input::Fixtures};
use crate::report::record::{self, Corpus, Header, Selected};
use crate::run::{
    Config,
    gate::Gate,
    plan::{
        Test,
        schedule::{self, Shard, Unit},
    },
};
use crate::util::file::binary_digest;

/// Selected tests, and how to run them.
pub struct Job {
    /// Of all shards.
    pub tests: Vec<Test>,
    /// Whether each client gets all tests as they stand, not as the schedule orders them.
    pub keeps_order: bool,
    pub shard: Shard,
    pub left_out: LeftOut,
    pub filters: Vec<String>,
    pub clients: Vec<Client>,
    /// An `--input` that gives these fixtures.
    pub input: String,
    pub fixtures: Option<Fixtures>,
    pub config: Config,
    pub gate: Arc<Gate>,
    pub resume: bool,
}

impl Job {
    /// Takes this shard's tests out, with the header of their record.
    pub fn take_shard(&mut self) -> Result<(Header, Vec<Test>)> {
        let tests = std::mem::take(&mut self.tests);
        let mut names = Xxh3::new();
        tests.iter().for_each(|test| names.update(format!("{test}\n").as_bytes()));
        let selection = Selected {
            tests: tests.len(),
            hash: format!("{:032x}", names.digest128()),
            filters: self.filters.clone(),
        };
        let release = self.fixtures.as_ref().and_then(|fixtures| fixtures.release.clone());
        let hash = corpus::digest(tests.iter().map(|test| &*test.entry))?;
        let fixtures = Corpus { input: self.input.clone(), release, hash };
        let tests = self.shard.take(tests);
        let binary = binary_digest(&std::env::current_exe()?)?;
        let header = Header {
            version: record::VERSION,
            wirex: format!("{} (binary {binary:016x})", env!("CARGO_PKG_VERSION")),
            started: chrono::Utc::now(),
            clients: self.clients.clone(),
            fixtures,
            options: self.config.sync.options.clone(),
            selection,
            shard: self.shard,
            planned: tests.len(),
            left_out: self.left_out.clone(),
        };
        Ok((header, tests))
    }

    pub fn units(&self, tests: Vec<Test>) -> Vec<Unit> {
        if self.keeps_order {
            return tests.chunk_by(|a, b| a.client == b.client).map(<[Test]>::to_vec).collect();
        }
        let Config { workers, sync, .. } = &self.config;
        schedule::units(tests, *workers, !sync.options.wirex_no_sort_by_chain_length)
    }
}
