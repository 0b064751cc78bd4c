//! The blocks of one scenario on one network.

use alloy_primitives::B256;
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{draft::Built, scenario::Invalid};
use crate::corpus::fixture::genesis::{Alloc, Genesis};
use crate::eth::header::Header;

/// How far back `BLOCKHASH` sees.
const VISIBLE_ANCESTORS: usize = 256;

/// A block that something can be built on.
#[derive(Clone)]
pub struct Tip {
    pub hash: B256,
    pub header: Header,
    /// The state after the block, or before it if it is invalid.
    pub state: Arc<Alloc>,
    /// The withdrawals of the chain so far, which is the index of the next.
    pub withdrawals: u64,
}

/// A block without children, which may get a sync target.
pub struct Leaf {
    pub tip: Tip,
    pub is_valid: bool,
    /// Where the scenario has it.
    pub line: u64,
}

pub struct Node<'a> {
    pub block: Built,
    pub invalid: Option<&'a Invalid>,
}

pub struct Tree<'a> {
    pub genesis: Genesis,
    /// In authoring order.
    pub nodes: Vec<Node<'a>>,
    /// The leaves that want a sync target.
    pub leaves: Vec<Leaf>,
    /// The last valid block, or genesis.
    pub last_valid: Tip,
    positions: HashMap<B256, usize>,
}

impl<'a> Tree<'a> {
    pub fn new(genesis: Genesis) -> Self {
        let last_valid = Tip {
            hash: genesis.block.hash,
            header: genesis.header.clone(),
            state: Arc::new(genesis.alloc.clone()),
            withdrawals: 0,
        };
        Tree {
            genesis,
            nodes: Vec::new(),
            leaves: Vec::new(),
            last_valid,
            positions: HashMap::new(),
        }
    }

    pub fn contains(&self, hash: B256) -> bool {
        self.positions.contains_key(&hash)
    }

    pub fn add(&mut self, node: Node<'a>, leaf: Leaf, wants_target: bool) {
        self.leaves.retain(|other| other.tip.hash != node.block.header.parent_hash);
        self.positions.insert(leaf.tip.hash, self.nodes.len());
        self.nodes.push(node);
        if leaf.is_valid {
            self.last_valid = leaf.tip.clone();
        }
        self.leaves.extend(wants_target.then_some(leaf));
    }

    /// The headers from `hash` down to block 1.
    pub fn ancestry(&self, hash: B256) -> impl Iterator<Item = &Header> {
        let find = |hash| self.positions.get(&hash).map(|&at| &self.nodes[at].block.header);
        std::iter::successors(find(hash), move |header| find(header.parent_hash))
    }

    /// The hashes that a child of `tip` can see, by number.
    pub fn visible_hashes(&self, tip: &Tip) -> BTreeMap<u64, B256> {
        let parents = self.ancestry(tip.hash).map(|header| header.parent_hash);
        let numbers = (0..=tip.header.number.saturated()).rev();
        numbers.zip([tip.hash].into_iter().chain(parents)).take(VISIBLE_ANCESTORS).collect()
    }
}
