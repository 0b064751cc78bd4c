//! Reads a client's reason for refusing a valid block. It explains a verdict, and never changes one.

use alloy_primitives::{Bytes, U256, hex};

use crate::client::profile::Profile;
use crate::corpus::fixture::rlp_blocks::{field, field_of};
use crate::eth::block::Block;

/// A longer line of a log is cut. Two blooms fit.
const MAX_LINE_CHARS: usize = 2000;

/// Each field's position, with its name and then other usual ones. Profiles add each client's own.
/// A name comes before any that is a part of it.
const FIELDS: [(usize, &[&str]); 9] = [
    (field::BLOB_GAS_USED, &["blob gas used"]),
    (field::GAS_USED, &["gas used"]),
    (field::RECEIPTS_ROOT, &["receipts root", "receipt root"]),
    (field::BLOOM, &["bloom"]),
    (field::TRANSACTIONS_ROOT, &["transactions root", "transaction root", "tx root"]),
    (field::STATE_ROOT, &["state root"]),
    (field::WITHDRAWALS_ROOT, &["withdrawals root"]),
    (field::REQUESTS_HASH, &["requests hash", "requests root"]),
    (field::BAL_HASH, &["block access list hash", "access list hash"]),
];

/// The header field that `reason` complains of, with both values if the reason holds the client's.
/// The client's log may follow on later lines, since some clients name the field only there. Of
/// those lines, the ones with the block's hash count.
pub fn differing_field(block: &Block, reason: &str) -> Option<String> {
    let (hash, mut lines) = (hex::encode(block.hash), reason.lines());
    let mut lines = lines.next().into_iter().chain(lines.filter(|line| line.contains(&hash)));
    lines.find_map(|line| complaint(block, &format!("{line:.MAX_LINE_CHARS$}")))
}

fn complaint(block: &Block, line: &str) -> Option<String> {
    let mut words = line.split(|c: char| !c.is_ascii_alphanumeric());
    let (name, position) = named_field(&mut words)?;
    let ours: Bytes = field_of(block, position)?;
    let is_number = [field::GAS_USED, field::BLOB_GAS_USED].contains(&position);
    let expected =
        if is_number { U256::try_from_be_slice(&ours)?.to_string() } else { ours.to_string() };
    let read = |word: &str| match is_number {
        true => word.parse::<u64>().ok().map(|number| number.to_string()),
        false => hex::decode(word)
            .ok()
            .filter(|bytes| bytes.len() == ours.len() && bytes[..] != block.hash[..])
            .map(hex::encode_prefixed),
    };
    // Both values follow the field's name, in either order. Other numbers and hashes come later.
    let values: Vec<String> = words.filter_map(read).take(2).collect();
    let theirs = values.iter().find(|value| **value != expected);
    Some(match theirs.filter(|_| values.contains(&expected)) {
        Some(theirs) => format!("{name}: the block has {expected}, the client computed {theirs}"),
        None => format!("{name}: the block has {expected}"),
    })
}

/// Takes words until they have named a field, in any letter case and with any separators.
fn named_field<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<(&'static str, usize)> {
    let own_names = || Profile::all().flat_map(|profile| profile.field_names);
    let mut known = Vec::new();
    for (position, names) in FIELDS {
        let own = own_names().filter(|(_, at)| *at == position).map(|(name, _)| name);
        let spellings = names.iter().chain(own).map(|name| name.replace(' ', ""));
        known.extend(spellings.map(|spelling| (spelling, (names[0], position))));
    }
    let mut letters = String::new();
    words.find_map(|word| {
        letters.push_str(&word.to_ascii_lowercase());
        known.iter().find(|(spelling, _)| letters.contains(spelling)).map(|(_, field)| *field)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eth::{fork::Fork, header::Header};
    use alloy_primitives::{B256, Bloom};

    /// As the clients have printed them. `OURS` is the header's value, and `THEIRS` the client's.
    const WORDINGS: &[(&str, &[&str])] = &[
        (
            "gas used",
            &[
                "invalid gas used (remote: OURS local: THEIRS)",
                "block gas used mismatch: got THEIRS, expected OURS; gas spent by each transaction: [(0, THEIRS)]",
                "[5/5 Execution] invalid block, txnIdx=1, gas used by execution: THEIRS, in header: OURS, headerNum=1, HASH",
                "failed to validate output of imported block\n\
                 WARN | Invalid block 2 (0x00): receipts root mismatch (expected=0x01, actual=0x02)\n\
                 WARN | Invalid block 1 (0xHASH): gas used mismatch (header=OURS, receipts=THEIRS, blockGas=THEIRS)",
            ],
        ),
        (
            "receipts root",
            &[
                "invalid receipt root hash (remote: OURS local: THEIRS)",
                "receipt root mismatch: got 0xTHEIRS, expected 0xOURS",
                "[5/5 Execution] invalid block, txnIdx=1, receiptHash mismatch: THEIRS != OURS, headerNum=1, HASH",
                "Invalid block 1 (0xHASH): receipts root mismatch (expected=0xOURS, actual=0xTHEIRS)",
            ],
        ),
        (
            "bloom",
            &[
                "invalid bloom (remote: OURS  local: THEIRS)",
                "header bloom filter mismatch: got 0xTHEIRS, expected 0xOURS",
                "Invalid block 1 (0xHASH): logs bloom filter mismatch (expected=0xOURS, actual=0xTHEIRS)",
            ],
        ),
        (
            "state root",
            &[
                "invalid merkle root (remote: OURS local: THEIRS) dberr: %!w(<nil>)",
                "mismatched block state root: got 0xTHEIRS, expected 0xOURS",
                "World State Root does not match expected value, header 0xOURS calculated 0xTHEIRS",
                "[5/5 Execution] invalid block: wrong trie root",
            ],
        ),
        // The rest are from their source.
        ("blob gas used", &["blob gas used by execution: THEIRS, in header: OURS"]),
        ("withdrawals root", &["mismatched block withdrawals root: got 0xTHEIRS, expected 0xOURS"]),
        ("requests hash", &["Requests hash mismatch, calculated: 0xTHEIRS header: 0xOURS"]),
        ("block access list hash", &["access list hash mismatch, local: THEIRS, remote: OURS"]),
    ];

    fn block() -> Block {
        let header = Header {
            gas_used: 21_000.into(),
            blob_gas_used: Some(131_072.into()),
            receipt_trie: B256::repeat_byte(2),
            bloom: Bloom::repeat_byte(3).0.into(),
            withdrawals_root: Some(B256::repeat_byte(4)),
            requests_hash: Some(B256::repeat_byte(5)),
            block_access_list_hash: Some(B256::repeat_byte(6)),
            ..Header::genesis(Fork::Amsterdam, B256::repeat_byte(1))
        };
        header.to_block(Default::default(), None)
    }

    #[test]
    fn reasons_as_clients_word_them() {
        let block = block();
        let bytes = |byte: &str, count| ("0x", byte.repeat(count), "ff".repeat(count));
        for (name, wordings) in WORDINGS {
            let (prefix, ours, theirs) = match *name {
                "gas used" => ("", "21000".into(), "53000".into()),
                "blob gas used" => ("", "131072".into(), "0".into()),
                "state root" => bytes("01", 32),
                "receipts root" => bytes("02", 32),
                "bloom" => bytes("03", 256),
                "withdrawals root" => bytes("04", 32),
                "requests hash" => bytes("05", 32),
                _ => bytes("06", 32),
            };
            for wording in *wordings {
                let reason = wording.replace("OURS", &ours).replace("THEIRS", &theirs);
                let reason = reason.replace("HASH", &hex::encode(block.hash));
                let mut expected = format!("{name}: the block has {prefix}{ours}");
                if wording.contains("THEIRS") {
                    expected += &format!(", the client computed {prefix}{theirs}");
                }
                assert_eq!(differing_field(&block, &reason), Some(expected), "{wording}");
            }
        }
    }

    #[test]
    fn a_value_counts_as_the_clients_only_beside_the_headers() {
        let block = block();
        let differing = |reason| differing_field(&block, reason);
        assert_eq!(differing("GasUsedMismatch in 1, 2").unwrap(), "gas used: the block has 21000");
        assert_eq!(differing("links to previously rejected block\nstate root of another"), None);
    }
}
