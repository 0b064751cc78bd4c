//! Hive's simulation API, and the one suite that a run reports to it.

pub mod api;
pub mod suite;

/// The suite's name in Hive, and in lists that are kept by suite.
pub const SUITE: &str = "eels/consume-wirex";
