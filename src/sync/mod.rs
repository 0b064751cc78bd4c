//! One path on one client. [`node::Node::run`] is the way in: the peer serves the path, and the
//! judge decides which calls are made and what their answers mean.

pub(crate) mod attempt;
pub(crate) mod build;
mod calls;
pub(crate) mod catch_up;
pub mod condition;
pub(crate) mod divergence;
pub mod exercised;
pub(crate) mod node;
pub mod options;
pub mod peer;
pub(crate) mod reuse;
mod serving;
mod stall;
pub mod store;
pub(crate) mod sync_loop;
pub mod trace;
pub mod variant;
pub(crate) mod verdict;
