//! The checks that need no clock: each compares one answer with what the path expects.

use alloy_primitives::B256;

use super::failure::{Cause, Failure};
use crate::client::rpc::types::{BlockSummary, PayloadStatus, RpcError};
use crate::corpus::chain::Needed;
use crate::eth::block::{Block, BlockId};
use crate::sync::store::Served;

/// The most blocks that a coverage failure names.
const MAX_NAMED: usize = 20;

/// Only the declared error passes, so even `INVALID` fails.
pub(super) fn error_code(
    head: BlockId,
    expected: i64,
    answer: Result<PayloadStatus, RpcError>,
) -> Result<String, Failure> {
    let got = match answer {
        Err(RpcError::Refused(error)) if error.code == expected => {
            return Ok(format!(
                "latestValidHash check: unchecked: the client refused {head} with the declared error code {expected}"
            ));
        }
        Err(error @ RpcError::Refused(_)) => error.to_string(),
        Err(error) => return Err(Failure::of_call("engine_newPayload", &error)),
        Ok(status) => format!("the answer {status} and no error"),
    };
    let message =
        format!("Wrong Engine API error code for the head {head}: expected {expected}, got {got}");
    Err(Failure::new(Cause::WrongErrorCode, message))
}

/// The line to log if the hash is acceptable. Zero names a proof-of-work ancestor.
pub(super) fn latest_valid_hash(
    given: Option<B256>,
    expected: BlockId,
    zero_matches: bool,
    number_of: impl Fn(B256) -> Option<u64>,
) -> Result<String, Failure> {
    let Some(hash) = given else {
        return Ok(format!(
            "latestValidHash check: null: the client gave no hash; the last valid block is {expected}"
        ));
    };
    let named = match number_of(hash) {
        Some(number) => BlockId { number, hash }.to_string(),
        None if hash.is_zero() => "the zero hash".to_owned(),
        None => format!("{hash} (not on the path)"),
    };
    if hash == expected.hash || (hash.is_zero() && zero_matches) {
        return Ok(format!("latestValidHash check: match: the client gave {named}"));
    }
    let message = format!(
        "latestValidHash check: mismatch: the client gave {named}, expected {expected}, the parent of the first invalid block"
    );
    Err(Failure::new(Cause::LatestValidHash, message))
}

/// `seen` is the client's canonical block, found under the name `label`.
pub(super) fn canonical(
    head: &Block,
    label: &str,
    seen: Option<BlockSummary>,
) -> Result<(), Failure> {
    let message = match seen {
        Some(seen) if seen.hash != head.hash => {
            format!("Client's {label} block is {}, expected the head {}", seen.id(), head.id())
        }
        Some(BlockSummary { state_root: Some(root), .. }) if root != head.state_root => {
            format!(
                "Client's head {} has the state root {root}, expected {}",
                head.id(),
                head.state_root
            )
        }
        Some(_) => return Ok(()),
        None => format!("Client has no {label} block, expected the head {}", head.id()),
    };
    Err(Failure::new(Cause::WrongHead, message))
}

/// Names the blocks that the peer has not served.
pub(super) fn missing_coverage(needed: &[Needed], served: &Served) -> Failure {
    let missing: Vec<_> = needed.iter().filter(|needed| !served.covers(needed)).collect();
    let named = missing.iter().take(MAX_NAMED).map(|needed| {
        let part = if served.headers.contains(&needed.block.hash) { "body" } else { "header" };
        format!("the {part} of {}", needed.block.id())
    });
    let more = (missing.len() > MAX_NAMED).then(|| format!("{} more", missing.len() - MAX_NAMED));
    let list = named.chain(more).collect::<Vec<_>>().join(", ");
    Failure::new(
        Cause::MissingCoverage,
        format!(
            "Client gave its verdict on blocks that never crossed devp2p from this peer; missing: {list}"
        ),
    )
}
