//! A local geth that builds the blocks of a long scenario. The transition tool is given the whole
//! state for each block, so its time grows with the square of a chain's length. geth keeps the state.

use alloy_primitives::{Address, B256, Bytes, U64, U256, keccak256};
use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
    sync::Arc,
};
use tokio::runtime::Runtime;

use super::{
    draft::{Built, Draft, Executed},
    render,
    tree::Tree,
};
use crate::client::{
    launch::{
        Client, Launcher,
        local::{Local, Program, binary::Binary},
    },
    profile::Profile,
    setup::Setup,
};
use crate::corpus::fixture::{
    alloc::{Account, Alloc},
    engine::ExecutionPayload,
    genesis::Genesis,
};
use crate::eth::{fork::Feature, header::Quantity};
use crate::sync::{
    build::{Attributes, payload_params},
    node::{Node, Settings},
    options::Options,
    variant::Variant,
};

const NAME: &str = "geth";
/// It keeps the state of every block, with the addresses and slots behind the hashes, and goes
/// back to any block.
const FLAGS: [&str; 8] = [
    "--http.api=admin,debug,eth,miner,testing",
    "--gcmode=archive",
    "--state.scheme=hash",
    "--cache.preimages",
    "--engine.maxreorgdepth=0",
    "--verbosity=2",
    "--gogc=200",
    "--memorylimit=4096",
];

pub struct Geth {
    runtime: Runtime,
    launcher: Local,
    /// `None` only while it is dropped.
    node: Option<Node>,
    held: HashSet<B256>,
    head: B256,
    gas_limit: u64,
}

/// One page of `debug_accountRange`.
#[derive(Deserialize)]
struct Dump {
    accounts: BTreeMap<Address, DumpedAccount>,
    /// Present if there is another page.
    next: Option<String>,
}

#[derive(Deserialize)]
struct DumpedAccount {
    balance: U256,
    nonce: u64,
    #[serde(default)]
    code: Bytes,
    #[serde(default)]
    storage: BTreeMap<U256, Bytes>,
    /// The hash of the address.
    key: B256,
}

impl Geth {
    pub fn start(binary: &Path, genesis: &Arc<Genesis>) -> Result<Geth> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let start = Profile::of(NAME).local_start.as_ref().context("geth has no local start")?;
        let program = Program::Binary(Binary::new(start, binary, &FLAGS.map(String::from))?);
        let launcher =
            Local::new(vec![(Client { name: NAME.into(), build: String::new() }, program)]);
        let settings = Arc::new(Settings { options: Options::default(), is_attached: false });
        let setup = Setup { genesis: genesis.clone(), sync_loop_interval_ms: 0 };
        let node =
            runtime.block_on(Node::start(&launcher, settings, NAME, Variant::default(), setup));
        let (node, head) = (node.map_err(|failure| anyhow!(failure.message))?, genesis.block.hash);
        Ok(Geth { runtime, launcher, node: Some(node), held: [head].into(), head, gas_limit: 0 })
    }

    fn with<T>(&mut self, work: impl AsyncFnOnce(&mut Node) -> Result<T>) -> Result<T> {
        self.runtime.block_on(work(self.node.as_mut().context("geth has stopped")?))
    }

    fn call<T: DeserializeOwned>(&mut self, method: &str, params: &Value) -> Result<T> {
        self.with(async |node| node.call(method, params).await)
    }

    /// Builds exactly the block that the draft describes, on `parent`, which must be valid.
    pub fn execute(&mut self, draft: &Draft, parent: B256, tree: &Tree) -> Result<Executed> {
        let (fork, body) = (draft.fork, &draft.body);
        self.go_to(parent, draft, tree)?;
        if std::mem::replace(&mut self.gas_limit, draft.gas_limit) != draft.gas_limit {
            self.call::<bool>("miner_setGasLimit", &json!([U64::from(draft.gas_limit)]))?;
        }
        let attributes = Attributes {
            timestamp: draft.timestamp,
            prev_randao: draft.prev_randao,
            coinbase: draft.coinbase,
            withdrawals: body.withdrawals.as_deref().unwrap_or_default(),
            beacon_root: draft.beacon_root,
            slot_number: draft.slot().0,
            gas_limit: U256::from(draft.gas_limit),
        };
        let transactions = body.raw_transactions();
        let answer = self.with(async |node| {
            node.build_block(fork, parent, &attributes, &transactions, &draft.extra_data).await
        })?;
        let payload = ExecutionPayload::deserialize(&answer["executionPayload"])?;
        let requests = fork
            .has(Feature::Requests)
            .then(|| Vec::deserialize(&answer["executionRequests"]))
            .transpose()?;
        let header = payload.header(
            fork.has(Feature::BeaconRoot).then_some(draft.beacon_root),
            requests.as_deref(),
        );
        let hash = keccak256(header.encode());
        ensure!(
            hash == payload.block_hash
                && payload.transactions == transactions
                && header.gas_limit == draft.gas_limit.into(),
            "geth built another block"
        );
        let params = payload_params(fork, &answer, draft.beacon_root);
        self.with(async |node| node.import(fork, &params).await)?;
        self.held.insert(hash);
        self.go_to(hash, draft, tree)?;
        let receipts = if transactions.is_empty() {
            Vec::new()
        } else {
            self.call("eth_getBlockReceipts", &json!([hash]))?
        };
        let block =
            Built { fork, header, body: body.clone(), requests, bal: payload.block_access_list };
        Ok(Executed { block, state: None, receipts })
    }

    /// Makes a block the head, after handing over those below it that the tool has made.
    fn go_to(&mut self, head: B256, draft: &Draft, tree: &Tree) -> Result<()> {
        let missing: Vec<_> =
            tree.ancestry(head).take_while(|it| !self.held.contains(&it.hash())).collect();
        for block in missing.into_iter().rev() {
            self.with(async |node| node.import(block.fork, &render::payload_params(block)).await)?;
            self.held.insert(block.hash());
        }
        if self.head != head {
            self.with(async |node| node.set_head(draft.fork, head, None).await)?;
            self.head = head;
        }
        Ok(())
    }

    pub fn nonce(&mut self, block: B256, address: Address) -> Result<Quantity> {
        self.call("eth_getTransactionCount", &json!([address, block]))
    }

    /// The whole state after a block that it has built.
    pub fn state(&mut self, block: B256) -> Result<Alloc> {
        let (mut alloc, mut start) = (Alloc::new(), B256::ZERO);
        loop {
            let page: Dump =
                self.call("debug_accountRange", &json!([block, start, 0, false, false, false]))?;
            let last = page.accounts.values().map(|account| account.key).max();
            alloc.extend(page.accounts.into_iter().map(|(address, it)| (address, it.into())));
            match last.filter(|&last| page.next.is_some() && last > start) {
                Some(last) => start = last,
                None => return Ok(alloc),
            }
        }
    }
}

impl From<DumpedAccount> for Account {
    fn from(dumped: DumpedAccount) -> Account {
        let slot = |(slot, value): (U256, Bytes)| {
            (Quantity(slot), Quantity(U256::try_from_be_slice(&value).unwrap_or_default()))
        };
        Account {
            nonce: dumped.nonce.into(),
            balance: Quantity(dumped.balance),
            code: dumped.code,
            storage: dumped.storage.into_iter().map(slot).collect(),
        }
    }
}

impl Drop for Geth {
    fn drop(&mut self) {
        self.runtime.block_on(async {
            if let Some(node) = self.node.take() {
                node.stop().await;
            }
            let _ = self.launcher.shutdown().await;
        });
    }
}
