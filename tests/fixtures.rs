//! Networks, formats and layouts other than the usual ones, on geth. These tests need `geth` and
//! `evm` on `PATH`.

mod support;

use serde_json::Value;
use std::{fs, os::unix::fs::symlink};
use support::*;

/// Fills `yaml` into the folder `fixtures`, the default input.
fn filled(yaml: &str, format: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", yaml);
    sandbox.run_line(&format!("fill a.yaml --output fixtures --format {format}")).exits(0);
    sandbox
}

fn edit_each(sandbox: &Sandbox, file: &str, edit: impl Fn(&mut Value)) {
    edit_json(&sandbox.path(file), |tests| {
        tests.as_object_mut().unwrap().values_mut().for_each(edit)
    });
}

fn rename_key(object: &mut Value, from: &str, to: &str) {
    object[to] = object.as_object_mut().unwrap().remove(from).unwrap();
}

#[test]
fn geth_gets_the_chain_id_and_blob_schedule_of_the_fixture() {
    let yaml = "
title: a
forks: [Prague, BPO1]
genesis:
  chain_id: 7
  base_fee: 1 gwei
  excess_blob_gas: 9_000_000
  blob_schedule:
    Prague: {target: 1, max: 4, update_fraction: 1_000_000}
    BPO1: {target: 2, max: 5, update_fraction: 2_000_000}
blocks:
  - repeat: 2
    transactions:
      - {to: bob, blobs: 3}
      - {to: bob, authorizations: [{signer: carol, delegate: bob}]}
expect:
  carol: {nonce: 2}
";
    let sandbox = filled(yaml, "blockchain_test_engine_x");
    let run = || sandbox.run(&["--client-cmd", GETH_COMMAND]);
    run().exits(0).says("2 passed");

    // The group file has the chain ID too, but not the schedule.
    let [prague, bpo1] = ["prague", "bpo1"]
        .map(|fork| format!("fixtures/blockchain_tests_engine_x/for_{fork}/a.json"));
    edit_each(&sandbox, &prague, |it| it["config"]["chainid"] = Value::Null);
    edit_each(&sandbox, &bpo1, |it| it["config"]["blobSchedule"] = Value::Null);
    run().exits(1).says("1 passed, 1 failed").says("FAILED tests/a.yaml::a[fork_BPO1");
}

#[test]
fn the_plain_engine_format_runs() {
    let yaml = "{title: a, forks: [Cancun], blocks: [{repeat: 2, transactions: [{to: bob}]}]}";
    let sandbox = filled(yaml, "blockchain_test_engine");
    let file = "fixtures/blockchain_tests_engine/for_cancun/a.json";
    edit_each(&sandbox, file, |it| it["_info"] = Value::Null);
    fs::rename(sandbox.path(file), sandbox.path("one file")).unwrap();
    sandbox.run_line("--client geth --input 'one file'").exits(0).says("1 passed");
}

#[test]
fn older_keys_mark_a_block_as_invalid() {
    let yaml = "
title: a
forks: [Byzantium]
blocks:
  - {}
  - invalid: {header: {state_root: plus 1}, exception: BlockException.INVALID_STATE_ROOT}
";
    let sandbox = filled(yaml, "blockchain_test");
    let file = "fixtures/blockchain_tests/for_byzantium/a.json";
    edit_each(&sandbox, file, |it| {
        rename_key(&mut it["blocks"][1], "expectException", "expectExceptionALL")
    });
    sandbox.run_line("--client geth").exits(0).says("1 passed");
    edit_each(&sandbox, file, |it| {
        it["blocks"].as_array_mut().unwrap().pop();
        it["blocks"][0]["expectExceptionByzantium"] = "InvalidStateRoot".into();
    });
    sandbox.run_line("--client geth").exits(1).says("invalid chain accepted");
    edit_each(&sandbox, file, |it| it["network"] = "ArrowGlacierToParisAtDiffC0000".into());
    sandbox.run_line("--client geth").exits(5).says("Skipped, merge by total difficulty: 1");
}

#[test]
fn an_unknown_network_is_red_and_its_advice_comes_once_and_works() {
    let sandbox = Sandbox::new();
    let root = sandbox.copy_bundled("fixtures");
    fs::remove_dir_all(root.join(".meta")).unwrap();
    let unknown = [EMPTY_BLOCK, BAD_THIRD_BLOCK];
    unknown.iter().for_each(|sample| sample.edit(&root, |it| it["network"] = "Atlantis".into()));
    let line = format!("--client geth {}", only(&[TRANSFERS, unknown[0], unknown[1]]));
    let ran = sandbox.run_line(&line).exits(1).says("Error, network unknown to this WireX: 2");
    let said = ran.stdout + &ran.stderr;
    assert!(said.matches("too old").count() == 1 && !said.contains("roken"), "{said}");
    let filter = ran.stderr.trim_end().rsplit_once("leave them out with ").unwrap().1;
    let ran = sandbox.run_line(&format!("{line} {filter}")).exits(0).says("1 passed");
    assert_eq!(ran.stderr, "");
}

#[test]
fn links_lose_no_group_file_and_stop_no_run() {
    let sandbox = Sandbox::new();
    let folder = TRANSFERS.file(&sandbox.copy_bundled("release")).with_file_name("");
    symlink(&folder, sandbox.path("fixtures")).unwrap();
    symlink("gone", folder.join("README.md")).unwrap();
    symlink(".", folder.join("again")).unwrap();
    let run = || sandbox.run_line(&format!("--client geth {}", only(&[TRANSFERS])));
    run().exits(0).says("1 passed").says("Left out, links that lead nowhere: 1");
    symlink("gone", folder.join("tests.json")).unwrap();
    run().exits(1).says("tests.json[unreadable]");
}

#[test]
fn too_few_file_descriptors_are_named() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("fixtures")).unwrap();
    sandbox.copy_bundled("fixtures/a/b/c");
    let list = |limit: u32| {
        let script = format!("ulimit -n {limit} && exec \"$0\" --client-cmd false --collect-only");
        Ran::of(sandbox.command("sh").args(["-c", &script, env!("CARGO_BIN_EXE_wirex")]))
    };
    let refusals: Vec<_> = (8..20).map(list).filter(|ran| ran.stderr.contains("--input")).collect();
    assert!(!refusals.is_empty());
    refusals.iter().for_each(|ran| assert_contains(&ran.stderr, &["Too many open files"]));
}

#[test]
fn the_summary_says_that_only_one_grouped_format_ran() {
    let line = format!("--input bundled --client geth {}", only(&[TRANSFERS]));
    Sandbox::new()
        .run_line(&line)
        .exits(0)
        .says("Left out, format blockchain_test_x, the tests before the merge (--format");
}
