//! One path on one client: the peer serves it, and the judge gives the verdict.

pub mod options;
pub mod peer;
pub mod reuse;
pub mod store;
pub mod verdict;
