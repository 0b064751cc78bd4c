//! Node IDs and `enode://` URLs.

use alloy_primitives::B512;
use anyhow::Context;
use secp256k1::PublicKey;

use super::ProtocolError;

/// A public key as RLPx writes it, without the leading tag.
pub fn node_id(key: &PublicKey) -> B512 {
    B512::from_slice(&key.serialize_uncompressed()[1..])
}

/// The key that a node ID stands for.
pub fn public_key(id: &B512) -> Result<PublicKey, ProtocolError> {
    PublicKey::from_slice(&[&[4], id.as_slice()].concat()).map_err(|_| ProtocolError::BadKey)
}

/// What a dial needs of an enode URL. Its host is ignored: a client in a container does not know
/// its address, and a client must not be able to point the simulator elsewhere.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Enode {
    pub key: PublicKey,
    pub port: u16,
}

impl std::str::FromStr for Enode {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> anyhow::Result<Enode> {
        let parse = || {
            let (id, address) =
                url.trim().trim_matches('"').strip_prefix("enode://")?.split_once('@')?;
            let (_, port) = address.split('?').next()?.rsplit_once(':')?;
            Some(Enode { key: public_key(&id.parse().ok()?).ok()?, port: port.parse().ok()? })
        };
        parse().with_context(|| format!("not an enode URL: {:.200}", url.trim()))
    }
}
