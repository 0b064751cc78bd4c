//! The extra time that a heavy or long path gets, on top of each limit.

use alloy_primitives::U256;
use std::time::Duration;

use crate::corpus::{
    chain::ChainPath,
    fixture::rlp_blocks::{field, field_of},
};
use crate::eth::block::Block;

/// Both are several times slower than a client's worst case on a small machine.
const GAS_PER_SECOND: u64 = 10_000_000;
const BLOCKS_PER_SECOND: u64 = 20;
/// A header can claim any amount of gas.
const MAX_SECONDS_FOR_GAS: u64 = 600;

fn gas_used(block: &Block) -> u64 {
    field_of::<U256>(block, field::GAS_USED).map_or(0, |gas| gas.saturating_to())
}

pub(super) fn of(path: &ChainPath) -> Duration {
    let gas = path.blocks().iter().map(|block| gas_used(&block.wire)).fold(0, u64::saturating_add);
    let for_gas = (gas / GAS_PER_SECOND).min(MAX_SECONDS_FOR_GAS);
    Duration::from_secs(for_gas + path.blocks().len() as u64 / BLOCKS_PER_SECOND)
}
