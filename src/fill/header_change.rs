//! Stated changes to the fields of a header.

use alloy_primitives::U256;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::scalar::{Hex, Number};
use crate::eth::header::Header;

/// Written in snake case in scenarios, and serialized as the key of a fixture's header.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all(deserialize = "snake_case", serialize = "camelCase"))]
pub enum HeaderField {
    UncleHash,
    Coinbase,
    StateRoot,
    #[serde(rename(serialize = "transactionsTrie"))]
    TransactionsRoot,
    #[serde(rename(serialize = "receiptTrie"))]
    ReceiptsRoot,
    Bloom,
    Difficulty,
    Number,
    GasLimit,
    GasUsed,
    Timestamp,
    ExtraData,
    #[serde(rename(serialize = "mixHash"))]
    PrevRandao,
    Nonce,
    #[serde(rename(serialize = "baseFeePerGas"))]
    BaseFee,
    WithdrawalsRoot,
    BlobGasUsed,
    ExcessBlobGas,
    #[serde(rename(serialize = "parentBeaconBlockRoot"))]
    BeaconRoot,
    RequestsHash,
    #[serde(rename(serialize = "blockAccessListHash"))]
    BalHash,
    SlotNumber,
}

/// A new value, `plus N`, `minus N` or `absent`.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct FieldChange(String);

impl FieldChange {
    pub fn apply(&self, field: HeaderField, header: &Header) -> Result<Header> {
        let mut fields = json!(header);
        let value = &mut fields[json!(field).as_str().unwrap_or_default()];
        *value = self.changed(field, value.as_str())?;
        serde_json::from_value(fields).ok().context(
            "the field cannot take this value; keep to its width, and use `absent` only for the \
             fields that forks added",
        )
    }

    fn changed(&self, field: HeaderField, old: Option<&str>) -> Result<Value> {
        let text = self.0.trim().to_ascii_lowercase();
        if text == "absent" {
            return Ok(Value::Null);
        }
        if field == HeaderField::ExtraData {
            return Ok(json!(Hex::try_from(text).map_err(anyhow::Error::msg)?.0));
        }
        let number = |text: &str| Number::try_from(text.to_owned()).map_err(anyhow::Error::msg);
        let old_number = old.and_then(|old| old.parse::<U256>().ok());
        let new = if let Some(step) = text.strip_prefix("plus ") {
            let step = number(step)?.0;
            old_number.and_then(|old| old.checked_add(step))
        } else if let Some(step) = text.strip_prefix("minus ") {
            let step = number(step)?.0;
            old_number.and_then(|old| old.checked_sub(step))
        } else {
            Some(number(&text)?.0)
        };
        let new = new.context("the field is absent or leaves its range; write the new value")?;
        // Hashes need their full width, and numbers do not mind it.
        let width = old.map_or(64, |old| old.len() - "0x".len());
        Ok(format!("0x{:0>width$}", format!("{new:x}")).into())
    }
}
