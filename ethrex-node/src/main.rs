//! A full-syncing ethrex node for `wirex run --client-cmd`.
//!
//! It takes no arguments: the `WIREX_*` variables configure it. The chain is
//! kept in memory, and every socket is on loopback.

use std::{
    collections::HashSet,
    env, fs, io,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use ethrex_blockchain::Blockchain;
use ethrex_common::types::{DEFAULT_BUILDER_GAS_CEIL, Genesis};
use ethrex_p2p::{
    DiscoveryConfig,
    discovery::INITIAL_LOOKUP_INTERVAL_MS,
    network::P2PContext,
    peer_handler::PeerHandler,
    peer_table::{PeerTableServer, TARGET_PEERS},
    rlpx::initiator::RLPxInitiator,
    sync::SyncMode,
    sync_manager::SyncManager,
    tx_broadcaster::BROADCAST_INTERVAL_MS,
    types::{NetworkConfig, Node, NodeRecord},
    utils::public_key_from_signing_key,
};
use ethrex_rpc::{ClientVersion, RpcNamespace};
use ethrex_storage::{EngineType, Store};
use secp256k1::{SecretKey, rand::rngs::OsRng};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing_subscriber::EnvFilter;

/// The release that `Cargo.lock` holds; the crates do not export it.
const ETHREX_VERSION: &str = "24.0.0";

struct Settings {
    genesis: Genesis,
    datadir: PathBuf,
    jwt_secret: Vec<u8>,
    p2p: SocketAddr,
    rpc: SocketAddr,
    engine: SocketAddr,
}

impl Settings {
    fn from_env() -> Result<Self> {
        let genesis = variable("WIREX_GENESIS")?;
        let jwt = variable("WIREX_JWT_FILE")?;
        Ok(Self {
            genesis: Genesis::try_from(Path::new(&genesis))
                .with_context(|| format!("cannot load the genesis from {genesis}"))?,
            datadir: variable("WIREX_DATADIR")?.into(),
            jwt_secret: read_hex(&jwt)
                .with_context(|| format!("cannot load the JWT secret from {jwt}"))?,
            p2p: loopback("WIREX_P2P_PORT")?,
            rpc: loopback("WIREX_RPC_PORT")?,
            engine: loopback("WIREX_ENGINE_PORT")?,
        })
    }
}

fn variable(name: &str) -> Result<String> {
    env::var(name).with_context(|| format!("cannot read {name}"))
}

fn loopback(port_variable: &str) -> Result<SocketAddr> {
    let port = variable(port_variable)?
        .parse()
        .with_context(|| format!("{port_variable} is not a port"))?;
    Ok(SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port))
}

fn read_hex(path: &str) -> Result<Vec<u8>> {
    let text = fs::read_to_string(path)?;
    Ok(hex::decode(text.trim().trim_start_matches("0x"))?)
}

fn client_version() -> ClientVersion {
    // A published crate has no branch or commit to report.
    ClientVersion::new(
        "ethrex".into(),
        ETHREX_VERSION.into(),
        "wirex".into(),
        "00000000".into(),
        format!("{}-{}", env::consts::ARCH, env::consts::OS),
        "unknown".into(),
    )
}

#[tokio::main]
async fn main() -> Result<()> {
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new("info"))
        .with_writer(io::stderr)
        .with_ansi(false)
        .init();
    let settings = Settings::from_env()?;

    let mut store = Store::new(&settings.datadir, EngineType::InMemory)?;
    store.add_initial_state(settings.genesis).await.context("cannot store the genesis state")?;
    let chain = Arc::new(Blockchain::default_with_store(store.clone()));

    let key = SecretKey::new(&mut OsRng);
    let (ip, port) = (settings.p2p.ip(), settings.p2p.port());
    let node = Node::new(ip, port, port, public_key_from_signing_key(&key));
    let record = NodeRecord::from_node(&node, 1, &key)?;
    let table = PeerTableServer::spawn(node.node_id(), TARGET_PEERS, store.clone());
    let network = P2PContext::new(
        node.clone(),
        NetworkConfig::from_node(&node),
        TaskTracker::new(),
        key,
        table.clone(),
        store.clone(),
        chain.clone(),
        client_version().to_string(),
        None,
        BROADCAST_INTERVAL_MS,
        INITIAL_LOOKUP_INTERVAL_MS,
    )?;
    let peers = PeerHandler::new(table, RLPxInitiator::spawn(network.clone()));

    let shutdown = CancellationToken::new();
    let syncer = SyncManager::new(
        peers.clone(),
        &SyncMode::Full,
        shutdown.clone(),
        chain.clone(),
        store.clone(),
        settings.datadir,
    )
    .await;

    // The mock peer dials in, so the node has nobody to look for.
    let no_discovery = DiscoveryConfig {
        discv4_enabled: false,
        discv5_enabled: false,
        ..DiscoveryConfig::default()
    };
    ethrex_p2p::start_network(network, Vec::new(), no_discovery).await?;

    // RPC comes last because an answer there is taken to mean "ready".
    ethrex_rpc::start_api(
        settings.rpc,
        None,
        settings.engine,
        store,
        chain,
        settings.jwt_secret.into(),
        node,
        record,
        syncer,
        peers,
        client_version(),
        None,
        DEFAULT_BUILDER_GAS_CEIL,
        String::new(),
        HashSet::from([
            RpcNamespace::Admin,
            RpcNamespace::Debug,
            RpcNamespace::Eth,
            RpcNamespace::Net,
            RpcNamespace::Web3,
        ]),
        shutdown,
    )
    .await?;
    Ok(())
}
