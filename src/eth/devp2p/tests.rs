//! Vectors are from EIP-8 and EIP-2481 (CC0).

use alloy_primitives::{B256, U256, b256, hex};
use bytes::BytesMut;
use proptest::{collection::vec, prelude::*};
use secp256k1::{
    SecretKey,
    ecdsa::{RecoverableSignature, RecoveryId},
};

use super::{
    ProtocolError, ecies,
    enode::{Enode, node_id},
    eth::{self, ForkId, HeaderRange, Origin, Query, Request, Status},
    frame::{Codec, MAX_MESSAGE, Message},
    handshake::{Handshake, Randomness, Secrets},
    p2p::{DisconnectReason, Hello},
};
use crate::eth::block::Block;

fn key(bytes: [u8; 32]) -> SecretKey {
    SecretKey::from_secret_bytes(bytes).unwrap()
}

fn vector(text: &str) -> Vec<u8> {
    hex::decode(text.trim()).unwrap()
}

/// Node A of EIP-8, having sent Auth₂.
fn node_a() -> Handshake {
    Handshake {
        key: key(hex!("49a7b37aa6f6645917e7b807e9d1c00d4fa71f18343b0d4122a4d2df64dd6fee")),
        ephemeral_key: key(hex!(
            "869d6ecf5211f1cc60418a13b9d870b22959d0c16f02bec714c960dd2298a32d"
        )),
        nonce: b256!("7e968bba13b6c50e2c4cd7f241cc0d64d1ac25c7f5952df231ac6a2bda8ee5d6"),
        auth: vector(include_str!("vectors/eip8-auth2.hex")),
    }
}

fn secrets() -> Secrets {
    node_a().finish(&vector(include_str!("vectors/eip8-ack2.hex"))).unwrap()
}

/// A sender, and the receiver of what it sends.
fn codecs(sender_compresses: bool, receiver_inflates: bool) -> (Codec, Codec) {
    let Secrets { aes, mac, egress, ingress } = secrets();
    let mut pair =
        (Codec::new(secrets()), Codec::new(Secrets { aes, mac, egress: ingress, ingress: egress }));
    for (codec, snappy) in [(&mut pair.0, sender_compresses), (&mut pair.1, receiver_inflates)] {
        if snappy {
            codec.enable_snappy();
        }
    }
    pair
}

fn request(id: u64, payload: &[u8], version: u8) -> alloy_rlp::Result<Option<Request>> {
    Request::decode(&Message { id, payload: payload.to_vec() }, version)
}

#[test]
fn eip8_acks_give_the_published_secrets() {
    for ack in [include_str!("vectors/eip8-ack2.hex"), include_str!("vectors/eip8-ack3.hex")] {
        let secrets = node_a().finish(&vector(ack)).unwrap();
        assert_eq!(
            secrets.aes,
            b256!("80e8632c05fed6fc2a13b0f8d31a3cf645366239170ea067065aba8e28bac487")
        );
        assert_eq!(
            secrets.mac,
            b256!("2ea74ec5dae199227dff1af715362700e989d889d7a493cb0639691efb8e5f98")
        );
        let mut egress = secrets.egress;
        egress.update("foo");
        assert_eq!(
            egress.finalize()[..],
            hex!("0c7ec6340062cc46f5e9f1e3cf86f8c8c403c5a0964f5df0ebd34a75ddc86db5")
        );
    }
}

#[test]
fn our_auth_has_the_content_of_eip8s() {
    let a = node_a();
    let b = key(hex!("b71c71a67e1177ad4e901695e1b4b9ee17ae16c6668d313eac2f96dbcda3f291"));
    let random = Randomness {
        ephemeral_key: a.ephemeral_key,
        nonce: a.nonce,
        envelope_key: key([7; 32]),
        envelope_iv: [1; 16],
    };
    let ours = ecies::open(Handshake::start(a.key, &b.public_key(), &random).auth(), &b).unwrap();
    let published = ecies::open(&a.auth, &b).unwrap();
    let list = 2 + usize::from(published[1]);
    // Signatures differ by the signer's own nonce, but must give the same ephemeral key.
    let token = secp256k1::Message::from_digest(
        (B256::new(ecies::agree(&b.public_key(), &a.key)) ^ a.nonce).0,
    );
    for message in [&ours, &published] {
        let signature = RecoverableSignature::from_compact(
            &message[4..68],
            RecoveryId::from_u8_masked(message[68]),
        );
        assert_eq!(signature.unwrap().recover(token).unwrap(), a.ephemeral_key.public_key());
    }
    assert_eq!((&ours[..4], &ours[69..list]), (&published[..4], &published[69..list]));
    assert!(ours.len() >= list + 100);
}

#[test]
fn a_cut_or_changed_ack_is_refused() {
    let ack = vector(include_str!("vectors/eip8-ack2.hex"));
    for at in 0..ack.len() {
        assert!(node_a().finish(&ack[..at]).is_err());
        let mut changed = ack.clone();
        changed[at] ^= 0x10;
        assert!(node_a().finish(&changed).is_err());
    }
}

#[test]
fn frames_decode_when_split_at_every_byte() {
    let messages =
        [0, 15, 16, 100].map(|length| Message { id: length, payload: (0..length as u8).collect() });
    let (mut sender, _) = codecs(true, true);
    let stream: Vec<u8> =
        messages.iter().flat_map(|message| sender.encode(message).unwrap()).collect();
    for at in 0..stream.len() {
        let (_, mut receiver) = codecs(true, true);
        let (mut input, mut received) = (BytesMut::new(), Vec::new());
        for part in [&stream[..at], &stream[at..]] {
            input.extend_from_slice(part);
            received.extend(std::iter::from_fn(|| receiver.decode(&mut input).unwrap()));
        }
        assert_eq!(received, messages);
    }
}

#[test]
fn any_changed_byte_fails_a_mac() {
    let frame = codecs(false, false).0.encode(&Message { id: 2, payload: vec![0xc0] }).unwrap();
    for at in 0..frame.len() {
        let mut changed = BytesMut::from(&frame[..]);
        changed[at] ^= 1;
        assert!(matches!(
            codecs(false, false).1.decode(&mut changed),
            Err(ProtocolError::BadMac(_))
        ));
    }
}

#[test]
fn a_snappy_bomb_is_refused_by_its_claim() {
    let (mut sender, mut receiver) = codecs(false, true);
    let frame = sender.encode(&Message { id: 2, payload: hex!("80808008 00").into() }).unwrap();
    let refusal = ProtocolError::TooLarge { size: 1 << 24, limit: MAX_MESSAGE };
    assert_eq!(receiver.decode(&mut frame[..].into()), Err(refusal));
}

#[test]
fn eip8_hello_may_have_extra_elements() {
    let hello = Hello::decode(&hex!(
        "f87137916b6e6574682f76302e39312f706c616e39cdc5836574683dc6846d6f726b1682270fb840"
        "fda1cff674c90c9a197539fe3dfb53086ace64f83ed7c6eabec741f7f381cc803e52ab2cd55d5569"
        "bce4347107a310dfd5f88a010cd2ffd1005ca406f1842877c883666f6f836261720304"
    ))
    .unwrap();
    assert_eq!(
        (hello.version, &*hello.name, &*hello.offer()),
        (55, "kneth/v0.91/plan9", "eth/61, mork/22")
    );
    assert_eq!(hello.shared_eth_version(&[22, 61, 69]), Some(61));
    assert_eq!(hello.shared_eth_version(&[22]), None);
    assert_eq!(
        Hello::offering(&[68, 69, 70]).shared_eth_version(&eth::POST_MERGE_VERSIONS),
        Some(70)
    );
}

#[test]
fn disconnect_reasons_come_bare_or_in_a_list() {
    let table: [(&[u8], &str); 6] = [
        (&[0x04], "too many peers (4)"),
        (&[0xc1, 0x04], "too many peers (4)"),
        (&[0xc1, 0x80], "requested (0)"),
        (&[0xc1, 0x00], "requested (0)"),
        (&[0xc0], "no reason given"),
        (&[], "no reason given"),
    ];
    for (payload, name) in table {
        assert_eq!(DisconnectReason::decode(payload).to_string(), name);
    }
}

#[test]
fn eip2481_requests() {
    let [first, second] = [0xdead_c0de_u64, 0xfeed_beef].map(|value| B256::from(U256::from(value)));
    let range = |origin| Query::Headers(HeaderRange { origin, amount: 5, skip: 5, reverse: false });
    let hashes = hex!(
        "f847820457f842a000000000000000000000000000000000000000000000000000000000deadc0de"
        "a000000000000000000000000000000000000000000000000000000000feedbeef"
    );
    let by_hash =
        hex!("e8820457e4a000000000000000000000000000000000000000000000000000000000deadc0de050580");
    let table: [(u64, &[u8], Query); 5] = [
        (eth::GET_HEADERS, &by_hash, range(Origin::Hash(first))),
        (eth::GET_HEADERS, &hex!("ca820457c682270f050580"), range(Origin::Number(9999))),
        (eth::GET_BODIES, &hashes, Query::Bodies(vec![first, second])),
        (eth::GET_RECEIPTS, &hashes, Query::Receipts(vec![first, second])),
        (eth::GET_POOLED_TRANSACTIONS, &hashes, Query::PooledTransactions(vec![first, second])),
    ];
    for (id, payload, query) in table {
        let request = request(id, payload, 69).unwrap().unwrap();
        assert_eq!(request.query, query);
        assert_eq!(
            request.response(&[]),
            Message { id: id + 1, payload: hex!("c4820457c0").into() }
        );
    }
}

#[test]
fn later_versions_change_shapes() {
    let answer = |id, payload: &[u8], version| {
        request(id, payload, version).unwrap().map(|it| it.response(&[]).payload)
    };
    assert_eq!(answer(eth::GET_RECEIPTS, &hex!("c30180c0"), 70).unwrap(), hex!("c30180c0"));
    assert_eq!(answer(eth::GET_BALS, &hex!("c201c0"), 70), None);
    assert_eq!(answer(eth::GET_BALS, &hex!("c201c0"), 71).unwrap(), hex!("c201c0"));
    let cells = hex!("d301c090 ffffffffffffffffffffffffffffffff");
    assert_eq!(answer(eth::GET_CELLS, &cells, 71), None);
    let nested = hex!("d401d2c090 ffffffffffffffffffffffffffffffff");
    assert_eq!(answer(eth::GET_CELLS, &nested, 72), None);
    assert_eq!(
        answer(eth::GET_CELLS, &cells, 72).unwrap(),
        hex!("d401c0c090 00000000000000000000000000000000")
    );
}

#[test]
fn requests_decode_strictly() {
    for payload in [
        &hex!("c601c401010102")[..],
        &hex!("c801c6820001010180"),
        &hex!("c501c3010101"),
        &hex!("c701c40101018001"),
    ] {
        assert!(request(eth::GET_HEADERS, payload, 69).is_err(), "{}", hex::encode(payload));
    }
    assert!(request(eth::GET_BODIES, &hex!("c301c101"), 69).is_err());
}

#[test]
fn status_and_range_update_on_each_version() {
    for version in eth::ALL_VERSIONS {
        let old = version == 68;
        let status = Status {
            version,
            network_id: 1,
            genesis: B256::repeat_byte(1),
            fork_id: ForkId { checksum: [1, 2, 3, 4].into(), next: 5 },
            head: B256::repeat_byte(2),
            head_number: if old { 0 } else { 7 },
            total_difficulty: U256::from(if old { 9 } else { 0 }),
        };
        let payload = status.encode().payload;
        assert_eq!(crate::eth::rlp::items(&payload).unwrap().len(), if old { 6 } else { 7 });
        assert_eq!(Status::decode(&payload, version).unwrap(), status);
        assert_eq!(status.range_update().map(|update| update.id), (!old).then_some(0x21));
    }
}

#[test]
fn fork_ids() {
    let mainnet = b256!("d4e56740f876aef8c010b86a40d5f56745a118d0906a34e69aec8c0db1cb8fa3");
    let id = |network: &str, genesis_time, number, timestamp| {
        let genesis = Block { hash: mainnet, timestamp: genesis_time, ..Block::default() };
        let id = ForkId::at(
            network.parse().unwrap(),
            &genesis,
            &Block { number, timestamp, ..Block::default() },
        );
        (u32::from_be_bytes(id.checksum.0), id.next)
    };
    // Mainnet's first two, from EIP-2124.
    assert_eq!(id("FrontierToHomesteadAt1150000", 0, 1_149_999, 0), (0xfc64_ec04, 1_150_000));
    assert_eq!(id("FrontierToHomesteadAt1150000", 0, 1_150_000, 0), (0x97c2_c34c, 0));
    assert_eq!(id("Osaka", 0, 9, 99_999), (0xfc64_ec04, 0));
    assert_eq!(id("BPO2ToAmsterdamAtTime15k", 0, 1, 14_999), (0xfc64_ec04, 15_000));
    assert_eq!(id("BPO2ToAmsterdamAtTime1150k", 0, 1, 1_150_000), (0x97c2_c34c, 0));
    assert_eq!(id("BPO2ToAmsterdamAtTime15k", 15_000, 1, 15_012), (0xfc64_ec04, 0));
}

#[test]
fn enodes_as_clients_print_them() {
    let key = key([7; 32]).public_key();
    let id = hex::encode(node_id(&key));
    for rest in ["127.0.0.1:30303\n", "[::]:30303?discport=0"] {
        assert_eq!(
            format!("enode://{id}@{rest}").parse::<Enode>().unwrap(),
            Enode { key, port: 30303 }
        );
    }
    assert!("null".parse::<Enode>().is_err());
}

proptest! {
    #![proptest_config(crate::seeded_proptest())]

    #[test]
    fn any_message_survives_framing(id: u64, payload in vec(any::<u8>(), 0..2000), snappy: bool) {
        let (mut sender, mut receiver) = codecs(snappy, snappy);
        let message = Message { id, payload };
        let frame = sender.encode(&message).unwrap();
        prop_assert_eq!(receiver.decode(&mut frame[..].into()), Ok(Some(message)));
    }

    #[test]
    fn a_changed_request_is_refused_or_answered_under_its_id(at in 0..11usize, byte: u8, id in 0x10..0x26u64) {
        let mut payload = hex!("ca820457c682270f050580");
        payload[at] = byte;
        if let Ok(Some(request)) = request(id, &payload, 72) {
            let response = request.response(&[]).payload;
            prop_assert_eq!(crate::eth::rlp::items(&response).unwrap()[0], crate::eth::rlp::items(&payload).unwrap()[0]);
        }
    }

    #[test]
    fn noise_is_never_a_frame(noise in vec(any::<u8>(), 32..200)) {
        prop_assert!(codecs(true, true).1.decode(&mut noise[..].into()).is_err());
    }
}
