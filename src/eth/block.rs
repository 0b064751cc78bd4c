//! A block as the peer serves it: encoded bytes, since many are invalid on purpose.

use alloy_primitives::{B256, U256};
use alloy_rlp::{EMPTY_LIST_CODE, Encodable};
use bytes::Bytes;
use std::fmt;

use crate::eth::rlp;

/// A block in wire form, with the few header values that serving and judging need.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Block {
    pub hash: B256,
    pub parent: B256,
    /// Saturated: invalid blocks declare numbers beyond 64 bits.
    pub number: u64,
    /// Saturated like `number`.
    pub timestamp: u64,
    pub difficulty: U256,
    pub state_root: B256,
    pub header: Bytes,
    /// `[transactions, uncles]`, then `withdrawals` if the block has that field.
    pub body: Bytes,
    /// The block access list, as RLP.
    pub bal: Option<Bytes>,
}

impl Block {
    /// The number and hash, which messages print together.
    pub fn id(&self) -> BlockId {
        BlockId { number: self.number, hash: self.hash }
    }

    /// Whether a client must fetch the body. It can tell an empty one from the header.
    pub fn has_content(&self) -> bool {
        self.body.len() > 4 || self.body.iter().skip(1).any(|&byte| byte != EMPTY_LIST_CODE)
    }

    /// The whole block, as `geth import` and RLP fixtures hold it.
    pub fn to_rlp(&self) -> Vec<u8> {
        let mut lists = &self.body[..];
        let lists = alloy_rlp::Header::decode_bytes(&mut lists, true).unwrap_or_default();
        rlp::list(&[&self.header[..], lists])
    }
}

/// Encodes a post-merge body from raw transactions and the encoded list of withdrawals.
pub fn encode_body<T: AsRef<[u8]>>(transactions: &[T], withdrawals: Option<&[u8]>) -> Bytes {
    // A legacy transaction is a list and goes in as it is; a typed one goes in as a string.
    let length = |tx: &[u8]| if rlp::is_list(tx) { tx.len() } else { tx.length() };
    let payload_length = transactions.iter().map(|tx| length(tx.as_ref())).sum();
    let header = alloy_rlp::Header { list: true, payload_length };
    let withdrawals = withdrawals.unwrap_or_default();
    let mut out = rlp::open_list(header.length_with_payload() + 1 + withdrawals.len());
    header.encode(&mut out);
    for tx in transactions.iter().map(AsRef::as_ref) {
        if rlp::is_list(tx) { out.extend_from_slice(tx) } else { tx.encode(&mut out) }
    }
    out.push(EMPTY_LIST_CODE);
    out.extend_from_slice(withdrawals);
    out.into()
}

/// Names a block in messages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BlockId {
    pub number: u64,
    pub hash: B256,
}

impl fmt::Display for BlockId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (block {})", self.hash, self.number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_primitives::hex;

    #[test]
    fn bodies_have_withdrawals_only_from_shanghai() {
        let none: [&[u8]; 0] = [];
        assert_eq!(encode_body(&none, None)[..], hex!("c2c0c0"));
        assert_eq!(encode_body(&none, Some(&[0xc0]))[..], hex!("c3c0c0c0"));
    }

    #[test]
    fn legacy_transactions_are_spliced_and_typed_ones_wrapped() {
        assert_eq!(encode_body(&[hex!("c101"), hex!("02c0")], None)[..], hex!("c7c5c1018202c0c0"));
    }

    #[test]
    fn only_empty_lists_make_an_empty_body() {
        let has_content =
            |body: &[u8]| Block { body: body.to_vec().into(), ..Block::default() }.has_content();
        assert!(!has_content(&hex!("c2c0c0")));
        assert!(!has_content(&hex!("c3c0c0c0")));
        assert!(has_content(&hex!("c3c1c0c0")));
        assert!(has_content(&hex!("c4c0c0c1c0")));
    }
}
