//! The record of a run and what is made from it: resuming, merging, the gate and evidence.

mod support;

use serde_json::{Value, json};
use std::fs;
use support::*;
use wirex::run::event::Outcome;

/// As release 0.1.0 wrote them. Later releases must still open these, so never update them.
const RECORD_1: &str = r#"{"type":"run","version":1,"wirex":"0.1.0 (binary 86c0d08bc1218157)","started":"2027-01-02T08:32:57.613797191Z","clients":[{"name":"reth","build":"1.0"}],"fixtures":{"input":"bundled","release":null,"hash":"45f2"},"options":{"wirex-bals":"both","wirex-min-blocks":2,"wirex-announce":"payload","wirex-sync-timeout":60.0,"wirex-verdict-grace":15.0,"wirex-announce-interval":3.0,"wirex-pre-merge-announce-interval":1.0,"wirex-poll-interval":0.005,"wirex-sync-loop-interval":null,"wirex-eth-version":"auto","wirex-no-sort-by-chain-length":false,"verify-receipts":false},"selection":{"tests":2,"hash":"f439","filters":["-k t"]},"shard":{"index":1,"count":1},"planned":2,"left_out":{"format blockchain_test":16}}
{"type":"client","name":"reth","version":"reth/v1.0"}
{"type":"test","name":"t::a[x]-reth","outcome":"passed","index":0,"client":"reth","fork":"Paris","format":"blockchain_test_engine_x","seconds":1.2}
{"type":"test","name":"t::b[x]-reth-bal_served","outcome":"failed","index":1,"client":"reth","fork":"Amsterdam","format":"blockchain_test_engine_x","bal":"served","seconds":0.5,"reason":"no verdict","message":"why","recurrence":"order-dependent","evidence":"evidence/00001-b-x"}
"#;
const MANIFEST_1: &str = r#"{"version":1,"name":"t-reth","client":"reth","format":"blockchain_test_engine_x","bal":null,"options":{"wirex-bals":"both","wirex-min-blocks":1,"wirex-announce":"payload","wirex-sync-timeout":60.0,"wirex-verdict-grace":15.0,"wirex-announce-interval":3.0,"wirex-pre-merge-announce-interval":1.0,"wirex-poll-interval":0.005,"wirex-sync-loop-interval":null,"wirex-eth-version":"auto","wirex-no-sort-by-chain-length":false,"verify-receipts":false}}"#;

fn write_record(sandbox: &Sandbox, folder: &str, text: &str) {
    fs::create_dir_all(sandbox.path(folder)).unwrap();
    sandbox.write(&format!("{folder}/results.jsonl"), text);
}

#[test]
fn a_killed_run_is_resumed_past_a_torn_line() {
    let sandbox = Sandbox::new();
    let hold = "echo $HIVE_FORK >> starts; test $HIVE_FORK = Paris -o -e go || exec sleep 600";
    sandbox.write("start.sh", format!("{hold}\n{GETH_COMMAND}"));
    let selection = only(&[EMPTY_BLOCK, TRANSFERS, CANCUN_TRANSFERS]);
    let line = format!(
        "--client-cmd 'sh start.sh' --input bundled --no-pipeline-client-start --results out {selection}"
    );
    let resume = format!("{line} --resume");
    let mut wirex = Running::start(&mut sandbox.line(&line));
    wirex.wait_until(|_| {
        fs::read_to_string(sandbox.path("starts")).is_ok_and(|it| it.contains("Cancun"))
    });
    sandbox.run_line(&resume).exits(4).says("another run is writing");
    wirex.signal("KILL");
    assert_eq!(wirex.finish().code, None);

    let survived = sandbox.read("out/results.jsonl");
    write_record(&sandbox, "out", &format!("{survived}{{\"type\":\"test\",\"na"));
    let merged = sandbox.run_line("report out --junitxml junit.xml").exits(1);
    merged.says("out is unfinished: 2 of its 3 tests");
    assert_contains(&sandbox.read("junit.xml"), &["wirex-run[incomplete]", "<error "]);

    sandbox.write("go", "");
    for recorded in [2, 3] {
        let resumed = sandbox.run_line(&resume).exits(0);
        resumed.says(&format!("{recorded} of them recorded already")).says("3 passed");
    }
    assert_eq!(sandbox.read("starts"), "Paris\nCancun\nCancun\n");
    assert!(sandbox.read("out/results.jsonl").starts_with(&survived));
}

#[test]
fn a_record_is_never_overwritten_nor_resumed_by_another_run() {
    let sandbox = Sandbox::new();
    let root = sandbox.copy_bundled("fixtures");
    sandbox.write("start.sh", GETH_COMMAND);
    let selection = only(&[EMPTY_BLOCK, TRANSFERS]);
    let line = format!("--client-cmd 'sh start.sh' --results out {selection}");
    sandbox.run_line(&line).exits(0);
    let whole = sandbox.read("out/results.jsonl");
    let unfinished = &whole[..=whole.trim_end().rfind('\n').unwrap()];
    let refuses = |record: &str, options: &str, cause: &str| {
        write_record(&sandbox, "out", record);
        sandbox.run_line(&format!("{line} {options}")).exits(4).says(cause);
        assert_eq!(sandbox.read("out/results.jsonl"), record);
    };
    for (options, cause) in [
        ("", "already holds a record; add --resume"),
        ("--resume -k transfers", "another selection"),
        ("--resume --shard 1/2", "shard 1/1, not 1/2"),
        ("--resume --client-name other", "another selection, corpus or client"),
        ("--resume --client-cmd 'sh ./start.sh'", "another client build"),
        ("--resume --verify-receipts", "other options"),
    ] {
        refuses(unfinished, options, cause);
    }
    refuses(&unfinished.replace("Geth/v", "Geth/v0"), "--resume", "another client build");
    refuses(&unfinished.replace("\"version\":1", "\"version\":2"), "--resume", "upgrade WireX");

    let group = TRANSFERS.group_file(&root);
    let original = fs::read(&group).unwrap();
    edit_json(&group, |it| it["pre"] = json!({}));
    refuses(unfinished, "--resume", "another corpus");
    fs::write(group, original).unwrap();
    TRANSFERS.label(&root, 1, false);
    refuses(unfinished, "--resume", "another corpus");
}

#[test]
fn shards_are_green_only_all_together() {
    let sandbox = Sandbox::new();
    let selection = only(&[TRANSFERS, CANCUN_TRANSFERS]);
    for shard in 1..=2 {
        let line = format!("--input bundled --shard {shard}/2 --results all/{shard} {selection}");
        sandbox.run_line(&format!("--client geth {line}")).exits(0).says("1 passed");
    }
    let report = |line: &str| sandbox.run_line(&format!("report {line}"));
    report("all --junitxml junit.xml").exits(0).says("2 passed");
    assert_contains(&sandbox.read("junit.xml"), &[&TRANSFERS.name(), &CANCUN_TRANSFERS.name()]);
    report("all/1").exits(1).says("shard 2/2 is missing");
    report("all/1 all/1").exits(4).says("both hold shard 1/2");
    report("all/1 typo").exits(4).says("typo holds no results.jsonl");

    let second = sandbox.read("all/2/results.jsonl");
    let last = second.lines().last().unwrap();
    for (record, code, cause) in [
        (second.replace(last, ""), 1, "all/2 is unfinished: 0 of its 1"),
        (format!("{second}{last}\n"), 4, "two results for"),
        (second.replace("Geth/v", "Geth/v0"), 4, "another client build"),
        (second.replace("-receipts\":false", "-receipts\":true"), 4, "other options"),
    ] {
        write_record(&sandbox, "all/2", &record);
        report("all").exits(code).says(cause);
    }
}

#[test]
fn every_test_is_in_exactly_one_shard() {
    let sandbox = Sandbox::new();
    let names = |shards| {
        let list = |shard| format!("--client geth --input bundled --co --shard {shard}/{shards}");
        let listed = (1..=shards).map(|shard| sandbox.run_line(&list(shard)).exits(0).stdout);
        let mut names: Vec<_> = listed.collect::<String>().lines().map(String::from).collect();
        names.sort();
        names
    };
    assert_eq!(names(4), names(1));
}

#[test]
fn a_record_of_version_1_opens_and_a_damaged_or_newer_one_does_not() {
    let sandbox = Sandbox::new();
    for (record, code, text) in [
        (RECORD_1.into(), 1, "1 passed, 1 failed"),
        (format!("\u{feff}{}", RECORD_1.replace('\n', "\r\n").trim()), 1, "1 passed, 1 failed"),
        (RECORD_1.replace("\"version\":1", "\"version\":2"), 4, "format version 2"),
        (RECORD_1.replace("\"passed\",", ""), 4, "line 3"),
        (RECORD_1.repeat(2), 4, "line 5 starts a second run"),
        (String::new(), 4, "no header"),
    ] {
        write_record(&sandbox, "out", &record);
        sandbox.run_line("report out").exits(code).says(text);
    }
}

#[test]
fn a_baseline_shows_what_changed() {
    let sandbox = Sandbox::new();
    write_record(&sandbox, "now", RECORD_1);
    let swapped =
        RECORD_1.replace("passed", "?").replace("failed", "passed").replace('?', "failed");
    write_record(&sandbox, "before", &swapped);
    write_record(&sandbox, "renamed", &RECORD_1.replace("t::a", "t::gone"));
    let since = |baseline| sandbox.run_line(&format!("report now --baseline {baseline}"));
    since("before").exits(1).says("newly failing: 1\n  t::b[x]").says("fixed: 1\n  t::a[x]");
    since("renamed").says("new: 1\n  t::a[x]").says("no longer run: 1\n  t::gone[x]");
    since("now").says("nothing changed");
    since("typo").exits(4);
}

#[test]
fn the_gate_excuses_listed_failures_and_nothing_else() {
    let sandbox = Sandbox::new();
    write_record(&sandbox, "out", RECORD_1);
    write_record(&sandbox, "error", &RECORD_1.replace("failed", "error"));
    let gate = |list: &str, line: &str| {
        sandbox.write("list", list);
        sandbox.run_line(&format!("report {line} list"))
    };
    for list in [
        "eels/consume-enginex: &same\n  - - t::b[x]-reth\neels/consume-wirex: *same\n",
        "\u{feff}# flaky\r\nt::b[x]-bal_served \r\n",
        r#"{"t::b[x]": {"pr": "reth#7", "note": "soon"}}"#,
    ] {
        gate(list, "out --junitxml junit.xml --known-failures")
            .exits(0)
            .says("1 of the failures known");
        gate(list, "out --ignored").exits(0).says("1 of the failures ignored");
        gate(list, "error --known-failures").exits(1);
        gate(list, "error --ignored").exits(1);
    }
    assert_contains(&sandbox.read("junit.xml"), &["<failure ", "KNOWN_FAIL (reth#7)"]);
    gate("eels/consume-enginex:\n- t::b[x]-reth", "out --known-failures").exits(1);
    gate("t::b[x]-besu", "out --known-failures").exits(1).says("were not run here: 1\n");

    let both = "t::a[x]\nt::b[x]";
    gate(both, "out --known-failures").exits(0).says("UNEXPECTED_PASS: 1\n  t::a[x]-reth");
    gate(both, "out --strict-known-failures --known-failures").exits(1);
    gate(both, "out --strict-known-failures --ignored").exits(0);
}

#[test]
fn a_known_failure_runs_once_and_stays_known_when_resumed() {
    let sandbox = Sandbox::new();
    TRANSFERS.label(&sandbox.copy_bundled("fixtures"), 1, false);
    sandbox.write("known.json", json!({TRANSFERS.id(): {"pr": 7}}).to_string());
    let line = format!("--client geth --results out --resume {}", only(&[EMPTY_BLOCK, TRANSFERS]));
    let ran = sandbox.run_line(&format!("{line} --known-failures known.json")).exits(0);
    ran.says(&format!("KNOWN_FAIL (7) {}", TRANSFERS.name())).says("(1 client start)");
    sandbox.run_line(&line).exits(1).says("1 passed, 1 failed").says("(0 client starts)");
}

#[test]
fn evidence_alone_reproduces_a_failure() {
    let sandbox = Sandbox::new();
    let root = sandbox.copy_bundled("fixtures");
    TRANSFERS.label(&root, 1, false);
    let head = TRANSFERS.json(&root)["syncPayloads"][0]["params"][0]["blockHash"].take();
    let head = head.as_str().unwrap();
    sandbox
        .run_line(&format!("--client geth --results \"it's out\" {}", only(&[TRANSFERS])))
        .exits(1);
    fs::remove_dir_all(root).unwrap();

    let result = &sandbox.results("it's out")[&TRANSFERS.name()];
    let folder = sandbox.path("it's out").join(result.evidence.as_ref().unwrap());
    let file = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    assert_contains(&file("message.txt"), &[&TRANSFERS.name(), head]);
    assert_contains(&file("client.env"), &["HIVE_FORK=Paris\n"]);
    assert_contains(&file("client.log"), &["Starting peer-to-peer node"]);
    assert_contains(&file("transcript.txt"), &["GetBlockBodies"]);
    assert_contains(&file("engine.jsonl"), &["engine_newPayloadV1", head, "VALID"]);
    assert!(file("engine.jsonl").lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));

    let again = sandbox.paste(result.message.lines().last().unwrap()).exits(1);
    again.says(&format!("FAILED {} - invalid chain accepted", TRANSFERS.name()));

    let geth = "geth --datadir data --cache 16";
    let import = format!("{geth} init genesis.json && {geth} import chain.rlp");
    let imported = Ran::of(sandbox.command("sh").args(["-c", &import]).current_dir(&folder));
    imported.exits(0).says(&format!("number=3 hash={}..{}", &head[2..8], &head[60..]));
}

#[test]
fn evidence_of_version_1_runs_on_a_client_that_a_person_starts() {
    let sandbox = Sandbox::new();
    let group = ONE_BLOCK.group_file(&bundled());
    let groups = sandbox.path("evidence/fixtures/pre_alloc");
    fs::create_dir_all(&groups).unwrap();
    fs::copy(&group, groups.join(group.file_name().unwrap())).unwrap();
    sandbox.write(
        "evidence/fixtures/tests.json",
        json!({"t": ONE_BLOCK.json(&bundled())}).to_string(),
    );
    sandbox.write("evidence/failure.json", MANIFEST_1.replace("\"version\":1", "\"version\":2"));
    sandbox.run_line("repro evidence --attach").exits(4).says("format version 2");

    sandbox.write("evidence/failure.json", MANIFEST_1);
    let attach = |line| {
        let mut wirex = Running::start(sandbox.line(line).args(["--client-name", "client"]));
        wirex.wait_until(|wirex| wirex.stdout().contains("Waiting for the client"));
        let geth =
            wirex.stdout().lines().find(|line| line.starts_with("  geth ")).map(String::from);
        (wirex, geth.unwrap())
    };
    let (given_up, first_geth) = attach("repro evidence --attach");
    given_up.signal("INT");
    given_up.finish().exits(2);
    let (mut wirex, geth) = attach("repro evidence --attach --results out");
    assert_eq!(geth, first_geth, "a debugger's configuration must last");
    let _geth = Running::start(sandbox.command("sh").args(["-c", &format!("exec {geth}")]));
    wirex.wait_until(|wirex| wirex.stdout().contains("you can stop it"));
    wirex.finish().exits(0);
    // Only the manifest's --wirex-min-blocks keeps this test from being skipped.
    assert_eq!(named(&sandbox.results("out"), Outcome::Passed), ["t-client"]);
}

#[test]
fn evidence_is_bounded_and_known_failures_leave_room_for_new_ones() {
    let sandbox = Sandbox::new();
    let root = sandbox.copy_bundled("input");
    // One more account than the header says: each copy fails at once, for a wrong genesis.
    edit_json(&CANCUN_TRANSFERS.group_file(&root), |group| {
        group["pre"]["0x00000000000000000000000000000000000000ff"] =
            serde_json::json!({"balance": "0x01"});
    });
    let (fixture, ids) =
        (CANCUN_TRANSFERS.json(&root), (0..560).map(|copy| format!("copy::{copy:03}")));
    let copies: serde_json::Value = ids.clone().map(|id| (id, fixture.clone())).collect();
    std::fs::create_dir(root.join("blockchain_tests_engine_x/copies")).unwrap();
    sandbox.write("input/blockchain_tests_engine_x/copies/copies.json", copies.to_string());
    sandbox.write("known.txt", ids.take(300).collect::<Vec<_>>().join("\n"));
    let input = "input/blockchain_tests_engine_x/copies";
    sandbox
        .run_line(&format!(
            "run -q --client geth --input {input} --results out --known-failures known.txt"
        ))
        .exits(1)
        .says("Failures without evidence: 60; a run keeps at most 500 folders")
        .says("(1 client start");
    let kept: Vec<_> =
        sandbox.results("out").into_values().map(|it| it.evidence.is_some()).collect();
    assert_eq!(kept, [vec![true; 250], vec![false; 50], vec![true; 250], vec![false; 10]].concat());
}
