//! What a test made its client do, as measured.

use serde::{Deserialize, Serialize};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Of one test, or added up over many.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exercised {
    /// The blocks of the longest path.
    pub blocks: u64,
    /// The most bodies in one response.
    #[serde(skip_serializing_if = "is_default")]
    pub batch: u64,
    /// How often the client left its chain for another, and the most blocks that it gave up.
    #[serde(skip_serializing_if = "is_default")]
    pub reorgs: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub reorg_depth: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub redials: u64,
    /// Sorted.
    pub eth: Vec<u8>,
    #[serde(skip_serializing_if = "is_default")]
    pub asked_for_bals: bool,
    /// What `--verify-serving` got from the client.
    #[serde(skip_serializing_if = "is_default")]
    pub served: ServedItems,
    /// What it asked for in vain, where the protocol allows that.
    #[serde(skip_serializing_if = "is_default")]
    pub withheld: ServedItems,
}

/// Numbers of blocks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServedItems {
    #[serde(skip_serializing_if = "is_default")]
    pub headers: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub bodies: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub receipts: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub bals: u64,
}

impl ServedItems {
    fn add(&mut self, other: ServedItems) {
        self.headers = self.headers.saturating_add(other.headers);
        self.bodies = self.bodies.saturating_add(other.bodies);
        self.receipts = self.receipts.saturating_add(other.receipts);
        self.bals = self.bals.saturating_add(other.bals);
    }
}

impl Exercised {
    pub fn add(&mut self, other: &Exercised) {
        self.blocks = self.blocks.max(other.blocks);
        self.batch = self.batch.max(other.batch);
        self.reorgs = self.reorgs.saturating_add(other.reorgs);
        self.reorg_depth = self.reorg_depth.max(other.reorg_depth);
        self.redials = self.redials.saturating_add(other.redials);
        self.eth.extend(&other.eth);
        self.eth.sort_unstable();
        self.eth.dedup();
        self.asked_for_bals |= other.asked_for_bals;
        self.served.add(other.served);
        self.withheld.add(other.withheld);
    }
}
