//! The blocks of one scenario on one network.

use alloy_primitives::B256;
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{draft::Built, scenario::Invalid};
use crate::corpus::{
    chain::INVALID_ANCESTOR,
    fixture::{Step, alloc::Alloc, genesis::Genesis},
};
use crate::eth::header::Header;

/// How far back `BLOCKHASH` sees.
const VISIBLE_ANCESTORS: usize = 256;

/// A block that something can be built on.
#[derive(Clone)]
pub struct Tip {
    pub hash: B256,
    pub header: Header,
    /// Whether the block and all below it are valid.
    pub is_valid: bool,
    /// The state that executing the block gave, even if it was then made invalid. `None` if geth holds it.
    pub state: Option<Arc<Alloc>>,
    /// The withdrawals of the chain so far, which is the index of the next.
    pub withdrawals: u64,
}

/// A block without children, which may get a sync target.
pub struct Leaf {
    pub tip: Tip,
    /// Where the scenario has it.
    pub line: u64,
}

pub struct Node<'a> {
    pub block: Built,
    pub invalid: Option<&'a Invalid>,
    pub has_valid_parent: bool,
}

impl Node<'_> {
    /// What a client may say to the block, if it is invalid.
    pub fn exceptions(&self) -> Option<&str> {
        let own = self.invalid.map(|invalid| &*invalid.exception.0);
        own.or((!self.has_valid_parent).then_some(INVALID_ANCESTOR))
    }
}

pub struct Tree<'a> {
    pub genesis: Arc<Genesis>,
    /// In authoring order.
    pub nodes: Vec<Node<'a>>,
    /// The leaves that want a sync target.
    pub leaves: Vec<Leaf>,
    /// The last valid block, or genesis.
    pub last_valid: Tip,
    pub steps: Vec<Step>,
    /// By line.
    pub warnings: BTreeMap<u64, String>,
    positions: HashMap<B256, usize>,
}

impl<'a> Tree<'a> {
    pub fn new(genesis: Arc<Genesis>) -> Self {
        let last_valid = Tip {
            hash: genesis.block.hash,
            header: genesis.header.clone(),
            is_valid: true,
            state: Some(Arc::new(genesis.alloc.parse())),
            withdrawals: 0,
        };
        Tree {
            genesis,
            nodes: Vec::new(),
            leaves: Vec::new(),
            last_valid,
            steps: Vec::new(),
            warnings: BTreeMap::new(),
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
        if leaf.tip.is_valid {
            self.last_valid = leaf.tip.clone();
        }
        self.leaves.extend(wants_target.then_some(leaf));
    }

    /// The blocks from `hash` down to block 1.
    pub fn ancestry(&self, hash: B256) -> impl Iterator<Item = &Built> {
        let find = |hash| self.positions.get(&hash).map(|&at| &self.nodes[at].block);
        std::iter::successors(find(hash), move |block| find(block.header.parent_hash))
    }

    /// The hashes that a child of `tip` can see, by number.
    pub fn visible_hashes(&self, tip: &Tip) -> BTreeMap<u64, B256> {
        let parents = self.ancestry(tip.hash).map(|block| block.header.parent_hash);
        let numbers = (0..=tip.header.number.saturated()).rev();
        numbers.zip([tip.hash].into_iter().chain(parents)).take(VISIBLE_ANCESTORS).collect()
    }
}
