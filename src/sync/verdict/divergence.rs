//! Reads a client's reason for refusing a valid block. It explains a verdict, and never changes one.

use alloy_primitives::{Bytes, U256, hex};

use crate::corpus::fixture::rlp_blocks::{field, header_field};
use crate::eth::{block::Block, rlp};

/// Each field with the words by which clients name it, in lower case and without separators.
const FIELDS: [(&str, usize, &[&str]); 5] = [
    ("gas used", field::GAS_USED, &["gasused"]),
    ("receipts root", field::RECEIPTS_ROOT, &["receiptroot", "receiptsroot"]),
    ("bloom", field::BLOOM, &["bloom"]),
    (
        "transactions root",
        field::TRANSACTIONS_ROOT,
        &["transactionroot", "transactionsroot", "txroot"],
    ),
    ("state root", field::STATE_ROOT, &["stateroot", "merkleroot", "trieroot"]),
];

/// The header field that `reason` complains of, with both values if the reason holds the client's.
pub fn differing_field(block: &Block, reason: &str) -> Option<String> {
    let letters = reason
        .to_lowercase()
        .replace(|c: char| !c.is_ascii_alphabetic(), "")
        .replace("blobgasused", "");
    let &(name, position, _) =
        FIELDS.iter().find(|(_, _, words)| words.iter().any(|word| letters.contains(word)))?;
    let ours: Bytes = header_field(&rlp::items(&block.header).ok()?, position).ok()?;
    let is_number = position == field::GAS_USED;
    let expected =
        if is_number { U256::try_from_be_slice(&ours)?.to_string() } else { ours.to_string() };
    let read = |word: &str| match is_number {
        true => word.parse::<u64>().ok().map(|number| number.to_string()),
        false => hex::decode(word)
            .ok()
            .filter(|bytes| bytes.len() == ours.len())
            .map(hex::encode_prefixed),
    };
    let values: Vec<String> =
        reason.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(read).collect();
    // Reasons hold other numbers and hashes too; the client's value stands next to the header's.
    let theirs = values.iter().position(|value| *value == expected).and_then(|at| {
        let neighbours =
            [at.checked_sub(1), Some(at + 1)].into_iter().flatten().filter_map(|at| values.get(at));
        let mut others =
            neighbours.filter(|value| **value != expected && **value != block.hash.to_string());
        others.next().filter(|_| others.next().is_none())
    });
    Some(match theirs {
        Some(theirs) => format!("{name}: the block has {expected}, the client computed {theirs}"),
        None => format!("{name}: the block has {expected}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eth::header::Header;
    use alloy_primitives::B256;

    #[test]
    fn reasons_as_clients_word_them() {
        let [ours, theirs] = [1, 2].map(B256::repeat_byte);
        let header = Header {
            gas_used: 21_000.into(),
            state_root: ours,
            receipt_trie: ours,
            ..Header::default()
        };
        let block = header.to_block(Default::default(), None);
        let both = format!("the block has {ours}, the client computed {theirs}");
        let table = [
            (
                "invalid gas used (remote: 21000 local: 53000)".into(),
                Some("gas used: the block has 21000, the client computed 53000".into()),
            ),
            (
                "block 1: GasUsedMismatch 21000, 5".into(),
                Some("gas used: the block has 21000".into()),
            ),
            (
                format!("invalid merkle root (remote: {ours:x} local: {theirs:x}) dberr: nil"),
                Some(format!("state root: {both}")),
            ),
            (
                format!("receipt root mismatch: got {theirs}, expected {ours} in {}", block.hash),
                Some(format!("receipts root: {both}")),
            ),
            (
                "World State Root does not match".into(),
                Some(format!("state root: the block has {ours}")),
            ),
            ("blob gas used mismatch".to_owned(), None),
        ];
        for (reason, expected) in table {
            assert_eq!(differing_field(&block, &reason), expected, "{reason}");
        }
    }
}
