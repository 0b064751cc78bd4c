//! A devp2p port in front of geth's own that decrypts, so that it can change what geth serves.

use alloy_rlp::{EMPTY_STRING_CODE, decode_exact, encode};
use anyhow::{Context, Result};
use secp256k1::SecretKey;
use std::{net::Ipv4Addr, sync::Arc};
use tokio::net::TcpStream;
use wirex::eth::{
    devp2p::{
        enode::Enode,
        eth::{self, GET_BALS, GET_BODIES, GET_HEADERS, GET_RECEIPTS},
        frame::{Codec, Message},
        p2p::Hello,
    },
    rlp,
};
use wirex::sync::peer::link::Link;

use crate::{
    fault::{
        Fault::{self, *},
        Faults,
    },
    front::listen,
    wire::answer_auth,
};

pub const FAULTS: [Fault; 10] = [
    ServesNoHeaders,
    ServesWrongHeaders,
    ServesOnlyUpwards,
    ServesWrongBodies,
    ServesWrongReceipts,
    ServesOldReceipts,
    IgnoresReceiptIndex,
    PagesReceipts,
    ServesWrongBals,
    WithholdsBals,
];

pub async fn serve(geth: Enode, key: SecretKey, faults: Arc<Faults>) -> Result<()> {
    let (mut stream, _) = listen("WIREX_P2P_PORT", false).await?.accept().await?;
    stream.set_nodelay(true)?;
    let codec = Codec::new(answer_auth(&mut stream, &key).await?);
    let mut peer = Link::new(stream, codec);
    let offered = peer.greet(&Hello::offering(&eth::ALL_VERSIONS), &key).await?;
    let version = offered.shared_eth_version(&eth::ALL_VERSIONS).context("no eth version")?;
    let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, geth.port)).await?;
    stream.set_nodelay(true)?;
    let mut geth = Link::dial(stream, key, &geth.key).await?;
    geth.greet(&Hello::offering(&[version]), &key).await?;
    loop {
        tokio::select! {
            message = peer.receive() => geth.send(&change(message?, faults.active())).await?,
            message = geth.receive() => peer.send(&change(message?, faults.active())).await?,
        }
    }
}

fn parts(list: &[u8]) -> Vec<Vec<u8>> {
    rlp::items(list).unwrap_or_default().into_iter().map(<[u8]>::to_vec).collect()
}

/// Replaces the first `from` in the first item, if it has one.
fn replace_in_first(items: &mut [Vec<u8>], from: &[u8], to: u8) {
    let Some(first) = items.first_mut() else { return };
    if let Some(at) = first.windows(from.len()).position(|window| window == from) {
        first[at + from.len() - 1] = to;
    }
}

/// Changes a request of the peer, or a response of geth. The peer's request IDs are small, and
/// geth's are random.
fn change(message: Message, faults: &[Fault]) -> Message {
    let mut fields = parts(&message.payload);
    let is_the_peers = fields.first().is_some_and(|id| decode_exact::<u16>(id).is_ok());
    if !is_the_peers || fields.len() < 2 {
        return message;
    }
    let last = fields.len() - 1;
    let mut items = parts(&fields[last]);
    let answers = |request: u64| message.id == request + 1;
    match faults[0] {
        ServesOnlyUpwards if message.id == GET_HEADERS => items[3] = encode(false),
        IgnoresReceiptIndex if message.id == GET_RECEIPTS => fields[1] = encode(0u8),
        ServesNoHeaders if answers(GET_HEADERS) => items.clear(),
        ServesWrongHeaders if answers(GET_HEADERS) => replace_in_first(&mut items, &[0x88, 0], 1),
        ServesWrongBodies if answers(GET_BODIES) => items[0] = vec![0xc2, 0xc1, 0xc0],
        // 21,000 gas becomes 21,001.
        ServesWrongReceipts if answers(GET_RECEIPTS) => {
            replace_in_first(&mut items, &[0x52, 0x08], 0x09)
        }
        ServesOldReceipts if answers(GET_RECEIPTS) => fields[1].clear(),
        PagesReceipts if answers(GET_RECEIPTS) && parts(&items[0]).len() > 1 => {
            items = vec![rlp::list(&parts(&items[0])[..1])];
            fields[1] = encode(true);
        }
        ServesWrongBals if answers(GET_BALS) => items.reverse(),
        WithholdsBals if answers(GET_BALS) => items.fill(vec![EMPTY_STRING_CODE]),
        _ => return message,
    }
    fields[last] = rlp::list(&items);
    Message { id: message.id, payload: rlp::list(&fields) }
}
