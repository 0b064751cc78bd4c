//! The genesis block of a scenario.

use super::{
    mistake::{Mistake, require},
    scenario::GenesisSpec,
};
use crate::corpus::fixture::genesis::{Alloc, Genesis, state_root};
use crate::eth::{
    fork::{Fork, Network},
    header::Header,
};

pub const MIN_GAS_LIMIT: u64 = 5000;
pub const MAX_GAS_LIMIT: u64 = i64::MAX.unsigned_abs();
const DEFAULT_GAS_LIMIT: u64 = 120_000_000;
/// EIP-1559 rounds every fall from here to nothing, so fees stay easy to work out by hand.
const DEFAULT_BASE_FEE: u64 = 7;
const MIN_DIFFICULTY: u64 = 0x2_0000;

/// Beyond this, the series that gives the price of blobs does not finish.
pub fn max_excess_blob_gas(fork: Fork) -> u64 {
    fork.blob_params().map_or(u64::MAX, |blobs| blobs.update_fraction * 1024)
}

pub fn genesis(spec: &GenesisSpec, network: Network, alloc: Alloc) -> Result<Genesis, Mistake> {
    if let Some(limit) = &spec.gas_limit {
        require!(
            (MIN_GAS_LIMIT..=MAX_GAS_LIMIT).contains(&limit.value.0),
            limit,
            "no block may have this gas limit; use {MIN_GAS_LIMIT} to {MAX_GAS_LIMIT}"
        );
    }
    if let Some(excess) = &spec.excess_blob_gas {
        let max = max_excess_blob_gas(network.first);
        require!(excess.value.0 <= max, excess, "no client can price this; use at most {max}");
    }
    let excess_blob_gas = spec.excess_blob_gas.as_ref().map_or(0, |it| it.value.0);
    let defaults = Header::genesis(network.first, state_root(&alloc));
    let base_fee = spec.base_fee.map_or(DEFAULT_BASE_FEE, |fee| fee.0);
    let header = Header {
        difficulty: if network.is_pre_merge() { MIN_DIFFICULTY } else { 0 }.into(),
        gas_limit: spec.gas_limit.as_ref().map_or(DEFAULT_GAS_LIMIT, |it| it.value.0).into(),
        base_fee_per_gas: defaults.base_fee_per_gas.and(Some(base_fee.into())),
        excess_blob_gas: defaults.excess_blob_gas.and(Some(excess_blob_gas.into())),
        ..defaults
    };
    Ok(Genesis::new(network, header, alloc))
}
