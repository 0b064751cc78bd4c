//! The heads that a scenario announces one after another.

use alloy_primitives::B256;
use serde_saphyr::Spanned;
use std::collections::{BTreeMap, HashSet};

use super::{
    mistake::{Mistake, require},
    scalar::Name,
    scenario::StepSpec,
    tree::{Tip, Tree},
};
use crate::corpus::fixture::Step;

/// The name that stands for the zero hash as finalized.
pub const NO_BLOCK: &str = "none";

/// Refuses steps that no consensus client would take.
pub fn resolve(
    specs: &[Spanned<StepSpec>],
    named: &BTreeMap<Name, Tip>,
    tree: &Tree,
) -> Result<Vec<Step>, Mistake> {
    let genesis = tree.genesis.block.hash;
    let find = |name: &Spanned<Name>| {
        let unknown = || format!("unknown block `{:.80}`; use the `name` of a block", name.value.0);
        named.get(&name.value).ok_or_else(|| Mistake::at(name, unknown()))
    };
    let chain_to = |hash| {
        let below = tree.ancestry(hash).map(|block| block.header.parent_hash);
        below.chain([hash]).collect::<HashSet<_>>()
    };
    let mut last_finalized = genesis;
    let mut steps = Vec::new();
    for StepSpec { head: name, finalized } in specs.iter().map(|spec| &spec.value) {
        let head = find(name)?;
        require!(head.hash != genesis, name, "genesis cannot be a head; name a block above it");
        let chain = chain_to(head.hash);
        require!(
            chain.contains(&last_finalized) || chain_to(last_finalized).contains(&head.hash),
            name,
            "this head would undo a block that an earlier step finalized; finalize an earlier one"
        );
        let finalized = match finalized {
            None if tree.genesis.network.is_pre_merge() => B256::ZERO,
            None => genesis,
            Some(name) if name.value.0 == NO_BLOCK => B256::ZERO,
            Some(name) => {
                let block = find(name)?;
                require!(
                    !tree.genesis.network.is_pre_merge(),
                    name,
                    "nothing is finalized before the merge; use `none`"
                );
                require!(
                    block.is_valid && chain.contains(&block.hash),
                    name,
                    "the finalized block must be a valid one of the head's chain"
                );
                if head.is_valid && chain_to(block.hash).contains(&last_finalized) {
                    last_finalized = block.hash;
                }
                block.hash
            }
        };
        steps.push(Step { head: head.hash, finalized });
    }
    Ok(steps)
}
