//! besu.

use anyhow::Result;

use super::{Invocation, LocalStart, Profile, UNKNOWN};
use crate::client::launch::local::workspace::Workspace;
use crate::util::environment::variable;

pub static PROFILE: Profile = Profile {
    names: &["besu"],
    syncs_once_before_merge: true,
    local_start: Some(LocalStart {
        program: "besu",
        install: "https://github.com/besu-eth/besu/releases",
        invocation,
        is_foreign_setting: |name| {
            name.starts_with("BESU_") && !["BESU_OPTS", "BESU_LOGGING"].contains(&name)
        },
        unknown_flag_error: "Unknown option",
        needs_isolation: false,
        room_bytes: 32 << 20,
    }),
    ..UNKNOWN
};

const FLAGS: &[&str] = &[
    "--sync-mode=FULL",
    "--discovery-enabled=false",
    "--nat-method=NONE",
    "--p2p-host=127.0.0.1",
    "--p2p-interface=127.0.0.1",
    "--rpc-http-enabled",
    // The Engine API listens on this address too.
    "--rpc-http-host=127.0.0.1",
    "--rpc-http-api=ADMIN,DEBUG,ETH,NET,TESTING,WEB3",
    "--engine-rpc-enabled",
    "--color-enabled=false",
    // As under Hive's wrapper.
    "--data-storage-format=BONSAI",
];

const JAVA_OPTIONS: &[&str] = &[
    // The optimizing compiler does not pay in a short life.
    "-XX:TieredStopAtLevel=1",
    // besu's start script turns this profiler on, which takes a fifth of the start.
    "-XX:-FlightRecorder",
    // Checking the form of besu's own classes takes a seventh of the rest.
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    // This file would be in /tmp, whatever the temporary folder is.
    "-XX:-UsePerfData",
    // As under Hive's wrapper.
    "-Dsecp256k1.randomize=false",
];

/// Other clients have these addresses built in.
const SYSTEM_CONTRACTS: &[(&str, &str)] = &[
    ("withdrawalRequestContractAddress", "0x00000961ef480eb55e80d19ad83579a64c007002"),
    ("consolidationRequestContractAddress", "0x0000bbddc7ce488642fb579f8b00f3a590007251"),
    ("builderDepositRequestContractAddress", "0x0000bff46984e3725691fa540a8c7589300d8282"),
    ("builderExitRequestContractAddress", "0x000064d678505ad48f8ccb093bc65613800e8282"),
];

fn invocation(workspace: &Workspace) -> Result<Invocation> {
    let own = [
        format!("--genesis-file={}", workspace.extend_genesis(SYSTEM_CONTRACTS)?.display()),
        format!("--data-path={}", workspace.datadir().display()),
        format!("--network-id={}", workspace.network_id()),
        format!("--p2p-port={}", workspace.p2p_port),
        format!("--rpc-http-port={}", workspace.address.rpc_port),
        format!("--engine-rpc-port={}", workspace.address.engine_port),
        format!("--engine-jwt-secret={}", workspace.jwt_file().display()),
    ];
    // Java ignores TMPDIR, and besu unpacks its native libraries at each start.
    let folder = workspace.folder.path().display().to_string().replace('"', r#""'"'""#);
    let folders = ["java.io.tmpdir", "jna.tmpdir"].map(|name| format!("\"-D{name}={folder}\""));
    // Java reads this variable first, so that a user's BESU_OPTS wins.
    let name = "JDK_JAVA_OPTIONS";
    let options = [JAVA_OPTIONS.join(" "), folders.join(" "), variable(name).unwrap_or_default()];
    Ok(Invocation { variables: vec![(name, options.join(" "))], ..Invocation::new(FLAGS, own) })
}
