//! The ways in which a test can end without passing.

use std::fmt;

use crate::client::rpc::types::RpcError;

/// What went wrong, coarsely enough to group failures by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    WrongGenesis,
    ValidChainRejected,
    InvalidChainAccepted,
    InvalidBlockHash,
    LatestValidHash,
    ValidParentRejected,
    WrongErrorCode,
    HeadNotConfirmed,
    WrongHead,
    WrongReceipts,
    WrongServing,
    /// An answer that the Engine API does not allow for a head that the client cannot have.
    UnknownHeadJudged,
    MissingCoverage,
    NoVerdict,
    RpcError,
    BadAnswer,
    Hung,
    Crashed,
    // The causes from here on are errors: the test could not be judged.
    /// The Engine API does not oblige a client to fetch a head that is named only by its hash.
    HeadNeverFetched,
    Handshake,
    NoClient,
    /// The client did not build the empty blocks for `catch-up`.
    NotBuilt,
    BrokenFixture,
    UnknownNetwork,
    SyncLoopIgnored,
    GivenUp,
    /// The machine slept, or WireX was stopped, during every try.
    Suspended,
}

impl Cause {
    /// Whether time that passes while WireX stands still can bring this about. A token that has
    /// grown old meanwhile gets an HTTP or JSON-RPC error.
    pub fn depends_on_time(self) -> bool {
        use Cause::*;
        matches!(
            self,
            NoVerdict
                | HeadNotConfirmed
                | Hung
                | BadAnswer
                | RpcError
                | HeadNeverFetched
                | Handshake
                | NoClient
                | NotBuilt
                | WrongServing
        )
    }

    /// Whether the client did the wrong thing. Otherwise the test is an error.
    pub fn blames_client(self) -> bool {
        self < Cause::HeadNeverFetched
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Cause::WrongGenesis => "wrong genesis",
            Cause::ValidChainRejected => "valid chain rejected",
            Cause::InvalidChainAccepted => "invalid chain accepted",
            Cause::InvalidBlockHash => "INVALID_BLOCK_HASH",
            Cause::LatestValidHash => "latestValidHash mismatch",
            Cause::ValidParentRejected => "valid parent rejected",
            Cause::WrongErrorCode => "wrong error code",
            Cause::HeadNotConfirmed => "head not confirmed",
            Cause::WrongHead => "wrong head",
            Cause::WrongServing => "wrong data served",
            Cause::UnknownHeadJudged => "unknown head judged",
            Cause::NotBuilt => "blocks not built",
            Cause::WrongReceipts => "wrong receipts",
            Cause::MissingCoverage => "missing wire coverage",
            Cause::NoVerdict => "no verdict",
            Cause::RpcError => "unexpected JSON-RPC error",
            Cause::BadAnswer => "malformed answer",
            Cause::Hung => "client hung",
            Cause::Crashed => "client crashed",
            Cause::HeadNeverFetched => "head never fetched",
            Cause::Handshake => "devp2p handshake failed",
            Cause::NoClient => "client did not start",
            Cause::BrokenFixture => "broken fixture",
            Cause::UnknownNetwork => "network unknown to this WireX",
            Cause::SyncLoopIgnored => "sync loop interval ignored",
            Cause::Suspended => "run was suspended",
            Cause::GivenUp => "client never gives a verdict",
        })
    }
}

/// Why a test did not pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub cause: Cause,
    /// One line that names the block, what was expected and what came.
    pub message: String,
}

impl Failure {
    pub fn new(cause: Cause, message: impl Into<String>) -> Failure {
        Failure { cause, message: message.into() }
    }

    /// The failure of a call that should have had a result.
    pub fn of_call(method: &str, error: &RpcError) -> Failure {
        let cause = match error {
            RpcError::Refused(_) => Cause::RpcError,
            RpcError::Malformed(_) => Cause::BadAnswer,
            RpcError::Hung(_) => Cause::Hung,
            RpcError::Gone(_) => Cause::Crashed,
        };
        let hint = if cause == Cause::Hung { ". --wirex-sync-timeout sets the limit" } else { "" };
        Failure::new(cause, format!("{method} failed: {error}{hint}"))
    }
}
