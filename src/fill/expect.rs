//! Checks the results that a scenario expects against the state that execution gave.

use serde_saphyr::Spanned;
use std::{collections::BTreeMap, fmt::Display};

use super::{
    accounts::Accounts,
    mistake::{Mistake, require},
    scalar::Name,
    scenario::Expectation,
};
use crate::corpus::fixture::genesis::Alloc;

pub fn check(
    expectations: &BTreeMap<Name, Spanned<Expectation>>,
    accounts: &Accounts,
    state: &Alloc,
) -> Result<(), Mistake> {
    for (name, place) in expectations {
        let account = state.get(&accounts.address_at(name, place)?).cloned().unwrap_or_default();
        let (Name(name), expected) = (name, &place.value);
        if let Some(balance) = &expected.balance {
            compare(balance, name, "balance", &balance.value.0, &account.balance.0)?;
        }
        if let Some(nonce) = &expected.nonce {
            compare(nonce, name, "nonce", &nonce.value.0, &account.nonce.0)?;
        }
        if let Some(code) = &expected.code {
            compare(code, name, "code", &code.value.0, &account.code)?;
        }
        for (&slot, value) in &expected.storage {
            let stored = account.storage.get(&slot.into()).copied().unwrap_or_default();
            compare(value, name, &format!("slot {}", slot.0), &value.value.0, &stored.0)?;
        }
    }
    Ok(())
}

fn compare<P, T: PartialEq + Display>(
    place: &Spanned<P>,
    name: &str,
    what: &str,
    expected: &T,
    actual: &T,
) -> Result<(), Mistake> {
    require!(
        expected == actual,
        place,
        "{what} of `{name}` is {actual} after the last valid block, not {expected}; correct the \
         blocks or the expected result"
    );
    Ok(())
}
