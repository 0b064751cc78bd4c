//! The folder, ports and secret that a client on this machine is given.

use alloy_primitives::hex;
use anyhow::{Context, Result};
use std::{
    collections::BTreeMap,
    fs,
    net::{Ipv4Addr, UdpSocket},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::client::{launch::Address, setup::Setup};
use crate::util::random;

/// Below the range that systems hand out to outgoing connections.
const PORTS: std::ops::Range<u16> = 20_000..32_000;
const PORTS_PER_CLIENT: u16 = 3;

/// One client's files and ports. Dropping it removes and frees them.
pub struct Workspace {
    pub folder: TempDir,
    pub address: Address,
    pub p2p_port: u16,
    environment: BTreeMap<String, String>,
    _claim: UdpSocket,
}

impl Workspace {
    /// In a temporary folder, on ports that no other run is likely to try.
    pub fn anywhere(setup: &Setup) -> Result<Workspace> {
        let claim = claim_ports(u16::from_ne_bytes(random::bytes()?))?;
        let folder = private_folder().prefix("wirex-").tempdir();
        Workspace::create(folder.context("cannot create a temporary folder")?, claim, setup)
    }

    /// Below `parent`, with the same paths and ports each time that they are free.
    pub fn repeatable(parent: &Path, setup: &Setup) -> Result<Workspace> {
        let claim = claim_ports(0)?;
        let name = format!("wirex-attach-{}", claim.local_addr()?.port());
        // Its port is ours, so only a run that has died can have left it.
        let _ = fs::remove_dir_all(parent.join(&name));
        let folder = private_folder().prefix(&name).rand_bytes(0).tempdir_in(parent)?;
        Workspace::create(folder, claim, setup)
    }

    fn create(folder: TempDir, claim: UdpSocket, setup: &Setup) -> Result<Workspace> {
        let rpc_port = claim.local_addr()?.port();
        let workspace = Workspace {
            folder,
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

fn private_folder<'a>() -> tempfile::Builder<'a, 'a> {
    let mut builder = tempfile::Builder::new();
    builder.permissions(PermissionsExt::from_mode(0o700));
    builder
}

/// Finds free ports in a row, from the row `skip` on. They stay unbound until the client starts,
/// so a UDP socket on the first keeps other workers and runs from choosing them too.
fn claim_ports(skip: u16) -> Result<UdpSocket> {
    let is_free = |port| {
        TcpSocket::new_v4()
            .and_then(|socket| socket.bind((Ipv4Addr::LOCALHOST, port).into()))
            .is_ok()
    };
    let claim = |first| {
        let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, first)).ok()?;
        (first..first + PORTS_PER_CLIENT).all(is_free).then_some(claim)
    };
    let rows = PORTS.step_by(PORTS_PER_CLIENT.into());
    let count = rows.len();
    let claimed = rows.cycle().skip(usize::from(skip) % count).take(count).find_map(claim);
    claimed.with_context(|| format!("no free ports on 127.0.0.1 in {PORTS:?}"))
}
