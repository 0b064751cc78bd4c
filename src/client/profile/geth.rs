//! geth. Locally it starts on loopback, without discovery, and as cheaply as it can be.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

use super::{Profile, UNKNOWN};
use crate::client::{launch::local::workspace::Workspace, setup::CHAIN_ID};

/// geth's name in test names.
pub const NAME: &str = "go-ethereum";

pub static PROFILE: Profile = Profile {
    names: &[NAME, "geth"],
    // It refuses a forkchoice update while its syncer restarts.
    busy_errors: &["beacon syncer reorging"],
    ..UNKNOWN
};

const FLAGS: &[&str] = &[
    "--syncmode=full",
    "--nodiscover",
    "--bootnodes=",
    "--nat=none",
    "--ipcdisable",
    "--http",
    "--http.addr=127.0.0.1",
    "--http.api=admin,debug,eth,net,web3",
    "--authrpc.addr=127.0.0.1",
    // As under Hive's wrapper.
    "--engine.maxreorgdepth=512",
    "--cache=64",
    "--history.logs.disable",
    // Most clients live for a moment, and are done before a collection would pay.
    "--gogc=-1",
    "--memorylimit=512",
];

/// The given binary, or else `geth` on `PATH`.
pub fn locate(given: Option<&Path>) -> Result<PathBuf> {
    let binary = which::which(given.unwrap_or(Path::new("geth"))).ok();
    match given {
        Some(given) => binary.with_context(|| format!("--client-bin {} is not an executable file", given.display())),
        None => binary.context("geth is not on PATH. Name it with --client-bin, or install it:\n  go install github.com/ethereum/go-ethereum/cmd/geth@latest"),
    }
}

/// geth reads its flags from the environment too. A user's own node must not lend it its data
/// folder or its ports.
pub fn is_foreign_setting(variable: &str) -> bool {
    variable.starts_with("GETH_") && !["GETH_VERBOSITY", "GETH_LOG_VMODULE"].contains(&variable)
}

/// Writes geth's configuration file, and returns its arguments.
pub fn arguments(workspace: &Workspace) -> Result<Vec<String>> {
    // No flag can say either: `--port` listens on every interface, and an empty `--datadir` is the
    // current folder, not a database in memory.
    let config = workspace.file("geth.toml");
    std::fs::write(
        &config,
        format!(
            "[Node]\nDataDir = \"\"\n[Node.P2P]\nListenAddr = \"127.0.0.1:{}\"\n",
            workspace.p2p_port
        ),
    )?;
    let own = [
        format!("--config={}", config.display()),
        format!("--override.genesis={}", workspace.genesis_file().display()),
        format!("--keystore={}", workspace.datadir().display()),
        format!("--networkid={CHAIN_ID}"),
        format!("--http.port={}", workspace.address.rpc_port),
        format!("--authrpc.port={}", workspace.address.engine_port),
        format!("--authrpc.jwtsecret={}", workspace.jwt_file().display()),
    ];
    Ok(own.into_iter().chain(FLAGS.iter().map(|&flag| flag.into())).collect())
}
