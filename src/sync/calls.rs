//! The judge's calls as JSON-RPC, and the journal of them that evidence keeps.

use alloy_primitives::{B256, keccak256};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use std::{collections::HashSet, time::Duration};
use tokio::time::Instant;

use super::node::Connections;
use crate::client::rpc::{
    client::{MAX_SMALL_REPLY_BYTES, RawReply},
    types::{PayloadStatus, RpcError},
};
use crate::corpus::{chain::ChainPath, fixture::TestBlock};
use crate::eth::block::Block;
use crate::sync::verdict::{Answer, Call};
use crate::util::journal::{Journal, Line};

/// Longer parameters are in the fixture anyway.
const MAX_KEPT_BYTES: usize = 64 << 10;
/// A call that fails after this long may have sat behind a breakpoint, and its token gone stale.
const BREAKPOINT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ForkchoiceAnswer {
    payload_status: PayloadStatus,
}

#[derive(Deserialize)]
struct BadBlock {
    hash: B256,
}

struct Exchange {
    method: String,
    params: Bytes,
    reply: Result<RawReply, RpcError>,
    /// How many more times it followed at once, with the same reply.
    repeats: u64,
}

/// Makes the calls of one path.
pub struct Calls<'a> {
    path: &'a ChainPath,
    /// The block that is named as safe and finalized.
    finalized: B256,
    is_attached: bool,
    /// The blocks that were sent by `engine_newPayload`.
    pub handed: HashSet<B256>,
    began: Instant,
    journal: Journal<Exchange>,
}

impl<'a> Calls<'a> {
    pub fn new(path: &'a ChainPath, genesis: &Block, is_attached: bool) -> Calls<'a> {
        let default = if path.is_proof_of_work() { B256::ZERO } else { genesis.hash };
        let finalized = path.finalized.unwrap_or(default);
        Calls {
            path,
            finalized,
            is_attached,
            handed: HashSet::new(),
            began: Instant::now(),
            journal: Journal::default(),
        }
    }

    fn request(&self, call: Call) -> (String, Bytes) {
        let (method, finalized) = (call.method(), self.finalized);
        let block = |index: usize| &self.path.blocks()[index];
        let forkchoice = |head: B256, like: &TestBlock| {
            let params = format!(
                r#"[{{"headBlockHash":"{head}","safeBlockHash":"{finalized}","finalizedBlockHash":"{finalized}"}},null]"#
            );
            (format!("{method}V{}", like.forkchoice_version), params.into())
        };
        match call {
            Call::NewPayload(index) => {
                let payload = block(index).payload.clone().unwrap_or_default();
                (format!("{method}V{}", payload.version), payload.params)
            }
            Call::Forkchoice(index) => forkchoice(block(index).wire.hash, block(index)),
            Call::UnservedHead => {
                forkchoice(keccak256(self.path.head().wire.hash), self.path.head())
            }
            Call::BlockByHash(index) => {
                (method.into(), format!(r#"["{}",false]"#, block(index).wire.hash).into())
            }
            Call::BlockByNumber(index) => {
                (method.into(), format!(r#"["{:#x}",false]"#, block(index).wire.number).into())
            }
            Call::Latest => (method.into(), r#"["latest",false]"#.into()),
            Call::BadBlocks => (method.into(), "[]".into()),
        }
    }

    pub async fn make(&mut self, link: &mut Connections, call: Call) -> Result<Answer, RpcError> {
        if let Call::NewPayload(index) = call {
            self.handed.insert(self.path.blocks()[index].wire.hash);
        }
        loop {
            let began = Instant::now();
            let answer = self.make_once(link, call).await;
            if answer.is_ok() || !self.is_attached || began.elapsed() < BREAKPOINT {
                return answer;
            }
        }
    }

    async fn make_once(&mut self, link: &mut Connections, call: Call) -> Result<Answer, RpcError> {
        let at = self.began.elapsed();
        let (method, params) = self.request(call);
        let endpoint = if method.starts_with("engine_") { &mut link.engine } else { &mut link.rpc };
        let mut reply = endpoint.send(&method, &params, MAX_SMALL_REPLY_BYTES).await;
        let answer = reply.as_ref().map_err(RpcError::clone).and_then(|reply| match call {
            Call::NewPayload(_) => reply.parse().map(Answer::Status),
            Call::Forkchoice(_) | Call::UnservedHead => {
                reply.parse().map(|answer: ForkchoiceAnswer| Answer::Status(answer.payload_status))
            }
            Call::BadBlocks => reply.parse().map(|bad: Vec<BadBlock>| {
                Answer::Hashes(bad.iter().map(|block| block.hash).collect())
            }),
            _ => reply.parse().map(Answer::Block),
        });
        if let Ok(RawReply(text)) = &mut reply
            && text.len() > MAX_KEPT_BYTES
        {
            *text = text[..MAX_KEPT_BYTES].to_vec();
        }
        match self
            .journal
            .last_mut()
            .filter(|last| (&last.method, &last.reply, &last.params) == (&method, &reply, &params))
        {
            Some(last) => last.repeats += 1,
            None => self.journal.push(at, Exchange { method, params, reply, repeats: 0 }),
        }
        answer
    }

    /// One JSON object a line.
    pub fn journal(&self) -> String {
        let as_json = |text: &[u8]| {
            serde_json::from_slice(text)
                .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(text)))
        };
        let line = |line: Line<Exchange>| match line {
            Line::LeftOut(count) => json!({"left_out": count}),
            Line::Entry(at, Exchange { method, params, reply, repeats }) => json!({
                "at": at.as_secs_f64(),
                "method": method,
                "params": if params.len() > MAX_KEPT_BYTES { "as in the fixture".into() } else { as_json(params) },
                "answer": reply.as_ref().map_or_else(|why| why.to_string().into(), |reply| as_json(&reply.0)),
                "repeats": repeats,
            }),
        };
        self.journal.lines().map(|entry| format!("{}\n", line(entry))).collect()
    }
}
