//! Several heads in turn on one client. Each step is a path, and the last one carries the others.

use alloy_primitives::B256;
use anyhow::{Result, ensure};
use std::collections::HashSet;

use super::{Announce, ChainPath, Expect, PathRules, Skip};

/// What is known of each step grows with the steps before it.
pub const MAX_STEPS: usize = 1000;

/// What a path's client has been through in the same test.
#[derive(Debug, Clone, Default)]
pub struct Before {
    /// Only the last step has them.
    steps: Vec<ChainPath>,
    /// The blocks that it got over the Engine API, and so need not fetch.
    pub(super) handed: HashSet<B256>,
    /// Earlier valid heads that are not on this path. A client may refuse to leave one as too deep a reorg.
    pub other_heads: Vec<B256>,
    /// Whether the head is below a finalized block. A client may then keep the head that it has.
    pub is_below_finalized: bool,
}

impl ChainPath {
    /// The earlier steps, and then this path.
    pub fn steps(&self) -> impl Iterator<Item = &ChainPath> {
        self.before.steps.iter().chain([self])
    }

    /// The same test, ending with the step at this index.
    pub fn up_to_step(&self, index: usize) -> ChainPath {
        let mut path = self.steps().nth(index).unwrap_or(self).clone();
        path.before.steps = self.before.steps.iter().take(index).cloned().collect();
        path
    }

    /// The blocks that the judge sends by `engine_newPayload`.
    fn handed(&self) -> impl Iterator<Item = B256> {
        let checked = match self.expect {
            Expect::Reject { first_invalid } => {
                &self.blocks[first_invalid.saturating_sub(1)..=first_invalid]
            }
            _ => &[],
        };
        let head = self.blocks.last().filter(|_| self.announce == Announce::Payload);
        checked.iter().chain(head).filter(|it| it.payload.is_some()).map(|it| it.wire.hash)
    }
}

/// Makes one test of its steps. It is skipped whole if any of them cannot run.
pub(super) fn join(mut steps: Vec<ChainPath>, rules: PathRules) -> Result<Result<ChainPath, Skip>> {
    ensure!(steps.len() <= MAX_STEPS, "it has more than {MAX_STEPS} steps, the limit");
    let (mut handed, mut below_finalized) = (HashSet::<B256>::new(), HashSet::<B256>::new());
    let mut heads = Vec::new();
    for step in &mut steps {
        if let Some(skip) = step.skip(PathRules { min_blocks: 1, ..rules })? {
            return Ok(Err(skip));
        }
        let hashes: Vec<B256> = step.blocks.iter().map(|block| block.wire.hash).collect();
        let (on_path, head): (HashSet<B256>, _) =
            (hashes.iter().copied().collect(), step.head().wire.hash);
        step.before = Before {
            steps: Vec::new(),
            handed: &handed & &on_path,
            other_heads: heads.iter().copied().filter(|head| !on_path.contains(head)).collect(),
            is_below_finalized: below_finalized.contains(&head),
        };
        handed.extend(step.handed());
        if step.expect == Expect::Import {
            heads.push(head);
            let finalized = hashes.iter().position(|&hash| Some(hash) == step.finalized);
            below_finalized.extend(&hashes[..finalized.unwrap_or(0)]);
        }
    }
    if rules.min_blocks > 1 && steps.iter().all(|step| step.needed().next().is_none()) {
        return Ok(Err(Skip::TooShort { blocks: 1, min: rules.min_blocks }));
    }
    Ok(steps.pop().ok_or(Skip::NoBlocks).map(|mut last| {
        last.before.steps = steps;
        last
    }))
}
