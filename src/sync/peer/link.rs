//! One RLPx connection over a byte stream.

use anyhow::{Context, Result, bail, ensure};
use bytes::BytesMut;
use secp256k1::{PublicKey, SecretKey};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::eth::devp2p::{
    ecies, enode,
    frame::{Codec, Message},
    handshake::{Handshake, Randomness},
    p2p::{self, DisconnectReason, Hello},
};
use crate::util::random;

/// A client that takes longer to read one message has stopped reading.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);

/// An encrypted stream of messages.
pub struct Link<S> {
    stream: S,
    codec: Codec,
    input: BytesMut,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Link<S> {
    pub fn new(stream: S, codec: Codec) -> Link<S> {
        Link { stream, codec, input: BytesMut::new() }
    }

    /// Runs the RLPx handshake as the dialer.
    pub async fn dial(mut stream: S, key: SecretKey, remote: &PublicKey) -> Result<Link<S>> {
        let randomness = Randomness {
            ephemeral_key: random::key()?,
            nonce: random::bytes::<32>()?.into(),
            envelope_key: random::key()?,
            envelope_iv: random::bytes()?,
        };
        let handshake = Handshake::start(key, remote, &randomness);
        stream.write_all(handshake.auth()).await?;
        let ack = read_envelope(&mut stream).await.context("no RLPx ack")?;
        Ok(Link::new(stream, Codec::new(handshake.finish(&ack)?)))
    }

    /// Exchanges Hello, and returns the other side's.
    pub async fn greet(&mut self, ours: &Hello, key: &SecretKey) -> Result<Hello> {
        self.send(&ours.encode(&enode::node_id(&key.public_key()))).await?;
        let message = self.receive().await?;
        if message.id == p2p::DISCONNECT {
            bail!("the client disconnected: {}", DisconnectReason::decode(&message.payload));
        }
        ensure!(message.id == p2p::HELLO, "message {:#x} came in place of Hello", message.id);
        let theirs = Hello::decode(&message.payload)?;
        if theirs.version >= p2p::VERSION {
            self.codec.enable_snappy();
        }
        Ok(theirs)
    }

    /// Must not be cancelled: half a frame cannot be resumed.
    pub async fn send(&mut self, message: &Message) -> Result<()> {
        let frame = self.codec.encode(message)?;
        let write = tokio::time::timeout(WRITE_TIMEOUT, self.stream.write_all(&frame));
        Ok(write.await.context("the client stopped reading")??)
    }

    /// Safe to cancel: what has arrived stays in the buffer.
    pub async fn receive(&mut self) -> Result<Message> {
        loop {
            if let Some(message) = self.codec.decode(&mut self.input)? {
                return Ok(message);
            }
            self.input.reserve(4096);
            ensure!(
                self.stream.read_buf(&mut self.input).await? > 0,
                "the client closed the connection"
            );
        }
    }
}

/// Reads one handshake message, size prefix included.
pub async fn read_envelope(stream: &mut (impl AsyncRead + Unpin)) -> std::io::Result<Vec<u8>> {
    let mut prefix = [0; ecies::PREFIX];
    stream.read_exact(&mut prefix).await?;
    let mut envelope = prefix.to_vec();
    envelope.resize(ecies::sealed_length(prefix), 0);
    stream.read_exact(&mut envelope[ecies::PREFIX..]).await?;
    Ok(envelope)
}
