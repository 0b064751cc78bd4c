//! `wirex report`: which records it reads and merges, how it compares them, and what it writes.

mod support;

use serde_json::json;
use std::{fs, os::unix::fs::symlink};
use support::{records::Made, *};

const TWO_PASSES: [(&str, &str); 2] = [("t::a", "passed"), ("t::b", "passed")];

#[test]
fn every_record_below_a_folder_is_read() {
    let sandbox = Sandbox::new();
    let reth = Made::of("reth", &TWO_PASSES);
    reth.write(&sandbox, "out");
    Made::of("besu", &[("t::a", "wrong head")]).write(&sandbox, "out/other/1");
    for (target, link) in [("other", "out/latest"), ("..", "out/other/up"), ("gone", "out/old")] {
        symlink(target, sandbox.path(link)).unwrap();
    }
    sandbox.run_line("report out").exits(1).says("2 passed, 1 failed");
    reth.shard(1, 2).write(&sandbox, "out/1");
    reth.shard(2, 2).write(&sandbox, "out/2");
    sandbox.run_line("report out").exits(4).says("are of two runs of the same tests");
}

#[test]
fn shards_must_be_of_one_build_and_hold_each_test_once() {
    let sandbox = Sandbox::new();
    let run = Made::of("reth", &TWO_PASSES);
    run.shard(1, 2).write(&sandbox, "out/1");
    sandbox.run_line("report out").exits(1).says("shard 2/2 is missing for reth");
    let rebuilt = |made: Made| made.with("/clients/0/build", "two".into());
    for (second, cause) in [
        (rebuilt(run.shard(2, 2)), "another client build"),
        (rebuilt(run.clone()).with("/selection/hash", "other".into()), "another client build"),
        (run.shard(1, 2).with("/shard/index", 2.into()), "two results for t::a-reth"),
    ] {
        second.write(&sandbox, "out/2");
        sandbox.run_line("report out").exits(4).says(cause);
    }
}

#[test]
fn what_is_left_out_is_counted_once() {
    let sandbox = Sandbox::new();
    for client in ["reth", "besu"] {
        let mut made = Made::of(client, &TWO_PASSES).with("/left_out", json!({"format x": 16}));
        made.results[0]["omitted_paths"] = json!(["too short", "too short"]);
        made.write(&sandbox, &format!("out/{client}"));
    }
    let ran = sandbox.run_line("report out").exits(0).says("Left out, format x: 16\n");
    ran.says("Paths left out of tests that ran, too short: 4\n");
}

#[test]
fn a_baseline_shows_a_changed_reason_under_any_client_name() {
    let sandbox = Sandbox::new();
    Made::of("old", &[("t::a", "wrong head"), ("t::b", "passed")]).write(&sandbox, "before");
    Made::of("new", &[("t::a", "client crashed"), ("t::b", "passed")]).write(&sandbox, "now");
    let ran = sandbox.run_line("report now --baseline before").exits(1);
    ran.says("new is compared with the baseline's old")
        .says("reason: 1\n  t::a-new (was failed: wrong head; now failed: client crashed)\n")
        .never_says("t::b");
}

#[test]
fn a_test_that_was_not_selected_or_whose_shard_is_missing_is_not_gone() {
    let sandbox = Sandbox::new();
    let whole = Made::of("reth", &TWO_PASSES);
    whole.write(&sandbox, "before");
    let first = Made::of("reth", &TWO_PASSES[..1]);
    for (now, finding) in [
        (whole.shard(1, 2), "have no result: 1\n"),
        (first.clone().with("/selection/filters", json!(["-k a"])), "have no result: 1\n"),
        (first, "no longer run: 1\n  t::b-reth"),
    ] {
        now.write(&sandbox, "now");
        sandbox.run_line("report now --baseline before").says(finding);
    }
}

#[test]
fn a_list_that_is_cut_can_be_had_whole() {
    let sandbox = Sandbox::new();
    let ids: Vec<_> = (0..2100).map(|number| format!("t::{number:04}")).collect();
    let tests: Vec<_> = ids.iter().map(|id| (&**id, "wrong head")).collect();
    Made::of("reth", &tests).write(&sandbox, "out");
    sandbox.run_line("report out").says("t::0019-reth\n  … and 2080 more; wirex report -v");
    let whole = sandbox.run_line("report out -v").exits(1).stdout;
    assert_eq!(whole.matches("\n  t::").count(), 2100);
}

#[test]
fn an_older_green_report_does_not_outlive_a_command_that_fails() {
    let sandbox = Sandbox::new();
    Made::of("reth", &TWO_PASSES).write(&sandbox, "out");
    let reports = "--junitxml r.xml --html=r.html --markdown r.md";
    for (line, code) in [
        ("report typo", 4),
        ("report out --no-such-option", 4),
        ("run --input bundled", 4),
        ("run --client-cmd false --input typo", 4),
        ("run --client-cmd false --input bundled -k no_such_test", 5),
        ("repro typo --client-cmd false", 4),
    ] {
        sandbox.run_line(&format!("report out {reports}")).exits(0);
        assert_contains(&sandbox.read("r.md"), &["WireX: Green"]);
        sandbox.run_line(&format!("{line} {reports}")).exits(code);
        assert_contains(&sandbox.read("r.xml"), &["wirex-run[incomplete]", r#"errors="1""#]);
        assert_contains(&sandbox.read("r.html"), &["<h1>Red: incomplete"]);
        assert_contains(&sandbox.read("r.md"), &["WireX: Red: incomplete"]);
    }
    sandbox.run_line("report out --html out/report.html").exits(0);
    fs::remove_file(sandbox.path("out/results.jsonl")).unwrap();
    sandbox.run_line("run --client-cmd false --input typo --results out").exits(4);
    assert_contains(&sandbox.read("out/report.html"), &["<h1>Red: incomplete"]);
}

#[test]
fn a_report_never_overwrites_a_record_or_a_list() {
    let sandbox = Sandbox::new();
    Made::of("reth", &TWO_PASSES).write(&sandbox, "out");
    sandbox.write("known.txt", "t::c");
    let record = sandbox.read("out/results.jsonl");
    fs::hard_link(sandbox.path("out/results.jsonl"), sandbox.path("alias")).unwrap();
    for line in [
        "report out --html out/results.jsonl",
        "report out --junitxml alias",
        "report out --markdown alias --no-such-option",
        "report out --known-failures known.txt --markdown ./known.txt",
        "report out --update-known-failures alias",
        "run --client-cmd false --input bundled --results new --junitxml new/results.jsonl",
    ] {
        sandbox.run_line(line).exits(4);
        assert_eq!(
            [sandbox.read("alias"), sandbox.read("known.txt")],
            [&*record, "t::c"],
            "{line}"
        );
    }
}

#[test]
fn markdown_has_short_names_causes_and_links() {
    let sandbox = Sandbox::new();
    let id = "tests/a.py::test_x[fork_Osaka-blockchain_test_engine_x_from_state_test-v_34]";
    let mut made = Made::of("reth", &[(id, "wrong head")]);
    made.results[0]["evidence"] = "evidence/1 (a)".into();
    made.write(&sandbox, "out");
    fs::create_dir_all(sandbox.path("out/evidence/1 (a)")).unwrap();
    sandbox.run_line("report out --markdown r.md --html out/r.html").exits(1);
    let parts = [
        "## WireX: Red\n\n**0 passed, 1 failed",
        "`reth: no version (one)`",
        "**Failed, wrong head: 1**",
        "- [`test_x[Osaka-v_34]-reth`](./out/r.html#test=tests%2Fa.py%3A%3Atest_x%5B",
        ": `It went wrong.` ([evidence](./out/evidence/1%20%28a%29/))",
    ];
    assert_contains(&sandbox.read("r.md"), &parts);
}

#[test]
fn foreign_text_stays_text_in_every_report() {
    let sandbox = Sandbox::new();
    let text = "::error::a\nFAILED b\x1b[2J\0\u{ffff}\u{2028}``<img>&\"";
    let mut made = Made::of("reth", &[(text, text)]);
    made.results[0]["message"] = text.into();
    made.write(&sandbox, "out");
    let ran = sandbox.run_line("report out --junitxml r.xml --markdown r.md").exits(1);
    let (junit, markdown) = (sandbox.read("r.xml"), sandbox.read("r.md"));
    for report in [&ran.stdout, &junit, &markdown] {
        assert!(!report.contains(['\x1b', '\0', '\u{ffff}', '\u{2028}']), "{report}");
    }
    for line in ran.stdout.lines().chain(markdown.lines()).map(str::trim_start) {
        assert!(!line.starts_with("::") && !line.starts_with("FAILED"), "{line}");
    }
    assert_contains(&junit, &[r"a&#10;FAILED b\u{1b}", r"``&lt;img&gt;&amp;&quot;-reth"]);
    assert_contains(&markdown, &[r"\`\`&lt;img>&amp;", "``<img>&\"-reth ```"]);
}
