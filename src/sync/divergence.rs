//! Finds the first valid block that a client refuses, and whether it does so outside of sync too.

use super::{
    calls::Calls,
    node::Node,
    verdict::{Answer, Call, divergence::differing_field},
};
use crate::client::rpc::types::Status;
use crate::corpus::chain::{ChainPath, Expect};

/// Hands the path's valid blocks to a `node` that has run nothing, one by one over the Engine API.
pub async fn divergence(node: &mut Node, path: &ChainPath) -> String {
    let valid = match path.expect {
        Expect::Reject { first_invalid } => first_invalid,
        _ => path.blocks().len(),
    };
    // The client does not have a later finalized block yet.
    let mut from_genesis = path.clone();
    from_genesis.finalized = None;
    let mut calls = Calls::new(&from_genesis, &node.setup.genesis.block, node.settings.is_attached);
    for (index, block) in path.blocks()[..valid].iter().map(|block| &block.wire).enumerate() {
        for call in [Call::NewPayload(index), Call::Forkchoice(index)] {
            let (id, method) = (block.id(), call.method());
            match calls.make(&mut node.link, call).await {
                Ok(Answer::Status(status)) if status.is_refusal() => {
                    let reason = status.validation_error.as_ref().map_or("", |it| it.as_str());
                    let log = node.instance.log().await.unwrap_or_default();
                    let field = differing_field(
                        block,
                        &format!("{reason}\n{}", String::from_utf8_lossy(&log)),
                    );
                    let field =
                        field.map_or(String::new(), |field| format!("\nDiffering field: {field}"));
                    return format!(
                        "Divergence: the first block that the client refuses is {id}. It refuses it over the Engine API too, so this is an execution bug: {status}{field}"
                    );
                }
                Ok(Answer::Status(status)) if status.status != Status::Valid => {
                    return format!(
                        "Divergence: not found, since {method} answered {status} for {id}."
                    );
                }
                Err(why) => {
                    return format!("Divergence: not found, since {method} failed for {id}: {why}");
                }
                Ok(_) => {}
            }
        }
    }
    "Divergence: a fresh client accepts every valid block over the Engine API, so it refuses the chain only on the sync path.".into()
}
