//! RLPx frames: encryption, the running MACs and Snappy.

use aes::{
    Aes256,
    cipher::{BlockCipherEncrypt, KeyInit},
};
use alloy_primitives::{B128, Keccak256};
use alloy_rlp::{Decodable, Encodable};
use bytes::{Buf, BytesMut};
use ctr::cipher::{KeyIvInit, StreamCipher};

use super::{ProtocolError, handshake::Secrets};

/// The largest message, on the wire or inflated: what a frame's 24-bit size can count.
pub const MAX_MESSAGE: usize = (1 << 24) - 1;
const BLOCK: usize = 16;
/// `[0, 0]`: the capability and context IDs, which nothing uses.
const HEADER_DATA: [u8; 3] = [0xc2, 0x80, 0x80];

/// A message ID with its RLP payload.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub id: u64,
    pub payload: Vec<u8>,
}

/// The cipher and the MAC of one direction.
struct Direction {
    cipher: ctr::Ctr128BE<Aes256>,
    mac_cipher: Aes256,
    mac: Keccak256,
}

impl Direction {
    fn digest(&self) -> B128 {
        B128::from_slice(&self.mac.clone().finalize()[..BLOCK])
    }

    fn absorb(&mut self, digest: B128, seed: B128) -> B128 {
        let mut encrypted = digest.0.into();
        self.mac_cipher.encrypt_block(&mut encrypted);
        self.mac.update(B128::new(encrypted.into()) ^ seed);
        self.digest()
    }

    fn header_mac(&mut self, ciphertext: &[u8]) -> B128 {
        self.absorb(self.digest(), B128::from_slice(ciphertext))
    }

    fn frame_mac(&mut self, ciphertext: &[u8]) -> B128 {
        self.mac.update(ciphertext);
        let digest = self.digest();
        self.absorb(digest, digest)
    }
}

/// Turns messages into frames and back. After an error the connection is unusable.
pub struct Codec {
    egress: Direction,
    ingress: Direction,
    /// The size of the frame whose header has been read.
    awaited: Option<usize>,
    snappy: bool,
}

impl Codec {
    pub fn new(secrets: Secrets) -> Codec {
        let direction = |mac| Direction {
            cipher: ctr::Ctr128BE::new(&secrets.aes.0.into(), &[0; BLOCK].into()),
            mac_cipher: Aes256::new(&secrets.mac.0.into()),
            mac,
        };
        Codec {
            egress: direction(secrets.egress),
            ingress: direction(secrets.ingress),
            awaited: None,
            snappy: false,
        }
    }

    /// Compresses every later payload, in both directions.
    pub fn enable_snappy(&mut self) {
        self.snappy = true;
    }

    pub fn encode(&mut self, message: &Message) -> Result<Vec<u8>, ProtocolError> {
        let compressed = self
            .snappy
            .then(|| snap::raw::Encoder::new().compress_vec(&message.payload))
            .transpose()?;
        let payload = compressed.as_ref().unwrap_or(&message.payload);
        let size = within_limit(message.id.length() + payload.len())?;

        let mut out = Vec::with_capacity(size + 4 * BLOCK);
        out.extend_from_slice(&(size as u32).to_be_bytes()[1..]);
        out.extend_from_slice(&HEADER_DATA);
        out.resize(BLOCK, 0);
        self.egress.cipher.apply_keystream(&mut out);
        let mac = self.egress.header_mac(&out);
        out.extend_from_slice(mac.as_slice());

        message.id.encode(&mut out);
        out.extend_from_slice(payload);
        out.resize(out.len().next_multiple_of(BLOCK), 0);
        self.egress.cipher.apply_keystream(&mut out[2 * BLOCK..]);
        let mac = self.egress.frame_mac(&out[2 * BLOCK..]);
        out.extend_from_slice(mac.as_slice());
        Ok(out)
    }

    /// Takes one message off the front of `input`, if it has all arrived.
    pub fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Message>, ProtocolError> {
        if self.awaited.is_none() && input.len() >= 2 * BLOCK {
            let header = self.open(input, BLOCK, Direction::header_mac, "a frame header")?;
            self.awaited = Some(header.as_ref().get_uint(3) as usize);
        }
        let Some(size) =
            self.awaited.take_if(|size| input.len() >= size.next_multiple_of(BLOCK) + BLOCK)
        else {
            return Ok(None);
        };
        let frame =
            self.open(input, size.next_multiple_of(BLOCK), Direction::frame_mac, "a frame")?;
        let mut payload = &frame[..size];
        let id = u64::decode(&mut payload)?;
        if !self.snappy {
            return Ok(Some(Message { id, payload: payload.to_vec() }));
        }
        within_limit(snap::raw::decompress_len(payload)?)?;
        Ok(Some(Message { id, payload: snap::raw::Decoder::new().decompress_vec(payload)? }))
    }

    /// Takes `length` bytes and their MAC off `input`, and decrypts them.
    fn open(
        &mut self,
        input: &mut BytesMut,
        length: usize,
        mac: fn(&mut Direction, &[u8]) -> B128,
        what: &'static str,
    ) -> Result<BytesMut, ProtocolError> {
        let mut data = input.split_to(length);
        if mac(&mut self.ingress, &data)[..] != input.split_to(BLOCK) {
            return Err(ProtocolError::BadMac(what));
        }
        self.ingress.cipher.apply_keystream(&mut data);
        Ok(data)
    }
}

fn within_limit(size: usize) -> Result<usize, ProtocolError> {
    if size > MAX_MESSAGE {
        Err(ProtocolError::TooLarge { size, limit: MAX_MESSAGE })
    } else {
        Ok(size)
    }
}
