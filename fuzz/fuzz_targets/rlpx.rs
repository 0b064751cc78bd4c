//! Acks and frames: raw, and sealed properly so that the fuzzer gets past the MACs.
#![no_main]

use secp256k1::SecretKey;
use wirex::eth::devp2p::{
    ecies,
    frame::{Codec, MAX_MESSAGE, Message},
    handshake::{Handshake, Randomness, Secrets},
};

/// Both directions have the same keys, so a codec reads what another wrote.
fn codec() -> Codec {
    Codec::new(Secrets::derive([1; 32], Default::default(), Default::default()))
}

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (choice, bytes) = input;
    if choice < 8 {
        let key = SecretKey::from_secret_bytes([7; 32]).unwrap();
        let random = Randomness {
            ephemeral_key: key,
            nonce: Default::default(),
            envelope_key: key,
            envelope_iv: [0; 16],
        };
        let sealed = ecies::seal(bytes.to_vec(), &key.public_key(), &key, &[0; 16]);
        let ack = if choice < 4 { bytes } else { &sealed };
        let _ = Handshake::start(key, &key.public_key(), &random).finish(ack);
        return;
    }
    let _ = codec().decode(&mut bytes.into());
    let message = Message { id: choice.into(), payload: bytes.to_vec() };
    let frame = codec().encode(&message).unwrap();
    assert_eq!(codec().decode(&mut frame[..].into()), Ok(Some(message)));
    let mut inflating = codec();
    inflating.enable_snappy();
    if let Ok(Some(inflated)) = inflating.decode(&mut frame[..].into()) {
        assert!(inflated.payload.len() <= MAX_MESSAGE);
    }
});
