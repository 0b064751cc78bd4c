//! JSON-RPC to the client: the Engine API, and the few plain calls that check its chain.

pub mod client;
mod connection;
pub mod types;
