//! A backend without an EVM: it fetches blocks from the peer, and judges them as the fixtures say.

use alloy_primitives::{B256, U256};
use anyhow::{Context, Result};
use async_trait::async_trait;
use secp256k1::{PublicKey, SecretKey};
use serde::Deserialize;
use serde_json::{Value, json};
use std::{path::PathBuf, sync::Arc};
use tokio::sync::Mutex;
use wirex::util::random;

use crate::{
    call::{Answer, Call, Request, Summary, error},
    chain::Chain,
    fault::{Fault, Faults},
    front::{Backend, listen},
    variable,
    verdicts::Verdicts,
    wire::Connection,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GenesisFile {
    hash: B256,
    number: U256,
    state_root: B256,
}

struct Node {
    chain: Chain,
    peer: Option<Connection>,
    /// The head of a sync that has not ended well.
    unreached: Option<B256>,
    verdicts: Arc<Verdicts>,
    faults: Arc<Faults>,
}

pub struct Scripted {
    /// A sync holds it to its end, so no load on the machine makes a read miss its verdict.
    node: Arc<Mutex<Node>>,
    key: PublicKey,
}

impl Scripted {
    pub fn start(verdicts: Arc<Verdicts>, faults: Arc<Faults>) -> Result<Scripted> {
        let file = std::fs::read(variable::<PathBuf>("WIREX_GENESIS")?)?;
        let GenesisFile { hash, number, state_root } = serde_json::from_slice(&file)?;
        let genesis =
            Summary { block_hash: hash, parent_hash: B256::ZERO, block_number: number, state_root };
        let node =
            Node { chain: Chain::on(genesis), peer: None, unreached: None, verdicts, faults };
        let (node, key) = (Arc::new(Mutex::new(node)), random::key()?);
        let accepting = accept_peers(node.clone(), key);
        tokio::spawn(async { accepting.await.inspect_err(|why| eprintln!("devp2p: {why:#}")) });
        Ok(Scripted { node, key: key.public_key() })
    }
}

async fn accept_peers(node: Arc<Mutex<Node>>, key: SecretKey) -> Result<()> {
    let listener = listen("WIREX_P2P_PORT", false).await?;
    loop {
        let (stream, _) = listener.accept().await?;
        // Locked first: an announcement may follow the handshake at once.
        let mut node = node.lock().await;
        let accepted = Connection::accept(stream, &key, &node.faults).await;
        node.peer = accepted.inspect_err(|why| eprintln!("handshake: {why:#}")).ok();
    }
}

impl Node {
    fn new_payload(&mut self, request: &Request, call: &Call, block: Summary) -> Answer {
        let version = request.method.rsplit('V').next().unwrap_or_default();
        match self.verdicts.refusal_of(version, request.params.get()) {
            Some(Some(code)) => return error(code, "as the fixture says"),
            Some(None) => return Ok(call.status("INVALID", None)),
            None => {}
        }
        let hash = block.block_hash;
        if !self.chain.has_judged(&hash) {
            if self.chain.has_judged(&block.parent_hash) || self.faults.has(Fault::FetchesNothing) {
                self.chain.judge(block, !self.verdicts.invalid.contains(&hash));
            } else {
                self.chain.handed.insert(hash, block);
            }
        }
        let (status, latest_valid) = self.chain.status(hash);
        Ok(call.status(status, latest_valid))
    }

    fn adopt(&mut self, head: B256) {
        if self.chain.imported.contains_key(&head) {
            self.chain.head = head;
        }
    }

    async fn sync(&mut self, head: B256) -> Result<()> {
        if self.faults.has(Fault::GivesUpAfterHangUp) && self.unreached.is_some() {
            return Ok(());
        }
        let is_stuck = self.faults.has(Fault::SticksToFirstHead);
        let head = *self.unreached.insert(self.unreached.filter(|_| is_stuck).unwrap_or(head));
        let mut peer = self.peer.take().context("no peer")?;
        peer.misbehave(&self.faults, head).await?;
        let handed = self.chain.handed.get(&head).copied();
        let top = handed.map_or(head, |block| block.parent_hash);
        let fetched = peer.fetch(top, |hash| self.chain.has_judged(hash), &self.faults).await?;
        self.peer = Some(peer);
        let Some(fetched) = fetched else { return Ok(()) };
        let is_trusting = fetched.has_bals && self.faults.has(Fault::TrustsServedBals);
        for block in fetched.blocks.into_iter().rev().chain(handed) {
            let is_valid = is_trusting || !self.verdicts.invalid.contains(&block.block_hash);
            self.chain.judge(block, is_valid);
        }
        self.chain.handed.remove(&head);
        self.adopt(head);
        self.unreached = None;
        Ok(())
    }
}

fn block_answer(block: Option<&Summary>) -> Answer {
    Ok(block.map_or(
        Value::Null,
        |it| json!({"hash": it.block_hash, "number": it.block_number, "stateRoot": it.state_root}),
    ))
}

#[async_trait]
impl Backend for Scripted {
    fn key(&self) -> PublicKey {
        self.key
    }

    async fn answer(&self, request: &Request<'_>, call: &Call) -> Answer {
        let mut node = self.node.clone().lock_owned().await;
        match (call, request.method) {
            (&Call::NewPayload(block), _) => node.new_payload(request, call, block),
            (&Call::Forkchoice(head), _) => {
                let (status, latest_valid) = node.chain.status(head);
                node.adopt(head);
                if !node.chain.has_judged(&head) && node.peer.is_some() {
                    tokio::spawn(async move {
                        node.sync(head).await.inspect_err(|why| eprintln!("sync: {why:#}"))
                    });
                }
                Ok(call.status(status, latest_valid))
            }
            (Call::BlockByHash(hash), _) => block_answer(node.chain.imported.get(hash)),
            (&Call::BlockByNumber(number), _) => block_answer(node.chain.canonical(number)),
            (_, "web3_clientVersion") => Ok(json!("mutant-client/scripted")),
            _ => error(-32601, "method not found"),
        }
    }
}
