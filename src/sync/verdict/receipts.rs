//! `--verify-receipts`: a block's receipts root and bloom, recomputed from what a client stored.

use alloy_primitives::{B256, Bytes, Log, U8, U64};
use alloy_rlp::Encodable;
use alloy_trie::root::ordered_trie_root_encoded;
use serde::Deserialize;

use super::failure::{Cause, Failure};
use crate::corpus::fixture::rlp_blocks::{field, field_of};
use crate::eth::{
    block::Block,
    fork::{Feature, Fork},
    rlp,
};

/// Later transaction types, such as EIP-8141's, have receipts of another shape.
const LAST_PLAIN_TYPE: u8 = 4;

/// An element of the answer to `eth_getBlockReceipts`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    #[serde(rename = "type")]
    kind: Option<U8>,
    status: Option<U8>,
    /// In place of the status before Byzantium.
    root: Option<Bytes>,
    cumulative_gas_used: U64,
    logs_bloom: Option<Bytes>,
    logs: Vec<Log>,
}

impl Receipt {
    fn encode(&self, block: &Block) -> Vec<u8> {
        let status = self.status.unwrap_or_default();
        let outcome = self
            .root
            .as_ref()
            .filter(|root| !root.is_empty())
            .map_or(&status as &dyn Encodable, |root| root);
        let mut out: Vec<u8> =
            self.kind.map(|kind| kind.to()).into_iter().filter(|&kind| kind != 0).collect();
        alloy_rlp::encode_list::<_, dyn Encodable>(
            &[outcome, &self.cumulative_gas_used, &committed_bloom(block, &self.logs), &self.logs],
            &mut out,
        );
        out
    }
}

fn header_bloom(block: &Block) -> Bytes {
    field_of(block, field::BLOOM).unwrap_or_default()
}

/// The bloom of these logs in the block. Under EIP-7668 the header's is empty, and so is every other.
pub fn committed_bloom<'a>(block: &Block, logs: impl IntoIterator<Item = &'a Log>) -> Bytes {
    if header_bloom(block).is_empty() {
        Bytes::new()
    } else {
        alloy_primitives::logs_bloom(logs).0.into()
    }
}

/// Goes by the block's transactions, so that a client cannot escape the check by a type of its own.
pub fn has_only_plain_receipts(block: &Block) -> bool {
    let body = rlp::items(&block.body).unwrap_or_default();
    let transactions = body.first().and_then(|list| rlp::items(list).ok()).unwrap_or_default();
    let kind = |mut typed: &[u8]| {
        alloy_rlp::Header::decode_bytes(&mut typed, false).ok()?.first().copied()
    };
    transactions.into_iter().filter_map(kind).all(|kind| kind <= LAST_PLAIN_TYPE)
}

/// Compares the receipts with the header of a block of `fork`.
pub fn check(block: &Block, fork: Fork, receipts: Option<&[Receipt]>) -> Result<(), Failure> {
    let fail = |what: String| {
        Err(Failure::new(
            Cause::WrongReceipts,
            format!("Client stored wrong receipts for {}: {what}", block.id()),
        ))
    };
    let header_root: B256 = field_of(block, field::RECEIPTS_ROOT).unwrap_or_default();
    let header_bloom = header_bloom(block);
    let Some(receipts) = receipts.or((header_root == alloy_trie::EMPTY_ROOT_HASH).then_some(&[]))
    else {
        return fail("it has none".into());
    };
    let root =
        ordered_trie_root_encoded(&receipts.iter().map(|it| it.encode(block)).collect::<Vec<_>>());
    // Before Byzantium a receipt commits to a state root, which reth and erigon do not keep.
    let is_complete =
        fork.has(Feature::ReceiptStatus) || receipts.iter().all(|receipt| receipt.root.is_some());
    if is_complete && has_only_plain_receipts(block) && root != header_root {
        return fail(format!("they give the receipts root {root}, the header has {header_root}"));
    }
    if let Some(index) = receipts.iter().position(|receipt| {
        receipt
            .logs_bloom
            .as_ref()
            .is_some_and(|bloom| *bloom != committed_bloom(block, &receipt.logs))
    }) {
        return fail(format!("the bloom of receipt {index} is not that of its logs"));
    }
    let bloom = committed_bloom(block, receipts.iter().flat_map(|receipt| &receipt.logs));
    if bloom != header_bloom {
        return fail(format!("they give the bloom {bloom}, the header has {header_bloom}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eth::header::Header;
    use alloy_primitives::{Bloom, b256, logs_bloom};

    fn block(receipt_trie: B256, bloom: Bloom) -> Block {
        Header { receipt_trie, bloom: bloom.0.into(), ..Header::default() }
            .to_block(Default::default(), None)
    }

    #[test]
    fn each_difference_is_named() {
        // The root of every mainnet block since Byzantium that holds one plain legacy transfer.
        let root = b256!("056b23fbba480696b65fe5a59b8f2148a1299103c4f57df839233af2cf4ca2d2");
        let byzantium = Fork::Byzantium;
        let transfer = Receipt {
            kind: Some(U8::ZERO),
            status: Some(U8::ONE),
            cumulative_gas_used: U64::from(21_000),
            ..Receipt::default()
        };
        let message = |bloom, receipts: Option<&[Receipt]>| {
            check(&block(root, bloom), byzantium, receipts)
                .err()
                .map_or(String::new(), |it| it.message)
        };
        let ones = Bloom::repeat_byte(1);
        assert_eq!(message(Bloom::ZERO, Some(std::slice::from_ref(&transfer))), "");
        assert!(message(Bloom::ZERO, None).ends_with("it has none"));
        assert!(
            message(Bloom::ZERO, Some(&[Receipt { kind: Some(U8::from(2)), ..transfer.clone() }]))
                .contains("receipts root")
        );
        assert!(
            message(
                Bloom::ZERO,
                Some(&[Receipt { logs_bloom: Some(ones.0.into()), ..transfer.clone() }])
            )
            .contains("bloom of receipt 0")
        );
        assert!(message(ones, Some(&[transfer])).contains("they give the bloom"));
        assert_eq!(
            check(&block(alloy_trie::EMPTY_ROOT_HASH, Bloom::ZERO), byzantium, None),
            Ok(())
        );
    }

    #[test]
    fn the_root_is_checked_unless_the_block_has_a_transaction_of_a_later_type() {
        let passes = |kind| {
            let body = crate::eth::block::encode_body(&[[0xc1, 0x7f], [kind, 0xc0]], None);
            let receipt = Receipt { kind: Some(U8::from(6)), ..Receipt::default() };
            let block = Block { body, ..block(B256::ZERO, Bloom::ZERO) };
            check(&block, Fork::Osaka, Some(&[receipt])).is_ok()
        };
        assert_eq!([4, 6].map(passes), [false, true]);
    }

    #[test]
    fn a_receipts_bloom_is_that_of_its_logs() {
        let receipt = Receipt { logs: vec![Log::empty()], ..Receipt::default() };
        let bloom = logs_bloom(&receipt.logs);
        assert!(bloom.contains_log(&Log::empty()));
        let encoded = receipt.encode(&block(B256::ZERO, bloom));
        let twice = block(ordered_trie_root_encoded(&[&encoded, &encoded]), bloom);
        assert_eq!(check(&twice, Fork::Osaka, Some(&[receipt.clone(), receipt])), Ok(()));
    }

    #[test]
    fn under_a_header_without_a_bloom_receipts_have_none() {
        let receipt = Receipt {
            logs: vec![Log::empty()],
            logs_bloom: Some(Bytes::new()),
            ..Receipt::default()
        };
        let encoded =
            [&alloy_primitives::hex!("dc808080d8d794")[..], &[0; 20], &[0xc0, 0x80]].concat();
        let header =
            Header { receipt_trie: ordered_trie_root_encoded(&[encoded]), ..Header::default() };
        assert_eq!(
            check(&header.to_block(Default::default(), None), Fork::Bogota, Some(&[receipt])),
            Ok(())
        );
    }

    #[test]
    fn a_state_root_takes_the_place_of_the_status_unless_it_is_empty() {
        let outcome = |root: &[u8]| {
            let receipt = Receipt {
                root: Some(root.to_vec().into()),
                status: Some(U8::ONE),
                ..Receipt::default()
            };
            rlp::items(&receipt.encode(&Block::default())).unwrap()[0].to_vec()
        };
        assert_eq!([outcome(&[]), outcome(&[7])], [[1], [7]]);
    }

    #[test]
    fn before_byzantium_the_root_is_checked_only_if_the_client_kept_its_parts() {
        let passes = |root| {
            check(
                &block(B256::ZERO, Bloom::ZERO),
                Fork::Homestead,
                Some(&[Receipt { root, ..Receipt::default() }]),
            )
            .is_ok()
        };
        assert_eq!([None, Some(B256::ZERO.into())].map(passes), [true, false]);
    }
}
