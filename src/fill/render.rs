//! Blocks as the JSON of each fixture format.

use alloy_primitives::{B64, B256, Bytes};
use anyhow::Result;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::{
    draft::{Built, seal},
    tree::{Node, Tree},
};
use crate::corpus::fixture::{
    Format, alloc::Alloc, config::Config, engine::ExecutionPayload, genesis::Genesis,
};
use crate::eth::{
    fork::{Feature, Network},
    header::Quantity,
};

/// Whether a format can hold the blocks of a network.
pub fn holds(format: Format, network: Network) -> bool {
    match format {
        Format::EngineX | Format::PlainEngine => !network.is_pre_merge(),
        Format::GroupedRlp => network.is_pre_merge(),
        Format::PlainRlp => true,
    }
}

/// Equal for equal networks, configurations and genesis blocks. No network has both grouped formats.
pub fn group_hash(genesis: &Genesis) -> B64 {
    let mut text = format!("{}{}", genesis.network, genesis.block.hash);
    if genesis.config != Config::default() {
        text += &config(genesis).to_string();
    }
    B64::from_slice(&Sha256::digest(text)[..8])
}

/// A group file, without the tests that share it.
pub fn group(genesis: &Genesis) -> Value {
    let pre = genesis.alloc.parse();
    json!({
        "groupHash": group_hash(genesis),
        "network": genesis.network.to_string(),
        "chainId": Quantity::from(genesis.network.chain_id),
        "genesis": genesis.sealed_header(),
        "pre": pre,
        "preAccountCount": pre.len(),
    })
}

/// A fixture without its `_info`.
pub fn fixture(format: Format, tree: &Tree, post: &Alloc, targets: &[Built]) -> Result<Value> {
    let genesis = &*tree.genesis;
    let mut fixture = json!({
        "network": genesis.network.to_string(),
        "config": config(genesis),
        "lastblockhash": tree.last_valid.hash,
    });
    if !format.is_grouped() {
        fixture["genesisBlockHeader"] = json!(genesis.sealed_header());
        fixture["pre"] = json!(genesis.alloc.parse());
        fixture["postState"] = json!(post);
    } else {
        fixture["preHash"] = json!(group_hash(genesis));
        fixture["postStateDiff"] = state_diff(&genesis.alloc.parse(), post);
    }
    if format.has_payloads() {
        let payloads = tree.nodes.iter().map(node_entry);
        fixture["engineNewPayloads"] = payloads.collect();
        if !targets.is_empty() {
            fixture["syncPayloads"] = targets.iter().map(payload_entry).collect();
        }
    } else {
        fixture["sealEngine"] = "NoProof".into();
        fixture["genesisBlockHeader"] = json!(genesis.sealed_header());
        fixture["genesisRLP"] = json!(Bytes::from(genesis.block.to_rlp()));
        fixture["blocks"] = tree.nodes.iter().map(rlp_entry).collect::<Result<_>>()?;
    }
    Ok(fixture)
}

/// The hash of a fixture without `_info`: of its JSON, with sorted keys and no spaces.
pub fn fixture_hash(fixture: &mut Value) -> B256 {
    fixture.sort_all_objects();
    B256::from_slice(&Sha256::digest(fixture.to_string()))
}

fn config(genesis: &Genesis) -> Value {
    let network = genesis.network;
    let mut config =
        json!({"network": network.to_string(), "chainid": Quantity::from(network.chain_id)});
    for fork in network.last.lineage() {
        if let Some(blobs) = genesis.config.blobs(fork) {
            config["blobSchedule"][fork.name()] = json!({
                "target": Quantity::from(blobs.target),
                "max": Quantity::from(blobs.max),
                "baseFeeUpdateFraction": Quantity::from(blobs.update_fraction),
            });
        }
    }
    config
}

/// Whole accounts that differ, and `null` for those that are gone.
fn state_diff(pre: &Alloc, post: &Alloc) -> Value {
    let changed = pre.keys().chain(post.keys()).filter(|&at| pre.get(at) != post.get(at));
    changed.map(|address| (format!("{address:#x}"), json!(post.get(address)))).collect()
}

/// The parameters of `engine_newPayload`.
pub fn payload_params(block: &Built) -> Value {
    let Built { fork, header, body, .. } = block;
    let mut params = vec![json!(payload(block))];
    if fork.has(Feature::BeaconRoot) {
        let hashes = body.transactions.iter().flat_map(|signed| &signed.unsigned.blob_hashes);
        params.extend([json!(hashes.collect::<Vec<_>>()), json!(header.parent_beacon_block_root)]);
    }
    params.extend(block.requests.as_ref().map(|requests| json!(requests)));
    params.into()
}

fn payload_entry(block: &Built) -> Value {
    json!({
        "params": payload_params(block),
        "newPayloadVersion": block.fork.new_payload_version().to_string(),
        "forkchoiceUpdatedVersion": block.fork.forkchoice_version().to_string(),
    })
}

fn node_entry(node: &Node) -> Value {
    let mut entry = payload_entry(&node.block);
    if let Some(exceptions) = node.exceptions() {
        entry["validationError"] = exceptions.into();
    }
    if let Some(code) = node.invalid.and_then(|invalid| invalid.error_code) {
        entry["errorCode"] = code.to_string().into();
    }
    entry
}

fn payload(block: &Built) -> ExecutionPayload {
    let header = &block.header;
    let number = |field: Option<Quantity>| field.map(|quantity| quantity.0);
    ExecutionPayload {
        parent_hash: header.parent_hash,
        fee_recipient: header.coinbase,
        state_root: header.state_root,
        receipts_root: header.receipt_trie,
        logs_bloom: header.bloom.clone(),
        block_number: header.number.0,
        gas_limit: header.gas_limit.0,
        gas_used: header.gas_used.0,
        timestamp: header.timestamp.0,
        extra_data: header.extra_data.clone(),
        prev_randao: header.mix_hash,
        base_fee_per_gas: number(header.base_fee_per_gas),
        blob_gas_used: number(header.blob_gas_used),
        excess_blob_gas: number(header.excess_blob_gas),
        block_hash: block.hash(),
        transactions: block.body.raw_transactions(),
        withdrawals: header
            .withdrawals_root
            .map(|_| block.body.withdrawals.clone().unwrap_or_default()),
        block_access_list: header.block_access_list_hash.and(block.bal.clone()),
        slot_number: number(header.slot_number),
    }
}

fn rlp_entry(node: &Node) -> Result<Value> {
    let block = &node.block;
    let rlp = Bytes::from(block.wire()?.to_rlp());
    if let Some(exceptions) = node.exceptions() {
        return Ok(json!({"rlp": rlp, "expectException": exceptions}));
    }
    let body = &block.body;
    let transactions = body.transactions.iter().map(|signed| fixture_transaction(&signed.json));
    let mut entry = json!({
        "rlp": rlp,
        "blockHeader": seal(&block.header),
        "blocknumber": block.header.number.0.to_string(),
        "transactions": transactions.collect::<Vec<_>>(),
        "uncleHeaders": body.uncles.iter().map(seal).collect::<Vec<_>>(),
    });
    if let Some(withdrawals) = &body.withdrawals {
        entry["withdrawals"] = json!(withdrawals);
    }
    Ok(entry)
}

/// Fixtures differ from transition tools in two keys, and in how they mark a creation.
fn fixture_transaction(for_tools: &Value) -> Map<String, Value> {
    let fields = for_tools.as_object().into_iter().flatten();
    let renamed = fields.map(|(key, value)| match key.as_str() {
        "gas" => ("gasLimit".into(), value.clone()),
        "input" => ("data".into(), value.clone()),
        "to" if value.is_null() => (key.clone(), "".into()),
        _ => (key.clone(), value.clone()),
    });
    renamed.collect()
}
