//! From a fixture to its paths: what each expects of the client, and which cannot run.

use alloy_primitives::B256;
use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::Arc,
};

use crate::corpus::fixture::{Fixture, TestBlock};
use crate::eth::block::Block;

/// A client discards such a body instead of judging its block.
const UNDECODABLE_BODY: [&str; 3] = [
    "BlockException.RLP_STRUCTURES_ENCODING",
    "TransactionException.TYPE_3_TX_CONTRACT_CREATION",
    "TransactionException.TYPE_4_TX_CONTRACT_CREATION",
];
/// A client may reject such a block before it asks for any body.
const JUDGEABLE_FROM_HEADERS: [&str; 1] = ["BlockException.INCORRECT_EXCESS_BLOB_GAS"];
/// The most blocks on all paths of a fixture together. Branches share their ancestors, so
/// without a bound the paths could grow with the square of the file.
const MAX_PATH_BLOCKS: usize = 1_000_000;

/// How the client learns of a head.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Announce {
    /// engine_newPayload carries the head, and a forkchoice update names it
    Payload,
    /// Only a forkchoice update names the head, which the client fetches from the peer
    Hash,
}

/// The options that decide which paths run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PathRules {
    pub min_blocks: usize,
    pub announce: Announce,
}

/// What a correct client does with a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expect {
    Import,
    /// The index of the first invalid block.
    Reject {
        first_invalid: usize,
    },
    /// `engine_newPayload` refuses the head with this JSON-RPC error.
    ErrorCode(i64),
}

/// The chain from genesis up to one announced head.
#[derive(Debug, Clone)]
pub struct ChainPath {
    /// Never empty; genesis is not among them.
    blocks: Vec<Arc<TestBlock>>,
    pub expect: Expect,
    pub announce: Announce,
    /// Whether the head is a sync target, not one of the test's own blocks.
    pub has_target: bool,
}

/// What the peer must have served of one block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Needed<'a> {
    pub block: &'a Block,
    pub with_body: bool,
}

impl ChainPath {
    fn new(blocks: Vec<Arc<TestBlock>>, has_target: bool, rules: PathRules) -> ChainPath {
        let mut path =
            ChainPath { blocks, expect: Expect::Import, announce: Announce::Payload, has_target };
        if let Some(code) = path.head().error_code {
            path.expect = Expect::ErrorCode(code);
            return path;
        }
        if let Some(first_invalid) = path.blocks.iter().position(|block| block.is_invalid()) {
            path.expect = Expect::Reject { first_invalid };
        }
        if path.head().payload.is_none() || (rules.announce == Announce::Hash && !has_target) {
            path.announce = Announce::Hash;
        }
        path
    }

    pub fn blocks(&self) -> &[Arc<TestBlock>] {
        &self.blocks
    }

    pub fn head_index(&self) -> usize {
        self.blocks.len() - 1
    }

    pub fn head(&self) -> &TestBlock {
        &self.blocks[self.head_index()]
    }

    pub fn is_proof_of_work(&self) -> bool {
        self.head().is_proof_of_work
    }

    /// What a client must fetch before it can give its verdict.
    pub fn needed(&self) -> impl Iterator<Item = Needed<'_>> {
        let headers_suffice = matches!(self.expect, Expect::Reject { .. })
            && (self.is_proof_of_work()
                || self.blocks.iter().any(|block| block.may_raise(&JUDGEABLE_FROM_HEADERS)));
        let fetched = self.head_index() + usize::from(self.announce == Announce::Hash);
        self.blocks[..fetched].iter().map(move |block| Needed {
            block: &block.wire,
            with_body: !headers_suffice && block.wire.has_content(),
        })
    }

    /// Whether the test fails unless [`ChainPath::needed`] crossed the wire. A client may judge an
    /// invalid head that it was handed from that block alone.
    pub fn asserts_coverage(&self) -> bool {
        match self.expect {
            Expect::Import => true,
            Expect::Reject { .. } => self.has_target || self.announce == Announce::Hash,
            Expect::ErrorCode(_) => false,
        }
    }

    /// The reason not to run this path, if there is one.
    fn skip(&self, rules: PathRules) -> Result<Option<Skip>> {
        if matches!(self.expect, Expect::ErrorCode(_)) && rules.announce == Announce::Hash {
            return Ok(None);
        }
        if let Some(block) = self.blocks.iter().find(|block| block.may_raise(&UNDECODABLE_BODY)) {
            return Ok(Some(Skip::UndecodableBody(block.wire.number)));
        }
        if self.announce == Announce::Payload && self.blocks.len() < rules.min_blocks {
            return Ok(Some(Skip::TooShort { blocks: self.blocks.len(), min: rules.min_blocks }));
        }
        let mut misfits = self
            .blocks
            .iter()
            .filter(|block| !(block.header_matches_hash && block.body_matches_header));
        match (misfits.clone().find(|block| block.is_invalid()), misfits.next()) {
            (Some(block), _) if block.header_matches_hash => {
                Ok(Some(Skip::ForeignBody(block.wire.number)))
            }
            (Some(block), _) => Ok(Some(Skip::HeaderNotRebuilt(block.wire.number))),
            (None, Some(block)) if block.header_matches_hash => {
                bail!("the body of the valid block {} does not match its header", block.wire.id())
            }
            (None, Some(block)) => {
                bail!(
                    "the header of the valid block {} does not rebuild to that hash",
                    block.wire.id()
                )
            }
            (None, None) => Ok(None),
        }
    }
}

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
}

impl Skip {
    /// The reason of a one-block path, which `--wirex-announce hash` would run.
    pub const ONE_BLOCK: &str = "one-block path";

    /// A short reason, to count skips by.
    pub fn reason(&self) -> &'static str {
        match self {
            Skip::UndecodableBody(_) => "undecodable body",
            Skip::TooShort { blocks: 1, .. } => Skip::ONE_BLOCK,
            Skip::TooShort { .. } => "path below --wirex-min-blocks",
            Skip::HeaderNotRebuilt(_) => "header cannot be rebuilt",
            Skip::ForeignBody(_) => "body does not match its header",
            Skip::NoTarget(_) => "chain without a sync target",
            Skip::UnusableRlp(_) => "RLP that is no block of a chain",
            Skip::NoBlocks => "no blocks",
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
        }
    }
}

/// Every target of a fixture, in order, as a path or as the reason for skipping it.
pub fn paths(fixture: &Fixture, rules: PathRules) -> Result<Vec<Result<ChainPath, Skip>>> {
    let mut by_hash = HashMap::new();
    for block in &fixture.blocks {
        ensure!(
            by_hash.insert(block.wire.hash, block).is_none(),
            "two payloads have the block hash {}",
            block.wire.hash
        );
    }
    check_links(fixture, &by_hash)?;
    let has_targets = !fixture.targets.is_empty();
    let all = fixture.blocks.iter().chain(&fixture.targets);
    let parents: HashSet<B256> = all.map(|block| block.wire.parent).collect();
    let leaves = fixture.blocks.iter().filter(|block| !parents.contains(&block.wire.hash));

    let mut paths = Vec::new();
    let mut total = 0;
    for head in fixture.targets.iter().chain(leaves.clone().filter(|_| !has_targets)) {
        let ancestry =
            std::iter::successors(Some(head), |block| by_hash.get(&block.wire.parent).copied());
        let mut blocks: Vec<_> = ancestry.cloned().collect();
        blocks.reverse();
        total += blocks.len();
        ensure!(
            total <= MAX_PATH_BLOCKS,
            "its paths hold more than {MAX_PATH_BLOCKS} blocks, the limit"
        );
        let path = ChainPath::new(blocks, has_targets, rules);
        paths.push(path.skip(rules)?.map_or(Ok(path), Err));
    }
    paths.extend(leaves.filter(|_| has_targets).map(|leaf| Err(Skip::NoTarget(leaf.wire.number))));
    paths.extend(fixture.unusable.iter().map(|why| Err(Skip::UnusableRlp(why.clone()))));
    if paths.is_empty() {
        paths.push(Err(Skip::NoBlocks));
    }
    Ok(paths)
}

/// How many clients of its own a fixture needs. Its paths would disturb each other on one client,
/// so each gets its own if more than one runs.
pub fn own_clients(paths: &[Result<ChainPath, Skip>]) -> u32 {
    let running = paths.iter().flatten().count();
    if running > 1 { u32::try_from(running).unwrap_or(u32::MAX) } else { 0 }
}

/// Checks that every block and target leads back to the fixture's root.
fn check_links(fixture: &Fixture, by_hash: &HashMap<B256, &Arc<TestBlock>>) -> Result<()> {
    ensure!(!by_hash.contains_key(&fixture.root), "the parent links form a cycle");
    let mut rooted = HashSet::from([fixture.root]);
    for block in &fixture.blocks {
        let mut trail = Vec::new();
        let mut hash = block.wire.hash;
        while !rooted.contains(&hash) {
            let Some(next) = by_hash.get(&hash) else {
                bail!("the parent {hash} is neither genesis nor a payload")
            };
            ensure!(trail.len() < by_hash.len(), "the parent links form a cycle");
            trail.push(hash);
            hash = next.wire.parent;
        }
        rooted.extend(trail);
    }
    for target in &fixture.targets {
        let Block { hash, parent, .. } = &*target.wire;
        ensure!(*parent != fixture.root, "the sync target {hash} sits directly on genesis");
        ensure!(
            by_hash.contains_key(parent),
            "the parent {parent} of a sync target is neither genesis nor a payload"
        );
    }
    Ok(())
}

#[cfg(test)]
pub(crate) mod sample;
#[cfg(test)]
mod tests;
