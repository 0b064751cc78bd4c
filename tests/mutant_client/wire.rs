//! The scripted client's side of devp2p.

use alloy_primitives::{B256, B512, Bytes, keccak256};
use alloy_rlp::{EMPTY_STRING_CODE, Encodable, encode};
use anyhow::{Context, Result, bail, ensure};
use secp256k1::{
    SecretKey,
    ecdsa::{RecoverableSignature, RecoveryId},
};
use std::io::Write;
use tokio::{io::AsyncWriteExt, net::TcpStream};
use wirex::corpus::fixture::rlp_blocks::{field, header_field};
use wirex::eth::{
    devp2p::{
        ecies, enode, eth,
        frame::{Codec, MAX_MESSAGE, Message},
        handshake::Secrets,
        p2p::{self, Hello},
    },
    rlp,
};
use wirex::sync::peer::link::{Link, read_envelope};
use wirex::util::random;

use crate::{
    call::Summary,
    fault::{Fault, Faults},
};

const HEADERS_PER_REQUEST: u64 = 192;
const FIRST_VERSION_WITH_BALS: u8 = 71;
/// How many fields a header has before Amsterdam, at most.
const FIELDS_BEFORE_BALS: usize = 21;
const USELESS_PEER: u8 = 3;

pub struct Connection {
    link: Link<TcpStream>,
    /// The same socket, for bytes that are no frame.
    raw: std::net::TcpStream,
    version: u8,
}

pub struct Fetched {
    /// The newest first.
    pub blocks: Vec<Summary>,
    pub has_bals: bool,
}

/// The listener's side of the RLPx handshake.
pub async fn answer_auth(stream: &mut TcpStream, key: &SecretKey) -> Result<Secrets> {
    let auth = read_envelope(stream).await?;
    let opened = ecies::open(&auth, key)?;
    let mut fields = alloy_rlp::Rlp::new(&opened)?;
    let signature: [u8; 65] = fields.get_next()?.context("no signature")?;
    let dialer = enode::public_key(&fields.get_next::<B512>()?.context("no key")?)?;
    let dialer_nonce: B256 = fields.get_next()?.context("no nonce")?;
    let token = B256::new(ecies::agree(&dialer, key)) ^ dialer_nonce;
    let recovery = RecoveryId::try_from(i32::from(signature[64]))?;
    let dialer_ephemeral = RecoverableSignature::from_compact(&signature[..64], recovery)?
        .recover_ecdsa(secp256k1::Message::from_digest(token.0))?;

    let (ephemeral, nonce) = (random::key()?, B256::new(random::bytes()?));
    let ack = list(&[&enode::node_id(&ephemeral.public_key()), &nonce, &4u8]);
    let ack = ecies::seal(ack, &dialer, &random::key()?, &random::bytes()?);
    stream.write_all(&ack).await?;
    let shared = ecies::agree(&dialer_ephemeral, &ephemeral);
    let theirs = Secrets::derive(shared, (dialer_nonce, &auth), (nonce, &ack));
    Ok(Secrets { egress: theirs.ingress, ingress: theirs.egress, ..theirs })
}

fn list(fields: &[&dyn Encodable]) -> Vec<u8> {
    rlp::list(&fields.iter().map(encode).collect::<Vec<_>>())
}

impl Connection {
    pub async fn accept(stream: TcpStream, key: &SecretKey, faults: &Faults) -> Result<Connection> {
        stream.set_nodelay(true)?;
        let raw = stream.into_std()?;
        let mut stream = TcpStream::from_std(raw.try_clone()?)?;
        let codec = Codec::new(answer_auth(&mut stream, key).await?);
        let mut link = Link::new(stream, codec);
        let ours = Hello { name: "mutant-client".into(), ..Hello::offering(&eth::ALL_VERSIONS) };
        let theirs = link.greet(&ours, key).await?;
        let version = theirs.shared_eth_version(&eth::ALL_VERSIONS).context("no eth version")?;
        // The peer's own Status is sure to match.
        let mut status = eth::Status::decode(&link.receive().await?.payload, version)?;
        status.network_id += u64::from(faults.has(Fault::HasAnotherNetworkId));
        link.send(&status.encode()).await?;
        Ok(Connection { link, raw, version })
    }

    /// Sends a request with these encoded fields, and returns the items of its response.
    async fn ask(&mut self, id: u64, fields: &[Vec<u8>]) -> Result<Vec<Bytes>> {
        let payload = rlp::list(&[&[encode(1u8)], fields].concat());
        self.link.send(&Message { id, payload }).await?;
        loop {
            let message = self.link.receive().await?;
            if message.id == id + 1 {
                let response = rlp::items(&message.payload)?;
                let items = rlp::items(response.last().context("an empty response")?)?;
                return Ok(items.into_iter().map(Bytes::copy_from_slice).collect());
            }
        }
    }

    async fn headers(&mut self, top: B256, amount: u64, skip: u64) -> Result<Vec<Bytes>> {
        let range = list(&[&top, &amount, &skip, &true]);
        self.ask(eth::GET_HEADERS, &[range]).await
    }

    /// Asks again for what did not fit into a response.
    async fn one_for_each(&mut self, id: u64, hashes: &[B256]) -> Result<Vec<Bytes>> {
        let mut all = Vec::new();
        while all.len() < hashes.len() {
            let items = self.ask(id, &[encode(hashes[all.len()..].to_vec())]).await?;
            ensure!(!items.is_empty(), "the peer has nothing for {}", hashes[all.len()]);
            all.extend(items);
        }
        Ok(all)
    }

    /// Downloads `top` and its ancestors, down to one that is known. `None` if the peer lacks one.
    pub async fn fetch(
        &mut self,
        top: B256,
        is_known: impl Fn(&B256) -> bool,
        faults: &Faults,
    ) -> Result<Option<Fetched>> {
        let (mut blocks, mut with_bals, mut wanted) = (Vec::new(), Vec::new(), top);
        while !is_known(&wanted) {
            let before = blocks.len();
            for header in self.headers(wanted, HEADERS_PER_REQUEST, 0).await? {
                if is_known(&wanted) || keccak256(&header) != wanted {
                    break;
                }
                let fields = rlp::items(&header)?;
                let block = Summary {
                    block_hash: wanted,
                    parent_hash: header_field(&fields, field::PARENT)?,
                    block_number: header_field(&fields, field::NUMBER)?,
                    state_root: header_field(&fields, field::STATE_ROOT)?,
                };
                if self.version >= FIRST_VERSION_WITH_BALS && fields.len() > FIELDS_BEFORE_BALS {
                    with_bals.push(wanted);
                }
                wanted = block.parent_hash;
                blocks.push(block);
            }
            if blocks.len() == before {
                return Ok(None);
            }
        }
        let bals = self.one_for_each(eth::GET_BALS, &with_bals).await?;
        let has_bals = bals.iter().any(|bal| bal[..] != [EMPTY_STRING_CODE]);
        if !has_bals && faults.has(Fault::HangsUpWithoutBals) {
            let payload = rlp::list(&[[USELESS_PEER]]);
            self.link.send(&Message { id: p2p::DISCONNECT, payload }).await?;
            bail!("dropped the peer");
        }
        if !faults.has(Fault::SkipsBodies) {
            let hashes: Vec<_> = blocks.iter().map(|block| block.block_hash).collect();
            if faults.has(Fault::ExpectsWholeResponses) {
                let bodies = self.ask(eth::GET_BODIES, &[encode(&hashes)]).await?;
                ensure!(bodies.len() == hashes.len(), "a short response");
            }
            for _ in 0..if faults.has(Fault::RefetchesBodies) { 40 } else { 1 } {
                self.one_for_each(eth::GET_BODIES, &hashes).await?;
            }
        }
        Ok(Some(Fetched { blocks, has_bals }))
    }

    /// The faults that come before the sync to `head`.
    pub async fn misbehave(&mut self, faults: &Faults, head: B256) -> Result<()> {
        for fault in faults.active() {
            match fault {
                Fault::AsksForReceipts => {
                    let receipts =
                        self.ask(eth::GET_RECEIPTS, &[encode(0u8), encode(vec![head])]).await?;
                    ensure!(receipts.is_empty(), "the peer served receipts");
                }
                Fault::AsksAbsurdly => {
                    let headers = self.headers(head, u64::MAX, u64::MAX).await?;
                    ensure!(headers.len() == 1, "the peer served {} headers", headers.len());
                    let bodies = self.ask(eth::GET_BODIES, &[encode(vec![head; 20_000])]).await?;
                    ensure!(bodies.len() <= 1024, "the peer served {} bodies", bodies.len());
                }
                Fault::SendsBadMac => self.raw.write_all(&[0; 32])?,
                Fault::SendsSnappyBomb => {
                    let payload = vec![0; MAX_MESSAGE + 1];
                    self.link.send(&Message { id: eth::GET_BODIES, payload }).await?;
                }
                Fault::SendsBrokenRequest => drop(self.ask(eth::GET_HEADERS, &[]).await?),
                _ => {}
            }
        }
        Ok(())
    }
}
