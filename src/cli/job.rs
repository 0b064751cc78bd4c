//! What `run` and `repro` hand to the runner.

use anyhow::{Result, ensure};
use std::{collections::HashSet, sync::Arc};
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
use crate::util::{exit::usage, file::binary_digest};

/// Every repetition is planned ahead, in memory.
const MAX_REPEATED: usize = 5_000_000;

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
    pub fn take_shard(&mut self, repeat: usize) -> Result<(Header, Vec<Test>)> {
        let tests = std::mem::take(&mut self.tests);
        ensure!(
            repeat == 1 || tests.len().saturating_mul(repeat) <= MAX_REPEATED,
            usage(format!("--repeat {repeat} would run more than {MAX_REPEATED} tests"))
        );
        let mut names = Xxh3::new();
        tests.iter().for_each(|test| names.update(format!("{test}\n").as_bytes()));
        let selection = Selected {
            tests: tests.len() * repeat,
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
            repeat,
            planned: tests.len() * repeat,
            left_out: self.left_out.clone(),
        };
        Ok((header, tests))
    }

    /// The units of every round, without the tests whose index is `done`. No two rounds share a
    /// unit, because a client that holds a chain would not sync it again.
    pub fn units(&self, mut tests: Vec<Test>, repeat: usize, done: &HashSet<usize>) -> Vec<Unit> {
        let pending = |test: &Test, round: usize| {
            let index = test.index * repeat + round;
            (!done.contains(&index)).then(|| Test { index, ..test.clone() })
        };
        tests.retain(|test| (0..repeat).any(|round| pending(test, round).is_some()));
        let units = self.units_of_a_round(tests);
        let rounds = (0..repeat).flat_map(|round| units.iter().map(move |unit| (unit, round)));
        rounds
            .map(|(unit, round)| unit.iter().filter_map(|test| pending(test, round)).collect())
            .filter(|unit: &Unit| !unit.is_empty())
            .collect()
    }

    fn units_of_a_round(&self, tests: Vec<Test>) -> Vec<Unit> {
        if self.keeps_order {
            return tests.chunk_by(|a, b| a.client == b.client).map(<[Test]>::to_vec).collect();
        }
        let Config { workers, sync, .. } = &self.config;
        schedule::units(tests, *workers, !sync.options.wirex_no_sort_by_chain_length)
    }
}
