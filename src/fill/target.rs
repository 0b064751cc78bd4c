//! Sync targets: the empty blocks that are announced on top of a test's chains.

use alloy_primitives::{B256, Bytes, U256};
use anyhow::Result;
use sha2::{Digest, Sha256};

use super::{
    accounts::MINER,
    bal,
    draft::{BLOCK_TIME, Body, Built, Draft},
    executor::Executor,
    genesis::{MIN_GAS_LIMIT, max_excess_blob_gas},
    mistake::Mistake,
    tree::{Tip, Tree},
};
use crate::eth::{fork::Feature, header::Quantity};

/// A target for each leaf that can have one: invalid leaves first, in authoring order.
pub fn targets(tree: &Tree, test_id: &str, executor: &mut Executor) -> Result<Vec<Built>, Mistake> {
    if tree.nodes.iter().filter_map(|node| node.invalid).any(|it| it.error_code.is_some()) {
        return Ok(Vec::new());
    }
    let mut leaves: Vec<_> = tree.leaves.iter().collect();
    leaves.sort_by_key(|leaf| leaf.tip.is_valid);
    let targets = leaves.into_iter().filter_map(|leaf| {
        let target =
            build(draft(tree, &leaf.tip, test_id)?, &leaf.tip, tree, executor).map_err(|why| {
                let hint = "`sync_target: false` does without one";
                let message = format!("cannot build the block's sync target: {why:#}; {hint}");
                Mistake { line: leaf.line, message }
            });
        target.transpose()
    });
    targets.collect()
}

fn build(draft: Draft, leaf: &Tip, tree: &Tree, executor: &mut Executor) -> Result<Option<Built>> {
    let target = executor.execute(draft, leaf, tree)?.block;
    let needed = target.bal.as_ref().map_or(Ok(0), |bal| bal::min_gas_limit(bal))?;
    Ok((target.header.gas_limit.saturated() >= needed).then_some(target))
}

pub fn can_follow(tree: &Tree, tip: &Tip) -> bool {
    draft(tree, tip, "").is_some()
}

/// There is none if the leaf declares values from which no well-formed header follows.
fn draft<'a>(tree: &Tree, leaf: &'a Tip, test_id: &str) -> Option<Draft<'a>> {
    let header = &leaf.header;
    let plus = |value: Quantity, step: U256| u64::try_from(value.0.checked_add(step)?).ok();
    let number = plus(header.number, U256::ONE)?;
    let timestamp = plus(header.timestamp, U256::from(BLOCK_TIME))?;
    let gas_limit = plus(header.gas_limit, U256::ZERO).filter(|&limit| limit >= MIN_GAS_LIMIT)?;
    let excess_blob_gas = header.excess_blob_gas.unwrap_or_default();
    plus(header.gas_used, U256::ZERO)?;
    plus(header.slot_number.unwrap_or_default(), U256::ONE)?;
    plus(excess_blob_gas, header.blob_gas_used.unwrap_or_default().0)?;
    let fork = tree.genesis.network.fork_at(number, timestamp);
    let blobs = tree.genesis.config.blobs(fork);
    (excess_blob_gas.saturated() <= max_excess_blob_gas(blobs)).then(|| Draft {
        fork,
        chain_id: tree.genesis.network.chain_id,
        blobs,
        parent: header,

        number,
        timestamp,
        gas_limit,
        coinbase: MINER,
        // A reused client starts no sync for a head that it has seen.
        extra_data: Bytes::copy_from_slice(&Sha256::digest(test_id)[..16]),
        prev_randao: B256::ZERO,
        beacon_root: B256::ZERO,
        body: Body {
            withdrawals: fork.has(Feature::Withdrawals).then(Vec::new),
            ..Body::default()
        },
    })
}
