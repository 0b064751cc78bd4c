//! One path on one client: carries out what the judge asks for.

use serde_json::Value;
use std::time::Duration;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{
    calls::Calls,
    condition::Condition,
    exercised::Exercised,
    node::{Connections, Node, log_ending},
    reuse, serving, stall,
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
    /// The index of the step that failed.
    pub step: usize,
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
        let count = path.steps().count();
        for (index, step) in path.steps().enumerate() {
            if let Err((mut failure, traffic)) = self.run_step(step, trace).await {
                if count > 1 {
                    failure.message.insert_str(0, &format!("step {}/{count}: ", index + 1));
                }
                return Err((failure, Traffic { step: index, ..traffic }));
            }
        }
        Ok(())
    }

    async fn run_step(
        &mut self,
        path: &ChainPath,
        trace: &mut Trace,
    ) -> Result<(), (Failure, Traffic)> {
        if !std::mem::take(&mut self.is_switched) {
            self.link.peer.serve(path, self.condition);
        }
        let Node { instance, setup, settings, link, genesis_check, .. } = self;
        let (genesis, options) = (&*setup.genesis, &settings.options);
        let mut calls = Calls::new(path, &genesis.block, settings.is_attached);
        let mut judge = Judge::new(path, &genesis.block, options.timing(), self.fetches_heads)
            .under(self.condition);
        let judged = async {
            if genesis_check.is_none() {
                *genesis_check =
                    Some(trace.timed("Verify genesis", check_genesis(link, genesis)).await);
            }
            genesis_check.clone().transpose()?;
            connect(link, trace).await?;
            let reused = path.needed().filter(|it| link.peer.state().served.covers(it)).count();
            drive(&mut judge, link, &mut calls, trace).await?;
            if reused > 0 && path.asserts_coverage() {
                trace.info(format!(
                    "Wire coverage: earlier service to this client satisfied {reused} of the blocks"
                ));
            }
            let has_moved = path.expect == Expect::Import && !judge.has_stayed;
            if options.verify_receipts && has_moved {
                trace.timed("Verify receipts", check_receipts(link, path, genesis.network)).await?;
            }
            if options.verify_serving && has_moved {
                check_serving(link, path, options.timing().sync_timeout, trace).await?;
            }
            Ok(has_moved)
        };
        let verdict = tokio::select! {
            biased;
            how = instance.exited() => Err(Failure::of_call("The test", &RpcError::Gone(Excerpt::of(how)))),
            verdict = judged => verdict,
        };
        self.handed.extend(&calls.handed);
        self.take_note(path, verdict.as_ref().ok().copied(), trace);
        match verdict {
            Ok(_) => Ok(()),
            Err(failure) => Err(self.explain(failure, calls.journal()).await),
        }
    }

    /// Books what the peer saw during a path. If it passed, `has_moved` says whether its head is now the client's.
    fn take_note(&mut self, path: &ChainPath, has_moved: Option<bool>, trace: &mut Trace) {
        let state = self.link.peer.state();
        let (traffic, head) = (&state.test, &path.head().wire);
        tracing::debug!("[{}] {}", trace.name, traffic.transcript);
        self.fetches_heads |=
            path.announce == Announce::Hash && state.served.headers.contains(&head.hash);
        if traffic.receipt_requests > 0 && has_moved.is_some() {
            let count = traffic.receipt_requests;
            trace.warn(format!("The client sent {count} receipt request(s), which got no receipts; a full sync derives them by executing blocks"));
        }
        trace.met_condition |= traffic.was_hindered
            || !matches!(self.condition, Condition::Trickle | Condition::Dropout);
        let has_moved = has_moved == Some(true);
        let reorg_depth =
            if has_moved { reuse::reorg_depth(path, self.head, &state.store) } else { 0 };
        if has_moved {
            self.head = head.id();
        }
        trace.exercised.add(&Exercised {
            blocks: path.blocks().len() as u64,
            batch: traffic.largest_batch as u64,
            reorgs: u64::from(reorg_depth > 0),
            reorg_depth,
            eth: state.version.into_iter().collect(),
            asked_for_bals: traffic.asked_for_bals,
            ..Exercised::default()
        });
    }

    async fn explain(&self, mut failure: Failure, calls: String) -> (Failure, Traffic) {
        let client_log = self.instance.log().await;
        if failure.cause == Cause::Crashed {
            failure.message += &log_ending(&*self.instance).await;
        }
        let state = self.link.peer.state();
        if matches!(
            failure.cause,
            Cause::NoVerdict | Cause::HeadNeverFetched | Cause::HeadNotConfirmed
        ) {
            let signs = stall::seen_by_peer(&state)
                .into_iter()
                .chain(client_log.as_deref().and_then(stall::log_errors));
            failure.message.extend(signs.map(|line| format!("\n{line}")));
        }
        (
            failure,
            Traffic { step: 0, calls, transcript: state.test.transcript.to_string(), client_log },
        )
    }
}

async fn check_serving(
    link: &mut Connections,
    path: &ChainPath,
    timeout: Duration,
    trace: &mut Trace,
) -> Result<(), Failure> {
    link.redial(trace).await.map_err(|why| Failure::new(Cause::Handshake, why.to_string()))?;
    let counts = trace.timed("Verify serving", serving::verify(&link.peer, path, timeout)).await?;
    trace.exercised.add(&counts);
    Ok(())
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
    judge: &mut Judge<'_>,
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
                Wire {
                    served: &state.served,
                    has_asked: state.test.has_asked,
                    has_asked_in_vain: state.test.has_asked_in_vain,
                    has_hung_up: state.test.was_hindered && state.version.is_none(),
                },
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
