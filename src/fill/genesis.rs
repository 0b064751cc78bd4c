//! The genesis block of a scenario.

use alloy_primitives::U64;

use super::{
    mistake::{Mistake, require},
    scenario::GenesisSpec,
};
use crate::corpus::fixture::{
    alloc::{Alloc, state_root},
    config::{Config, GivenBlobs},
    genesis::Genesis,
};
use crate::eth::{
    blobs::Blobs,
    fork::{Fork, Network},
    header::Header,
};

pub const MIN_GAS_LIMIT: u64 = 5000;
pub const MAX_GAS_LIMIT: u64 = i64::MAX.unsigned_abs();
const DEFAULT_GAS_LIMIT: u64 = 120_000_000;
/// EIP-1559 rounds every fall from here to nothing, so fees stay easy to work out by hand.
const DEFAULT_BASE_FEE: u64 = 7;
/// EIP-2294 keeps the `v` of a signature within 64 bits.
const MAX_CHAIN_ID: u64 = u64::MAX / 2 - 36;
const MIN_DIFFICULTY: u64 = 0x2_0000;

/// Beyond this, the series that gives the price of blobs does not finish.
pub fn max_excess_blob_gas(blobs: Option<Blobs>) -> u64 {
    blobs.map_or(u64::MAX, |blobs| blobs.update_fraction.saturating_mul(1024))
}

fn config(spec: &GenesisSpec) -> Result<Config, Mistake> {
    let mut config = Config::default();
    if let Some(id) = &spec.chain_id {
        require!(
            (1..=MAX_CHAIN_ID).contains(&id.value.0),
            id,
            "use a chain ID from 1 to {MAX_CHAIN_ID}"
        );
        config.chain_id = Some(U64::from(id.value.0));
    }
    for (name, place) in &spec.blob_schedule {
        let Some(fork) = Fork::named(&name.0).filter(|fork| fork.blob_params().is_some()) else {
            let message =
                format!("`{:.80}` is not a fork with blobs; use Cancun or a later one", name.0);
            return Err(Mistake::at(place, message));
        };
        let (target, max) = (place.value.target.0, place.value.max.0);
        let fraction = place.value.update_fraction.map(|fraction| fraction.0);
        require!(
            target <= max && max > 0 && fraction != Some(0),
            place,
            "these blob parameters do not work; keep `max` and `update_fraction` above 0, and `target` within `max`"
        );
        let blobs = GivenBlobs {
            target: U64::from(target),
            max: U64::from(max),
            base_fee_update_fraction: fraction.map(U64::from),
        };
        config.blob_schedule.get_or_insert_default().insert(fork.name().into(), blobs);
    }
    Ok(config)
}

pub fn genesis(spec: &GenesisSpec, network: Network, alloc: Alloc) -> Result<Genesis, Mistake> {
    let config = config(spec)?;
    if let Some(limit) = &spec.gas_limit {
        require!(
            (MIN_GAS_LIMIT..=MAX_GAS_LIMIT).contains(&limit.value.0),
            limit,
            "no block may have this gas limit; use {MIN_GAS_LIMIT} to {MAX_GAS_LIMIT}"
        );
    }
    if let Some(excess) = &spec.excess_blob_gas {
        let max = max_excess_blob_gas(config.blobs(network.first));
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
    Ok(Genesis::new(network, header, alloc.into()).with_config(config))
}
