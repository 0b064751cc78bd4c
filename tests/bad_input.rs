//! Bad options and files: the message names them, and only their own tests suffer.

mod support;

use serde_json::{Value, json};
use std::{fs, path::Path};
use support::*;
use wirex::run::event::Outcome;

const INDEX: &str = "fixtures/.meta/index.json";

fn with_fixtures() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_bundled("fixtures");
    sandbox
}

#[test]
fn bad_usage_is_exit_4_with_the_option_and_the_cause() {
    let sandbox = with_fixtures();
    fs::create_dir(sandbox.path("empty")).unwrap();
    sandbox.write("file", "");
    sandbox.write("cut.json", r#"{"t::a": "#);
    sandbox.write("cut.tar.gz", "not gzip");
    sandbox.write("utf16.txt", b"\xff\xfet\0");
    let table = [
        ("--input missing/folder", "missing/folder"),
        ("--input empty", "holds no fixtures"),
        ("--input cut.tar.gz", "cannot unpack cut.tar.gz"),
        ("--format state_test", "blockchain_test_engine_x"),
        ("--sim.limit (", "parenthesis"),
        ("--sim.limit id:", "needs a test ID"),
        ("--regex a --sim.limit b", "cannot be used with"),
        ("-k 'a and'", "a and"),
        ("-n many", "expected auto"),
        ("--shard 3/2", "3/2"),
        ("--wirex-sync-timeout -1", "-1"),
        ("--wirex-sync-timeout nan", "nan"),
        ("--wirex-eth-version 67", "67"),
        ("--eest-log-level LOUD", "expected DEBUG"),
        ("--resume", "--results"),
        ("--client-bin ./file", "not an executable file"),
        ("--known-failures missing.txt", "missing.txt: No such file"),
        ("--known-failures cut.json", "cut.json: EOF"),
        ("--ignored utf16.txt", "UTF-8"),
        ("--log-to file/logs", "Not a directory"),
        ("--results file/out", "Not a directory"),
        ("--junitxml empty", "is a folder"),
        ("--html file/report.html", "cannot create file"),
    ];
    for (line, cause) in table {
        let ran = sandbox.run_line(&format!("--client geth {line}")).exits(4);
        assert_contains(&ran.stderr, &[line.split(' ').next().unwrap(), cause]);
    }
    for variable in ["HIVE_PARALLELISM", "HIVE_SYNC_LOOP_INTERVAL_MS", "HIVE_TEST_PATTERN"] {
        Ran::of(sandbox.line("--client geth").env(variable, "(")).exits(4).says(variable);
    }
    sandbox.run_line("").exits(4).says("no source of clients").says("--client-cmd");
    sandbox.run_line("--hive-simulator localhost").exits(4).says("is not a URL");
    sandbox.run_line("--client reth").exits(4).says("--client-image IMAGE");
    Ran::of(sandbox.line("--client geth").env("PATH", "")).exits(4).says("go install");
    fs::create_dir_all(sandbox.path("out/evidence/00001-x")).unwrap();
    sandbox.write("out/evidence/00001-x/failure.json", "");
    sandbox.run_line("repro out --client geth").exits(4).says("try out/evidence/00001-x");
    sandbox.run_line("repro empty --client geth").exits(4).says("no failure.json");
    sandbox.run_line("report empty").exits(4).says("empty holds no results.jsonl");
    sandbox.run_line("report empty --html empty").exits(4).says("--html: empty is a folder");
}

#[test]
fn a_run_that_tests_nothing_is_exit_5() {
    let sandbox = with_fixtures();
    let run =
        |line: &str| sandbox.run_line(&format!("--client-cmd 'touch started' {line}")).exits(5);
    run("--sim.limit fork_Paris").says("no tests were selected").says("most begin with `.*`");
    run("--collect-only -m Homestead").says("-m Homestead");
    run(&only(&[ONE_BLOCK])).says("Nothing was tested");
    run(&format!("--shard 2/2 {}", only(&[TRANSFERS]))).says("Nothing was tested");
    assert!(!sandbox.path("started").exists());
}

#[test]
fn a_broken_index_is_exit_4() {
    let sandbox = with_fixtures();
    let whole = sandbox.read(INDEX);
    let table = [
        (&whole[..whole.len() / 2], "bad JSON"),
        ("", "bad JSON"),
        ("{}", "no `test_cases`"),
        (r#"{"test_cases": [{"id": "a"}]}"#, "missing field `json_path`"),
    ];
    for (index, cause) in table {
        sandbox.write(INDEX, index);
        sandbox.run_line("--client geth --collect-only").exits(4).says(INDEX).says(cause);
    }
}

#[test]
fn broken_fixtures_and_groups_are_errors_of_their_own_tests() {
    let transfers = |fork| Sample::new("valid", "transfers", fork);
    let paris = |title| Sample::new("valid", title, "Paris");
    for has_index in [true, false] {
        let sandbox = with_fixtures();
        let root = sandbox.path("fixtures");
        let [shanghai, cancun, prague, osaka] =
            ["Shanghai", "Cancun", "Prague", "Osaka"].map(transfers);
        let [bad_field, orphan] = ["storage_and_logs", "block_environment"].map(paris);
        let set = |sample: Sample, pointer: &str, value: &str| {
            sample.edit(&root, |it| *it.pointer_mut(pointer).unwrap() = value.into());
        };
        set(EMPTY_BLOCK, "/network", "Atlantis");
        set(bad_field, "/engineNewPayloads/0/params/0/gasUsed", "plenty");
        set(orphan, "/syncPayloads/0/params/0/parentHash", &format!("0x{}", "1".repeat(64)));
        fs::write(shanghai.group_file(&root), "{").unwrap();
        fs::remove_file(cancun.group_file(&root)).unwrap();
        edit_json(&prague.group_file(&root), |it| it["genesis"]["gasLimit"] = "0x01".into());
        fs::write(osaka.file(&root), r#"{"cut": ["#).unwrap();
        let mut expected = vec![
            (EMPTY_BLOCK.name(), "does not know the network \"Atlantis\""),
            (bad_field.name(), "for_paris/valid.json"),
            (orphan.name(), "0x1111"),
            (shanghai.name(), "Broken group file"),
            (cancun.name(), "is missing"),
            (prague.name(), "declares the hash"),
        ];
        if has_index {
            expected.push((osaka.name(), "bad JSON"));
        } else {
            fs::remove_file(sandbox.path(INDEX)).unwrap();
            let file = "blockchain_tests_engine_x/for_osaka/valid.json";
            expected.push((format!("{file}[unreadable]-go-ethereum"), "bad JSON"));
        }

        let all =
            only(&[TRANSFERS, EMPTY_BLOCK, bad_field, orphan, shanghai, cancun, prague, osaka]);
        let line = format!("--client geth --results out --junitxml junit.xml {all}");
        sandbox.run_line(&line).exits(1).says("1 passed, 0 failed, 0 skipped, 7 errors");
        let results = sandbox.results("out");
        for (name, cause) in expected {
            assert_eq!(results[&name].outcome, Outcome::Error);
            assert_contains(&results[&name].message, &[cause]);
        }
        assert_eq!(sandbox.read("junit.xml").matches("<error ").count(), 7);
    }
}

#[test]
fn index_entries_that_lead_nowhere_are_errors() {
    let sandbox = with_fixtures();
    let entry = |id, path| json!({"id": id, "json_path": path, "fork": "Paris", "format": "blockchain_test_engine_x"});
    let table = [
        ("a", "missing.json", "No such file"),
        ("b", "../outside.json", "outside the input folder"),
        ("c", "blockchain_tests_engine_x", "not a regular file"),
        ("d", "blockchain_tests_engine_x/for_paris/valid.json", "the file does not hold it"),
    ];
    let entries = table.map(|(id, path, _)| entry(id, path));
    sandbox.write(INDEX, json!({"test_cases": entries}).to_string());
    sandbox.run_line("--client-cmd false --results out").exits(1);
    let results = sandbox.results("out");
    for (id, _, cause) in table {
        assert_contains(&results[&format!("{id}-client")].message, &[cause]);
    }
}

#[test]
fn what_the_index_does_not_list_is_counted() {
    let sandbox = with_fixtures();
    let root = sandbox.path("fixtures");
    let run = || sandbox.run_line(&format!("--client-cmd false {}", only(&[EMPTY_BLOCK]))).exits(1);
    assert!(!run().stdout.contains("index"));

    let fixture = TRANSFERS.json(&root);
    edit_json(&TRANSFERS.file(&root), |file| {
        (file["new"], file["newer"]) = (fixture.clone(), fixture);
    });
    sandbox.write("fixtures/mine.json", "never read");
    sandbox.write("fixtures/blockchain_tests/of_a_format_that_does_not_run.json", "");
    let remedy = "that the index does not list (delete .meta/index.json to run them)";
    run()
        .says(&format!("Left out, fixtures {remedy}: 2\n"))
        .says(&format!("Left out, files {remedy}: 1\n"));
}

#[test]
fn without_an_index_what_is_no_fixture_is_counted() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("fixtures")).unwrap();
    sandbox
        .write("fixtures/mine.json", r#"{"typo": {"network": "Paris", "engineNewPayload": []}}"#);
    sandbox.run_line("--client-cmd false").exits(5).says("Left out, entries of no known format: 1");
}

/// With a byte order mark, CRLF and tabs.
fn save_as_on_windows(file: &Path) {
    let text = serde_json::to_string_pretty(&read_json(file)).unwrap().replace("  ", "\t");
    fs::write(file, format!("\u{feff}{}\r\n\r\n", text.replace('\n', "\r\n"))).unwrap();
}

#[test]
fn an_older_group_file_and_files_saved_on_windows_run() {
    let sandbox = with_fixtures();
    let root = sandbox.path("fixtures");
    let group = TRANSFERS.group_file(&root);
    edit_json(&group, |group| {
        let header = group.as_object_mut().unwrap().remove("genesis").unwrap();
        group["environment"] = json!({
            "currentCoinbase": header["coinbase"], "currentGasLimit": header["gasLimit"],
            "currentNumber": "0x00", "currentTimestamp": "0x00", "currentRandom": "0x00",
            "currentBaseFee": header["baseFeePerGas"],
        });
    });
    edit_json(&sandbox.path(INDEX), |index| {
        let entries = index["test_cases"].as_array_mut().unwrap();
        for entry in entries.iter_mut() {
            entry["json_path"] = entry["json_path"].as_str().unwrap().replace('/', "\\").into();
        }
        entries
            .push(json!({"id": "x", "json_path": "x.json", "fork": Value::Null, "format": "new"}));
    });
    [group, TRANSFERS.file(&root), sandbox.path(INDEX)]
        .iter()
        .for_each(|it| save_as_on_windows(it));
    let ran = sandbox.run_line(&format!("--client geth {}", only(&[TRANSFERS]))).exits(0);
    assert!(!ran.says("1 passed").says("Left out, format new: 1").stdout.contains("index"));
}

#[test]
fn the_default_format_is_the_first_that_the_input_has() {
    let sandbox = with_fixtures();
    fs::remove_file(sandbox.path(INDEX)).unwrap();
    for format in &wirex::corpus::fixture::Format::ALL[..3] {
        let listed = sandbox.run_line("--client geth --collect-only").exits(0).stdout;
        assert!(listed.lines().all(|name| name.contains(&format!("-{format}]"))), "{listed}");
        fs::remove_dir_all(sandbox.path("fixtures").join(format.folder())).unwrap();
    }
}

#[test]
fn help_is_grouped_with_examples_and_shells_get_completions() {
    let sandbox = Sandbox::new();
    let help = sandbox.run_line("run --help").exits(0).stdout;
    assert_contains(&help, &["\nClients:", "\nSelection:", "\nGate:", "\nExamples:"]);
    sandbox.run_line("completions bash").exits(0).says("--wirex-sync-timeout");
}
