//! Has a client build blocks over the Engine API. WireX has no EVM to work out their state roots.

use alloy_primitives::{Address, B256, Bytes, U256};
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, sleep};

use super::node::Node;
use crate::client::rpc::{
    client::MAX_REPLY_BYTES,
    types::{PayloadStatus, Status},
};
use crate::corpus::chain::ChainPath;
use crate::corpus::fixture::{
    TestBlock, built,
    engine::Withdrawal,
    rlp_blocks::{field, field_of},
};
use crate::eth::{
    block::Block,
    fork::{Feature, Fork},
};

const BLOCK_TIME: u64 = 12;
/// How long a client may stay `SYNCING` while it stores the last block, and the pause between tries.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(5);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Building {
    payload_status: PayloadStatus,
    payload_id: Option<String>,
}

/// The method that a client builds with.
#[derive(Clone, Copy)]
enum Method {
    /// Every client has it, but it adds the transactions of chains that the client has left.
    GetPayload,
    /// `testing_buildBlockV1`, which adds none.
    Testing,
}

fn get_payload_version(fork: Fork) -> u8 {
    fork.new_payload_version() + u8::from(fork.includes(Fork::Osaka))
        - u8::from(fork.includes(Fork::Bogota))
}

/// What the author of a block chooses, beside its transactions and extra data.
#[derive(Debug, Default)]
pub struct Attributes<'a> {
    pub timestamp: u64,
    pub prev_randao: B256,
    pub coinbase: Address,
    pub withdrawals: &'a [Withdrawal],
    pub beacon_root: B256,
    pub slot_number: U256,
    pub gas_limit: U256,
}

impl Attributes<'_> {
    pub fn to_json(&self, fork: Fork) -> Value {
        let by_fork = [
            (true, "timestamp", json!(U256::from(self.timestamp))),
            (true, "prevRandao", json!(self.prev_randao)),
            (true, "suggestedFeeRecipient", json!(self.coinbase)),
            (fork.has(Feature::Withdrawals), "withdrawals", json!(self.withdrawals)),
            (fork.has(Feature::BeaconRoot), "parentBeaconBlockRoot", json!(self.beacon_root)),
            (fork.has(Feature::SlotNumber), "slotNumber", json!(self.slot_number)),
            (fork.has(Feature::SlotNumber), "targetGasLimit", json!(self.gas_limit)),
            (fork.includes(Fork::Bogota), "inclusionListTransactions", json!([])),
        ];
        by_fork
            .into_iter()
            .filter_map(|(applies, key, value)| applies.then_some((key, value)))
            .collect()
    }
}

/// The parameters of `engine_newPayload`, from the answer to `engine_getPayload`. The block has no blobs.
pub fn payload_params(fork: Fork, answer: &Value, beacon_root: B256) -> Value {
    let by_fork = [
        (true, answer.get("executionPayload").unwrap_or(answer).clone()),
        (fork.has(Feature::BlobGas), json!([])),
        (fork.has(Feature::BeaconRoot), json!(beacon_root)),
        (fork.has(Feature::Requests), answer["executionRequests"].clone()),
        (fork.includes(Fork::Bogota), json!([])),
    ];
    by_fork.into_iter().filter_map(|(applies, param)| applies.then_some(param)).collect()
}

impl Node {
    /// Builds `count` empty blocks on `head`, the end of the only chain that the client has had.
    pub async fn build_on(
        &mut self,
        head: &Arc<Block>,
        count: usize,
    ) -> Result<Vec<Arc<TestBlock>>> {
        self.build_chain(head, count, Method::GetPayload).await
    }

    /// Hands a valid path to a client that has had others, and builds `count` empty blocks on it.
    pub async fn import_and_build(
        &mut self,
        path: &ChainPath,
        count: usize,
    ) -> Result<Vec<Arc<TestBlock>>> {
        for block in path.blocks() {
            let payload = block.payload.as_ref().context("a block has no payload")?;
            self.new_payload(payload.version, &payload.params).await?;
        }
        self.build_chain(&path.head().wire, count, Method::Testing).await
    }

    async fn build_chain(
        &mut self,
        head: &Arc<Block>,
        count: usize,
        method: Method,
    ) -> Result<Vec<Arc<TestBlock>>> {
        let mut blocks: Vec<Arc<TestBlock>> = Vec::new();
        for _ in 0..count {
            let parent = blocks.last().map_or(head, |block| &block.wire).clone();
            blocks.push(
                self.build_child(&parent, method)
                    .await
                    .with_context(|| format!("on {}", parent.id()))?,
            );
        }
        Ok(blocks)
    }

    async fn build_child(&mut self, parent: &Block, method: Method) -> Result<Arc<TestBlock>> {
        let genesis = self.setup.genesis.clone();
        let timestamp = parent.timestamp.saturating_add(BLOCK_TIME);
        let fork = genesis.network.fork_at(parent.number.saturating_add(1), timestamp);
        let of_parent = |position| field_of::<U256>(parent, position).unwrap_or_default();
        let attributes = Attributes {
            timestamp,
            slot_number: of_parent(field::SLOT_NUMBER).saturating_add(U256::ONE),
            gas_limit: of_parent(field::GAS_LIMIT),
            ..Attributes::default()
        };
        let answer: Value = match method {
            Method::GetPayload => self.get_payload(fork, parent.hash, &attributes).await?,
            Method::Testing => {
                self.set_head(fork, parent.hash, None).await?;
                self.build_block(fork, parent.hash, &attributes, &[], &Bytes::new()).await?
            }
        };
        let params = payload_params(fork, &answer, attributes.beacon_root);
        let entry = built::entry(
            &params.to_string(),
            fork.new_payload_version(),
            fork.forkchoice_version(),
        );
        let block = built::parse(&format!("[{entry}]"))?.pop().context("it built nothing")?;
        ensure!(block.header_matches_hash, "the block that it built does not have its hash");
        let Block { parent: below, number, .. } = *block.wire;
        ensure!(
            below == parent.hash && number.checked_sub(1) == Some(parent.number),
            "it built on another block"
        );
        ensure!(!block.wire.has_content(), "the block that it built is not empty");

        self.import(fork, &params).await?;
        Ok(block)
    }

    /// Has the client build a block with exactly these transactions on `parent`, which is its head.
    pub async fn build_block(
        &mut self,
        fork: Fork,
        parent: B256,
        attributes: &Attributes<'_>,
        transactions: &[Bytes],
        extra_data: &Bytes,
    ) -> Result<Value> {
        let request = json!([parent, attributes.to_json(fork), transactions, extra_data]);
        self.call("testing_buildBlockV1", &request).await
    }

    async fn get_payload(
        &mut self,
        fork: Fork,
        parent: B256,
        attributes: &Attributes<'_>,
    ) -> Result<Value> {
        let id = self.set_head(fork, parent, Some(attributes)).await?;
        let id = id.context("engine_forkchoiceUpdated gave no payloadId")?;
        let method = format!("engine_getPayloadV{}", get_payload_version(fork));
        self.link.engine.call(&method, json!([id]).to_string().as_bytes()).await.context(method)
    }

    /// Makes a block that the client holds its head. With `attributes`, it starts to build a child, whose ID it gives.
    pub async fn set_head(
        &mut self,
        fork: Fork,
        head: B256,
        attributes: Option<&Attributes<'_>>,
    ) -> Result<Option<String>> {
        let genesis = self.setup.genesis.block.hash;
        let state =
            json!({"headBlockHash": head, "safeBlockHash": genesis, "finalizedBlockHash": genesis});
        let update = json!([state, attributes.map(|it| it.to_json(fork))]).to_string();
        let method = format!("engine_forkchoiceUpdatedV{}", fork.forkchoice_version());
        Ok(self
            .until_valid(&method, update.as_bytes(), |it: &Building| &it.payload_status)
            .await?
            .payload_id)
    }

    /// Hands the client a block whose parent it holds.
    pub async fn import(&mut self, fork: Fork, params: &Value) -> Result<()> {
        self.new_payload(fork.new_payload_version(), params.to_string().as_bytes()).await
    }

    async fn new_payload(&mut self, version: u8, params: &[u8]) -> Result<()> {
        let method = format!("engine_newPayloadV{version}");
        self.until_valid(&method, params, |it: &PayloadStatus| it).await.map(drop)
    }

    /// Any call to the RPC port.
    pub async fn call<T: DeserializeOwned>(&mut self, method: &str, params: &Value) -> Result<T> {
        let reply =
            self.link.rpc.send(method, params.to_string().as_bytes(), MAX_REPLY_BYTES).await;
        reply.and_then(|reply| reply.parse()).context(method.to_owned())
    }

    async fn until_valid<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: &[u8],
        status: impl Fn(&T) -> &PayloadStatus,
    ) -> Result<T> {
        let began = Instant::now();
        loop {
            let answer = self.link.engine.call(method, params).await.context(method.to_owned())?;
            match status(&answer) {
                PayloadStatus { status: Status::Valid, .. } => return Ok(answer),
                waiting if !waiting.is_refusal() && began.elapsed() < PATIENCE => {}
                other => bail!("{method} answered {other}"),
            }
            sleep(PAUSE).await;
        }
    }
}
