//! reth.

use anyhow::Result;

use super::{Invocation, LocalStart, Profile, UNKNOWN};
use crate::client::launch::local::workspace::Workspace;

pub static PROFILE: Profile = Profile {
    names: &["reth"],
    stopped_errors: &["beacon consensus engine task stopped"],
    local_start: Some(LocalStart {
        program: "reth",
        install: "https://github.com/paradigmxyz/reth/releases",
        invocation,
        is_foreign_setting: |_| false,
        unknown_flag_error: "error: unexpected argument",
        needs_isolation: false,
        room_bytes: 8 << 20,
    }),
    ..UNKNOWN
};

const FLAGS: &[&str] = &[
    "node",
    "--disable-discovery",
    "--nat=none",
    "--addr=127.0.0.1",
    "--ipcdisable",
    "--http",
    "--http.addr=127.0.0.1",
    "--http.api=admin,debug,eth,net,testing,web3",
    "--authrpc.addr=127.0.0.1",
    "--color=never",
    "--log.file.max-files=0",
    // As under Hive's wrapper.
    "--debug.startup-sync-state-idle",
    // It builds this cache anew after every rejection. The default is 4 GiB.
    "--engine.cross-block-cache-size=16",
    // By default, it executes every invalid block again to write a report on it.
    "--debug.invalid-block-hook=",
];

fn invocation(workspace: &Workspace) -> Result<Invocation> {
    let own = [
        format!("--chain={}", workspace.extend_genesis(&[])?.display()),
        format!("--datadir={}", workspace.datadir().display()),
        format!("--log.file.directory={}", workspace.file("logs").display()),
        format!("--network-id={}", workspace.network_id()),
        format!("--port={}", workspace.p2p_port),
        format!("--http.port={}", workspace.address.rpc_port),
        format!("--authrpc.port={}", workspace.address.engine_port),
        format!("--authrpc.jwtsecret={}", workspace.jwt_file().display()),
    ];
    Ok(Invocation::new(FLAGS, own))
}
