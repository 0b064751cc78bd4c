//! One running client with its peer, from start to stop.

use alloy_primitives::B256;
use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde_json::Value;
use std::{collections::HashSet, net::SocketAddr, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, timeout};

use super::{
    options::Options,
    peer::Peer,
    reuse::{self, History, Replace},
    store::Store,
    trace::{RECONNECT, Trace},
    variant::{BalMode, Variant},
    verdict::failure::{Cause, Failure},
};
use crate::client::{
    launch::{Instance, Launcher},
    rpc::{
        client::Endpoint,
        types::{BlockSummary, RpcError},
    },
    setup::Setup,
};
use crate::corpus::chain::ChainPath;
use crate::eth::{block::BlockId, devp2p::enode::Enode};
use crate::sync::condition::Condition;
use crate::util::text::{Excerpt, one_line};

const HEAD_LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
/// Some clients open their ports before they know their enode.
const ENODE_PATIENCE: Duration = Duration::from_secs(10);
const ENODE_PAUSE: Duration = Duration::from_millis(250);
/// A quarter of the speed at which geth stores accounts on two cores.
const GENESIS_BYTES_PER_SECOND: usize = 256 << 10;
const LOG_LINES_SHOWN: usize = 10;

/// How every client of a run is treated.
#[derive(Debug)]
pub struct Settings {
    pub options: Options,
    /// A person starts the client and may stop it in a debugger.
    pub is_attached: bool,
}

impl Settings {
    /// An Engine API call may block for much longer than a sync is given.
    fn call_timeout(&self) -> Duration {
        (5 * self.options.timing().sync_timeout).max(Duration::from_secs(10))
    }

    /// For a started client to open its ports.
    fn start_timeout(&self, setup: &Setup) -> Duration {
        let for_genesis = setup.genesis.alloc.bytes() / GENESIS_BYTES_PER_SECOND;
        self.options.timing().sync_timeout.max(Duration::from_secs(30))
            + Duration::from_secs(for_genesis as u64)
    }
}

/// A client that answers, and all that it has been given.
pub struct Node {
    pub instance: Box<dyn Instance>,
    pub setup: Setup,
    pub(super) settings: Arc<Settings>,
    pub(super) link: Connections,
    /// The outcome of the genesis check, once it was made.
    pub(super) genesis_check: Option<Result<(), Failure>>,
    /// The blocks sent to it by `engine_newPayload`.
    pub(super) handed: HashSet<B256>,
    /// Whether it has fetched a head that was named by its hash.
    pub fetches_heads: bool,
    pub(super) condition: Condition,
    /// Its latest block before the path that runs next.
    pub(super) head: BlockId,
    /// Whether the peer already serves the path that runs next.
    pub(super) is_switched: bool,
}

/// The three ways to a client.
pub(super) struct Connections {
    pub engine: Endpoint,
    pub rpc: Endpoint,
    pub peer: Peer,
}

impl Connections {
    /// Dials again if the client has dropped the peer.
    pub async fn redial(&mut self, trace: &mut Trace) -> Result<(), Replace> {
        if self.peer.has_connected() && !self.peer.is_connected() {
            let dialed = trace.timed(RECONNECT, self.peer.connect()).await;
            dialed
                .map_err(|why| Replace::PeerRefused(Excerpt::of(format!("{why:#}")).to_string()))?;
            trace.exercised.redials += 1;
            if !self.peer.state().test.was_hindered {
                trace.info("The client had dropped the peer, which has redialed".into());
            }
        }
        Ok(())
    }
}

/// Why a client did not start.
#[derive(Debug)]
pub struct StartFailure {
    pub message: String,
    pub timed_out: bool,
}

#[derive(Deserialize)]
struct NodeInfo {
    enode: String,
}

impl Node {
    /// Starts a client of this name, and waits until it answers.
    pub async fn start(
        launcher: &dyn Launcher,
        settings: Arc<Settings>,
        client: &str,
        variant: Variant,
        setup: Setup,
    ) -> Result<Node, StartFailure> {
        let (began, patience) = (Instant::now(), settings.start_timeout(&setup));
        let failure = |why: String| StartFailure {
            message: format!("The client {client} did not start: {why}"),
            timed_out: began.elapsed() >= patience,
        };
        let instance =
            launcher.start(client, &setup).await.map_err(|why| failure(format!("{why:#}")))?;
        let connected = tokio::select! {
            biased;
            how = instance.exited() => Err(anyhow!(how)),
            connected = timeout(patience, connect(&*instance, &settings, variant, &setup)) => {
                connected.unwrap_or_else(|_| Err(anyhow!("its RPC and Engine ports did not answer within {patience:?}. --wirex-sync-timeout raises the limit")))
            }
        };
        match connected {
            Ok(link) => Ok(Node {
                instance,
                head: setup.genesis.block.id(),
                setup,
                link,
                genesis_check: None,
                handed: HashSet::new(),
                is_switched: false,
                condition: variant.condition,
                fetches_heads: settings.is_attached,
                settings,
            }),
            Err(why) => {
                let failure = failure(format!("{why:#}{}", log_ending(&*instance).await));
                stop(instance).await;
                Err(failure)
            }
        }
    }

    /// What the client calls itself.
    pub async fn version(&mut self) -> Option<Excerpt> {
        self.link.rpc.call("web3_clientVersion", b"[]").await.ok()
    }

    /// The sync loop interval that the client runs with. Only nethermind tells.
    pub async fn sync_loop_interval(&mut self) -> Result<Value, RpcError> {
        self.link
            .rpc
            .call("debug_getConfigValue", br#"["SyncConfig","MultiSyncModeSelectorLoopTimerMs"]"#)
            .await
    }

    /// Makes a used client ready for `path`, unless there is a reason not to run it here.
    pub async fn reuse_for(&mut self, path: &ChainPath, trace: &mut Trace) -> Result<(), Replace> {
        // A fresh client would have the same wrong genesis.
        if matches!(self.genesis_check, Some(Err(Failure { cause: Cause::WrongGenesis, .. }))) {
            return Ok(());
        }
        let lookup = self
            .link
            .rpc
            .call::<Option<BlockSummary>>("eth_getBlockByNumber", br#"["latest",false]"#);
        let settings = &self.settings;
        let patience =
            if settings.is_attached { settings.call_timeout() } else { HEAD_LOOKUP_TIMEOUT };
        let head = tokio::select! {
            biased;
            how = self.instance.exited() => Err(RpcError::Gone(Excerpt::of(how))),
            head = timeout(patience, lookup) => head.unwrap_or(Err(RpcError::Hung(patience))),
        };
        let head = head.map_err(|why| Replace::HeadLookup(why.to_string()))?;
        let head =
            head.ok_or_else(|| Replace::HeadLookup("the client has no latest block".into()))?;
        let objection = {
            let state = self.link.peer.state();
            reuse::objection(
                path,
                head.id(),
                History {
                    store: &state.store,
                    served: &state.served,
                    handed: &self.handed,
                    hang_ups: state.hang_ups,
                },
            )
        };
        objection.map_or(Ok(()), Err)?;
        self.head = head.id();
        // First, so that a redial's Status names the new head.
        self.link.peer.serve(path, self.condition);
        self.is_switched = true;
        self.instance.reset_log();
        self.link.redial(trace).await
    }

    pub async fn stop(self) {
        // The side that closes first keeps its port taken. Connections close when their tasks next run.
        drop(self.link);
        tokio::task::yield_now().await;
        stop(self.instance).await;
    }
}

/// What is left after a failed stop goes when the launcher shuts down.
async fn stop(instance: Box<dyn Instance>) {
    let id = instance.id().to_owned();
    if let Err(why) = instance.stop().await {
        tracing::warn!("Could not stop the client {id}: {why:#}");
    }
}

/// The last lines of a client's log, to end a message with.
pub async fn log_ending(instance: &dyn Instance) -> String {
    let log = instance.log().await.unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    let mut lines: Vec<_> = log
        .lines()
        .rev()
        .filter(|line| !line.trim().is_empty())
        .take(LOG_LINES_SHOWN)
        .map(|line| format!("\n  {:.300}", one_line(line)))
        .collect();
    lines.extend((!lines.is_empty()).then(|| "\nThe client's log ends:".into()));
    lines.into_iter().rev().collect()
}

async fn connect(
    instance: &dyn Instance,
    settings: &Settings,
    variant: Variant,
    setup: &Setup,
) -> Result<Connections> {
    let address = instance.address();
    let [rpc_at, engine_at] =
        [address.rpc_port, address.engine_port].map(|port| SocketAddr::new(address.ip, port));
    let mut engine = Endpoint::new(engine_at, Some(address.jwt_secret), settings.call_timeout());
    let mut rpc = Endpoint::new(rpc_at, None, settings.call_timeout());
    let launched = Instant::now();
    rpc.opened(launched).await;
    engine.opened(launched).await;

    let Enode { key, port } = find_enode(instance, &mut rpc).await?;
    let genesis = &setup.genesis;
    let store = Store::new(
        genesis.network,
        genesis.block.clone(),
        variant.bal.unwrap_or(BalMode::Withheld),
    );
    let peer = Peer::new(
        store,
        SocketAddr::new(address.ip, port),
        key,
        settings.options.wirex_eth_version.offer(genesis.network),
    )?;
    Ok(Connections { engine, rpc, peer })
}

/// Asking directly takes milliseconds; asking from inside a container takes a hundred.
async fn find_enode(instance: &dyn Instance, rpc: &mut Endpoint) -> Result<Enode> {
    let began = Instant::now();
    loop {
        let found = match rpc.call::<NodeInfo>("admin_nodeInfo", b"[]").await {
            Ok(info) => info.enode.parse::<Enode>(),
            Err(why) => instance
                .enode()
                .await
                .and_then(|url| url.parse())
                .with_context(|| format!("admin_nodeInfo: {why}")),
        };
        match found.and_then(|enode| {
            if enode.port == 0 { Err(anyhow!("its enode has no port")) } else { Ok(enode) }
        }) {
            Err(_) if began.elapsed() < ENODE_PATIENCE => sleep(ENODE_PAUSE).await,
            found => return found.context("cannot learn its enode"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_genesis_gets_more_time_to_start() {
        let settings = Settings { options: Options::default(), is_attached: false };
        let seconds = |bytes| settings.start_timeout(&Setup::of_size(bytes)).as_secs();
        assert_eq!([1000, 2 << 20].map(seconds), [60, 68]);
    }
}
