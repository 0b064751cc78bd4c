//! Completes the transactions of a block: types, nonces, gas and fees that were left unsaid.

use alloy_primitives::{Address, B256, Bytes, TxKind, U256, hex, keccak256};
use serde_saphyr::Spanned;
use std::collections::{BTreeSet, HashMap};

use super::{
    accounts::{Accounts, DEFAULT_SENDER},
    mistake::{Mistake, require},
    scalar::GWEI,
    scenario::{AuthorizationSpec, BlockSpec, TransactionSpec},
    transaction::{Access, Authorization, Signed, Transaction, TransactionType},
};
use crate::corpus::fixture::alloc::Alloc;
use crate::eth::fork::{Feature, Fork};

/// Enough for a small contract or a request at Amsterdam's prices for new state.
const DEFAULT_GAS: u64 = 2_000_000;
const DEFAULT_MAX_FEE: u64 = 10 * GWEI;
const MAX_BLOBS: u64 = 64;

/// The accounts whose nonces a block's transactions use. [`Sender`] reports unknown names.
pub fn signers(block: &BlockSpec, accounts: &Accounts) -> Vec<Address> {
    let names = block.transactions.iter().flat_map(|place| {
        let spec = &place.value;
        let from = spec.from.as_ref().map_or(DEFAULT_SENDER, |name| &name.value.0);
        let others = spec.authorizations.iter().flatten().map(|it| &*it.signer.value.0);
        others.chain([from]).filter_map(move |name| accounts.signer(name, place).ok())
    });
    names.map(|signer| signer.address).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Signs the transactions of one block, in order.
pub struct Sender<'a> {
    accounts: &'a mut Accounts,
    state: &'a Alloc,
    fork: Fork,
    chain_id: u64,
    nonces: HashMap<Address, u64>,
}

impl<'a> Sender<'a> {
    pub fn new(accounts: &'a mut Accounts, state: &'a Alloc, fork: Fork, chain_id: u64) -> Self {
        Sender { accounts, state, fork, chain_id, nonces: HashMap::new() }
    }

    pub fn sign(&mut self, place: &Spanned<TransactionSpec>) -> Result<Signed, Mistake> {
        let spec = &place.value;
        let kind = self.kind(place)?;
        let sender = match &spec.from {
            Some(name) => self.accounts.signer(&name.value.0, name)?,
            None => self.accounts.signer(DEFAULT_SENDER, place)?,
        };
        let nonce = spec.nonce.map_or(*self.next_nonce(sender.address), |nonce| nonce.0);
        *self.next_nonce(sender.address) = nonce.saturating_add(1);
        let (to, data) = self.destination(place, sender.address.create(nonce))?;
        let blobs = spec.blobs.map_or(u64::from(kind == TransactionType::Blob), |count| count.0);
        require!(blobs <= MAX_BLOBS, place, "no block holds {blobs} blobs; use a few");
        let access_list = spec.access_list.iter().flat_map(|list| &list.0).map(|(name, slots)| {
            let storage_keys = slots.iter().map(|slot| slot.0.into()).collect();
            Ok(Access { address: self.accounts.address_at(name, place)?, storage_keys })
        });
        let access_list = access_list.collect::<Result<_, _>>()?;
        let authorizations = spec.authorizations.iter().flatten().map(|it| self.authorize(it));
        let authorizations = authorizations.collect::<Result<_, _>>()?;
        let default_fee = U256::from(DEFAULT_MAX_FEE);
        let transaction = Transaction {
            kind,
            sender,
            chain_id: self.fork.has(Feature::ReplayProtection).then_some(self.chain_id),
            nonce,
            priority_fee: spec.priority_fee.map_or(U256::ONE, |fee| fee.0),
            max_fee: spec.gas_price.or(spec.max_fee).map_or(default_fee, |fee| fee.0),
            gas: spec.gas.map_or(DEFAULT_GAS, |gas| gas.0),
            to,
            value: spec.value.0,
            data,
            access_list,
            max_blob_fee: spec.max_blob_fee.map_or(default_fee, |fee| fee.0),
            blob_hashes: (0..blobs).map(versioned_hash).collect(),
            authorizations,
        };
        Ok(transaction.sign(None))
    }

    /// The stated type, or else the most usual one that has all the given keys.
    fn kind(&self, place: &Spanned<TransactionSpec>) -> Result<TransactionType, Mistake> {
        use TransactionType::*;
        let spec = &place.value;
        let fits = |kind: &TransactionType| {
            (spec.gas_price.is_none() || *kind <= AccessList)
                && (spec.max_fee.or(spec.priority_fee).is_none() || *kind >= DynamicFee)
                && (spec.access_list.is_none() || *kind >= AccessList)
                && ((spec.blobs.is_none() && spec.max_blob_fee.is_none()) || *kind == Blob)
                && (spec.authorizations.is_none() || *kind == SetCode)
        };
        let usual = if self.fork.has(Feature::BaseFee) { DynamicFee } else { Legacy };
        let candidates = match spec.kind {
            Some(kind) => &[kind][..],
            None => &[usual, Legacy, AccessList, DynamicFee, Blob, SetCode],
        };
        candidates.iter().copied().find(fits).ok_or_else(|| {
            let hint = "`gas_price` is for types 0 and 1, `access_list` for 1 to 4, `max_fee` and \
                        `priority_fee` for 2 to 4, `blobs` for 3, `authorizations` for 4";
            Mistake::at(place, format!("these keys do not fit one type of transaction; {hint}"))
        })
    }

    fn destination(
        &mut self,
        place: &Spanned<TransactionSpec>,
        created: Address,
    ) -> Result<(TxKind, Bytes), Mistake> {
        let TransactionSpec { to, deploy, code, data, .. } = &place.value;
        let input = data.clone().unwrap_or_default().0;
        match (to, deploy, code) {
            (Some(to), None, None) => Ok((self.accounts.address(to)?.into(), input)),
            (None, Some(name), _) if code.is_some() != data.is_some() => {
                self.accounts.deployed(name, created)?;
                Ok((TxKind::Create, code.as_ref().map_or(input, |code| init_code(&code.0))))
            }
            _ => Err(Mistake::at(
                place,
                "this is neither a call nor a creation; write `to`, or else `deploy` with one of \
                 `code` and `data`",
            )),
        }
    }

    fn authorize(&mut self, spec: &AuthorizationSpec) -> Result<Authorization, Mistake> {
        let signer = self.accounts.signer(&spec.signer.value.0, &spec.signer)?;
        let next = self.next_nonce(signer.address);
        let nonce = spec.nonce.map_or(*next, |nonce| nonce.0);
        // Clients pass over an authorization with any other nonce.
        *next = next.saturating_add(u64::from(nonce == *next));
        Ok(Authorization::new(
            &signer,
            self.chain_id,
            self.accounts.address(&spec.delegate)?,
            nonce,
        ))
    }

    fn next_nonce(&mut self, address: Address) -> &mut u64 {
        let stored = self.state.get(&address).map_or(0, |account| account.nonce.saturated());
        self.nonces.entry(address).or_insert(stored)
    }
}

/// A program that returns `code`, on every fork.
fn init_code(code: &[u8]) -> Bytes {
    // PUSH4 length, DUP1, PUSH1 14, PUSH1 0, CODECOPY, PUSH1 0, RETURN: 14 bytes.
    let length = u32::try_from(code.len()).unwrap_or(u32::MAX).to_be_bytes();
    [&hex!("63")[..], &length, &hex!("80 600e 6000 39 6000 f3"), code].concat().into()
}

/// Blocks carry only the hashes of blobs, so any with the right version will do.
fn versioned_hash(index: u64) -> B256 {
    let mut hash = keccak256(index.to_be_bytes());
    hash[0] = 1;
    hash
}
