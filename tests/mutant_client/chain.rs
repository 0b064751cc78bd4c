//! The blocks that the scripted client has judged.

use alloy_primitives::{B256, U256};
use std::collections::HashMap;

use crate::call::Summary;

pub struct Chain {
    pub head: B256,
    pub imported: HashMap<B256, Summary>,
    /// With the last valid ancestor of each.
    pub refused: HashMap<B256, B256>,
    /// Payloads whose parent was unknown.
    pub handed: HashMap<B256, Summary>,
}

impl Chain {
    pub fn on(genesis: Summary) -> Chain {
        Chain {
            head: genesis.block_hash,
            imported: [(genesis.block_hash, genesis)].into(),
            refused: HashMap::new(),
            handed: HashMap::new(),
        }
    }

    pub fn has_judged(&self, hash: &B256) -> bool {
        self.imported.contains_key(hash) || self.refused.contains_key(hash)
    }

    /// Imports or refuses a block whose parent has been judged.
    pub fn judge(&mut self, block: Summary, is_valid: bool) {
        let parent = block.parent_hash;
        match self.refused.get(&parent).copied().or((!is_valid).then_some(parent)) {
            Some(last_valid) => drop(self.refused.insert(block.block_hash, last_valid)),
            None => drop(self.imported.insert(block.block_hash, block)),
        }
    }

    /// The Engine API status of a block, and the `latestValidHash` that goes with it.
    pub fn status(&self, hash: B256) -> (&'static str, Option<B256>) {
        match self.refused.get(&hash) {
            Some(&last_valid) => ("INVALID", Some(last_valid)),
            None if self.imported.contains_key(&hash) => ("VALID", Some(hash)),
            None => ("SYNCING", None),
        }
    }

    /// `None` asks for the head.
    pub fn canonical(&self, number: Option<U256>) -> Option<&Summary> {
        let parent = |block: &&Summary| self.imported.get(&block.parent_hash);
        std::iter::successors(self.imported.get(&self.head), parent)
            .find(|block| number.is_none_or(|number| number == block.block_number))
    }
}
