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
];

/// Most clients live for a moment, and are done before a garbage collection would pay.
const LATE_COLLECTION: [&str; 2] = ["--gogc=-1", "--memorylimit=512"];
/// geth needs up to 100 times the size of its genesis. Near that limit it would do little but collect.
const MAX_BYTES_FOR_LATE_COLLECTION: usize = 3 << 20;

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
    let mut invocation = Invocation::new(FLAGS, own);
    if workspace.setup.genesis.alloc.bytes() <= MAX_BYTES_FOR_LATE_COLLECTION {
        invocation.arguments.extend(LATE_COLLECTION.map(String::from));
        // For the part of its start that comes before it reads `--gogc`.
        invocation.variables.push(("GOGC", "off".into()));
    }
    Ok(invocation)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::setup::Setup;

    #[test]
    fn a_large_genesis_gets_no_memory_limit() {
        let is_limited = |bytes| {
            let folder = tempfile::tempdir().unwrap();
            let workspace = Workspace::anywhere(folder.path(), &Setup::of_size(bytes)).unwrap();
            let Invocation { arguments, variables, .. } = invocation(&workspace).unwrap();
            [arguments.iter().any(|it| it.starts_with("--memorylimit")), !variables.is_empty()]
        };
        assert_eq!([1 << 20, 4 << 20].map(is_limited), [[true; 2], [false; 2]]);
    }
}
