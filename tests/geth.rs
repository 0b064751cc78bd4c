//! `wirex run` on a real local geth.

mod support;

use std::fs;
use support::*;
use wirex::run::event::Outcome;

const ERROR_CODE: Sample = Sample::new("shapes", "engine_api_error_code", "Cancun");
const THREE_CHAINS: Sample = Sample::new("shapes", "three_chains_from_one_trunk", "Paris");
const NO_TARGETS: Sample = Sample::new("shapes", "no_targets", "Paris");

fn run_bundled(sandbox: &Sandbox, options: &str) -> Ran {
    sandbox.run_line(&format!("run --client geth --input bundled {options}"))
}

fn log_file(ran: &Ran, sandbox: &Sandbox) -> String {
    sandbox.read(ran.stdout.lines().find_map(|line| line.strip_prefix("Log file: ")).unwrap())
}

#[test]
fn the_bundled_fixtures_are_green_and_leave_nothing_behind() {
    let sandbox = Sandbox::new();
    let ran = run_bundled(&sandbox, "-n 2 --results out --eest-log-level DEBUG").exits(0);
    let results = sandbox.results("out");
    let unrebuildable = Sample::new("skipped", "wrong_requests_hash", "Prague");
    assert_eq!(named(&results, Outcome::Skipped), [ONE_BLOCK.name(), unrebuildable.name()]);
    let listed = run_bundled(&sandbox, "--collect-only").exits(0).stdout;
    let mut listed: Vec<_> = listed.lines().collect();
    listed.sort();
    assert_eq!(results.keys().collect::<Vec<_>>(), listed);
    for suffix in ["-bal_withheld", "-bal_served"] {
        assert_eq!(results[&(AMSTERDAM_TRANSFERS.name() + suffix)].outcome, Outcome::Passed);
    }
    assert_eq!(names_in(&sandbox.path("tmp")), [""; 0]);
    assert_eq!(names_in(&sandbox.path("out")), ["report.html", "results.jsonl"]);

    let log = log_file(&ran, &sandbox);
    let phrases =
        ["latestValidHash check: match", "; replacing the client", "on an isolated client"];
    assert_contains(&log, &phrases);
    let bal_answers = |suffix: &str| -> Vec<&str> {
        let entries = log.split("[DEBUG]").map(|entry| entry.split_once('\n').unwrap());
        let of_mode = entries.filter(|(head, _)| head.contains(suffix));
        let lines = of_mode.flat_map(|(_, rest)| rest.lines());
        lines.filter(|line| line.contains("GetBlockAccessLists")).collect()
    };
    let (withheld, served) = (bal_answers("-bal_withheld]"), bal_answers("-bal_served]"));
    assert!(!withheld.is_empty());
    withheld.iter().for_each(|line| assert_contains(line, &["-> 0 served", "unavailable"]));
    assert!(served.iter().any(|line| !line.contains("unavailable")), "{served:?}");
    ran.says("Skipped, one-block path: 1 (--wirex-announce hash")
        .says("Left out, format blockchain_test: ");
}

#[test]
fn each_eth_version_syncs_and_one_that_geth_lacks_fails_loudly() {
    let sandbox = Sandbox::new();
    let pinned = |version| {
        let options = format!("--eest-log-level DEBUG --wirex-eth-version {version}");
        run_bundled(&sandbox, &format!("{options} {}", only(&[CANCUN_TRANSFERS])))
    };
    for version in 69..=72 {
        pinned(version).exits(0).says(&format!("connected over eth/{version} "));
    }
    pinned(68).exits(1).says("no shared eth version: the peer offers eth/68, the client eth/69");
}

#[test]
fn the_header_gives_the_sync_loop_interval_and_zero_never_reaches_a_client() {
    let run = |interval: &str| {
        let client = "--client-cmd 'echo asked for [$HIVE_SYNC_LOOP_INTERVAL_MS]'";
        let options =
            format!("--disable-strict-exception-matching nimbus-el {}", only(&[CANCUN_TRANSFERS]));
        let line = format!("run --input bundled {client} {options}");
        Ran::of(Sandbox::new().line(&line).env("HIVE_SYNC_LOOP_INTERVAL_MS", interval)).exits(1)
    };
    run(" ").says("Sync loop interval: 10 ms (the default)").says("asked for [10]");
    run("25").says("Sync loop interval: 25 ms (set by the user)").says("asked for [25]");
    run("0").says("Sync loop interval: none requested").says("asked for []");
}

#[test]
fn a_message_names_the_target_that_failed() {
    let sandbox = Sandbox::new();
    let root = sandbox.copy_bundled("input");
    THREE_CHAINS.label(&root, 0, false);
    let ran =
        sandbox.run_line(&format!("run --client geth --input input {}", only(&[THREE_CHAINS])));
    ran.exits(1).says("target 1/3: latestValidHash check: mismatch");
}

#[test]
fn hash_mode_puts_a_single_block_on_the_wire() {
    let options = format!("--wirex-announce hash --eest-log-level DEBUG {}", only(&[ONE_BLOCK]));
    run_bundled(&Sandbox::new(), &options).exits(0).says("1 passed").says("GetBlockBodies");
}

#[test]
fn rlp_formats_run_before_and_after_the_merge() {
    let sandbox = Sandbox::new();
    let formats = "--format blockchain_test_x --format blockchain_test";
    let options = format!("{formats} -k 'fork_London or wrong_requests_hash' --results out");
    run_bundled(&sandbox, &options).exits(0);
    let expected = [
        "client_faults.yaml::gas_limit_rises_too_fast_before_the_merge[fork_London-blockchain_test_x]",
        "pre_merge.yaml::contract_calls[fork_London-blockchain_test_x]",
        "pre_merge.yaml::two_uncles_at_two_ether[fork_London-blockchain_test]",
        "pre_merge.yaml::two_uncles_at_two_ether[fork_London-blockchain_test_x]",
        "pre_merge.yaml::wrong_state_root[fork_London-blockchain_test_x]",
        "skipped.yaml::wrong_requests_hash[fork_Prague-blockchain_test]",
    ];
    let expected = expected.map(|id| format!("tests/{id}-go-ethereum"));
    assert_eq!(named(&sandbox.results("out"), Outcome::Passed), expected);
}

#[test]
fn receipts_of_every_transaction_type_are_verified_and_timed() {
    let sandbox = Sandbox::new();
    let samples = [
        Sample::new("transactions", "all_types_in_one_block", "Prague"),
        Sample::new("valid", "storage_and_logs", "Prague"),
    ];
    let options = "--verify-receipts --timing-data --junitxml junit.xml";
    let ran = run_bundled(&sandbox, &format!("{options} {}", only(&samples))).exits(0);
    let phases = ["Total (seconds): ", "\n  Start client: ", "\n    Verify receipts: "];
    assert_contains(&ran.stdout, &phases);
    // A parser would turn a bare line break in an attribute into a space.
    let property = r#"<property name="timing_data" value="Total (seconds): "#;
    assert_contains(&sandbox.read("junit.xml"), &[property, "&#10;    Sync from peer: "]);
}

#[test]
fn a_client_command_gets_its_variables() {
    let sandbox = Sandbox::new();
    let checks = r#"env > seen; test -z "$(ls -A "$WIREX_DATADIR")" &&"#;
    sandbox.write("start.sh", format!("{checks} {GETH_COMMAND}"));
    let source = "--client-cmd 'sh start.sh' --client-name mine --wirex-sync-loop-interval 7";
    let line = format!("{source} --input bundled --results out {}", only(&[CANCUN_TRANSFERS]));
    sandbox.run_line(&line).exits(0);
    assert_eq!(named(&sandbox.results("out"), Outcome::Passed), [CANCUN_TRANSFERS.id() + "-mine"]);
    let data = format!("WIREX_DATADIR={}/", sandbox.path("tmp").display());
    let variables = ["HIVE_CANCUN_TIMESTAMP=0\n", "HIVE_SYNC_LOOP_INTERVAL_MS=7\n", &data];
    assert_contains(&sandbox.read("seen"), &variables);
    assert_eq!(names_in(&sandbox.path("tmp")), [""; 0]);
}

#[test]
fn every_spelling_of_workers_runs_the_same_tests_on_as_many_clients() {
    let sandbox = Sandbox::new();
    let cores = std::thread::available_parallelism().unwrap().get();
    let spellings =
        [("-n 0", 1), ("-n 4", 4), ("-n6", 6), ("-n=6", 6), ("--numprocesses=auto", cores)];
    let samples = [CANCUN_TRANSFERS, EMPTY_BLOCK, TRANSFERS];
    let mut names = samples.map(Sample::name);
    names.sort();
    for (run, (spelling, workers)) in spellings.into_iter().enumerate() {
        let ran = run_bundled(&sandbox, &format!("{spelling} --results {run} {}", only(&samples)));
        ran.exits(0).says(&format!("with {workers} worker")).says("(2 client starts)");
        assert_eq!(named(&sandbox.results(&run.to_string()), Outcome::Passed), names);
    }
}

#[test]
fn collecting_prints_only_names_and_starts_nothing() {
    let sandbox = Sandbox::new();
    let line =
        "--client-cmd 'touch started' --input bundled --collect-only -k transfers -m Amsterdam";
    let name = AMSTERDAM_TRANSFERS.id() + "-client";
    let listed = sandbox.run_line(line).exits(0).stdout;
    assert_eq!(listed, format!("{name}-bal_withheld\n{name}-bal_served\n"));
    assert_eq!(names_in(&sandbox.path("")), [".cache", "tmp"]);
}

#[test]
fn mislabelled_fixtures_fail_each_for_its_reason() {
    let sandbox = Sandbox::new();
    let root = sandbox.copy_bundled("fixtures");
    let bad_gas = Sample::new("invalid_headers", "wrong_gas_used", "Paris");
    TRANSFERS.label(&root, 1, false);
    bad_gas.label(&root, 1, true);
    BAD_THIRD_BLOCK.label(&root, 1, false);
    ERROR_CODE.edit(&root, |it| it["engineNewPayloads"][1]["errorCode"] = "-38005".into());
    let table = [
        (TRANSFERS, "invalid chain accepted", "Peer transcript:"),
        (bad_gas, "valid chain rejected", "(block 2). It refuses it over the Engine API too"),
        (BAD_THIRD_BLOCK, "latestValidHash mismatch", "latestValidHash check: mismatch"),
        (ERROR_CODE, "wrong error code", "expected -38005"),
    ];
    let selection = only(&[&table.map(|row| row.0)[..], &[EMPTY_BLOCK, ONE_BLOCK]].concat());
    let line = format!("--client geth --results out --junitxml new/junit.xml {selection}");
    let ran = sandbox.run_line(&line).exits(1).says("1 passed, 4 failed, 1 skipped");

    let (results, junit) = (sandbox.results("out"), sandbox.read("new/junit.xml"));
    let case = |sample: Sample| {
        let start = format!("name=\"{}\"", sample.name());
        junit.split("<testcase ").find(|case| case.starts_with(&start)).unwrap()
    };
    for (sample, reason, phrase) in table {
        let result = &results[&sample.name()];
        assert_eq!((result.outcome, &*result.reason), (Outcome::Failed, reason));
        assert_contains(&result.message, &[phrase, "It is reproducible"]);
        assert_contains(case(sample), &["<failure ", phrase]);
        assert_contains(
            &log_file(&ran, &sandbox),
            &[&format!("FAILED {} ", sample.name()), phrase],
        );
    }
    assert_contains(&results[&bad_gas.name()].message, &["Differing field: gas used"]);
    assert_contains(case(ONE_BLOCK), &["<skipped "]);
    assert_contains(case(EMPTY_BLOCK), &[r#"name="wirex_sync_loop_interval_ms" value="10""#]);
    assert_contains(&junit, &[r#"tests="6" skipped="1" failures="4" errors="0""#]);
}

#[test]
fn a_skipped_target_is_logged_and_the_others_run() {
    let sandbox = Sandbox::new();
    let ran = run_bundled(&sandbox, &format!("--wirex-min-blocks 4 {}", only(&[THREE_CHAINS])));
    let ran = ran.exits(0).says("1 passed").says("Paths left out of tests that ran, ");
    assert_contains(&log_file(&ran, &sandbox), &["Omitting one of this fixture's 3 sync targets"]);
}

#[test]
fn a_run_stops_at_its_limit_of_failures() {
    let sandbox = Sandbox::new();
    let root = sandbox.copy_bundled("fixtures");
    let samples = [EMPTY_BLOCK, TRANSFERS, NO_TARGETS];
    samples.iter().for_each(|sample| sample.label(&root, 0, false));
    for (option, failures) in [("-x", 1), ("--maxfail 2", 2)] {
        let line = format!("--client geth {option} --results out {}", only(&samples));
        let ran = sandbox.run_line(&line).exits(1);
        ran.says(&format!("stopping after {failures} failure"));
        assert_eq!(sandbox.results("out").len(), failures);
        fs::remove_dir_all(sandbox.path("out")).unwrap();
    }
}
