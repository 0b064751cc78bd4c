//! Compares what a client serves of one block with that block.

use alloy_primitives::{B256, Bytes, Log, keccak256};
use alloy_rlp::{Encodable, RlpDecodable, decode_exact};
use alloy_trie::root::ordered_trie_root_encoded;

use crate::corpus::fixture::rlp_blocks::{field, field_of};
use crate::eth::{block::Block, rlp};
use crate::sync::verdict::receipts::{committed_bloom, has_only_plain_receipts};

/// From this version on, a receipt travels without its bloom.
const FIRST_VERSION_WITHOUT_BLOOMS: u8 = 69;

/// Says how an item differs from the block's.
pub type Compared = Result<(), String>;

#[derive(RlpDecodable)]
struct WireReceipt {
    kind: u8,
    /// The status, or a state root before Byzantium.
    outcome: Bytes,
    cumulative_gas_used: u64,
    logs: Vec<Log>,
}

impl WireReceipt {
    /// The form that the header commits to.
    fn consensus_encoding(&self, block: &Block) -> Vec<u8> {
        let mut out: Vec<u8> = (self.kind != 0).then_some(self.kind).into_iter().collect();
        let fields: [&dyn Encodable; 4] = [
            &self.outcome,
            &self.cumulative_gas_used,
            &committed_bloom(block, &self.logs),
            &self.logs,
        ];
        alloy_rlp::encode_list::<_, dyn Encodable>(&fields, &mut out);
        out
    }
}

pub fn bal_hash(block: &Block) -> Option<B256> {
    field_of(block, field::BAL_HASH)
}

pub fn transaction_count(block: &Block) -> usize {
    let body = rlp::items(&block.body).unwrap_or_default();
    body.first().and_then(|list| rlp::items(list).ok()).map_or(0, |list| list.len())
}

pub fn same_bytes(expected: &[u8], served: &[u8]) -> Compared {
    let same = expected.iter().zip(served).take_while(|(a, b)| a == b).count();
    (expected == served).then_some(()).ok_or_else(|| {
        format!(
            "its {} bytes differ from the fixture's {} at byte {same}",
            served.len(),
            expected.len()
        )
    })
}

fn same_hash(expected: Option<B256>, computed: B256) -> Compared {
    let expected = expected.unwrap_or_default();
    (expected == computed)
        .then_some(())
        .ok_or_else(|| format!("what it sent hashes to {computed}, and the header has {expected}"))
}

pub fn bal(block: &Block, served: &[u8]) -> Compared {
    same_hash(bal_hash(block), keccak256(served))
}

/// `served` is the block's list of receipts in the encoding of eth/`version`.
pub fn receipts(block: &Block, served: &[u8], version: u8) -> Compared {
    let malformed = |why| format!("they are not in the encoding of eth/{version}: {why}");
    let receipts = rlp::items(served).map_err(malformed)?;
    let expected = transaction_count(block);
    if receipts.len() != expected {
        return Err(format!("it sent {} for {expected} transactions", receipts.len()));
    }
    if !has_only_plain_receipts(block) {
        return Ok(());
    }
    let encode = |mut receipt: &[u8]| match version {
        FIRST_VERSION_WITHOUT_BLOOMS.. => {
            decode_exact::<WireReceipt>(receipt).map(|it| it.consensus_encoding(block))
        }
        _ if rlp::is_list(receipt) => Ok(receipt.to_vec()),
        _ => alloy_rlp::Header::decode_bytes(&mut receipt, false).map(<[u8]>::to_vec),
    };
    let encoded =
        receipts.into_iter().map(encode).collect::<Result<Vec<_>, _>>().map_err(malformed)?;
    same_hash(field_of(block, field::RECEIPTS_ROOT), ordered_trie_root_encoded(&encoded))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eth::{block::encode_body, fork::Fork, header::Header};
    use alloy_primitives::{b256, hex};
    use proptest::prelude::*;

    /// A block with one successful transfer of type 2, whose receipts root is well known.
    fn transfer() -> Block {
        let receipt_trie =
            b256!("f78dfb743fbd92ade140711c8bbc542b5e307f0ab7984eff35d751969fe57efa");
        Header { receipt_trie, ..Header::genesis(Fork::Osaka, B256::ZERO) }
            .to_block(encode_body(&[hex!("02c0")], None), None)
    }

    #[test]
    fn each_version_has_one_encoding_of_receipts() {
        let without_bloom = hex!("c7c60201825208c0").to_vec();
        let consensus = [&hex!("02f9010801825208b90100")[..], &[0; 256], &[0xc0]].concat();
        let with_bloom = rlp::list(&[alloy_rlp::encode(&consensus[..])]);
        let accepted = |version| {
            [&without_bloom, &with_bloom].map(|it| receipts(&transfer(), it, version).is_ok())
        };
        assert_eq!([68, 69, 72].map(accepted), [[false, true], [true, false], [true, false]]);
        assert!(
            receipts(&transfer(), &hex!("c7c60280825208c0"), 69).unwrap_err().contains("hashes to")
        );
        assert!(receipts(&transfer(), &hex!("c0"), 69).unwrap_err().contains("0 for 1"));
    }

    proptest! {
        #![proptest_config(crate::seeded_proptest())]

        #[test]
        fn no_changed_byte_passes(at in 0..8usize, change in 1..=255u8, version in 69..=72u8) {
            let mut served = hex!("c7c60201825208c0");
            served[at] ^= change;
            prop_assert!(receipts(&transfer(), &served, version).is_err());
        }
    }
}
