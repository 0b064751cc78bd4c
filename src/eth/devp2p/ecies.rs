//! The ECIES envelope of handshake messages, with EIP-8's size prefix.

use aes::Aes128;
use ctr::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, KeyInit, Mac};
use secp256k1::{PublicKey, SecretKey, ecdh};
use sha2::{Digest, Sha256};

use super::ProtocolError;

/// The length of the size prefix.
pub const PREFIX: usize = 2;
const KEY: usize = 65;
const IV: usize = 16;
const TAG: usize = 32;

/// ECDH as RLPx uses it: the bare x coordinate, unhashed.
pub fn agree(public: &PublicKey, secret: &SecretKey) -> [u8; 32] {
    let point = ecdh::shared_secret_point(public, secret);
    std::array::from_fn(|index| point[index])
}

/// The cipher, and the MAC that has yet to see the ciphertext and the prefix.
fn keys(
    public: &PublicKey,
    secret: &SecretKey,
    iv: &[u8; IV],
) -> (ctr::Ctr128BE<Aes128>, Hmac<Sha256>) {
    let stream = Sha256::new()
        .chain_update(1u32.to_be_bytes())
        .chain_update(agree(public, secret))
        .finalize();
    let cipher_key: [u8; 16] = std::array::from_fn(|index| stream[index]);
    let mac =
        Hmac::<Sha256>::new_from_slice(&Sha256::digest(&stream[16..])).expect("HMAC takes any key");
    (ctr::Ctr128BE::new(&cipher_key.into(), iv.into()), mac.chain_update(iv))
}

/// Encrypts a handshake message, which is far below the 64 KiB that the prefix can count.
pub fn seal(
    mut message: Vec<u8>,
    recipient: &PublicKey,
    one_time_key: &SecretKey,
    iv: &[u8; IV],
) -> Vec<u8> {
    let prefix = ((KEY + IV + message.len() + TAG) as u16).to_be_bytes();
    let (mut cipher, mac) = keys(recipient, one_time_key, iv);
    cipher.apply_keystream(&mut message);
    let tag = mac.chain_update(&message).chain_update(prefix).finalize().into_bytes();
    [&prefix[..], &one_time_key.public_key().serialize_uncompressed(), iv, &message, &tag].concat()
}

/// The length of the envelope that starts with `prefix`.
pub fn sealed_length(prefix: [u8; PREFIX]) -> usize {
    PREFIX + usize::from(u16::from_be_bytes(prefix))
}

/// Decrypts a whole envelope.
pub fn open(sealed: &[u8], secret: &SecretKey) -> Result<Vec<u8>, ProtocolError> {
    let split = || {
        let (prefix, rest) = sealed.split_first_chunk::<PREFIX>()?;
        let (key, rest) = rest.split_first_chunk::<KEY>()?;
        let (iv, rest) = rest.split_first_chunk::<IV>()?;
        let (ciphertext, tag) = rest.split_last_chunk::<TAG>()?;
        Some((prefix, key, iv, ciphertext, tag))
    };
    let (prefix, key, iv, ciphertext, tag) = split().ok_or(ProtocolError::ShortHandshake)?;
    let sender = PublicKey::from_slice(key).map_err(|_| ProtocolError::BadKey)?;
    let (mut cipher, mac) = keys(&sender, secret, iv);
    let verified = mac.chain_update(ciphertext).chain_update(prefix).verify_slice(tag);
    verified.map_err(|_| ProtocolError::BadMac("the handshake"))?;
    let mut message = ciphertext.to_vec();
    cipher.apply_keystream(&mut message);
    Ok(message)
}
