//! Checks the results that a scenario expects against those that execution gave.

use alloy_primitives::B256;
use serde::Deserialize;
use serde_saphyr::Spanned;
use std::{collections::BTreeMap, fmt::Display};

use super::{
    accounts::Accounts,
    mistake::{Mistake, require},
    scalar::Name,
    scenario::{Expectation, TransactionSpec},
    t8n::Receipt,
};
use crate::corpus::fixture::alloc::Alloc;

/// Whether a transaction runs to its end.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Status {
    succeeds: bool,
}

impl TryFrom<String> for Status {
    type Error = String;

    fn try_from(text: String) -> Result<Status, String> {
        match &*text.trim().to_ascii_lowercase() {
            "success" | "1" => Ok(Status { succeeds: true }),
            "failure" | "failed" | "revert" | "reverted" | "0" => Ok(Status { succeeds: false }),
            _ => Err(format!("`{text:.80}` is not a status; write `success` or `failure`")),
        }
    }
}

/// Checks a transaction's `status` and `logs`. Returns a warning if it fails without saying so.
pub fn receipt(
    place: &Spanned<TransactionSpec>,
    receipt: Option<&Receipt>,
    accounts: &Accounts,
) -> Result<Option<&'static str>, Mistake> {
    let TransactionSpec { status, logs, .. } = &place.value;
    let succeeds = receipt.and_then(|receipt| receipt.status).map(|status| !status.is_zero());
    if let Some(stated) = status {
        require!(
            succeeds.is_some(),
            stated,
            "the transition tool gives no status; remove `status`"
        );
        let actual = if stated.value.succeeds { "fails" } else { "succeeds" };
        require!(
            succeeds == Some(stated.value.succeeds),
            stated,
            "the transaction {actual}; correct it or its `status`"
        );
    }
    if let Some(stated) = logs {
        let written = receipt.and_then(|receipt| receipt.logs.as_deref()).unwrap_or_default();
        let counts = (written.len(), stated.value.len());
        require!(
            counts.0 == counts.1,
            stated,
            "the transaction writes {} log(s), not {}; correct it or its `logs`",
            counts.0,
            counts.1
        );
        for (log, expected) in written.iter().zip(&stated.value) {
            let address =
                expected.value.address.as_ref().map(|name| accounts.address(name)).transpose()?;
            let topics = expected
                .value
                .topics
                .as_ref()
                .map(|all| all.iter().map(|it| B256::from(it.0)).collect::<Vec<_>>());
            require!(
                address.is_none_or(|address| address == log.address)
                    && topics.is_none_or(|topics| topics == log.topics())
                    && expected.value.data.as_ref().is_none_or(|data| data.0 == log.data.data),
                expected,
                "the log has the address {}, the topics {:?} and the data {:.200}; correct the transaction or its `logs`",
                log.address,
                log.topics(),
                log.data.data.to_string()
            );
        }
    }
    let fails_unannounced = status.is_none() && succeeds == Some(false);
    Ok(fails_unannounced.then_some("the transaction fails; write `status: failure` if it should"))
}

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
