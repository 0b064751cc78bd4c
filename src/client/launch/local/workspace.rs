//! The folder, ports and secret that a client on this machine is given.

use alloy_primitives::hex;
use anyhow::{Context, Result};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs,
    io::{BufWriter, Write},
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
const GENESIS: &str = "genesis.json";
const JWT_SECRET: &str = "jwt.hex";

/// One client's files and ports. Dropping it removes and frees them.
pub struct Workspace {
    pub folder: TempDir,
    pub address: Address,
    pub p2p_port: u16,
    pub setup: Setup,
    environment: BTreeMap<String, String>,
    _claim: UdpSocket,
}

impl Workspace {
    /// In a new folder below `parent`, on ports that no other run is likely to try.
    pub fn anywhere(parent: &Path, setup: &Setup) -> Result<Workspace> {
        let claim = claim_ports(u16::from_ne_bytes(random::bytes()?))?;
        Workspace::create(temporary_folder(parent)?, claim, setup)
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
            setup: setup.clone(),
            environment: setup.environment(),
            _claim: claim,
        };
        let datadir = workspace.datadir();
        fs::create_dir(&datadir).with_context(|| format!("cannot create {}", datadir.display()))?;
        workspace.write(JWT_SECRET, hex::encode(workspace.address.jwt_secret))?;
        workspace.write_genesis(&[])?;
        Ok(workspace)
    }

    /// Writes a file into the folder, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let file = self.file(name);
        fs::write(&file, content).with_context(|| format!("cannot write {}", file.display()))?;
        Ok(file)
    }

    /// Adds `keys` to the chain configuration in the genesis file, and returns the file's path.
    /// It also adds the merge block, without which some clients take every header as post-merge.
    pub fn extend_genesis(&self, keys: &[(&str, &str)]) -> Result<PathBuf> {
        let mut keys: Vec<_> = keys.iter().map(|&(key, value)| (key, value.into())).collect();
        if let Some(block) = self.environment.get("HIVE_MERGE_BLOCK_ID") {
            keys.push(("mergeNetsplitBlock", block.parse()?));
        }
        self.write_genesis(&keys)
    }

    fn write_genesis(&self, more: &[(&str, Value)]) -> Result<PathBuf> {
        let file = self.genesis_file();
        let write = || {
            let out = BufWriter::new(fs::File::create(&file)?);
            self.setup.write_geth_genesis(more, out)?.flush()
        };
        write().with_context(|| format!("cannot write {}", file.display()))?;
        Ok(file)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn genesis_file(&self) -> PathBuf {
        self.file(GENESIS)
    }

    pub fn jwt_file(&self) -> PathBuf {
        self.file(JWT_SECRET)
    }

    pub fn datadir(&self) -> PathBuf {
        self.file("data")
    }

    pub fn ports(&self) -> [u16; PORTS_PER_CLIENT as usize] {
        [self.address.rpc_port, self.address.engine_port, self.p2p_port]
    }

    pub fn network_id(&self) -> &str {
        &self.environment["HIVE_NETWORK_ID"]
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

/// Fails unless `parent` takes this many bytes. Only writing them shows every kind of limit.
pub fn check_room(parent: &Path, bytes: u64) -> Result<()> {
    let mebibytes = bytes.div_ceil(1 << 20).max(1);
    let write = || {
        let (mut file, zeros) = (tempfile::tempfile_in(parent)?, vec![0; 1 << 20]);
        (0..mebibytes).try_for_each(|_| file.write_all(&zeros))
    };
    write().with_context(|| format!("cannot write {mebibytes} MiB to {}", parent.display()))
}

/// A new folder below `parent` that only this user can enter.
pub fn temporary_folder(parent: &Path) -> Result<TempDir> {
    private_folder().prefix("wirex-").tempdir_in(parent).context("cannot create a temporary folder")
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
