//! The `catch-up` condition: a chain so long that a new node syncs it as it would mainnet.

use alloy_primitives::B256;
use std::sync::Arc;

use crate::corpus::{
    chain::{ChainPath, Expect},
    fixture::TestBlock,
};

/// reth runs its staged pipeline only if the finalized block is more than 32 ahead.
const MIN_HEIGHT: usize = 40;
/// Leaves room for every built block's timestamp in a signed 64-bit number.
const MAX_TIMESTAMP: u64 = i64::MAX.unsigned_abs() - 1000;

/// How many empty blocks must go on top of the path.
pub fn missing_blocks(path: &ChainPath) -> usize {
    MIN_HEIGHT.saturating_sub(path.blocks().len())
}

/// Why the path cannot run under this condition, if it cannot.
pub(super) fn obstacle(path: &ChainPath) -> Option<&'static str> {
    if path.is_proof_of_work() {
        Some("nothing is finalized before the merge")
    } else if path.finalized.is_some() {
        Some("the test has steps of its own")
    } else if missing_blocks(path) == 0 {
        None
    } else if path.expect != Expect::Import {
        // Blocks on top would be rejected whatever the client thought of the test.
        Some("an invalid chain of fewer than 40 blocks")
    } else {
        (path.head().wire.timestamp > MAX_TIMESTAMP)
            .then_some("no timestamps are left for more blocks")
    }
}

/// The path with `built` on top, and its finalized block.
pub fn path(plain: &ChainPath, built: Vec<Arc<TestBlock>>) -> ChainPath {
    let mut path = plain.clone();
    path.extend(built);
    let is_valid = path.expect == Expect::Import;
    path.finalized = Some(if is_valid { path.head().wire.parent } else { B256::ZERO });
    path
}
