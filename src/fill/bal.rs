//! Block access lists (EIP-7928), and stated changes to them.

use alloy_primitives::{Address, Bytes, U256};
use alloy_rlp::{RlpDecodable, RlpEncodable};
use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_saphyr::Spanned;
use std::collections::BTreeMap;

use super::scalar::{Name, Number};

/// A change to the entry of one account.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BalChange {
    pub account: Spanned<Name>,
    entry: Option<Presence>,
    balance: Option<Number>,
    nonce: Option<Number>,
    #[serde(default)]
    storage: BTreeMap<Number, Number>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Presence {
    Absent,
    Added,
}

#[derive(Default, RlpEncodable, RlpDecodable)]
struct AccountChanges {
    address: Address,
    storage_writes: Vec<SlotWrites>,
    storage_reads: Vec<U256>,
    balances: Vec<Write>,
    nonces: Vec<Write>,
    codes: Vec<CodeWrite>,
}

#[derive(RlpEncodable, RlpDecodable)]
struct SlotWrites {
    slot: U256,
    writes: Vec<Write>,
}

#[derive(RlpEncodable, RlpDecodable)]
struct Write {
    index: u64,
    value: U256,
}

#[derive(RlpEncodable, RlpDecodable)]
struct CodeWrite {
    index: u64,
    code: Bytes,
}

fn decode(bal: &[u8]) -> Result<Vec<AccountChanges>> {
    alloy_rlp::decode_exact(bal).context("cannot read the transition tool's block access list")
}

/// The least gas limit that a block with this list may have.
pub fn min_gas_limit(bal: &[u8]) -> Result<u64> {
    const GAS_PER_ITEM: u64 = 2000;
    let items = |entry: &AccountChanges| 1 + entry.storage_writes.len() + entry.storage_reads.len();
    Ok(decode(bal)?.iter().map(items).sum::<usize>() as u64 * GAS_PER_ITEM)
}

impl BalChange {
    pub fn apply(&self, address: Address, bal: &[u8]) -> Result<Bytes> {
        let mut entries = decode(bal)?;
        let place = entries.binary_search_by_key(&address, |entry| entry.address);
        let sets_values = self.balance.or(self.nonce).is_some() || !self.storage.is_empty();
        match (self.entry, place) {
            (Some(_), _) if sets_values => bail!("`entry` stands alone; remove it or the values"),
            (Some(Presence::Added), Err(at)) => {
                entries.insert(at, AccountChanges { address, ..AccountChanges::default() });
            }
            (Some(Presence::Added), Ok(_)) => {
                bail!("the list has this account already; add one that the block does not touch")
            }
            (_, Err(_)) => bail!("the list lacks this account; name one that the block touches"),
            (Some(Presence::Absent), Ok(at)) => drop(entries.remove(at)),
            (None, Ok(at)) => self.set_values(&mut entries[at])?,
        }
        Ok(alloy_rlp::encode(entries).into())
    }

    fn set_values(&self, entry: &mut AccountChanges) -> Result<()> {
        let set_last = |last: Option<&mut Write>, value: Number, what: &str| {
            last.map(|write| write.value = value.0).with_context(|| {
                format!("the block does not write this {what}; change a value that it writes")
            })
        };
        if let Some(balance) = self.balance {
            set_last(entry.balances.last_mut(), balance, "balance")?;
        }
        if let Some(nonce) = self.nonce {
            set_last(entry.nonces.last_mut(), nonce, "nonce")?;
        }
        self.storage.iter().try_for_each(|(slot, &value)| {
            let written = entry.storage_writes.iter_mut().find(|written| written.slot == slot.0);
            set_last(written.and_then(|written| written.writes.last_mut()), value, "slot")
        })
    }
}
