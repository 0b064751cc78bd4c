//! The system's random source.

use anyhow::Result;
use secp256k1::SecretKey;

pub fn bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
    Ok(bytes)
}

pub fn key() -> Result<SecretKey> {
    Ok(SecretKey::from_secret_bytes(bytes()?)?)
}
