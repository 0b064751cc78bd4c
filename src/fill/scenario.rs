//! The keys of a scenario, as `docs/scenarios.md` lists them.

use serde::Deserialize;
use serde_saphyr::Spanned;
use std::collections::BTreeMap;

use super::{
    bal::BalChange,
    exception::Exceptions,
    expect::Status,
    header_change::{FieldChange, HeaderField},
    scalar::{ForkName, Hex, Name, Number, Small},
    transaction::{SignatureFlaw, TransactionType},
    yaml::{Words, unique_keys},
};
use crate::corpus::fixture::Format;

/// One YAML document. It gives a test for each of its forks.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub title: Spanned<String>,
    pub description: Option<String>,
    pub forks: Spanned<Words<ForkName>>,
    pub formats: Option<Words<Format>>,
    pub sync_targets: Option<bool>,
    #[serde(default)]
    pub genesis: GenesisSpec,
    #[serde(default, deserialize_with = "unique_keys")]
    pub accounts: BTreeMap<Name, Spanned<AccountSpec>>,
    pub blocks: Spanned<Vec<Spanned<BlockSpec>>>,
    #[serde(default)]
    pub steps: Vec<Spanned<StepSpec>>,
    #[serde(default, deserialize_with = "unique_keys")]
    pub expect: BTreeMap<Name, Spanned<Expectation>>,
}

impl Scenario {
    pub fn block_count(&self) -> u64 {
        self.blocks.value.iter().map(|block| block.value.count()).sum()
    }

    /// The title as test IDs carry it.
    pub fn name(&self) -> String {
        let title = self.title.value.to_lowercase();
        let words = title.split(|letter: char| !letter.is_alphanumeric());
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GenesisSpec {
    pub gas_limit: Option<Spanned<Small>>,
    pub base_fee: Option<Small>,
    pub excess_blob_gas: Option<Spanned<Small>>,
    pub chain_id: Option<Spanned<Small>>,
    #[serde(default, deserialize_with = "unique_keys")]
    pub blob_schedule: BTreeMap<Name, Spanned<BlobsSpec>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BlobsSpec {
    pub target: Small,
    pub max: Small,
    pub update_fraction: Option<Small>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AccountSpec {
    pub address: Option<Hex>,
    pub balance: Option<Number>,
    pub nonce: Small,
    pub code: Hex,
    #[serde(deserialize_with = "unique_keys")]
    pub storage: BTreeMap<Number, Number>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expectation {
    pub balance: Option<Spanned<Number>>,
    pub nonce: Option<Spanned<Number>>,
    pub code: Option<Spanned<Hex>>,
    #[serde(deserialize_with = "unique_keys")]
    pub storage: BTreeMap<Number, Spanned<Number>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BlockSpec {
    pub name: Option<Spanned<Name>>,
    pub parent: Option<Spanned<Name>>,
    pub repeat: Option<Spanned<Small>>,
    pub timestamp: Option<Spanned<Small>>,
    pub gas_limit: Option<Spanned<Small>>,
    pub coinbase: Option<Spanned<Name>>,
    pub extra_data: Option<Spanned<Hex>>,
    pub prev_randao: Number,
    pub beacon_root: Number,
    pub transactions: Vec<Spanned<TransactionSpec>>,
    pub withdrawals: Vec<Spanned<WithdrawalSpec>>,
    pub uncles: Vec<Spanned<UncleSpec>>,
    pub invalid: Option<Spanned<Invalid>>,
    pub sync_target: Option<bool>,
}

impl BlockSpec {
    /// How many blocks this entry stands for.
    pub fn count(&self) -> u64 {
        self.repeat.as_ref().map_or(1, |repeat| repeat.value.0)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TransactionSpec {
    #[serde(rename = "type")]
    pub kind: Option<TransactionType>,
    pub from: Option<Spanned<Name>>,
    pub to: Option<Spanned<Name>>,
    pub deploy: Option<Spanned<Name>>,
    pub code: Option<Hex>,
    pub data: Option<Hex>,
    pub value: Number,
    pub nonce: Option<Small>,
    pub gas: Option<Small>,
    pub gas_price: Option<Number>,
    pub max_fee: Option<Number>,
    pub priority_fee: Option<Number>,
    pub access_list: Option<AccessListSpec>,
    pub blobs: Option<Small>,
    pub max_blob_fee: Option<Number>,
    pub authorizations: Option<Vec<AuthorizationSpec>>,
    pub status: Option<Spanned<Status>>,
    pub logs: Option<Spanned<Vec<Spanned<LogSpec>>>>,
}

/// A log that a transaction must write. What is left out may be anything.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogSpec {
    pub address: Option<Spanned<Name>>,
    pub topics: Option<Vec<Number>>,
    pub data: Option<Hex>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StepSpec {
    pub head: Spanned<Name>,
    pub finalized: Option<Spanned<Name>>,
}

#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct AccessListSpec(
    #[serde(deserialize_with = "unique_keys")] pub BTreeMap<Name, Vec<Number>>,
);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AuthorizationSpec {
    pub signer: Spanned<Name>,
    pub delegate: Spanned<Name>,
    pub nonce: Option<Small>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WithdrawalSpec {
    pub to: Spanned<Name>,
    pub gwei: Small,
    #[serde(default)]
    pub validator: Small,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UncleSpec {
    pub coinbase: Spanned<Name>,
    pub depth: Option<Small>,
}

/// The change that makes a block invalid, and what clients must say to it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Invalid {
    pub exception: Exceptions,
    pub error_code: Option<i32>,
    #[serde(default, deserialize_with = "unique_keys")]
    pub header: BTreeMap<HeaderField, Spanned<FieldChange>>,
    pub transaction: Option<Spanned<TransactionChange>>,
    pub bal: Option<Spanned<BalChange>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TransactionChange {
    pub index: Small,
    pub nonce: Option<Small>,
    pub gas: Option<Small>,
    pub value: Option<Number>,
    pub max_fee: Option<Number>,
    pub chain_id: Option<Small>,
    /// How many of them are kept.
    pub blobs: Option<Small>,
    pub authorizations: Option<Small>,
    pub blob_hash_version: Option<Small>,
    pub signature: Option<SignatureFlaw>,
}
