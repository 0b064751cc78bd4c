//! The dialer's side of the RLPx handshake.

use alloy_primitives::{B256, Keccak256, keccak256};
use alloy_rlp::{Encodable, Rlp};
use secp256k1::{Message, PublicKey, SecretKey, ecdsa::RecoverableSignature};

use super::{ProtocolError, ecies, enode, next_item};

const VERSION: u8 = 4;
/// EIP-8 asks for at least 100 bytes, so that the message cannot pass for the older format.
const PADDING: usize = 128;

/// The random values of one handshake.
pub struct Randomness {
    pub ephemeral_key: SecretKey,
    pub nonce: B256,
    pub envelope_key: SecretKey,
    pub envelope_iv: [u8; 16],
}

/// A handshake whose auth message is made, and whose ack is awaited.
pub struct Handshake {
    pub(super) key: SecretKey,
    pub(super) ephemeral_key: SecretKey,
    pub(super) nonce: B256,
    pub(super) auth: Vec<u8>,
}

impl Handshake {
    pub fn start(key: SecretKey, remote: &PublicKey, random: &Randomness) -> Handshake {
        let token = B256::new(ecies::agree(remote, &key)) ^ random.nonce;
        let signed = RecoverableSignature::sign_ecdsa_recoverable(
            Message::from_digest(token.0),
            &random.ephemeral_key,
        );
        let (recovery, compact) = signed.serialize_compact();
        let signature = [&compact[..], &[recovery.to_u8()]].concat();
        let fields: [&dyn Encodable; 4] =
            [&&signature[..], &enode::node_id(&key.public_key()), &random.nonce, &VERSION];
        let mut message = Vec::new();
        alloy_rlp::encode_list::<_, dyn Encodable>(&fields, &mut message);
        message.resize(message.len() + PADDING, 0);
        let auth = ecies::seal(message, remote, &random.envelope_key, &random.envelope_iv);
        Handshake { key, ephemeral_key: random.ephemeral_key, nonce: random.nonce, auth }
    }

    /// The bytes to send.
    pub fn auth(&self) -> &[u8] {
        &self.auth
    }

    /// Reads the ack, size prefix included.
    pub fn finish(self, ack: &[u8]) -> Result<Secrets, ProtocolError> {
        let message = ecies::open(ack, &self.key)?;
        let mut fields = Rlp::new(&message)?;
        let remote_ephemeral = enode::public_key(&next_item(&mut fields)?)?;
        let remote_nonce = next_item(&mut fields)?;
        let shared = ecies::agree(&remote_ephemeral, &self.ephemeral_key);
        Ok(Secrets::derive(shared, (self.nonce, &self.auth), (remote_nonce, ack)))
    }
}

/// The keys of a session, from the dialer's side.
pub struct Secrets {
    pub aes: B256,
    pub mac: B256,
    pub egress: Keccak256,
    pub ingress: Keccak256,
}

impl Secrets {
    /// Each side is its nonce and its handshake message as sent.
    pub fn derive(shared: [u8; 32], dialer: (B256, &[u8]), listener: (B256, &[u8])) -> Secrets {
        let mix = |with: B256| keccak256([shared, with.0].concat());
        let aes = mix(mix(keccak256([listener.0, dialer.0].concat())));
        let mac = mix(aes);
        let seed = |nonce: B256, message: &[u8]| {
            let mut state = Keccak256::new();
            state.update([&(mac ^ nonce)[..], message].concat());
            state
        };
        Secrets {
            aes,
            mac,
            egress: seed(listener.0, dialer.1),
            ingress: seed(dialer.0, listener.1),
        }
    }
}
