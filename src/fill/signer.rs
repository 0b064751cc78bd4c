//! Keys that follow from a name, so that every fill gives the same signatures.

use alloy_primitives::{Address, keccak256};
use secp256k1::SecretKey;

/// An account that can sign.
#[derive(Clone, Copy)]
pub struct Signer {
    pub address: Address,
    pub key: SecretKey,
}

impl Signer {
    pub fn named(name: &str) -> Signer {
        let mut seed = keccak256(name);
        let key = loop {
            match SecretKey::from_secret_bytes(seed.0) {
                Ok(key) => break key,
                Err(_) => seed = keccak256(seed),
            }
        };
        let public = key.public_key().serialize_uncompressed();
        Signer { address: Address::from_raw_public_key(&public[1..]), key }
    }
}
