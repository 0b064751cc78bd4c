//! The client under test: how it is configured, started and called.

pub mod hive;
pub mod launch;
pub(crate) mod profile;
pub mod rpc;
pub mod setup;
