//! JSON-RPC calls and their answers.

use alloy_primitives::{B256, U256};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

/// A result, or an error object.
pub type Answer = Result<Value, Value>;

#[derive(Deserialize)]
pub struct Request<'a> {
    pub id: Value,
    pub method: &'a str,
    #[serde(borrow)]
    pub params: &'a RawValue,
}

/// The part of a header or payload that the scripted client goes by.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub block_hash: B256,
    pub parent_hash: B256,
    pub block_number: U256,
    pub state_root: B256,
}

/// What a request asks for.
pub enum Call {
    NewPayload(Summary),
    Forkchoice(B256),
    BlockByHash(B256),
    /// `None` is `latest`.
    BlockByNumber(Option<U256>),
    Receipts,
    GetPayload,
    BuildBlock,
    Other,
}

impl Request<'_> {
    pub fn call(&self) -> serde_json::Result<Call> {
        let params: Vec<&RawValue> = serde_json::from_str(self.params.get())?;
        let first = params.first().map_or("null", |raw| raw.get());
        Ok(match self.method.split('V').next().unwrap_or_default() {
            "engine_newPayload" => Call::NewPayload(serde_json::from_str(first)?),
            "engine_forkchoiceUpdated" => {
                let mut state: Value = serde_json::from_str(first)?;
                Call::Forkchoice(serde_json::from_value(state["headBlockHash"].take())?)
            }
            "eth_getBlockByHash" => Call::BlockByHash(serde_json::from_str(first)?),
            "eth_getBlockByNumber" => Call::BlockByNumber(serde_json::from_str(first).ok()),
            "eth_getBlockReceipts" => Call::Receipts,
            "engine_getPayload" => Call::GetPayload,
            "testing_buildBlock" => Call::BuildBlock,
            _ => Call::Other,
        })
    }
}

impl Call {
    /// The block that an Engine API call names.
    pub fn announced(&self) -> Option<B256> {
        match self {
            Call::NewPayload(payload) => Some(payload.block_hash),
            Call::Forkchoice(head) => Some(*head),
            _ => None,
        }
    }

    /// The result of an Engine API call.
    pub fn status(&self, status: &str, latest_valid: Option<B256>) -> Value {
        let status = json!({"status": status, "latestValidHash": latest_valid});
        if matches!(self, Call::Forkchoice(_)) { json!({"payloadStatus": status}) } else { status }
    }
}

pub fn error(code: i64, message: &str) -> Answer {
    Err(json!({"code": code, "message": message}))
}
