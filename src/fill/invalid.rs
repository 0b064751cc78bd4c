//! Makes a valid block invalid by the changes that its scenario states.

use alloy_primitives::keccak256;
use serde_saphyr::Spanned;

use super::{
    accounts::Accounts,
    draft::Built,
    mistake::{Mistake, require},
    scalar::Small,
    scenario::{Invalid, TransactionChange},
};

/// The header follows a changed body or list, so that the change is the block's only fault.
pub fn spoil(
    block: &mut Built,
    invalid: &Spanned<Invalid>,
    accounts: &Accounts,
) -> Result<(), Mistake> {
    let valid_hash = block.hash();
    if let Some(change) = &invalid.value.transaction {
        change_transaction(block, change)?;
    }
    if let Some(change) = &invalid.value.bal {
        let Some(bal) = &block.bal else {
            return Err(Mistake::at(change, "this block has no access list; use Amsterdam"));
        };
        let address = accounts.address(&change.value.account)?;
        let bal = change.value.apply(address, bal).map_err(|why| Mistake::at(change, why))?;
        block.header.block_access_list_hash = Some(keccak256(&bal));
        block.bal = Some(bal);
    }
    for (&field, change) in &invalid.value.header {
        block.header =
            change.value.apply(field, &block.header).map_err(|why| Mistake::at(change, why))?;
    }
    require!(
        block.hash() != valid_hash,
        invalid,
        "the block is still the valid one; state a change under `header`, `transaction` or `bal`"
    );
    Ok(())
}

fn change_transaction(
    block: &mut Built,
    place: &Spanned<TransactionChange>,
) -> Result<(), Mistake> {
    let change = &place.value;
    let index = usize::try_from(change.index.0).unwrap_or(usize::MAX);
    let Some(signed) = block.body.transactions.get_mut(index) else {
        let message = format!("the block has no transaction {index}; `index` counts from 0");
        return Err(Mistake::at(place, message));
    };
    let mut changed = signed.unsigned.clone();
    changed.nonce = change.nonce.map_or(changed.nonce, |nonce| nonce.0);
    changed.gas = change.gas.map_or(changed.gas, |gas| gas.0);
    changed.value = change.value.map_or(changed.value, |value| value.0);
    changed.max_fee = change.max_fee.map_or(changed.max_fee, |fee| fee.0);
    changed.chain_id = change.chain_id.map(|id| id.0).or(changed.chain_id);
    let kept =
        |count: Option<Small>| count.and_then(|it| it.0.try_into().ok()).unwrap_or(usize::MAX);
    changed.blob_hashes.truncate(kept(change.blobs));
    changed.authorizations.truncate(kept(change.authorizations));
    if let Some(version) = change.blob_hash_version {
        let Ok(version) = u8::try_from(version.0) else {
            return Err(Mistake::at(place, "`blob_hash_version` is one byte; use 0 to 255"));
        };
        changed.blob_hashes.iter_mut().for_each(|hash| hash[0] = version);
    }
    *signed = changed.sign(change.signature);
    block.header.transactions_trie = block.body.transactions_root();
    Ok(())
}
