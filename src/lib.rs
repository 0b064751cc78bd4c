//! WireX makes an Ethereum execution client full-sync consensus tests from a mock devp2p peer,
//! and judges the result. `docs/architecture.md` follows one test through these modules.

pub mod util;

pub mod eth;

pub mod corpus;

pub mod client;

pub mod sync;

pub mod fill;

pub mod run;

pub mod report;

pub mod cli;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded_proptest() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
