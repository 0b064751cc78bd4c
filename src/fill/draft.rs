//! One block, from what its author chooses to what execution makes of it.

use alloy_primitives::{Address, B256, Bytes, U256, keccak256};
use alloy_trie::root::{ordered_trie_root, ordered_trie_root_encoded};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::{collections::BTreeMap, sync::Arc};

use super::{
    scalar::GWEI,
    t8n::{Input, Receipt, Tool},
    transaction::Signed,
};
use crate::corpus::fixture::{alloc::Alloc, engine::Withdrawal};
use crate::eth::{
    blobs::Blobs,
    block::{Block, encode_body},
    fork::{Feature, Fork},
    header::{Header, Quantity, SealedHeader, requests_hash},
    rlp,
};

/// Seconds from a block to the next, unless a scenario says otherwise.
pub const BLOCK_TIME: u64 = 12;
/// The base fee of the first London block.
const INITIAL_BASE_FEE: u64 = GWEI;

/// What a block holds besides its header.
#[derive(Clone, Default)]
pub struct Body {
    pub transactions: Vec<Signed>,
    pub uncles: Vec<Header>,
    pub withdrawals: Option<Vec<Withdrawal>>,
}

impl Body {
    pub fn raw_transactions(&self) -> Vec<Bytes> {
        self.transactions.iter().map(|transaction| transaction.raw.clone()).collect()
    }

    pub fn transactions_root(&self) -> B256 {
        ordered_trie_root_encoded(&self.raw_transactions())
    }

    fn encoded_uncles(&self) -> Vec<u8> {
        rlp::list(&self.uncles.iter().map(Header::encode).collect::<Vec<_>>())
    }

    fn encode(&self) -> Result<bytes::Bytes> {
        let withdrawals = self.withdrawals.as_ref().map(alloy_rlp::encode);
        let without_uncles = encode_body(&self.raw_transactions(), withdrawals.as_deref());
        let uncles = self.encoded_uncles();
        let mut lists = rlp::items(&without_uncles)?;
        lists[1] = &uncles;
        Ok(rlp::list(&lists).into())
    }
}

/// A block before execution.
pub struct Draft<'a> {
    pub fork: Fork,
    pub chain_id: u64,
    /// The blob parameters in force.
    pub blobs: Option<Blobs>,
    pub parent: &'a Header,
    pub number: u64,
    pub timestamp: u64,
    pub gas_limit: u64,
    pub coinbase: Address,
    pub extra_data: Bytes,
    pub prev_randao: B256,
    pub beacon_root: B256,
    pub body: Body,
}

/// A whole block.
#[derive(Clone)]
pub struct Built {
    pub fork: Fork,
    pub header: Header,
    pub body: Body,
    pub requests: Option<Vec<Bytes>>,
    pub bal: Option<Bytes>,
}

/// A block, and what its execution gave.
pub struct Executed {
    pub block: Built,
    /// `None` if geth holds it.
    pub state: Option<Arc<Alloc>>,
    pub receipts: Vec<Receipt>,
}

impl Built {
    pub fn hash(&self) -> B256 {
        seal(&self.header).hash
    }

    pub fn wire(&self) -> Result<Block> {
        Ok(self.header.to_block(self.body.encode()?, None))
    }
}

pub fn seal(header: &Header) -> SealedHeader {
    SealedHeader { header: header.clone(), hash: keccak256(header.encode()) }
}

/// The excess blob gas of a block whose blob parameters the transition tool does not know.
struct Excess {
    declared: Quantity,
    /// What gives the same price under the tool's parameters. Execution sees only the price.
    for_tool: Quantity,
}

impl Draft<'_> {
    /// Has the tool run the block on `state`. `ancestors` is what `BLOCKHASH` can see, by number.
    pub fn execute(
        self,
        state: &Alloc,
        ancestors: &BTreeMap<u64, B256>,
        tool: &Tool,
    ) -> Result<Executed> {
        let txs = self.body.transactions.iter().map(|transaction| &transaction.json).collect();
        let mut env = self.environment();
        env["blockHashes"] = json!(ancestors);
        let own_excess = self.own_excess_blob_gas()?;
        if let Some(excess) = &own_excess {
            env["currentExcessBlobGas"] = json!(excess.for_tool);
            env["parentExcessBlobGas"].take();
            env["parentBlobGasUsed"].take();
        }
        let output = tool.run(self.fork, self.chain_id, &Input { alloc: state, env, txs })?;
        let result = output.result;
        ensure!(
            result.tx_root == self.body.transactions_root(),
            "the transition tool did not execute the transactions that it was given"
        );
        let has = |feature| self.fork.has(feature);
        let requests = result.requests.filter(|_| has(Feature::Requests));
        let bal = result.block_access_list.filter(|_| has(Feature::BlockAccessLists));
        let header = Header {
            parent_hash: seal(self.parent).hash,
            uncle_hash: keccak256(self.body.encoded_uncles()),
            coinbase: self.coinbase,
            state_root: result.state_root,
            transactions_trie: result.tx_root,
            receipt_trie: result.receipts_root,
            bloom: result.logs_bloom,
            difficulty: result.current_difficulty.unwrap_or_default(),
            number: self.number.into(),
            gas_limit: self.gas_limit.into(),
            gas_used: result.gas_used,
            timestamp: self.timestamp.into(),
            extra_data: self.extra_data.clone(),
            mix_hash: self.prev_randao,
            nonce: Default::default(),
            base_fee_per_gas: result.current_base_fee.filter(|_| has(Feature::BaseFee)),
            withdrawals_root: self.body.withdrawals.as_deref().map(ordered_trie_root),
            blob_gas_used: result.blob_gas_used.filter(|_| has(Feature::BlobGas)),
            excess_blob_gas: own_excess
                .map(|excess| excess.declared)
                .or(result.current_excess_blob_gas.filter(|_| has(Feature::BlobGas))),
            parent_beacon_block_root: has(Feature::BeaconRoot).then_some(self.beacon_root),
            requests_hash: requests.as_deref().map(requests_hash),
            block_access_list_hash: bal.as_ref().map(keccak256),
            slot_number: has(Feature::SlotNumber).then(|| self.slot()),
        };
        Ok(Executed {
            block: Built { fork: self.fork, header, body: self.body, requests, bal },
            state: Some(Arc::new(output.alloc)),
            receipts: result.receipts.unwrap_or_default(),
        })
    }

    /// `None` if the tool has the right blob parameters, and so works the excess out itself.
    fn own_excess_blob_gas(&self) -> Result<Option<Excess>> {
        let pair = self.blobs.zip(self.fork.rules().blob_params());
        let Some((ours, tools)) = pair.filter(|(ours, tools)| ours != tools) else {
            return Ok(None);
        };
        let transactions = self.body.transactions.iter();
        let count: usize = transactions.map(|signed| signed.unsigned.blob_hashes.len()).sum();
        let max = ours.max.min(tools.max);
        ensure!(count as u64 <= max, "the block has {count} blobs; keep to {max}");
        let parent = self.parent;
        let [excess, used] =
            [parent.excess_blob_gas, parent.blob_gas_used].map(|it| it.unwrap_or_default().0);
        let base_fee = parent.base_fee_per_gas.filter(|_| self.fork.includes(Fork::Osaka));
        let work_out = || {
            let declared = ours.next_excess(excess, used, base_fee.map(|fee| fee.0))?;
            let for_tool = tools.excess_at(ours.price(declared)?)?;
            Some(Excess { declared: Quantity(declared), for_tool: Quantity(for_tool) })
        };
        work_out().map(Some).context(
            "the transition tool cannot be given so high a price for blobs; lower `excess_blob_gas`",
        )
    }

    pub fn slot(&self) -> Quantity {
        let next = self.parent.slot_number.map(|slot| slot.0.saturating_add(U256::ONE));
        Quantity(next.unwrap_or_default())
    }

    /// The parent's values go in, so that the tool works out fees and difficulty.
    fn environment(&self) -> Value {
        let (parent, has) = (self.parent, |feature| self.fork.has(feature));
        let hex = Quantity::from;
        let ommers = self.body.uncles.iter().map(|uncle| {
            json!({"delta": self.number - uncle.number.saturated(), "address": uncle.coinbase})
        });
        let mut env = json!({
            "currentCoinbase": self.coinbase,
            "currentGasLimit": hex(self.gas_limit),
            "currentNumber": hex(self.number),
            "currentTimestamp": hex(self.timestamp),
            "parentTimestamp": parent.timestamp,
            "parentGasUsed": parent.gas_used,
            "parentGasLimit": parent.gas_limit,
            "parentUncleHash": parent.uncle_hash,
            "ommers": ommers.collect::<Vec<_>>(),
        });
        let base_fee = match parent.base_fee_per_gas {
            Some(fee) => ("parentBaseFee", json!(fee)),
            None => ("currentBaseFee", json!(hex(INITIAL_BASE_FEE))),
        };
        let or_zero = |value: Option<Quantity>| json!(value.unwrap_or_default());
        let by_fork = [
            (!has(Feature::ProofOfStake), ("parentDifficulty", json!(parent.difficulty))),
            (has(Feature::BaseFee), base_fee),
            (has(Feature::ProofOfStake), ("currentRandom", json!(self.prev_randao))),
            (has(Feature::Withdrawals), ("withdrawals", json!(self.body.withdrawals))),
            (has(Feature::BlobGas), ("parentExcessBlobGas", or_zero(parent.excess_blob_gas))),
            (has(Feature::BlobGas), ("parentBlobGasUsed", or_zero(parent.blob_gas_used))),
            (has(Feature::BeaconRoot), ("parentBeaconBlockRoot", json!(self.beacon_root))),
            (has(Feature::SlotNumber), ("slotNumber", json!(self.slot()))),
        ];
        for (_, (key, value)) in by_fork.into_iter().filter(|(applies, _)| *applies) {
            env[key] = value;
        }
        env
    }
}
