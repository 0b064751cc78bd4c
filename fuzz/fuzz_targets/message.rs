//! Every message that the peer reads, on every version, and the answer to each request.
#![no_main]

use std::sync::Arc;
use wirex::eth::{
    devp2p::{
        eth::{Request, Status},
        frame::Message,
        p2p::{DisconnectReason, Hello},
    },
    fork::Fork,
    header::Header,
    rlp,
};
use wirex::sync::{store::Store, variant::BalMode};

libfuzzer_sys::fuzz_target!(|input: (u8, u8, &[u8])| {
    let (id, version, payload) = (u64::from(input.0 % 0x28), 68 + input.1 % 5, input.2);
    let genesis = Header::genesis(Fork::Osaka, Default::default())
        .to_block(vec![0xc2, 0xc0, 0xc0].into(), None);
    let store = Store::new("Osaka".parse().unwrap(), Arc::new(genesis), BalMode::Served);
    let _ = Hello::decode(payload).map(|hello| hello.offer());
    let _ = DisconnectReason::decode(payload).to_string();
    let _ =
        Status::decode(payload, version).map(|status| store.status_mismatches(&status, version));
    if let Ok(Some(request)) = Request::decode(&Message { id, payload: payload.to_vec() }, version)
    {
        let reply = store.answer(&request.query);
        let items: Vec<&[u8]> = reply.items.iter().map(AsRef::as_ref).collect();
        let response = request.response(&items).payload;
        assert_eq!(rlp::items(&response).unwrap()[0], rlp::items(payload).unwrap()[0]);
    }
});
