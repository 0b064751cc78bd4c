//! erigon.

use anyhow::Result;

use super::{Invocation, LocalStart, Profile, UNKNOWN};
use crate::client::launch::local::workspace::Workspace;
use crate::corpus::fixture::rlp_blocks::field;

pub static PROFILE: Profile = Profile {
    names: &["erigon"],
    field_names: &[
        ("trie root", field::STATE_ROOT),
        ("receipt hash", field::RECEIPTS_ROOT),
        ("receipt headers", field::RECEIPTS_ROOT),
    ],
    local_start: Some(LocalStart {
        program: "erigon",
        install: "https://github.com/erigontech/erigon/releases",
        invocation,
        is_foreign_setting: |_| false,
        unknown_flag_error: "flag provided but not defined",
        // It listens for devp2p on every address, and takes no bootnodes to mean mainnet's.
        needs_isolation: true,
        room_bytes: 8 << 20,
    }),
    ..UNKNOWN
};

const FLAGS: &[&str] = &[
    "--nodiscover",
    "--nat=none",
    "--private.api.addr=",
    "--http",
    "--http.addr=127.0.0.1",
    "--http.api=admin,debug,eth,net,web3",
    "--authrpc.addr=127.0.0.1",
    "--log.dir.disable",
    // As under Hive's wrapper.
    "--externalcl",
    "--no-downloader",
    "--fakepow",
    "--db.size.limit=2GB",
    "--sync.parallel-state-flushing=false",
];

fn invocation(workspace: &Workspace) -> Result<Invocation> {
    let datadir = format!("--datadir={}", workspace.datadir().display());
    let genesis = workspace.extend_genesis(&[])?.display().to_string();
    // It takes a port for each eth version, the newest first. Only that one, which its enode
    // names, leads out of its network.
    let p2p_ports: Vec<_> = (workspace.p2p_port..).take(8).map(|port| port.to_string()).collect();
    let own = [
        datadir.clone(),
        format!("--networkid={}", workspace.network_id()),
        format!("--port={}", workspace.p2p_port),
        format!("--p2p.allowed-ports={}", p2p_ports.join(",")),
        format!("--http.port={}", workspace.address.rpc_port),
        format!("--authrpc.port={}", workspace.address.engine_port),
        format!("--authrpc.jwtsecret={}", workspace.jwt_file().display()),
    ];
    Ok(Invocation {
        init: Some(vec![datadir, "--log.dir.disable".into(), "init".into(), genesis]),
        // As under Hive's wrapper.
        variables: vec![("ERIGON_MAX_REORG_DEPTH", "512".into())],
        ..Invocation::new(FLAGS, own)
    })
}
