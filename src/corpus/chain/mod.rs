//! From a fixture to its paths: what each expects of the client, and which cannot run.

mod steps;

pub use self::steps::{Before, MAX_STEPS};
use alloy_primitives::B256;
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::corpus::fixture::{Fixture, Step, TestBlock};
pub use crate::corpus::skip::Skip;
use crate::eth::block::Block;

/// A client discards such a body instead of judging its block.
const UNDECODABLE_BODY: [&str; 6] = [
    "BlockException.RLP_STRUCTURES_ENCODING",
    "TransactionException.TYPE_3_TX_CONTRACT_CREATION",
    "TransactionException.TYPE_4_TX_CONTRACT_CREATION",
    // What older fixtures call the first.
    "INPUT_UNMARSHAL_ERROR",
    "INPUT_UNMARSHAL_ADDRESS_ERROR",
    "RLP_ExpectedAsList",
];
/// Only a check of the proof of work finds this, and clients are started without it.
const WRONG_SEAL: [&str; 1] = ["InvalidBlockNonce"];
/// A client may reject such a block before it asks for any body.
const JUDGEABLE_FROM_HEADERS: [&str; 1] = ["BlockException.INCORRECT_EXCESS_BLOB_GAS"];
/// What a block is marked with whose only fault is an invalid ancestor.
pub const INVALID_ANCESTOR: &str = "BlockException.UNKNOWN_PARENT";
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
    /// What forkchoice updates name as safe and finalized, in place of the default.
    pub finalized: Option<B256>,
    /// How many blocks at the end are not the fixture's, but were built on top of them.
    pub built_blocks: usize,
    /// Empty unless the path is a step of a test that has several.
    pub before: Before,
}

/// What the peer must have served of one block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Needed<'a> {
    pub block: &'a Block,
    pub with_body: bool,
}

impl ChainPath {
    fn new(blocks: Vec<Arc<TestBlock>>, has_target: bool, rules: PathRules) -> ChainPath {
        let mut path = ChainPath {
            blocks,
            expect: Expect::Import,
            announce: Announce::Payload,
            has_target,
            finalized: None,
            built_blocks: 0,
            before: Before::default(),
        };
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

    /// Puts valid blocks on top, each the child of the one before.
    pub fn extend(&mut self, built: Vec<Arc<TestBlock>>) {
        self.built_blocks += built.len();
        self.blocks.extend(built);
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
        let (judged, headers_suffice) = match self.expect {
            // What stands above an invalid block cannot bear on the verdict.
            Expect::Reject { first_invalid } => {
                let has_header_fault =
                    self.blocks.iter().any(|block| block.may_raise(&JUDGEABLE_FROM_HEADERS));
                (first_invalid + 1, self.is_proof_of_work() || has_header_fault)
            }
            _ => (self.blocks.len(), false),
        };
        let fetched = self.head_index() + usize::from(self.announce == Announce::Hash);
        let blocks = self.blocks[..fetched.min(judged)].iter();
        blocks.filter(|block| !self.before.handed.contains(&block.wire.hash)).map(move |block| {
            Needed { block: &block.wire, with_body: !headers_suffice && block.wire.has_content() }
        })
    }

    /// Whether the test fails unless [`ChainPath::needed`] crossed the wire.
    pub fn asserts_coverage(&self) -> bool {
        match self.expect {
            Expect::Import => true,
            // A client may judge a faulty head that it was handed from that block alone.
            Expect::Reject { first_invalid } => {
                let head = self.head();
                let has_own_fault = first_invalid == self.head_index()
                    || (head.is_invalid() && !head.may_raise(&[INVALID_ANCESTOR]));
                self.announce == Announce::Hash || !has_own_fault
            }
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
        if let Some(block) = self.blocks.iter().find(|block| block.may_raise(&WRONG_SEAL)) {
            return Ok(Some(Skip::WrongSeal(block.wire.number)));
        }
        let mut misfits = self.blocks.iter().filter(|block| misfit(block).is_some());
        match (misfits.clone().find(|block| block.is_invalid()), misfits.next()) {
            (Some(block), _) => Ok(misfit(block)),
            (None, Some(block)) if block.header_matches_hash => {
                bail!("the body of the valid block {} does not match its header", block.wire.id())
            }
            (None, Some(block)) => {
                bail!(
                    "the header of the valid block {} does not rebuild to that hash",
                    block.wire.id()
                )
            }
            (None, None) => Ok(self.wrong_number().map(Skip::WrongNumber)),
        }
    }

    /// The first number on an invalid chain that does not follow its parent's.
    fn wrong_number(&self) -> Option<u64> {
        let Expect::Reject { first_invalid } = self.expect else { return None };
        let numbers = self.blocks.iter().map(|block| block.wire.number).zip(1..);
        numbers.skip(first_invalid).find(|(number, place)| number != place).map(|(it, _)| it)
    }
}

/// Why the block's parts do not make the block that the fixture means, if they do not.
fn misfit(block: &TestBlock) -> Option<Skip> {
    match (block.header_matches_hash, block.body_matches_header) {
        (false, _) => Some(Skip::HeaderNotRebuilt(block.wire.number)),
        (_, false) => Some(Skip::ForeignBody(block.wire.number)),
        _ => None,
    }
}

/// One block for each hash, and the reasons for leaving out the others. A fixture may give a header
/// twice, first spoilt and then whole, but a peer has only one answer for a hash.
fn distinct(blocks: &[Arc<TestBlock>]) -> Result<(Vec<&Arc<TestBlock>>, Vec<Skip>)> {
    let is_refused = |block: &TestBlock| block.is_invalid() || block.error_code.is_some();
    let faults = |block: &TestBlock| (misfit(block).is_some(), is_refused(block));
    let (mut kept, mut skips) = (Vec::new(), Vec::new());
    let mut places = HashMap::new();
    for mut block in blocks {
        let place = *places.entry(block.wire.hash).or_insert(kept.len());
        let Some(best) = kept.get_mut(place) else {
            kept.push(block);
            continue;
        };
        if faults(block) < faults(best) {
            std::mem::swap(&mut block, best);
        }
        match misfit(block) {
            Some(skip) if is_refused(block) => skips.push(skip),
            Some(_) => bail!("two payloads that differ have the block hash {}", block.wire.hash),
            None if faults(block) != faults(best) => skips.push(Skip::Twin(block.wire.number)),
            None => {}
        }
    }
    Ok((kept, skips))
}

/// Every target of a fixture, in order, as a path or as the reason for skipping it.
pub fn paths(fixture: &Fixture, rules: PathRules) -> Result<Vec<Result<ChainPath, Skip>>> {
    let (blocks, twins) = distinct(&fixture.blocks)?;
    let by_hash: HashMap<_, _> = blocks.iter().map(|&block| (block.wire.hash, block)).collect();
    check_links(fixture, &by_hash)?;
    let has_targets = !fixture.targets.is_empty();
    let all = fixture.blocks.iter().chain(&fixture.targets);
    let parents: HashSet<B256> = all.map(|block| block.wire.parent).collect();
    let leaves = blocks.iter().copied().filter(|block| !parents.contains(&block.wire.hash));

    let mut total = 0;
    let mut path_to = |head, has_target| {
        let ancestry = std::iter::successors(Some(head), |block: &&Arc<TestBlock>| {
            by_hash.get(&block.wire.parent).copied()
        });
        let mut blocks: Vec<_> = ancestry.cloned().collect();
        blocks.reverse();
        total += blocks.len();
        ensure!(
            total <= MAX_PATH_BLOCKS,
            "its paths hold more than {MAX_PATH_BLOCKS} blocks, the limit"
        );
        Ok(ChainPath::new(blocks, has_target, rules))
    };
    if !fixture.info.steps.is_empty() {
        let mut path_of = |step: &Step| {
            let head = by_hash.get(&step.head).with_context(|| {
                format!("the head {} of a step is not one of its blocks", step.head)
            })?;
            Ok(ChainPath { finalized: Some(step.finalized), ..path_to(*head, false)? })
        };
        let steps = fixture.info.steps.iter().map(&mut path_of).collect::<Result<_>>()?;
        return Ok(vec![steps::join(steps, rules)?]);
    }
    let mut paths = Vec::new();
    for head in fixture.targets.iter().chain(leaves.clone().filter(|_| !has_targets)) {
        let path = path_to(head, has_targets)?;
        paths.push(path.skip(rules)?.map_or(Ok(path), Err));
    }
    paths.extend(leaves.filter(|_| has_targets).map(|leaf| Err(Skip::NoTarget(leaf.wire.number))));
    paths.extend(twins.into_iter().chain(fixture.unusable.iter().cloned()).map(Err));
    if paths.is_empty() {
        paths.push(Err(Skip::NoBlocks));
    }
    Ok(paths)
}

/// How many clients of its own a fixture needs. Its paths would disturb each other on one client,
/// so each gets its own if more than one runs.
pub fn own_clients(paths: &[Result<ChainPath, Skip>]) -> u32 {
    let running = paths.iter().flatten().count();
    // A finalized block would bind the tests that follow.
    let finalizes = paths.iter().flatten().any(|path| path.finalized.is_some());
    if running > 1 || finalizes { u32::try_from(running).unwrap_or(u32::MAX) } else { 0 }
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
