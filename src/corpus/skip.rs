//! The reasons for which a chain is not synced.

use std::fmt;

/// Why a path does not run. Numbers are block numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Skip {
    UndecodableBody(u64),
    TooShort {
        blocks: usize,
        min: usize,
    },
    HeaderNotRebuilt(u64),
    ForeignBody(u64),
    /// A chain that ends in this block, in a fixture whose sync targets are all on others.
    NoTarget(u64),
    UnusableRlp(String),
    NoBlocks,
    /// An invalid block that declares this number, which is not its parent's plus one.
    WrongNumber(u64),
    /// An invalid block with the hash and the body of a valid one.
    Twin(u64),
    WrongSeal(u64),
    MergeByDifficulty,
    /// A condition's name, and why it cannot apply.
    Condition(String),
}

impl Skip {
    /// The reason of a one-block path, which `--wirex-announce hash` would run.
    pub const ONE_BLOCK: &str = "one-block path";

    /// A short reason, to count skips by.
    pub fn reason(&self) -> &str {
        match self {
            Skip::Condition(reason) => reason,
            Skip::UndecodableBody(_) => "undecodable body",
            Skip::TooShort { blocks: 1, .. } => Skip::ONE_BLOCK,
            Skip::TooShort { .. } => "path below --wirex-min-blocks",
            Skip::HeaderNotRebuilt(_) => "header cannot be rebuilt",
            Skip::ForeignBody(_) => "body does not match its header",
            Skip::NoTarget(_) => "chain without a sync target",
            Skip::UnusableRlp(_) => "RLP that is no block of a chain",
            Skip::NoBlocks => "no blocks",
            Skip::WrongNumber(_) => "block number out of sequence",
            Skip::Twin(_) => "same block as a valid one",
            Skip::WrongSeal(_) => "wrong proof of work",
            Skip::MergeByDifficulty => "merge by total difficulty",
        }
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.reason())?;
        match self {
            Skip::UndecodableBody(number) => {
                write!(f, "a client discards the body of block {number} without a verdict")
            }
            Skip::TooShort { blocks, min } => write!(
                f,
                "the path has {blocks} of the {min} blocks that --wirex-min-blocks asks for"
            ),
            Skip::HeaderNotRebuilt(number) => {
                write!(f, "the payload of block {number} has lost a modified commitment")
            }
            Skip::ForeignBody(number) => {
                write!(f, "a client blames the peer for the body of block {number}")
            }
            Skip::NoTarget(number) => write!(f, "the fixture has none above block {number}"),
            Skip::UnusableRlp(why) => f.write_str(why),
            Skip::NoBlocks => f.write_str("there is nothing to sync"),
            Skip::Condition(_) => f.write_str("the test would show nothing of this condition"),
            Skip::WrongNumber(number) => write!(
                f,
                "clients fetch headers by number, and no chain of numbers leads to the block that \
                 calls itself {number}"
            ),
            Skip::Twin(number) => {
                write!(f, "what makes block {number} invalid does not travel over devp2p")
            }
            Skip::WrongSeal(number) => {
                write!(f, "clients run without the check that block {number} fails")
            }
            Skip::MergeByDifficulty => f.write_str(
                "WireX syncs chains that lie wholly before the merge or wholly after it",
            ),
        }
    }
}
