//! The RPC and Engine ports, in front of a backend.

use anyhow::Result;
use async_trait::async_trait;
use axum::{
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, State},
    routing::post,
    serve::ListenerExt,
};
use secp256k1::PublicKey;
use serde_json::{json, value::RawValue};
use std::{convert::Infallible, net::Ipv4Addr, sync::Arc, time::Duration};
use tokio::net::TcpListener;
use wirex::eth::devp2p::enode::node_id;

use crate::{
    call::{Answer, Call, Request, error},
    fault::{Fault, Faults},
    tamper, variable,
};

/// How late a late port opens.
const LATENESS: Duration = Duration::from_secs(2);
/// One that only looks whether the port is open, and two calls.
const REFUSED_CONNECTIONS: usize = 3;

/// What really answers.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Its devp2p identity.
    fn key(&self) -> PublicKey;
    async fn answer(&self, request: &Request<'_>, call: &Call) -> Answer;
}

pub struct Front {
    pub backend: Box<dyn Backend>,
    pub faults: Arc<Faults>,
    pub peer_port: u16,
    pub sync_loop_interval: Option<u64>,
}

/// Opens the port that the variable names.
pub async fn listen(port: &str, is_late: bool) -> Result<TcpListener> {
    if is_late {
        tokio::time::sleep(LATENESS).await;
    }
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, variable(port)?)).await?)
}

impl Front {
    pub async fn serve(self) -> Result<()> {
        let is_late = self.faults.has(Fault::OpensEnginePortLate);
        let front = Arc::new(self);
        let rpc = front.clone().serve_on("WIREX_RPC_PORT", false);
        tokio::try_join!(rpc, front.serve_on("WIREX_ENGINE_PORT", is_late)).map(drop)
    }

    async fn serve_on(self: Arc<Self>, port: &str, is_late: bool) -> Result<()> {
        let listener = listen(port, is_late).await?;
        if self.faults.has(Fault::RefusesFirstCalls) {
            for _ in 0..REFUSED_CONNECTIONS {
                listener.accept().await?;
            }
        }
        let routes = post(respond).layer(DefaultBodyLimit::disable()).with_state(self);
        Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), routes).await?)
    }

    /// A fault that leaves an Engine API call without a JSON-RPC answer.
    async fn misbehave(&self) -> Option<Body> {
        for fault in self.faults.active() {
            match fault {
                Fault::Hangs => std::future::pending().await,
                Fault::Crashes => {
                    eprintln!("panic: the mutant crashes");
                    std::process::exit(101)
                }
                Fault::AnswersHtml => return Some("<html>It works!</html>".into()),
                Fault::AnswersEndlessly => {
                    let spaces = Ok::<_, Infallible>(Bytes::from(vec![b' '; 1 << 20]));
                    return Some(Body::from_stream(futures_util::stream::repeat(spaces)));
                }
                _ => {}
            }
        }
        None
    }

    async fn answer(&self, request: &Request<'_>, call: &Call) -> Answer {
        if request.method == "admin_nodeInfo" {
            let (id, port) = (node_id(&self.backend.key()), self.peer_port);
            return Ok(json!({"enode": format!("enode://{id:x}@127.0.0.1:{port}")}));
        }
        if let ("debug_getConfigValue", Some(interval)) = (request.method, self.sync_loop_interval)
        {
            return Ok(json!(interval.to_string()));
        }
        let (faults, test) = (self.faults.active(), *self.faults.test());
        let reads_latest = matches!(call, Call::BlockByNumber(None));
        // The first read ends a test, and the second begins the next.
        if reads_latest && test.reads_of_latest == 1 && faults.contains(&Fault::DropsIdlePeer) {
            self.faults.drops_idle_peer.notify_one();
            tokio::time::sleep(LATENESS).await;
        }
        let answer = match faults.iter().find_map(|&fault| tamper::intercept(fault, call, &test)) {
            Some(answer) => answer,
            None if matches!(call, Call::BlockByNumber(_))
                && faults.contains(&Fault::StaysAtGenesis) =>
            {
                let params = RawValue::from_string(r#"["0x0",false]"#.into()).expect("it is JSON");
                let request = Request { id: json!(1), method: request.method, params: &params };
                self.backend.answer(&request, &Call::BlockByNumber(Some(Default::default()))).await
            }
            None => self.backend.answer(request, call).await,
        };
        {
            let mut test = self.faults.test();
            test.forkchoice_updates += usize::from(matches!(call, Call::Forkchoice(_)));
            test.reads_of_latest += usize::from(reads_latest);
            test.was_syncing |= tamper::status_of(&answer) == Some("SYNCING");
        }
        let answer =
            faults.iter().fold(answer, |answer, &fault| tamper::alter(fault, call, &test, answer));
        self.faults.test().was_refused |= tamper::status_of(&answer) == Some("INVALID");
        answer
    }
}

async fn respond(State(front): State<Arc<Front>>, body: Bytes) -> Body {
    let request: Request = serde_json::from_slice(&body).expect("WireX sends JSON-RPC");
    let answer = match request.call() {
        Ok(call) => {
            front.faults.follow(&call);
            if call.announced().is_some()
                && let Some(body) = front.misbehave().await
            {
                return body;
            }
            front.answer(&request, &call).await
        }
        Err(why) => error(-32602, &why.to_string()),
    };
    let (key, value) = answer.map_or_else(|error| ("error", error), |result| ("result", result));
    format!(r#"{{"jsonrpc":"2.0","id":{},"{key}":{value}}}"#, request.id).into()
}
