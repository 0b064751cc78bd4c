//! One path on one client: carries out what the judge asks for.

use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    Config,
    calls::Calls,
    node::{Connections, Node},
    trace::{CONNECT, Trace},
    trouble::Trouble,
};
use crate::{
    client::rpc::{client::MAX_REPLY_BYTES, types::RpcError},
    corpus::{
        chain::{Expect, Path},
        fixture::genesis::Genesis,
    },
    eth::fork::Network,
    sync::verdict::{
        self, Action, Call, Judge, Wire,
        failure::Failure,
        receipts::{self, Receipt},
    },
    util::text::{Excerpt, one_line},
};

/// Runs a path, and returns the verdict with the calls that led to it.
pub async fn attempt<'a>(
    node: &mut Node,
    path: &'a Path,
    config: &Config,
    is_known_failure: bool,
    trace: &mut Trace<'_>,
) -> (Result<(), Trouble>, Calls<'a>) {
    let Node { instance, setup, link, genesis_check, handed, habits, .. } = node;
    let genesis = &*setup.genesis;
    let mut calls = Calls::new(path, &genesis.block, config.is_attached);
    // A used client was switched to the path when it was found fit for it.
    if !link.peer.has_connected() {
        link.peer.serve(path);
    }
    let judged = async {
        if genesis_check.is_none() {
            *genesis_check =
                Some(trace.timed("Verify genesis", check_genesis(link, genesis)).await);
        }
        genesis_check.clone().transpose()?;
        connect(link, trace).await?;
        let reused = path.needed().filter(|needed| link.peer.state().served.covers(needed)).count();
        // A client in a debugger may take any time to ask for a head.
        habits.fetches_heads |= config.is_attached;
        let mut judge = Judge::new(path, &genesis.block, config.options.timing(), *habits);
        judge.is_known_failure = is_known_failure;
        let mut on_call = |call| {
            handed.extend(if let Call::NewPayload(index) = call {
                Some(path.blocks()[index].wire.hash)
            } else {
                None
            })
        };
        let verdict = drive(&mut judge, link, &mut calls, trace, &mut on_call).await;
        *habits = judge.habits(&link.peer.state().served);
        verdict?;
        if reused > 0 && path.asserts_coverage() {
            trace.info(format!(
                "Wire coverage: earlier service to this client satisfied {reused} of the blocks"
            ));
        }
        if config.options.verify_receipts && path.expect == Expect::Import {
            trace.timed("Verify receipts", check_receipts(link, path, genesis.network)).await?;
        }
        Ok(())
    };
    let verdict = tokio::select! {
        biased;
        how = instance.exited() => Err(Failure::of_call("The test", &RpcError::Gone(Excerpt::of(how))).into()),
        verdict = judged => verdict,
    };

    let state = link.peer.state();

    if state.test.receipt_requests > 0 && verdict.is_ok() {
        let count = state.test.receipt_requests;
        trace.warn(format!("The client sent {count} receipt request(s), which got no receipts; a full sync derives them by executing blocks"));
    }
    tracing::debug!("[{}] {}", one_line(&trace.test.name()), state.test.transcript);
    (verdict, calls)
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

async fn connect(link: &mut Connections, trace: &mut Trace<'_>) -> Result<(), Trouble> {
    if link.peer.has_connected() {
        return Ok(());
    }
    let connected = trace.timed(CONNECT, link.peer.connect()).await;
    connected.map_err(|why| {
        Trouble::unjudged(
            "devp2p handshake failed",
            format!("The mock peer could not connect: {}", Excerpt::of(format!("{why:#}"))),
        )
    })
}

async fn drive(
    judge: &mut Judge<'_>,
    link: &mut Connections,
    calls: &mut Calls<'_>,
    trace: &mut Trace<'_>,
    on_call: &mut (impl FnMut(Call) + Send),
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
                on_call(call);
                answer = Some(calls.make(link, call).await);
            }
        }
        trace.book(judge.phase(), began);
    }
}

async fn check_receipts(
    link: &mut Connections,
    path: &Path,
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
