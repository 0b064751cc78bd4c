//! The base protocol: Hello, Disconnect, Ping and Pong.

use alloy_primitives::B512;
use alloy_rlp::{Decodable, Encodable, Rlp, RlpEncodable};
use std::fmt;

use super::{ProtocolError, frame::Message, next_item};

pub const HELLO: u64 = 0;
pub const DISCONNECT: u64 = 1;
pub const PING: u64 = 2;
pub const PONG: u64 = 3;
/// The version that brought Snappy.
pub const VERSION: u64 = 5;
/// Real ones are under 2 KiB.
const MAX_HELLO: usize = 16 << 10;

/// A protocol that a node offers.
#[derive(Debug, Clone, PartialEq, Eq, RlpEncodable)]
pub struct Capability {
    pub name: String,
    pub version: u64,
}

impl Decodable for Capability {
    fn decode(input: &mut &[u8]) -> alloy_rlp::Result<Self> {
        let mut fields = alloy_rlp::Header::decode_bytes(input, true)?;
        Ok(Capability { name: String::decode(&mut fields)?, version: u64::decode(&mut fields)? })
    }
}

/// The part of Hello that matters to the peer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hello {
    pub version: u64,
    pub name: String,
    pub capabilities: Vec<Capability>,
}

impl Hello {
    /// The peer's own. It must not offer `snap`: a client could fetch state instead of executing.
    pub fn offering(eth_versions: &[u8]) -> Hello {
        let eth = |&version: &u8| Capability { name: "eth".into(), version: version.into() };
        Hello {
            version: VERSION,
            name: "wirex-peer/v0".into(),
            capabilities: eth_versions.iter().map(eth).collect(),
        }
    }

    pub fn encode(&self, id: &B512) -> Message {
        let listen_port = 0u16;
        let fields: [&dyn Encodable; 5] =
            [&self.version, &self.name, &self.capabilities, &listen_port, id];
        let mut payload = Vec::new();
        alloy_rlp::encode_list::<_, dyn Encodable>(&fields, &mut payload);
        Message { id: HELLO, payload }
    }

    pub fn decode(payload: &[u8]) -> Result<Hello, ProtocolError> {
        if payload.len() > MAX_HELLO {
            return Err(ProtocolError::TooLarge { size: payload.len(), limit: MAX_HELLO });
        }
        let fields = &mut Rlp::new(payload)?;
        Ok(Hello {
            version: next_item(fields)?,
            name: next_item(fields)?,
            capabilities: next_item(fields)?,
        })
    }

    /// The highest of `ours` that this Hello offers too.
    pub fn shared_eth_version(&self, ours: &[u8]) -> Option<u8> {
        let offers = |version: u8| {
            self.capabilities.iter().any(|it| it.name == "eth" && it.version == u64::from(version))
        };
        ours.iter().copied().filter(|&version| offers(version)).max()
    }

    /// The capabilities, as `eth/69, snap/1`.
    pub fn offer(&self) -> String {
        let names =
            self.capabilities.iter().map(|it| format!("{}/{}", it.name.escape_debug(), it.version));
        names.collect::<Vec<_>>().join(", ")
    }
}

/// The reason in a Disconnect, if it gave one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DisconnectReason(pub Option<u64>);

impl DisconnectReason {
    /// Clients send it bare or in a list, and some write 0 as a zero byte.
    pub fn decode(payload: &[u8]) -> DisconnectReason {
        let mut item = alloy_rlp::Header::decode_bytes(&mut &*payload, true).unwrap_or(payload);
        DisconnectReason(if item == [0] { Some(0) } else { u64::decode(&mut item).ok() })
    }
}

impl fmt::Display for DisconnectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(code) = self.0 else { return f.write_str("no reason given") };
        let name = match code {
            0 => "requested",
            1 => "TCP error",
            2 => "protocol breach",
            3 => "useless peer",
            4 => "too many peers",
            5 => "already connected",
            6 => "incompatible version",
            7 => "null identity",
            8 => "client quitting",
            9 => "unexpected identity",
            10 => "connected to itself",
            11 => "ping timeout",
            16 => "subprotocol error",
            _ => "unknown reason",
        };
        write!(f, "{name} ({code})")
    }
}
