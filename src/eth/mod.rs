//! Ethereum's own terms: forks, blocks, headers and the devp2p protocol. Nothing here does I/O.

pub mod blobs;
pub(crate) mod block;
pub mod devp2p;
pub mod fork;
pub mod header;
pub mod rlp;
