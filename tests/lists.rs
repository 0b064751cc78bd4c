//! The lists of known failures and ignored tests, and keeping them up to date.

mod support;

use serde_json::{Value, json};
use support::{records::Made, *};

fn report(sandbox: &Sandbox, list: Value, options: &str) -> Ran {
    sandbox.write("list", list.to_string());
    sandbox.run_line(&format!("report out --known-failures list {options}"))
}

#[test]
fn an_entry_with_a_reason_excuses_no_other() {
    let sandbox = Sandbox::new();
    Made::of("reth", &[("t::a", "client crashed")]).write(&sandbox, "out");
    report(&sandbox, json!({"t::a": {"reason": "client crashed"}}), "").exits(0);
    let ran = report(&sandbox, json!({"t::a": {"reason": "wrong head"}}), "").exits(1);
    ran.says("t::a-reth (listed for another reason: wrong head)");
    report(&sandbox, json!({"t::a": {"reason": 7}}), "").exits(4).says("expected a reason");
}

#[test]
fn a_list_for_other_suites_or_formats_is_called_that() {
    let sandbox = Sandbox::new();
    let id = |format| format!("t::a[fork_Osaka-blockchain_test_{format}_from_state_test]");
    Made::of("reth", &[(&id("engine_x"), "wrong head")]).write(&sandbox, "out");
    sandbox.write("list", format!("rpc-compat: []\neels/consume-engine:\n  - {}", id("engine")));
    let ran = sandbox.run_line("report out --ignored list").exits(1);
    ran.says(
        "list has no suite eels/consume-wirex. Its suites are: eels/consume-engine, rpc-compat",
    );
    let ran = report(&sandbox, json!([id("engine") + "-reth"]), "").exits(1);
    ran.says("would match but for the fixture format in their name: 1\n  t::a[");
}

#[test]
fn lists_add_up() {
    let sandbox = Sandbox::new();
    Made::of("reth", &[("t::a", "wrong head"), ("t::b", "wrong head")]).write(&sandbox, "out");
    sandbox.write("a", "t::a");
    sandbox.write("b", "t::b");
    for option in ["--known-failures", "--ignored"] {
        sandbox.run_line(&format!("report out {option} a {option} b")).exits(0);
    }
}

#[test]
fn a_pattern_excuses_many_tests_and_expects_no_failure() {
    let sandbox = Sandbox::new();
    let tests = [("x/a::a", "wrong head"), ("x/b::b", "client hung"), ("x/c::c", "passed")];
    Made::of("reth", &tests).write(&sandbox, "out");
    let ran = report(&sandbox, json!(["x/"]), "--strict-known-failures").exits(0);
    ran.says("that are patterns: 1\n  x/ (excused 2 tests)");
    report(&sandbox, json!(["*::a-reth"]), "").exits(1).says("(excused 1 test)");
}

#[test]
fn an_entry_is_stale_only_if_its_test_would_have_run() {
    let sandbox = Sandbox::new();
    let whole = Made::of("reth", &[("t::a", "passed"), ("t::b", "passed")]);
    let not_run = "for tests or clients that were not run here: 1\n";
    for (made, entry, finding) in [
        (whole.clone(), "t::c", "match nothing: 1\n  t::c"),
        (whole.clone(), "t::a-besu", not_run),
        (whole.shard(1, 2), "t::b", not_run),
        (whole.clone().with("/selection/filters", json!(["-k t"])), "t::c", not_run),
    ] {
        made.write(&sandbox, "out");
        report(&sandbox, json!([entry]), "").says(finding);
    }
}

#[test]
fn an_entry_that_another_client_needs_is_not_offered_for_removal() {
    let sandbox = Sandbox::new();
    Made::of("reth", &[("t::a", "passed"), ("t::b", "passed")]).write(&sandbox, "out/reth");
    Made::of("besu", &[("t::a", "wrong head"), ("t::b", "passed")]).write(&sandbox, "out/besu");
    let ran = report(&sandbox, json!(["t::a", "t::b"]), "").exits(0);
    ran.says("t::a-reth (its entry is still needed for besu)\n")
        .says("can be removed: 1\n  t::b\n");
}

#[test]
fn an_update_adds_reasons_keeps_notes_and_drops_only_what_nobody_needs() {
    let sandbox = Sandbox::new();
    let run = |client, endings: [&str; 6]| {
        let ids = ["t::new", "t::changed", "t::fixed", "t::shared", "t::unjudged", "x/t::a"];
        Made::of(client, &Vec::from_iter(ids.into_iter().zip(endings)))
    };
    run("reth", ["wrong head", "client hung", "passed", "passed", "error", "wrong head"])
        .write(&sandbox, "out/reth");
    let besu = run("besu", ["passed", "passed", "passed", "no verdict", "passed", "passed"]);
    let old = json!({
        "t::changed-reth": {"pr": 7, "note": "soon", "reason": "wrong head"}, "t::fixed": {},
        "t::shared": {"pr": "#8"}, "t::unjudged": {}, "t::elsewhere-erigon": {}, "x/": {},
    });
    let update = || sandbox.run_line("report out --update-known-failures list").exits(1);

    besu.shard(1, 2).write(&sandbox, "out/besu");
    sandbox.write("list", format!("\u{feff}{old}\r\n"));
    update().says("1 added, 1 with a new reason, 0 removed");
    besu.write(&sandbox, "out/besu");
    update().says("0 added, 2 with a new reason, 1 removed");
    let new = json!({
        "t::changed-reth": {"pr": 7, "note": "soon", "reason": "client hung"},
        "t::new-reth": {"reason": "wrong head"}, "t::shared": {"pr": "#8", "reason": "no verdict"},
        "t::unjudged": {}, "t::elsewhere-erigon": {}, "x/": {},
    });
    assert_eq!(read_json(&sandbox.path("list")), new);

    sandbox.write("list", "t::fixed");
    sandbox.run_line("report out --update-known-failures list").exits(4).says("a JSON object");
    assert_eq!(sandbox.read("list"), "t::fixed");
}
