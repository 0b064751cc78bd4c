//! geth.

use anyhow::Result;

use super::{Invocation, LocalStart, Profile, UNKNOWN};
use crate::client::launch::local::workspace::Workspace;
use crate::corpus::fixture::rlp_blocks::field;

pub static PROFILE: Profile = Profile {
    names: &["go-ethereum", "geth"],
    // It refuses a forkchoice update while its syncer restarts.
    busy_errors: &["beacon syncer reorging"],
    field_names: &[("merkle root", field::STATE_ROOT)],
    local_start: Some(LocalStart {
        program: "geth",
        install: "go install github.com/ethereum/go-ethereum/cmd/geth@latest",
        invocation,
        is_foreign_setting: |name| {
            name.starts_with("GETH_") && !["GETH_VERBOSITY", "GETH_LOG_VMODULE"].contains(&name)
        },
        unknown_flag_error: "flag provided but not defined",
        needs_isolation: false,
        // Its database is in memory.
        room_bytes: 0,
    }),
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
    "--http.api=admin,debug,eth,net,testing,web3",
    "--authrpc.addr=127.0.0.1",
    // As under Hive's wrapper.
    "--engine.maxreorgdepth=512",
    "--cache=64",
    "--history.logs.disable",
    // Most clients live for a moment, and are done before a collection would pay.
    "--gogc=-1",
    "--memorylimit=512",
];

fn invocation(workspace: &Workspace) -> Result<Invocation> {
    // No flag can say either: `--port` listens on every interface, and an empty `--datadir` is the
    // current folder, not a database in memory.
    let port = workspace.p2p_port;
    let config = format!("[Node]\nDataDir = \"\"\n[Node.P2P]\nListenAddr = \"127.0.0.1:{port}\"\n");
    let own = [
        format!("--config={}", workspace.write("geth.toml", config)?.display()),
        format!("--override.genesis={}", workspace.genesis_file().display()),
        format!("--keystore={}", workspace.datadir().display()),
        format!("--networkid={}", workspace.network_id()),
        format!("--http.port={}", workspace.address.rpc_port),
        format!("--authrpc.port={}", workspace.address.engine_port),
        format!("--authrpc.jwtsecret={}", workspace.jwt_file().display()),
    ];
    // For the part of its start that comes before it reads `--gogc`.
    Ok(Invocation { variables: vec![("GOGC", "off".into())], ..Invocation::new(FLAGS, own) })
}
