//! The accounts that a scenario can name: their addresses, keys and first state.

use alloy_primitives::{Address, Bytes, U256, address};
use serde_saphyr::Spanned;
use std::collections::BTreeMap;

use super::{
    mistake::{Mistake, require},
    scalar::{ETHER, Name},
    scenario::{AccountSpec, Scenario},
    signer::Signer,
    system_contracts::SYSTEM_CONTRACTS,
};
use crate::corpus::fixture::alloc::{Account, Alloc};
use crate::eth::{fork::Network, header::Quantity};

/// The default coinbase, as in upstream's fixtures.
pub const MINER: Address = address!("2adc25665018aa1fe0e6bc666dac8fc2697ff9ba");
pub const DEFAULT_SENDER: &str = "alice";
/// In every genesis, so that scenarios which need no others share a group.
const FUNDED: [&str; 3] = [DEFAULT_SENDER, "bob", "carol"];
const DEFAULT_ETHER: u64 = 1000;

#[derive(Clone, Copy)]
enum Named {
    Keyed(Signer),
    Keyless(Address),
    Deployed(Address),
}

impl Named {
    fn address(self) -> Address {
        match self {
            Named::Keyed(Signer { address, .. })
            | Named::Keyless(address)
            | Named::Deployed(address) => address,
        }
    }
}

/// Accounts by name.
pub struct Accounts(BTreeMap<String, Named>);

impl Accounts {
    /// The built-in and the declared accounts, and the genesis state that they make.
    pub fn declare(scenario: &Scenario, network: Network) -> Result<(Accounts, Alloc), Mistake> {
        let mut names = BTreeMap::from([("miner".to_owned(), Named::Keyless(MINER))]);
        let mut alloc = Alloc::new();
        for name in FUNDED {
            let signer = Signer::named(name);
            names.insert(name.into(), Named::Keyed(signer));
            alloc.insert(signer.address, first_state(&AccountSpec::default()));
        }
        for contract in SYSTEM_CONTRACTS.iter().filter(|it| network.last.includes(it.since)) {
            names.insert(contract.name.into(), Named::Keyless(contract.address));
            let code = Bytes::from_static(contract.code);
            alloc.insert(contract.address, Account { nonce: 1.into(), code, ..Account::default() });
        }
        let mut declared = BTreeMap::new();
        for (Name(name), spec) in &scenario.accounts {
            require!(
                !name.starts_with("0x"),
                spec,
                "`{name:.80}` is not a name; choose a word, and put this under its `address`"
            );
            let entry = match &spec.value.address {
                Some(bytes) => Named::Keyless(Address::try_from(&bytes.0[..]).map_err(|_| {
                    Mistake::at(spec, "the address is not 20 bytes long; write 40 hex digits")
                })?),
                None => names.get(name).copied().unwrap_or(Named::Keyed(Signer::named(name))),
            };
            if let Some(other) = declared.insert(entry.address(), name) {
                let message = format!("`{name}` has the address of `{other}`; keep one of them");
                return Err(Mistake::at(spec, message));
            }
            names.insert(name.clone(), entry);
            alloc.insert(entry.address(), first_state(&spec.value));
        }
        // EIP-7523 bans empty accounts from the state.
        alloc.retain(|_, account| *account != Account::default());
        Ok((Accounts(names), alloc))
    }

    /// Names the contract that a transaction creates. A later creation may take the name over.
    pub fn deployed(&mut self, name: &Spanned<Name>, address: Address) -> Result<(), Mistake> {
        let Name(text) = &name.value;
        let earlier = self.0.insert(text.clone(), Named::Deployed(address));
        require!(
            matches!(earlier, None | Some(Named::Deployed(_))) && !text.starts_with("0x"),
            name,
            "`{text:.80}` is an account already; give the new contract a name of its own"
        );
        Ok(())
    }

    pub fn address(&self, name: &Spanned<Name>) -> Result<Address, Mistake> {
        self.address_at(&name.value, name)
    }

    /// Like [`Accounts::address`], for a name that has no line of its own.
    pub fn address_at<T>(&self, Name(name): &Name, place: &Spanned<T>) -> Result<Address, Mistake> {
        if name.starts_with("0x") {
            let hint = || format!("`{name:.80}` is not an address; write 40 hex digits");
            return name.parse().map_err(|_| Mistake::at(place, hint()));
        }
        self.entry(name, place).map(Named::address)
    }

    pub fn signer<T>(&self, name: &str, place: &Spanned<T>) -> Result<Signer, Mistake> {
        match self.entry(name, place)? {
            Named::Keyed(signer) => Ok(signer),
            _ => Err(Mistake::at(
                place,
                format!("`{name}` has no key; sign with an account declared without `address`"),
            )),
        }
    }

    fn entry<T>(&self, name: &str, place: &Spanned<T>) -> Result<Named, Mistake> {
        self.0.get(name).copied().ok_or_else(|| {
            let known: Vec<_> = self.0.keys().map(String::as_str).collect();
            let known = known.join(", ");
            let hint = format!("declare it under `accounts`, or use one of {known:.500}");
            Mistake::at(place, format!("unknown account `{name:.80}`; {hint}"))
        })
    }
}

fn first_state(spec: &AccountSpec) -> Account {
    let ether = if spec.code.0.is_empty() { DEFAULT_ETHER } else { 0 };
    let funds = Quantity(U256::from(ether) * U256::from(ETHER));
    let slots = spec.storage.iter().filter(|(_, value)| !value.0.is_zero());
    Account {
        nonce: spec.nonce.0.into(),
        balance: spec.balance.map_or(funds, Into::into),
        code: spec.code.0.clone(),
        storage: slots.map(|(&slot, &value)| (slot.into(), value.into())).collect(),
    }
}
