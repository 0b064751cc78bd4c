//! What a client answers.

use alloy_primitives::{B256, U64};
use serde::Deserialize;
use std::{fmt, time::Duration};

use crate::client::profile::Profile;
use crate::eth::block::BlockId;
use crate::util::text::Excerpt;

/// The `status` of an Engine API answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Valid,
    Invalid,
    Syncing,
    Accepted,
    InvalidBlockHash,
}

/// The answer to `engine_newPayload`, and the heart of that to `engine_forkchoiceUpdated`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PayloadStatus {
    pub status: Status,
    pub latest_valid_hash: Option<B256>,
    pub validation_error: Option<Excerpt>,
}

impl PayloadStatus {
    pub fn is_refusal(&self) -> bool {
        matches!(self.status, Status::Invalid | Status::InvalidBlockHash)
    }
}

impl fmt::Display for PayloadStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.status {
            Status::Valid => "VALID",
            Status::Invalid => "INVALID",
            Status::Syncing => "SYNCING",
            Status::Accepted => "ACCEPTED",
            Status::InvalidBlockHash => "INVALID_BLOCK_HASH",
        })?;
        self.validation_error.iter().try_for_each(|why| write!(f, " (validationError: {why})"))
    }
}

/// The part of a block answer that verdicts read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BlockSummary {
    pub hash: B256,
    pub number: U64,
    pub state_root: Option<B256>,
}

impl BlockSummary {
    pub fn id(&self) -> BlockId {
        BlockId { number: self.number.to(), hash: self.hash }
    }
}

/// A JSON-RPC error object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ErrorObject {
    pub code: i64,
    /// The message, with its `data` if there is any.
    pub text: Excerpt,
}

impl ErrorObject {
    /// Whether it has one of the parts that `wording` gives for any client.
    fn says(&self, wording: fn(&Profile) -> &[&str]) -> bool {
        Profile::all().flat_map(wording).any(|part| self.text.as_str().contains(part))
    }
}

/// Why a call has no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RpcError {
    #[error("JSON-RPC error {}: {}", .0.code, .0.text)]
    Refused(ErrorObject),
    #[error("no usable answer: {0}")]
    Malformed(Excerpt),
    #[error("no answer within {0:?}")]
    Hung(Duration),
    #[error("the client is gone: {0}")]
    Gone(Excerpt),
}

impl From<ErrorObject> for RpcError {
    /// A client whose engine has stopped is gone, although its RPC server may answer for a while.
    fn from(error: ErrorObject) -> RpcError {
        match error.says(|profile| profile.stopped_errors) {
            true => RpcError::Gone(error.text),
            false => RpcError::Refused(error),
        }
    }
}

impl RpcError {
    /// Whether the client asks for the call to be made again in a moment.
    pub fn is_busy(&self) -> bool {
        matches!(self, RpcError::Refused(error) if error.says(|profile| profile.busy_errors))
    }
}
