//! The eth protocol, versions 68 to 72, as far as a serving peer needs it.

use alloy_primitives::{B256, FixedBytes, U256};
use alloy_rlp::{Decodable, RlpDecodable, RlpEncodable, decode_exact};

use super::frame::Message;
use crate::eth::{
    block::Block,
    fork::{Network, Switch},
    rlp,
};

/// The versions offered after the merge.
pub const POST_MERGE_VERSIONS: [u8; 4] = [69, 70, 71, 72];
/// Before the merge, some clients offer 68 alone.
pub const ALL_VERSIONS: [u8; 5] = [68, 69, 70, 71, 72];

// Wire IDs. eth is the only shared capability, so it always starts at 0x10.
pub const STATUS: u64 = 0x10;
pub const GET_HEADERS: u64 = 0x13;
pub const GET_BODIES: u64 = 0x15;
pub const GET_POOLED_TRANSACTIONS: u64 = 0x19;
pub const GET_RECEIPTS: u64 = 0x1f;
pub const BLOCK_RANGE_UPDATE: u64 = 0x21;
pub const GET_BALS: u64 = 0x22;
pub const GET_CELLS: u64 = 0x24;

/// An EIP-2124 fork identifier.
#[derive(Debug, Clone, Copy, PartialEq, Eq, RlpEncodable, RlpDecodable)]
pub struct ForkId {
    pub checksum: FixedBytes<4>,
    pub next: u64,
}

impl ForkId {
    /// Forks at or before genesis do not count, so at most the transition does.
    pub fn at(network: Network, genesis: &Block, head: &Block) -> ForkId {
        let position = |block: &Block| {
            if network.last.switch() == Switch::Time { block.timestamp } else { block.number }
        };
        let mut checksum = flate2::Crc::new();
        checksum.update(genesis.hash.as_slice());
        let mut next = 0;
        if network.transition_at > position(genesis) {
            if position(head) >= network.transition_at {
                checksum.update(&network.transition_at.to_be_bytes());
            } else {
                next = network.transition_at;
            }
        }
        ForkId { checksum: checksum.sum().into(), next }
    }
}

/// A Status of any version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Status {
    pub version: u8,
    pub network_id: u64,
    pub genesis: B256,
    pub fork_id: ForkId,
    pub head: B256,
    /// Sent from eth/69 on.
    pub head_number: u64,
    /// Sent in eth/68 only.
    pub total_difficulty: U256,
}

#[derive(RlpEncodable, RlpDecodable)]
struct Status68(u8, u64, U256, B256, B256, ForkId);

#[derive(RlpEncodable, RlpDecodable)]
struct Status69(u8, u64, B256, ForkId, u64, u64, B256);

#[derive(RlpEncodable)]
struct BlockRange(u64, u64, B256);

impl Status {
    pub fn encode(&self) -> Message {
        let Status { version, network_id, genesis, fork_id, head, head_number, total_difficulty } =
            *self;
        let payload = if version == 68 {
            alloy_rlp::encode(Status68(
                version,
                network_id,
                total_difficulty,
                head,
                genesis,
                fork_id,
            ))
        } else {
            alloy_rlp::encode(Status69(version, network_id, genesis, fork_id, 0, head_number, head))
        };
        Message { id: STATUS, payload }
    }

    /// Decodes the shape of the `negotiated` version.
    pub fn decode(payload: &[u8], negotiated: u8) -> alloy_rlp::Result<Status> {
        Ok(if negotiated == 68 {
            let Status68(version, network_id, total_difficulty, head, genesis, fork_id) =
                decode_exact(payload)?;
            Status { version, network_id, genesis, fork_id, head, head_number: 0, total_difficulty }
        } else {
            let Status69(version, network_id, genesis, fork_id, _, head_number, head) =
                decode_exact(payload)?;
            Status {
                version,
                network_id,
                genesis,
                fork_id,
                head,
                head_number,
                total_difficulty: U256::ZERO,
            }
        })
    }

    /// The message that moves a connected peer to this head. eth/68 has none.
    pub fn range_update(&self) -> Option<Message> {
        let range = BlockRange(0, self.head_number, self.head);
        (self.version > 68)
            .then(|| Message { id: BLOCK_RANGE_UPDATE, payload: alloy_rlp::encode(range) })
    }
}

/// Where a run of headers starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Hash(B256),
    Number(u64),
}

impl Decodable for Origin {
    fn decode(input: &mut &[u8]) -> alloy_rlp::Result<Self> {
        if alloy_rlp::Header::decode(&mut &**input)?.payload_length == B256::len_bytes() {
            B256::decode(input).map(Origin::Hash)
        } else {
            u64::decode(input).map(Origin::Number)
        }
    }
}

/// The query of GetBlockHeaders.
#[derive(Debug, Clone, Copy, PartialEq, Eq, RlpDecodable)]
pub struct HeaderRange {
    pub origin: Origin,
    pub amount: u64,
    pub skip: u64,
    pub reverse: bool,
}

/// What a request asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Query {
    Headers(HeaderRange),
    Bodies(Vec<B256>),
    Bals(Vec<B256>),
    Receipts(Vec<B256>),
    PooledTransactions(Vec<B256>),
    Cells(Vec<B256>),
}

/// A request from the client.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub query: Query,
    request_id: u64,
    message_id: u64,
    version: u8,
}

#[derive(RlpDecodable)]
struct Pair<T>(u64, T);

#[derive(RlpDecodable)]
struct Triple<A, B>(u64, A, B);

impl Request {
    /// Decodes strictly. `None` is a message that needs no answer.
    pub fn decode(message: &Message, version: u8) -> alloy_rlp::Result<Option<Request>> {
        let payload = &message.payload;
        let hashes = |query: fn(Vec<B256>) -> Query| {
            decode_exact(payload).map(|Pair(id, hashes)| (id, query(hashes)))
        };
        let (request_id, query) = match message.id {
            GET_HEADERS => decode_exact(payload).map(|Pair(id, range)| (id, Query::Headers(range))),
            GET_BODIES => hashes(Query::Bodies),
            GET_POOLED_TRANSACTIONS => hashes(Query::PooledTransactions),
            GET_RECEIPTS if version >= 70 => decode_exact(payload)
                .map(|Triple::<u64, _>(id, _first, hashes)| (id, Query::Receipts(hashes))),
            GET_RECEIPTS => hashes(Query::Receipts),
            GET_BALS if version >= 71 => hashes(Query::Bals),
            GET_CELLS if version >= 72 => {
                match decode_exact::<Triple<_, FixedBytes<16>>>(payload) {
                    Ok(Triple(id, hashes, _mask)) => Ok((id, Query::Cells(hashes))),
                    // Clients follow different drafts of it, and no sync depends on it.
                    Err(_) => return Ok(None),
                }
            }
            _ => return Ok(None),
        }?;
        Ok(Some(Request { query, request_id, message_id: message.id, version }))
    }

    /// The response that carries these encoded items.
    pub fn response(&self, items: &[&[u8]]) -> Message {
        let (before, after): (&[u8], Vec<u8>) = match self.query {
            // The last block is not incomplete.
            Query::Receipts(_) if self.version >= 70 => {
                (&[alloy_rlp::EMPTY_STRING_CODE], Vec::new())
            }
            // No cells, and an empty bitmap.
            Query::Cells(_) => {
                (&[], [vec![alloy_rlp::EMPTY_LIST_CODE], alloy_rlp::encode([0u8; 16])].concat())
            }
            _ => (&[], Vec::new()),
        };
        let id = alloy_rlp::encode(self.request_id);
        let mut list = Vec::new();
        alloy_rlp::Header { list: true, payload_length: items.iter().map(|item| item.len()).sum() }
            .encode(&mut list);
        let payload = rlp::list(&[&[&id[..], before, &list], items, &[&after]].concat());
        Message { id: self.message_id + 1, payload }
    }
}
