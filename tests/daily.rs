//! What a developer does every day, on a real geth: narrow a run, repeat it, and read its output.

mod support;

use std::fs;
use support::*;
use wirex::run::event::Outcome;

#[test]
fn what_failed_runs_again_and_is_compared_on_a_build_of_another_name() {
    let sandbox = Sandbox::new();
    TRANSFERS.label(&sandbox.copy_bundled("fixtures"), 1, false);
    let selection = only(&[EMPTY_BLOCK, TRANSFERS]);
    sandbox
        .run_line(&format!("--client geth --condition dropout --results red {selection}"))
        .exits(1);
    let again = "--client geth --client-name mine --input bundled --failed red";
    let ran = sandbox.run_line(&format!("{again} --baseline red --results green --markdown r.md"));
    let name = TRANSFERS.id() + "-mine-dropout";
    ran.exits(0).says(&format!("fixed: 1\n  {name}")).never_says("no longer run");
    assert_eq!(sandbox.results("green").into_keys().collect::<Vec<_>>(), [name]);
    assert_contains(&sandbox.read("r.md"), &["WireX: Green", "`transfers[Paris]-mine-dropout`"]);
    sandbox.run_line("--client geth --failed green").exits(5).says("none failed");
    sandbox.run_line(&format!("{again} --baseline typo")).exits(4).never_says("Running");
}

#[test]
fn each_repetition_has_a_client_of_its_own_and_is_counted() {
    let sandbox = Sandbox::new();
    sandbox.write("start.sh", GETH_COMMAND);
    let line = format!(
        "--client-cmd 'sh start.sh' --input bundled --results out --repeat 3 {}",
        only(&[EMPTY_BLOCK, TRANSFERS])
    );
    let count = |passes| format!("  {passes}/3 passed: {}-client\n", TRANSFERS.id());
    sandbox.run_line(&line).exits(0).says(&count(3)).says("6 passed").says("(3 client starts)");

    let record = sandbox.read("out/results.jsonl");
    let (before, last) = record.rsplit_once("\"passed\"").unwrap();
    sandbox.write("out/results.jsonl", format!("{before}\"error\"{last}"));
    sandbox.run_line("report out").exits(1).says(&format!("of which 1 flaky\n{}", count(2)));
    sandbox.run_line(&format!("{line} --resume --repeat 4")).exits(4).says("another --repeat");
    sandbox
        .run_line(&format!("{line} --resume"))
        .exits(0)
        .says("6 passed")
        .says("(1 client start)");
}

#[test]
fn an_error_prints_as_one_and_is_run_again_by_a_resume() {
    let sandbox = Sandbox::new();
    sandbox.write("start.sh", "exit 1");
    let line = format!("--client-cmd 'sh start.sh' --input bundled {}", only(&[TRANSFERS]));
    let resume = || sandbox.run_line(&format!("{line} --results out --resume"));
    let error = format!("\nERROR {}-client - client did not start\n", TRANSFERS.id());
    resume().exits(1).says(&error).never_says("FAILED");
    sandbox.write("start.sh", GETH_COMMAND);
    resume().exits(0).says("1 passed, 0 failed, 0 skipped in");
    assert_eq!(named(&sandbox.results("out"), Outcome::Passed).len(), 1);
}

#[test]
fn a_passing_test_keeps_its_own_part_of_the_client_log() {
    let sandbox = Sandbox::new();
    let samples = [EMPTY_BLOCK, TRANSFERS];
    let line = format!("--client geth --input bundled --results out {}", only(&samples));
    sandbox.run_line(&format!("{line} --client-logs")).exits(0);
    let results = sandbox.results("out");
    let [first, second] = samples.map(|sample| {
        let file = results[&sample.name()].client_log.as_ref().unwrap();
        fs::read_to_string(sandbox.path("out").join(file)).unwrap()
    });
    let head = &TRANSFERS.json(&bundled())["syncPayloads"][0]["params"][0]["blockHash"];
    let (start, head) = ("Starting peer-to-peer node", &head.as_str().unwrap()[2..8]);
    assert!(first.contains(start) && !first.contains(head), "{first}");
    assert!(second.contains(head) && !second.contains(start), "{second}");
}

#[test]
fn a_piped_run_prints_its_filters_and_progress_but_not_the_log() {
    let sandbox = Sandbox::new();
    let all = sandbox.run_line("--client geth --input bundled --co").stdout.lines().count();
    let pattern = format!("id:{}", BAD_THIRD_BLOCK.id());
    let mut command = sandbox.line("--client geth --input bundled");
    let filter = format!("--sim.limit {pattern} (HIVE_TEST_PATTERN)");
    Ran::of(command.env("HIVE_TEST_PATTERN", pattern))
        .exits(0)
        .says(&format!("Filter: {filter}\n"))
        .says(&format!("Left out, not selected by {filter}: {}\n", all - 1))
        .says("Progress: 1/1")
        .never_says("[INFO]");
}

#[test]
fn a_filter_that_is_given_twice_is_refused() {
    for option in ["-k", "-m", "--sim.limit", "--regex"] {
        let line = format!("--client geth --input bundled --co {option} Paris {option} Osaka");
        Sandbox::new().run_line(&line).exits(4).says(&format!("{option} is given twice"));
    }
}

#[test]
fn the_hint_for_an_empty_selection_fits_the_option() {
    let sandbox = Sandbox::new();
    let list = |filter| sandbox.run_line(&format!("--client geth --input bundled --co {filter}"));
    for (filter, hint) in [
        ("-m Osakka", "There is no fork named Osakka."),
        ("--sim.limit .*fork_Pargue", "There is no fork named Pargue."),
        ("-k .*transfers", "-k takes plain parts"),
        ("--sim.limit id:TRANSFERS", "in its letter case"),
    ] {
        list(filter).exits(5).says(hint).says("Osaka, ").never_says("most begin with");
    }
}

#[test]
fn a_reader_may_leave_a_listing_early() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.line("--client geth --input bundled --collect-only");
    let without_reader = std::io::pipe().unwrap().1;
    assert_eq!(Ran::of(command.stdout(without_reader)).exits(0).stderr, "");
}

#[test]
fn a_name_cannot_forge_a_line_and_its_command_still_selects_it() {
    let sandbox = Sandbox::new();
    let root = sandbox.copy_bundled("fixtures");
    let (id, fixture) = ("a\nFAILED b\n::error::c\x1b[2J\0'", TRANSFERS.json(&root));
    edit_json(&TRANSFERS.file(&root), |file| *file = [(id, fixture)].into_iter().collect());
    fs::remove_dir_all(root.join(".meta")).unwrap();
    let ran = sandbox.run_line("--client-cmd 'true\nfalse' -k error::c --results out").exits(1);
    assert!(!ran.stdout.contains(['\x1b', '\0']), "{}", ran.stdout);
    let is_forged = |line: &str| line.starts_with("FAILED") || line.starts_with("::");
    assert!(!ran.stdout.lines().map(str::trim_start).any(is_forged), "{}", ran.stdout);
    let command = ran.stdout.split_once("Run it again with:\n").unwrap().1.lines().next().unwrap();
    sandbox.paste(&format!("{command} --results again")).exits(1);
    assert_eq!(sandbox.results("again").into_keys().collect::<Vec<_>>(), [format!("{id}-client")]);
}

#[test]
fn a_bisection_takes_only_a_failure_for_bad() {
    let sandbox = Sandbox::new();
    TRANSFERS.label(&sandbox.copy_bundled("fixtures"), 1, false);
    let wirex = std::path::Path::new(env!("CARGO_BIN_EXE_wirex")).parent().unwrap();
    let path = format!("{}:{}", wirex.display(), std::env::var("PATH").unwrap());
    for (build, client, sample, code) in [
        ("true", GETH_COMMAND, EMPTY_BLOCK, 0),
        ("true", GETH_COMMAND, TRANSFERS, 1),
        ("true", "exit 1", TRANSFERS, 125),
        ("false", GETH_COMMAND, TRANSFERS, 125),
        ("true", GETH_COMMAND, ONE_BLOCK, 255),
    ] {
        let mut step =
            sandbox.command(concat!(env!("CARGO_MANIFEST_DIR"), "/ci-templates/bisect.sh"));
        let limit = format!("id:{}", sample.id());
        step.env("PATH", &path).args([build, "run", "--client-cmd", client, "--sim.limit", &limit]);
        Ran::of(&mut step).exits(code);
    }
}
