//! WireX makes an Ethereum execution client full-sync consensus tests from a mock devp2p peer,
//! and judges the result. `docs/architecture.md` follows one test through these modules.

pub mod block;
pub mod chain;
pub mod cli;
pub mod console;
pub mod corpus;
pub mod devp2p;
pub mod environment;
pub mod event;
pub mod evidence;
pub mod exit;
pub mod file;
pub mod fill;
pub mod fixture;
pub mod fork;
pub mod gate;
pub mod hive;
pub mod http;
pub mod input;
pub mod journal;
pub mod launch;
pub mod logging;
pub mod options;
pub mod peer;
pub mod plan;
pub mod random;
pub mod record;
pub mod report;
pub mod rerun;
pub mod rlp;
pub mod rpc;
pub mod runner;
pub mod setup;
pub mod store;
pub mod sync;
pub mod text;
pub mod verdict;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded_proptest() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
