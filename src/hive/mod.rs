//! Hive's simulation API, and the one suite that a run reports to it.

pub mod api;
pub mod suite;
