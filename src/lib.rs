//! WireX makes an Ethereum execution client full-sync consensus tests from a mock devp2p peer,
//! and judges the result. `docs/architecture.md` follows one test through these modules.

pub mod block;
pub mod chain;
pub mod fill;
pub mod fixture;
pub mod fork;
pub mod http;
pub mod input;
pub mod launch;
pub mod rlp;
pub mod setup;
