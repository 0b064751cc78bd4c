//! The chains that one peer serves to one client, what it answers, and what it has delivered.

use alloy_primitives::{B256, U256};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::corpus::chain::{ChainPath, Needed};
use crate::eth::{
    block::Block,
    devp2p::eth::{ForkId, HeaderRange, Origin, Query, Status},
    fork::Network,
};
use crate::sync::variant::BalMode;

/// A response stays under this unless its first item alone is larger. Clients drop a peer
/// above 10 MiB, which two blocks of the largest size would be.
pub const SOFT_RESPONSE_BYTES: usize = 2 << 20;
const MAX_HEADERS: usize = 1024;
const MAX_BODIES: usize = 256;
/// EIP-8159's entry for a list that the peer does not have. `0xc0` would be a real, empty one.
const UNAVAILABLE: &[u8] = &[alloy_rlp::EMPTY_STRING_CODE];

/// The blocks that have crossed the wire to one client, in any test.
#[derive(Debug, Default)]
pub struct Served {
    pub headers: HashSet<B256>,
    pub bodies: HashSet<B256>,
}

impl Served {
    pub fn covers(&self, needed: &Needed) -> bool {
        let hash = &needed.block.hash;
        self.headers.contains(hash) && (!needed.with_body || self.bodies.contains(hash))
    }

    /// Books a reply. Call it only once the write has succeeded.
    pub fn record(&mut self, query: &Query, reply: &Reply) {
        let delivered = match query {
            Query::Headers(_) => &mut self.headers,
            Query::Bodies(_) => &mut self.bodies,
            _ => return,
        };
        delivered.extend(&reply.blocks);
    }
}

/// The items of a response.
#[derive(Debug, Default)]
pub struct Reply {
    pub items: Vec<bytes::Bytes>,
    /// The blocks that the items really deliver something of.
    pub blocks: Vec<B256>,
}

impl Reply {
    /// Takes items, each with the block that it delivers, up to the bound in bytes.
    fn bounded(items: impl Iterator<Item = (Option<B256>, bytes::Bytes)>) -> Reply {
        let mut reply = Reply::default();
        let mut bytes = 0;
        for (block, item) in items {
            bytes += item.len();
            if bytes > SOFT_RESPONSE_BYTES && !reply.items.is_empty() {
                break;
            }
            reply.items.push(item);
            reply.blocks.extend(block);
        }
        reply
    }

    pub fn bytes(&self) -> usize {
        self.items.iter().map(bytes::Bytes::len).sum()
    }
}

/// Genesis, then a path.
#[derive(Debug)]
struct Chain(Vec<Arc<Block>>);

impl Chain {
    /// Goes by the declared number, which an invalid block has wrong.
    fn numbered(&self, number: u64) -> Option<&Arc<Block>> {
        let in_place = usize::try_from(number).ok().and_then(|index| self.0.get(index));
        in_place.into_iter().chain(&self.0).find(|block| block.number == number)
    }
}

/// Every chain served so far: a downloader keeps asking for the one of a test that has ended.
#[derive(Debug)]
pub struct Store {
    network: Network,
    bals: BalMode,
    genesis: Arc<Block>,
    current: Arc<Chain>,
    /// Each block with the newest chain that holds it.
    blocks: HashMap<B256, (Arc<Block>, Arc<Chain>)>,
    bytes: usize,
}

impl Store {
    pub fn new(network: Network, genesis: Arc<Block>, bals: BalMode) -> Store {
        let current = Arc::new(Chain(vec![genesis.clone()]));
        let blocks = HashMap::from([(genesis.hash, (genesis.clone(), current.clone()))]);
        Store { network, bals, genesis, current, blocks, bytes: 0 }
    }

    /// Makes `path` the chain that numbers refer to.
    pub fn switch_to(&mut self, path: &ChainPath) {
        let mut chain = vec![self.genesis.clone()];
        for block in path.blocks().iter().map(|block| &block.wire) {
            chain.push(self.block(&block.hash).cloned().unwrap_or_else(|| {
                self.bytes += block.header.len()
                    + block.body.len()
                    + block.bal.as_ref().map_or(0, |bal| bal.len());
                block.clone()
            }));
        }
        self.current = Arc::new(Chain(chain));
        self.blocks.extend(
            self.current.0.iter().map(|block| (block.hash, (block.clone(), self.current.clone()))),
        );
    }

    pub fn genesis(&self) -> &Arc<Block> {
        &self.genesis
    }

    pub fn block(&self, hash: &B256) -> Option<&Arc<Block>> {
        self.blocks.get(hash).map(|(block, _)| block)
    }

    /// The size of all blocks held.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether the block is on the current chain, above genesis.
    pub fn is_current(&self, hash: &B256) -> bool {
        *hash != self.genesis.hash
            && self.blocks.get(hash).is_some_and(|(_, chain)| Arc::ptr_eq(chain, &self.current))
    }

    /// The Status for the current chain, valid or not.
    pub fn status(&self, version: u8) -> Status {
        let head = self.current.0.last().unwrap_or(&self.genesis);
        Status {
            version,
            network_id: self.network.chain_id,
            genesis: self.genesis.hash,
            fork_id: ForkId::at(self.network, &self.genesis, head),
            head: head.hash,
            head_number: head.number,
            total_difficulty: self
                .current
                .0
                .iter()
                .fold(U256::ZERO, |sum, block| sum.saturating_add(block.difficulty)),
        }
    }

    /// Where a client's Status departs from what this peer expects.
    pub fn status_mismatches(&self, theirs: &Status, version: u8) -> Vec<String> {
        let far_ahead = Block { number: u64::MAX, timestamp: u64::MAX, ..Block::default() };
        let fork_ids = [&self.genesis, &far_ahead]
            .map(|head| ForkId::at(self.network, &self.genesis, head).checksum);
        let (checksum, network_id) = (theirs.fork_id.checksum, self.network.chain_id);
        [
            (theirs.version != version)
                .then(|| format!("version {}, expected {version}", theirs.version)),
            (theirs.network_id != network_id)
                .then(|| format!("network ID {}, expected {network_id}", theirs.network_id)),
            (theirs.genesis != self.genesis.hash)
                .then(|| format!("genesis {}, expected {}", theirs.genesis, self.genesis.hash)),
            (!fork_ids.contains(&checksum))
                .then(|| format!("fork id {checksum}, expected {}", fork_ids[0])),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    pub fn answer(&self, query: &Query) -> Reply {
        match query {
            Query::Headers(range) => Reply::bounded(
                self.walk(*range).map(|block| (Some(block.hash), block.header.clone())),
            ),
            // Clients match bodies by position, so an unknown hash ends the response.
            Query::Bodies(hashes) => {
                let blocks = hashes.iter().take(MAX_BODIES).map_while(|hash| self.block(hash));
                Reply::bounded(blocks.map(|block| (Some(block.hash), block.body.clone())))
            }
            Query::Bals(hashes) => {
                Reply::bounded(hashes.iter().take(MAX_BODIES).map(|hash| match self.bal(hash) {
                    Some(bal) => (Some(*hash), bal.clone()),
                    None => (None, UNAVAILABLE.into()),
                }))
            }
            // Serving receipts would let a client skip execution.
            Query::Receipts(_) | Query::PooledTransactions(_) | Query::Cells(_) => Reply::default(),
        }
    }

    /// Bytes that are not one RLP item would corrupt the whole response, so they are withheld.
    fn bal(&self, hash: &B256) -> Option<&bytes::Bytes> {
        let bal = self.block(hash)?.bal.as_ref().filter(|_| self.bals == BalMode::Served)?;
        let mut rest = &bal[..];
        (alloy_rlp::Header::decode(&mut rest).ok()?.payload_length == rest.len()).then_some(bal)
    }

    fn walk(&self, range: HeaderRange) -> impl Iterator<Item = &Arc<Block>> {
        let (first, chain) = match range.origin {
            Origin::Number(number) => (self.current.numbered(number), &self.current),
            Origin::Hash(hash) => self
                .blocks
                .get(&hash)
                .map_or((None, &self.current), |(block, chain)| (Some(block), chain)),
        };
        let next = move |block: &&Arc<Block>| {
            let step = range.skip.checked_add(1)?;
            chain.numbered(if range.reverse {
                block.number.checked_sub(step)
            } else {
                block.number.checked_add(step)
            }?)
        };
        std::iter::successors(first, next)
            .take(usize::try_from(range.amount).unwrap_or(MAX_HEADERS).min(MAX_HEADERS))
    }
}

#[cfg(test)]
mod tests;
