//! What reth, besu and erigon really sent while they synced a bundled chain, read by our parsers.
//!
//! Each file in `data/clients` has the chain's hashes from genesis on, the client's devp2p messages
//! as IDs and uncompressed payloads, and one JSON-RPC reply of each kind. Its Hello names the build.

use alloy_primitives::{B256, Bytes};
use axum::{Router, http::StatusCode, routing::post};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use std::{collections::BTreeMap, time::Duration};
use wirex::client::rpc::{
    client::{Endpoint, RawReply},
    types::{BlockSummary, PayloadStatus, RpcError, Status},
};
use wirex::eth::devp2p::{
    enode::{Enode, node_id},
    eth::{self, Origin, Query, Request},
    frame::Message,
    p2p::Hello,
};

#[derive(Deserialize)]
struct Recording {
    chain: Vec<B256>,
    hello: Bytes,
    status: Bytes,
    requests: Vec<(u64, Bytes)>,
    other_messages: Vec<(u64, Bytes)>,
    replies: BTreeMap<String, Box<RawValue>>,
}

impl Recording {
    fn of(client: &str) -> Recording {
        let file = format!("{}/tests/data/clients/{client}.json", env!("CARGO_MANIFEST_DIR"));
        serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()
    }

    fn reply<T: DeserializeOwned>(&self, kind: &str) -> Result<T, RpcError> {
        RawReply(self.replies[kind].get().into()).parse()
    }
}

/// Each client, with what it offers and the eth version that follows from that.
const CLIENTS: [(&str, &str, u8); 3] = [
    ("reth", "eth/69, eth/68, eth/67, eth/66", 69),
    ("besu", "eth/68, eth/69, eth/70, eth/71, snap/1", 71),
    ("erigon", "eth/69", 69),
];

#[test]
fn each_greeting_agrees_with_what_the_client_says_over_rpc() {
    for (client, offer, version) in CLIENTS {
        let recording = Recording::of(client);
        let hello = Hello::decode(&recording.hello).unwrap();
        assert!(recording.reply::<String>("version").unwrap().starts_with(client));
        assert_eq!(hello.offer(), offer);
        assert_eq!(hello.shared_eth_version(&eth::POST_MERGE_VERSIONS), Some(version));

        let info: Value = recording.reply("node_info").unwrap();
        assert_eq!(info["name"], hello.name);
        let enode: Enode = info["enode"].as_str().unwrap().parse().unwrap();
        assert!(recording.hello.ends_with(node_id(&enode.key).as_slice()), "{client}");
        assert_eq!(info["ports"]["listener"], enode.port);

        let status = eth::Status::decode(&recording.status, version).unwrap();
        let genesis: BlockSummary = recording.reply("genesis").unwrap();
        assert_eq!((status.version, status.network_id), (version, 1), "{client}");
        assert_eq!([status.genesis, genesis.hash], [recording.chain[0]; 2], "{client}");
    }
}

#[test]
fn the_requests_ask_for_the_chain_and_other_messages_need_no_answer() {
    for (client, _, version) in CLIENTS {
        let Recording { chain, requests, other_messages, .. } = Recording::of(client);
        let decode = |(id, payload): (u64, Bytes)| {
            Request::decode(&Message { id, payload: payload.into() }, version).unwrap()
        };
        let (mut origins, mut bodies) = (Vec::new(), Vec::new());
        for request in requests {
            match decode(request).unwrap().query {
                Query::Headers(range) => origins.push(range.origin),
                Query::Bodies(hashes) => bodies.extend(hashes),
                other => panic!("{client} asked for {other:?}"),
            }
        }
        // The head came over the Engine API.
        let ancestors = &chain[1..chain.len() - 1];
        assert!(origins.contains(&Origin::Hash(*ancestors.last().unwrap())), "{client}");
        assert!(ancestors.iter().all(|hash| bodies.contains(hash)), "{client}");
        assert!(other_messages.into_iter().all(|message| decode(message).is_none()), "{client}");
    }
}

#[test]
fn each_kind_of_answer_is_understood() {
    for (client, ..) in CLIENTS {
        let recording = Recording::of(client);
        let head: BlockSummary = recording.reply("head").unwrap();
        assert_eq!(recording.chain[head.number.to::<usize>()..], [head.hash], "{client}");

        let waiting: PayloadStatus = recording.reply("waiting").unwrap();
        assert_eq!(waiting.status, Status::Syncing, "{client}");
        let mut update: BTreeMap<String, Option<PayloadStatus>> =
            recording.reply("forkchoice").unwrap();
        let valid = update.remove("payloadStatus").flatten().unwrap();
        assert_eq!((valid.status, valid.latest_valid_hash), (Status::Valid, Some(head.hash)));
        let rejection: PayloadStatus = recording.reply("rejection").unwrap();
        assert!(rejection.is_refusal() && rejection.validation_error.is_some(), "{client}");
        assert!(rejection.latest_valid_hash.is_some_and(|hash| !hash.is_zero()), "{client}");

        let error = recording.reply::<Value>("unknown_method").unwrap_err();
        assert!(matches!(error, RpcError::Refused(error) if error.code == -32601), "{client}");
    }
}

#[test]
fn an_engine_that_has_stopped_is_gone() {
    let error = Recording::of("reth").reply::<PayloadStatus>("stopped").unwrap_err();
    assert!(matches!(error, RpcError::Gone(why) if why.as_str().contains("task stopped")));
}

#[tokio::test]
async fn a_json_rpc_error_under_an_http_error_status_is_that_error() {
    let call = async |body: &'static str| {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let reply = post(async move || (StatusCode::REQUEST_TIMEOUT, body));
        tokio::spawn(axum::serve(listener, Router::new().route("/", reply)).into_future());
        let mut endpoint = Endpoint::new(address, None, Duration::from_secs(60));
        endpoint.call::<Value>("eth_chainId", b"[]").await.unwrap_err().to_string()
    };
    let timeout = r#"{"id":null,"error":{"code":-32603,"message":"Timeout expired"}}"#;
    assert_eq!(call(timeout).await, "JSON-RPC error -32603: Timeout expired");
    for body in ["<html>", r#"{"result":"0x1"}"#] {
        assert_eq!(call(body).await, format!("no usable answer: HTTP 408 Request Timeout: {body}"));
    }
}
