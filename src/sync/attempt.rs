//! One path on one client: carries out what the judge asks for.

use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    calls::Calls,
    node::{Connections, Node, log_ending},
    stall,
    trace::{CONNECT, Trace},
    verdict::failure::Cause,
};
use crate::client::rpc::{client::MAX_REPLY_BYTES, types::RpcError};
use crate::corpus::{
    chain::{Announce, ChainPath, Expect},
    fixture::genesis::Genesis,
};
use crate::eth::fork::Network;
use crate::sync::verdict::{
    self, Action, Judge, Wire,
    failure::Failure,
    receipts::{self, Receipt},
};
use crate::util::text::Excerpt;

/// What passed between WireX and a client during one path.
#[derive(Debug, Default)]
pub struct Traffic {
    /// One JSON object a line.
    pub calls: String,
    pub transcript: String,
    pub client_log: Option<Vec<u8>>,
}

impl Node {
    /// Runs a path. A failure comes with all that the client and the peer can tell of it.
    pub async fn run(
        &mut self,
        path: &ChainPath,
        trace: &mut Trace,
    ) -> Result<(), (Failure, Traffic)> {
        if !self.is_switched {
            self.switch_to(path);
        }
        self.is_switched = false;
        let Node { instance, setup, settings, link, genesis_check, handed, fetches_heads, .. } =
            self;
        let (genesis, options) = (&*setup.genesis, &settings.options);
        let mut calls = Calls::new(path, &genesis.block, settings.is_attached);
        let judged = async {
            if genesis_check.is_none() {
                *genesis_check =
                    Some(trace.timed("Verify genesis", check_genesis(link, genesis)).await);
            }
            genesis_check.clone().transpose()?;
            connect(link, trace).await?;
            let reused = path.needed().filter(|it| link.peer.state().served.covers(it)).count();
            let judge = Judge::new(path, &genesis.block, options.timing(), *fetches_heads);
            drive(judge, link, &mut calls, trace).await?;
            if reused > 0 && path.asserts_coverage() {
                trace.info(format!(
                    "Wire coverage: earlier service to this client satisfied {reused} of the blocks"
                ));
            }
            if options.verify_receipts && path.expect == Expect::Import {
                trace.timed("Verify receipts", check_receipts(link, path, genesis.network)).await?;
            }
            Ok(())
        };
        let verdict = tokio::select! {
            biased;
            how = instance.exited() => Err(Failure::of_call("The test", &RpcError::Gone(Excerpt::of(how)))),
            verdict = judged => verdict,
        };
        handed.extend(&calls.handed);
        let (mut failure, transcript, signs) = {
            let state = link.peer.state();
            *fetches_heads |= path.announce == Announce::Hash
                && state.served.headers.contains(&path.head().wire.hash);
            tracing::debug!("[{}] {}", trace.name, state.test.transcript);
            match (verdict, state.test.receipt_requests) {
                (Err(failure), _) => {
                    (failure, state.test.transcript.to_string(), stall::seen_by_peer(&state))
                }
                (Ok(()), 0) => return Ok(()),
                (Ok(()), count) => {
                    trace.warn(format!("The client sent {count} receipt request(s), which got no receipts; a full sync derives them by executing blocks"));
                    return Ok(());
                }
            }
        };
        let client_log = instance.log().await;
        match failure.cause {
            Cause::Crashed => failure.message += &log_ending(&**instance).await,
            Cause::NoVerdict | Cause::HeadNeverFetched | Cause::HeadNotConfirmed => {
                let errors = client_log.as_deref().and_then(stall::log_errors);
                failure
                    .message
                    .extend(signs.into_iter().chain(errors).map(|line| format!("\n{line}")));
            }
            _ => {}
        }
        Err((failure, Traffic { calls: calls.journal(), transcript, client_log }))
    }
}

async fn check_genesis(link: &mut Connections, genesis: &Genesis) -> Result<(), Failure> {
    let method = "eth_getBlockByNumber";
    let block: Value = link
        .rpc
        .call(method, br#"["0x0",false]"#)
        .await
        .map_err(|why| Failure::of_call(method, &why))?;
    verdict::genesis::check(genesis, &block)
}

async fn connect(link: &mut Connections, trace: &mut Trace) -> Result<(), Failure> {
    if link.peer.has_connected() {
        return Ok(());
    }
    let connected = trace.timed(CONNECT, link.peer.connect()).await;
    connected.map_err(|why| {
        Failure::new(
            Cause::Handshake,
            format!("The mock peer could not connect: {}", Excerpt::of(format!("{why:#}"))),
        )
    })
}

async fn drive(
    mut judge: Judge<'_>,
    link: &mut Connections,
    calls: &mut Calls<'_>,
    trace: &mut Trace,
) -> Result<(), Failure> {
    let zero = Instant::now();
    let mut answer = None;
    loop {
        let began = Instant::now();
        let action = {
            let state = link.peer.state();
            judge.step(
                began - zero,
                answer.take(),
                Wire { served: &state.served, has_asked: state.test.has_asked },
            )
        };
        judge.notes.drain(..).for_each(|note| trace.info(note));
        match action {
            Action::Done(verdict) => return verdict,
            Action::Redial => {
                // A failure is no verdict: the next announcement tries again.
                if let Err(why) = link.redial(trace).await {
                    trace.warn(why.to_string());
                }
                continue;
            }
            Action::Wait(until) => drop(timeout_at(zero + until, link.peer.progress()).await),
            Action::Call(call, at) => {
                if zero + at > began {
                    sleep_until(zero + at).await;
                }

                answer = Some(calls.make(link, call).await);
            }
        }
        trace.book(judge.phase(), began);
    }
}

async fn check_receipts(
    link: &mut Connections,
    path: &ChainPath,
    network: Network,
) -> Result<(), Failure> {
    let method = "eth_getBlockReceipts";
    for block in path.blocks().iter().map(|block| &block.wire) {
        // By number, which every client takes; the chain was just seen to be canonical.
        let reply = link
            .rpc
            .send(method, format!(r#"["{:#x}"]"#, block.number).as_bytes(), MAX_REPLY_BYTES)
            .await;
        let stored: Option<Vec<Receipt>> =
            reply.and_then(|reply| reply.parse()).map_err(|why| Failure::of_call(method, &why))?;
        receipts::check(block, network.fork_at(block.number, block.timestamp), stored.as_deref())?;
    }
    Ok(())
}
