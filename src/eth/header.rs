//! Block headers under their fixture keys, wide and loose enough for invalid blocks.

use alloy_primitives::{Address, B64, B256, Bloom, Bytes, U256, hex, keccak256};
use alloy_rlp::{Encodable, RlpDecodableWrapper, RlpEncodableWrapper};
use alloy_trie::EMPTY_ROOT_HASH;
use serde::{Deserialize, Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::eth::{
    block::Block,
    fork::{Feature, Fork},
    rlp,
};

/// The hash of an empty RLP list: no uncles, or an empty block access list.
pub const EMPTY_LIST_HASH: B256 =
    alloy_primitives::b256!("1dcc4de8dec75d7aab85b567b6ccd41ad312451b948a7413f0a142fd40d49347");

/// A number, written as headers and accounts write it: hex, padded to whole bytes.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deserialize,
    RlpEncodableWrapper,
    RlpDecodableWrapper,
)]
pub struct Quantity(pub U256);

impl Quantity {
    /// The value, or `u64::MAX` if it is larger.
    pub fn saturated(self) -> u64 {
        self.0.saturating_to()
    }
}

impl From<u64> for Quantity {
    fn from(value: u64) -> Self {
        Quantity(U256::from(value))
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = self.0.to_be_bytes::<32>();
        serializer.serialize_str(&hex::encode_prefixed(&bytes[32 - self.0.byte_len().max(1)..]))
    }
}

/// A header, its fields in RLP order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(Default))]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub parent_hash: B256,
    pub uncle_hash: B256,
    pub coinbase: Address,
    pub state_root: B256,
    pub transactions_trie: B256,
    pub receipt_trie: B256,
    /// 256 bytes, or none under EIP-7668.
    pub bloom: Bytes,
    pub difficulty: Quantity,
    pub number: Quantity,
    pub gas_limit: Quantity,
    pub gas_used: Quantity,
    pub timestamp: Quantity,
    pub extra_data: Bytes,
    pub mix_hash: B256,
    pub nonce: B64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_fee_per_gas: Option<Quantity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withdrawals_root: Option<B256>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blob_gas_used: Option<Quantity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excess_blob_gas: Option<Quantity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_beacon_block_root: Option<B256>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests_hash: Option<B256>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_access_list_hash: Option<B256>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot_number: Option<Quantity>,
}

impl Header {
    /// A genesis header of `fork`, with the values that hold unless a fixture says otherwise.
    pub fn genesis(fork: Fork, state_root: B256) -> Header {
        let zero = Quantity::default();
        Header {
            parent_hash: B256::ZERO,
            uncle_hash: EMPTY_LIST_HASH,
            coinbase: Address::ZERO,
            state_root,
            transactions_trie: EMPTY_ROOT_HASH,
            receipt_trie: EMPTY_ROOT_HASH,
            bloom: Bloom::ZERO.0.into(),
            difficulty: zero,
            number: zero,
            gas_limit: zero,
            gas_used: zero,
            timestamp: zero,
            extra_data: [0].into(),
            mix_hash: B256::ZERO,
            nonce: B64::ZERO,
            base_fee_per_gas: fork.has(Feature::BaseFee).then_some(zero),
            withdrawals_root: fork.has(Feature::Withdrawals).then_some(EMPTY_ROOT_HASH),
            blob_gas_used: fork.has(Feature::BlobGas).then_some(zero),
            excess_blob_gas: fork.has(Feature::BlobGas).then_some(zero),
            parent_beacon_block_root: fork.has(Feature::BeaconRoot).then_some(B256::ZERO),
            requests_hash: fork.has(Feature::Requests).then(|| requests_hash::<Bytes>(&[])),
            block_access_list_hash: fork.has(Feature::BlockAccessLists).then_some(EMPTY_LIST_HASH),
            slot_number: fork.has(Feature::SlotNumber).then_some(zero),
        }
    }

    /// An absent field is left out even from the middle: tests remove single fields on purpose.
    pub fn encode(&self) -> Vec<u8> {
        fn optional<T: Encodable>(field: &Option<T>) -> Option<&dyn Encodable> {
            field.as_ref().map(|value| value as &dyn Encodable)
        }
        let always: [&dyn Encodable; 15] = [
            &self.parent_hash,
            &self.uncle_hash,
            &self.coinbase,
            &self.state_root,
            &self.transactions_trie,
            &self.receipt_trie,
            &self.bloom,
            &self.difficulty,
            &self.number,
            &self.gas_limit,
            &self.gas_used,
            &self.timestamp,
            &self.extra_data,
            &self.mix_hash,
            &self.nonce,
        ];
        let by_fork = [
            optional(&self.base_fee_per_gas),
            optional(&self.withdrawals_root),
            optional(&self.blob_gas_used),
            optional(&self.excess_blob_gas),
            optional(&self.parent_beacon_block_root),
            optional(&self.requests_hash),
            optional(&self.block_access_list_hash),
            optional(&self.slot_number),
        ];
        let fields = always.into_iter().chain(by_fork.into_iter().flatten());
        let mut out = rlp::open_list(fields.clone().map(Encodable::length).sum());
        fields.for_each(|field| field.encode(&mut out));
        out
    }

    /// Joins the header with an encoded body.
    pub fn to_block(&self, body: bytes::Bytes, bal: Option<bytes::Bytes>) -> Block {
        let header = self.encode();
        Block {
            hash: keccak256(&header),
            parent: self.parent_hash,
            number: self.number.saturated(),
            timestamp: self.timestamp.saturated(),
            difficulty: self.difficulty.0,
            state_root: self.state_root,
            header: header.into(),
            body,
            bal,
        }
    }
}

/// A header as fixtures write it, with the hash that it declares.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SealedHeader {
    #[serde(flatten)]
    pub header: Header,
    pub hash: B256,
}

/// The EIP-7685 commitment to execution requests, in the order given.
pub fn requests_hash<T: AsRef<[u8]>>(requests: &[T]) -> B256 {
    let digests = requests.iter().map(Sha256::digest);
    B256::new(digests.fold(Sha256::new(), Sha256::chain_update).finalize().into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloy_primitives::b256;

    #[test]
    fn mainnet_genesis_has_its_hash() {
        let header = Header {
            uncle_hash: EMPTY_LIST_HASH,
            state_root: b256!("d7f8974fb5ac78d9ac099b9ad5018bedc2ce0a72dad1827a1709da30580f0544"),
            transactions_trie: EMPTY_ROOT_HASH,
            receipt_trie: EMPTY_ROOT_HASH,
            bloom: Bloom::ZERO.0.into(),
            difficulty: 0x4_0000_0000.into(),
            gas_limit: 5000.into(),
            extra_data: hex!("11bbe8db4e347b4e8c937c1c8370e4b5ed33adb3db69cbdb7a38e1e50b1b82fa")
                .into(),
            nonce: 0x42u64.into(),
            ..Header::default()
        };
        assert_eq!(
            keccak256(header.encode()),
            b256!("d4e56740f876aef8c010b86a40d5f56745a118d0906a34e69aec8c0db1cb8fa3")
        );
    }

    #[test]
    fn a_missing_field_leaves_no_gap() {
        let encoded = Header { excess_blob_gas: Some(7.into()), ..Header::default() }.encode();
        assert_eq!(rlp::items(&encoded).unwrap()[15..], [[7]]);
    }

    #[test]
    fn an_empty_bloom_is_an_empty_string() {
        let mut json = serde_json::json!(Header::genesis(Fork::Bogota, B256::ZERO));
        json["bloom"] = "0x".into();
        let encoded = serde_json::from_value::<Header>(json).unwrap().encode();
        assert_eq!(rlp::items(&encoded).unwrap()[6], [0x80]);
    }

    #[test]
    fn quantities_are_padded_to_whole_bytes() {
        let written = serde_json::to_string(&[0, 7, 0x727].map(Quantity::from)).unwrap();
        assert_eq!(written, r#"["0x00","0x07","0x0727"]"#);
    }
}
