//! Clients as local processes: `--client`, `--client-cmd`, their logs and their isolation.

mod support;

use serde_json::Value;
use std::{fs, os::unix::fs::PermissionsExt};
use support::{
    BAD_THIRD_BLOCK, Ran, Sandbox, TRANSFERS, assert_contains, names_in, only, read_json,
};
use wirex::client::launch::MAX_LOG_BYTES;
use wirex::run::event::Outcome;

const START: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/start.sh");

/// Copied by another process: a file that this one has open for writing cannot be run.
fn write_program(sandbox: &Sandbox, name: &str, script: &str) {
    sandbox.write("script.txt", format!("#!/bin/sh\n{script}"));
    Ran::of(sandbox.command("cp").args(["script.txt", name])).exits(0);
    fs::set_permissions(sandbox.path(name), fs::Permissions::from_mode(0o755)).unwrap();
}

/// Stands in for a client with geth. It notes how it was called, in files that begin with `name`.
fn write_stand_in(sandbox: &Sandbox, name: &str) {
    let script = format!(
        r#"printf '%s\n' "$@" >>{name}.arguments
        case " $* " in *" init "*) exit ;; esac
        cp "$WIREX_GENESIS" {name}.genesis
        env >{name}.environment
        cat /proc/net/dev >{name}.interfaces
        readlink /proc/self/ns/net >{name}.network
        mktemp
        exec '{START}'"#
    );
    write_program(sandbox, name, &script);
}

/// Runs a test that fails, and returns its evidence folder.
fn fail_once(sandbox: &Sandbox, options: &str) -> String {
    TRANSFERS.label(&sandbox.copy_bundled("input"), 0, false);
    let line = format!("run --input input {} --results out {options}", only(&[TRANSFERS]));
    sandbox.run_line(&line).exits(1);
    format!("out/evidence/{}", names_in(&sandbox.path("out/evidence"))[0])
}

fn header(sandbox: &Sandbox, results: &str) -> Value {
    let record = sandbox.read(&format!("{results}/results.jsonl"));
    serde_json::from_str(record.lines().next().unwrap()).unwrap()
}

#[test]
fn the_example_script_runs_geth() {
    let sandbox = Sandbox::new();
    let tests = only(&[TRANSFERS, BAD_THIRD_BLOCK]);
    let line = format!("run --client-cmd \"'{START}'\" --input bundled {tests}");
    sandbox.run_line(&line).exits(0).says("2 passed");
    assert_eq!(names_in(&sandbox.path("tmp")), [""; 0]);
}

#[test]
fn a_flood_of_output_takes_no_disk_and_keeps_both_ends() {
    let sandbox = Sandbox::new();
    let script = format!(
        r#"echo first words; head -c 8000000 /dev/zero | tr '\0' .
        du -sk "$TMPDIR" >used; exec '{START}'"#
    );
    write_program(&sandbox, "chatty", &script);
    let evidence = fail_once(&sandbox, "--client-cmd ./chatty");
    let kibibytes: usize = sandbox.read("used").split('\t').next().unwrap().parse().unwrap();
    assert!(kibibytes < 1024, "{kibibytes}");
    let log = fs::read(sandbox.path(&format!("{evidence}/client.log"))).unwrap();
    let log = String::from_utf8_lossy(&log);
    assert!(log.starts_with("first words\n") && log.len() < MAX_LOG_BYTES + 100);
    assert!(log.contains("\n[WireX left out ") && log.contains("Imported new chain segment"));
}

#[test]
#[cfg(target_os = "linux")]
fn init_runs_once_for_each_genesis_and_every_client_gets_what_it_made() {
    let sandbox = Sandbox::new();
    let script = format!(
        r#"made=$WIREX_DATADIR/db/made
        case " $* " in *" init "*)
            echo "$HIVE_FORK" >>inits; mkdir "$WIREX_DATADIR/db"; echo "$HIVE_FORK" >"$made"; exit ;;
        esac
        echo "$HIVE_FORK: $(cat "$made")" >>starts
        echo used >>"$made"
        exec '{START}'"#
    );
    write_program(&sandbox, "erigon", &script);
    let tests = "-k '::transfers and (fork_Paris- or fork_Cancun-)'";
    sandbox
        .run_line(&format!(
            "run --client erigon=./erigon --input bundled --condition catch-up {tests}"
        ))
        .exits(0);
    let sorted = |file| {
        let mut lines: Vec<_> = sandbox.read(file).lines().map(String::from).collect();
        lines.sort();
        lines
    };
    assert_eq!(sorted("inits"), ["Cancun", "Paris"]);
    assert_eq!(
        sorted("starts"),
        ["Cancun: Cancun", "Cancun: Cancun", "Paris: Paris", "Paris: Paris"]
    );
    assert_eq!(names_in(&sandbox.path("tmp")), [""; 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn several_clients_run_side_by_side_each_as_its_profile_says() {
    let sandbox = Sandbox::new();
    ["reth", "besu", "erigon"].iter().for_each(|name| write_stand_in(&sandbox, name));
    let mut run = sandbox.line(
        "run --client-arg=--verbosity=4 --client geth --client reth=./reth --client-arg --nat=any \
         --client Besu=./besu --client erigon=~/erigon --input bundled --format blockchain_test_x \
         --results out -n 2 -k 'fork_Frontier and contract_calls'",
    );
    Ran::of(run.env("BESU_CONFIG_FILE", "mine").env("BESU_OPTS", "-Xmx1g")).exits(0);
    let results = sandbox.results("out");
    let clients: Vec<_> = results.keys().map(|name| name.rsplit_once("]-").unwrap().1).collect();
    assert_eq!(clients, ["besu", "erigon", "go-ethereum", "reth"]);
    assert!(results.values().all(|result| result.outcome == Outcome::Passed));
    assert_eq!(names_in(&sandbox.path("tmp")), [""; 0]);

    let noted = |name: &str, what: &str| sandbox.read(&format!("{name}.{what}"));
    let config = |name: &str| read_json(&sandbox.path(&format!("{name}.genesis")))["config"].take();
    for name in ["reth", "besu", "erigon"] {
        assert_contains(&noted(name, "arguments"), &["\n--verbosity=4\n"]);
        assert_eq!(noted(name, "arguments").contains("--nat=any"), name == "reth");
        assert_eq!(config(name)["mergeNetsplitBlock"], 1_000_000_000);
    }
    assert!(!noted("reth", "arguments").contains("--nat=none"));
    assert!(config("besu")["withdrawalRequestContractAddress"].is_string());
    assert_contains(&noted("besu", "environment"), &["BESU_OPTS=-Xmx1g", "-Djava.io.tmpdir="]);
    assert!(!noted("besu", "environment").contains("BESU_CONFIG_FILE"));
    assert_contains(&noted("erigon", "arguments"), &["\ninit\n", "\n--nodiscover\n"]);
    assert_ne!(noted("erigon", "network"), noted("reth", "network"));
    assert!(!noted("erigon", "interfaces").contains("eth0"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_client_that_cannot_be_isolated_is_refused() {
    let sandbox = Sandbox::new();
    write_stand_in(&sandbox, "erigon");
    // The limit holds only inside the user namespace that `unshare` makes for this test.
    let limited = r#"echo 0 >/proc/sys/user/max_net_namespaces && exec "$@""#;
    let mut command = sandbox.command("unshare");
    command.args(["--map-root-user", "sh", "-c", limited, "sh", env!("CARGO_BIN_EXE_wirex")]);
    Ran::of(command.args(["run", "--client", "erigon=./erigon", "--input", "bundled"]))
        .exits(4)
        .says("erigon has no flag that keeps it on loopback")
        .says("cannot create a network namespace");
    assert!(!sandbox.path("erigon.arguments").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn an_isolated_client_ends_as_it_would_outside() {
    let sandbox = Sandbox::new();
    sandbox.run_line("isolate '' sh -c 'exit 7'").exits(7);
    sandbox.run_line("isolate '' sh -c 'kill -s KILL $$'").exits(137).says("SIGKILL");
}

#[test]
fn a_flag_that_the_client_does_not_know_is_named() {
    let line = format!(
        "run --client geth --client-arg=--no-such=1 --input bundled {}",
        only(&[TRANSFERS])
    );
    Sandbox::new()
        .run_line(&line)
        .says("this version of geth does not know the flag --no-such,")
        .says("run --client geth '--client-arg=--no-such=1'");
}

#[test]
fn clients_that_cannot_be_told_apart_or_found_are_refused() {
    let sandbox = Sandbox::new();
    for (line, cause) in [
        ("--client nethermind", "only geth, reth, besu, erigon are started by name"),
        ("--client reth=./missing", r#"reth at "./missing" is not an executable file"#),
        ("--client geth --client geth=/bin/sh", "would run under the name go-ethereum"),
        ("--client geth --client reth=/bin/sh --client-name x", "would run under the name x"),
        ("--client geth --client reth --client-bin /bin/sh", "for a single --client"),
        ("--client geth=/bin/sh --client-bin /bin/sh", "for a single --client"),
        ("--client-cmd true --client-arg=-v", "cannot be used with"),
        ("--client-cmd true --client geth", "cannot be used with"),
    ] {
        sandbox.run_line(&format!("run --input bundled {line}")).exits(4).says(cause);
    }
    let names = format!("--collect-only --input bundled {}", only(&[TRANSFERS]));
    let ran = sandbox.run_line(&format!("{names} --client besu --client besu")).exits(0);
    assert_eq!(ran.stdout, format!("{}-besu\n", TRANSFERS.id()));
}

#[test]
fn a_repro_keeps_the_clients_name_and_every_option_but_those_given() {
    let sandbox = Sandbox::new();
    let options = "--client geth --client-name mine --wirex-sync-timeout 77 --wirex-bals serve";
    let evidence = fail_once(&sandbox, options);
    // 60 is the default.
    let again = format!("--client-cmd \"'{START}'\" --wirex-sync-timeout 60 --results again");
    sandbox
        .run_line(&format!("repro {evidence} {again}"))
        .exits(1)
        .says(&format!("FAILED {}-mine - invalid chain accepted", TRANSFERS.id()));
    let options = header(&sandbox, "again")["options"].take();
    assert_eq!(
        (&options["wirex-sync-timeout"], &options["wirex-bals"]),
        (&60.0.into(), &"serve".into())
    );
}
