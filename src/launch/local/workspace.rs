//! The folder, ports and secret that a client on this machine is given.

use alloy_primitives::hex;
use anyhow::{Context, Result};
use std::{
    collections::BTreeMap,
    fs,
    net::{Ipv4Addr, UdpSocket},
    path::PathBuf,
};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::{launch::Address, random, setup::Setup};

/// Below the range that systems hand out to outgoing connections.
const PORTS: std::ops::Range<u16> = 20_000..32_000;
const PORT_ATTEMPTS: usize = 200;

/// One client's files and ports. Dropping it removes and frees them.
pub struct Workspace {
    pub folder: TempDir,
    pub address: Address,
    pub p2p_port: u16,
    environment: BTreeMap<String, String>,
    _claim: UdpSocket,
}

impl Workspace {
    pub fn create(setup: &Setup) -> Result<Workspace> {
        let folder = tempfile::Builder::new()
            .prefix("wirex-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir();
        let (claim, rpc_port) = claim_ports()?;
        let workspace = Workspace {
            folder: folder.context("cannot create a temporary folder")?,
            address: Address {
                ip: Ipv4Addr::LOCALHOST.into(),
                rpc_port,
                engine_port: rpc_port + 1,
                jwt_secret: random::bytes()?,
            },
            p2p_port: rpc_port + 2,
            environment: setup.environment(),
            _claim: claim,
        };
        let write = || {
            fs::create_dir(workspace.datadir())?;
            fs::write(workspace.jwt_file(), hex::encode(workspace.address.jwt_secret))?;
            fs::write(workspace.genesis_file(), setup.geth_genesis()?)
        };
        write()
            .with_context(|| format!("cannot write to {}", workspace.folder.path().display()))?;
        Ok(workspace)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn genesis_file(&self) -> PathBuf {
        self.file("genesis.json")
    }

    pub fn jwt_file(&self) -> PathBuf {
        self.file("jwt.hex")
    }

    pub fn datadir(&self) -> PathBuf {
        self.file("data")
    }

    /// The `HIVE_*` and `WIREX_*` variables.
    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let paths = [
            ("GENESIS", self.genesis_file()),
            ("DATADIR", self.datadir()),
            ("JWT_FILE", self.jwt_file()),
        ];
        let ports = [
            ("P2P_PORT", self.p2p_port),
            ("RPC_PORT", self.address.rpc_port),
            ("ENGINE_PORT", self.address.engine_port),
        ];
        let own = paths
            .map(|(name, path)| (name, path.display().to_string()))
            .into_iter()
            .chain(ports.map(|(name, port)| (name, port.to_string())));
        self.environment
            .clone()
            .into_iter()
            .chain(own.map(|(name, value)| (format!("WIREX_{name}"), value)))
    }
}

/// Finds three free ports in a row, and returns the first. They stay unbound until the client
/// starts, so a UDP socket on the first keeps other workers and runs from choosing them too.
fn claim_ports() -> Result<(UdpSocket, u16)> {
    let is_free = |port| {
        TcpSocket::new_v4()
            .and_then(|socket| socket.bind((Ipv4Addr::LOCALHOST, port).into()))
            .is_ok()
    };
    for _ in 0..PORT_ATTEMPTS {
        let first =
            PORTS.start + u16::from_ne_bytes(random::bytes()?) % (PORTS.end - PORTS.start) / 3 * 3;
        if let Ok(claim) = UdpSocket::bind((Ipv4Addr::LOCALHOST, first))
            && (first..first + 3).all(is_free)
        {
            return Ok((claim, first));
        }
    }
    anyhow::bail!("no free ports on 127.0.0.1 in {PORTS:?}")
}
