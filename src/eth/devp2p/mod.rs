//! RLPx and the eth protocol as bytes in, bytes out. Keys and nonces come in as arguments.

pub mod ecies;
pub mod enode;
pub mod eth;
pub mod frame;
pub mod handshake;
pub mod p2p;

/// Bytes from the client that break the protocol.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    #[error("bad MAC on {0}")]
    BadMac(&'static str),
    #[error("the handshake message is too short")]
    ShortHandshake,
    #[error("bad public key")]
    BadKey,
    #[error("a message of {size} bytes is over the limit of {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("bad Snappy data: {0}")]
    Snappy(#[from] snap::Error),
    #[error("bad RLP: {0}")]
    Rlp(#[from] alloy_rlp::Error),
}

/// The next item of a list that may go on after it, as EIP-8 allows.
fn next_item<T: alloy_rlp::Decodable>(list: &mut alloy_rlp::Rlp) -> alloy_rlp::Result<T> {
    list.get_next()?.ok_or(alloy_rlp::Error::InputTooShort)
}

#[cfg(test)]
mod tests;
