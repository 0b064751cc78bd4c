//! The genesis block of a scenario.

use alloy_trie::EMPTY_ROOT_HASH;

use super::{
    mistake::{Mistake, require},
    scenario::GenesisSpec,
};
use crate::{
    corpus::fixture::genesis::{Alloc, Genesis, state_root},
    eth::{
        fork::{Fork, Network},
        header::{EMPTY_LIST_HASH, Header, Quantity, requests_hash},
    },
};

pub const MIN_GAS_LIMIT: u64 = 5000;
pub const MAX_GAS_LIMIT: u64 = i64::MAX.unsigned_abs();
const DEFAULT_GAS_LIMIT: u64 = 120_000_000;
/// EIP-1559 rounds every fall from here to nothing, so fees stay easy to work out by hand.
const DEFAULT_BASE_FEE: u64 = 7;
const MIN_DIFFICULTY: u64 = 0x2_0000;

/// Beyond this, the series that gives the price of blobs does not finish.
pub fn max_excess_blob_gas(fork: &'static Fork) -> u64 {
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
    let has = |fork| network.first.includes(fork);
    let header = Header {
        uncle_hash: EMPTY_LIST_HASH,
        state_root: state_root(&alloc),
        transactions_trie: EMPTY_ROOT_HASH,
        receipt_trie: EMPTY_ROOT_HASH,
        difficulty: if has("Paris") { 0 } else { MIN_DIFFICULTY }.into(),
        gas_limit: spec.gas_limit.as_ref().map_or(DEFAULT_GAS_LIMIT, |it| it.value.0).into(),
        extra_data: [0].into(),
        base_fee_per_gas: has("London")
            .then(|| spec.base_fee.map_or(DEFAULT_BASE_FEE, |fee| fee.0).into()),
        withdrawals_root: has("Shanghai").then_some(EMPTY_ROOT_HASH),
        blob_gas_used: has("Cancun").then(Quantity::default),
        excess_blob_gas: has("Cancun").then(|| excess_blob_gas.into()),
        parent_beacon_block_root: has("Cancun").then(Default::default),
        requests_hash: has("Prague").then(|| requests_hash::<&[u8]>(&[])),
        block_access_list_hash: has("Amsterdam").then_some(EMPTY_LIST_HASH),
        slot_number: has("Amsterdam").then(Quantity::default),
        ..Header::default()
    };
    Ok(Genesis::new(network, header, alloc))
}
