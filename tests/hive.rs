//! WireX as a Hive simulator, against a fake Hive that starts real geth.

mod fake_hive;
mod support;

use fake_hive::{Call, FakeHive, Fault, START_REFUSAL, Script, Test};
use std::process::Command;
use support::*;
use wirex::run::event::Outcome;

const SUITE: &str = "eels/consume-wirex";
const OWNER: &str = "eels/consume-wirex-multi-test-clients";
const INCOMPLETE: &str = "wirex-run[incomplete]";

/// A Hive, and a simulator's folder with the bundled fixtures at the default `--input`.
struct Rig {
    hive: FakeHive,
    sandbox: Sandbox,
}

impl Rig {
    fn new(script: Script) -> Rig {
        let sandbox = Sandbox::new();
        sandbox.copy_bundled("fixtures");
        Rig { hive: FakeHive::start(script), sandbox }
    }

    fn wirex(&self, line: &str) -> Command {
        let mut command = self.sandbox.line(line);
        command.env("HIVE_SIMULATOR", &self.hive.url);
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.wirex(line))
    }

    /// The tests of the last suite but for the owner. The suite must be closed, and its clients gone.
    #[track_caller]
    fn reported(&self) -> Vec<Test> {
        let ledger = &self.hive.world().ledger;
        let last = ledger.suites.len() - 1;
        assert_eq!((&*ledger.suites[last].name, ledger.suites[last].is_open), (SUITE, false));
        assert!(ledger.containers.iter().all(|container| !container.is_running));
        let tests = ledger.tests.iter().filter(|test| test.suite == last).cloned();
        let (owners, tests): (Vec<_>, _) = tests.partition(|test| test.name == OWNER);
        assert!(matches!(owners[..], [] | [Test { pass: Some(true), .. }]), "{owners:?}");
        tests
    }

    #[track_caller]
    fn assert_verdicts(&self, expected: &[(String, bool)]) {
        let reported = self.reported().into_iter();
        let mut reported: Vec<_> = reported.map(|test| (test.name, test.pass.unwrap())).collect();
        let mut expected = expected.to_vec();
        reported.sort();
        expected.sort();
        assert_eq!(reported, expected);
    }

    fn assert_neighbours_untouched(&self) {
        let ledger = &self.hive.world().ledger;
        let mut neighbours = ledger.tests.iter().filter(|test| test.name == "neighbour");
        assert!(neighbours.all(|test| test.pass.is_none() && test.logs.is_empty()));
    }
}

/// The last command in a test's description, as a browser shows it.
fn rerun_command(test: &Test) -> String {
    let code = test.description.rsplit("<code>").next().unwrap().strip_suffix("</code>");
    html_escape::decode_html_entities(code.unwrap()).into()
}

#[test]
fn plain_wirex_runs_what_the_variables_say() {
    let rig = Rig::new(Script::default());
    let pattern = r"^(?!.*Prague).*(transfers\[fork_(Paris|Prague|Amsterdam)|one_block)";
    let variables =
        [("HIVE_PARALLELISM", "2"), ("HIVE_TEST_PATTERN", pattern), ("HIVE_LOGLEVEL", "3")];
    let ran = Ran::of(rig.wirex("").envs(variables)).exits(0);
    ran.says("[INFO] go-ethereum is Geth")
        .says("with 2 workers")
        .says("3 passed, 0 failed, 1 skipped");
    let amsterdam = "tests/valid.yaml::transfers[fork_Amsterdam-blockchain_test_engine_x]";
    rig.assert_verdicts(&[
        (format!("{amsterdam}-go-ethereum-bal_withheld"), true),
        (format!("{amsterdam}-go-ethereum-bal_served"), true),
        (TRANSFERS.name(), true),
    ]);
    assert!(rig.reported()[0].details.contains("wirex_sync_loop_interval_ms: 10"));
    let world = rig.hive.world();
    let left_out = ["Left out, format blockchain_test_x", "Left out, not selected by --sim.limit"];
    assert_contains(&world.ledger.suites[0].description, &[&["10 ms"], &left_out[..]].concat());
    assert_eq!([Call::OpenSuite, Call::Start, Call::Stop].map(|it| world.calls[&it]), [1, 3, 3]);
}

#[test]
fn each_test_has_its_own_slice_of_its_own_client_type() {
    let rig = Rig::new(Script { more_clients: vec!["go-ethereum_next"], ..Script::default() });
    rig.run(&only(&[EMPTY_BLOCK, TRANSFERS])).exits(0);
    let (tests, world) = (rig.reported(), rig.hive.world());
    assert_eq!((tests.len(), world.ledger.containers.len()), (4, 2));
    for (id, container) in world.ledger.containers.iter().enumerate() {
        let (log, mut previous_end) = (container.log(), 0);
        for sample in [EMPTY_BLOCK, TRANSFERS] {
            let name = format!("{}-{}", sample.id(), container.client);
            let slice = &tests.iter().find(|test| test.name == name).unwrap().logs[&id];
            let head = &sample.json(&bundled())["syncPayloads"][0]["params"][0]["blockHash"];
            let first_mention = log.find(head.as_str().unwrap()).unwrap();
            assert!(slice.contains(&first_mention) && slice.start >= previous_end, "{name}");
            previous_end = slice.end;
        }
    }
}

#[test]
fn refused_starts_fail_every_test_over_a_few_connections() {
    let rig = Rig::new(Script { refuses_starts: true, ..Script::default() });
    let ran = rig.run("-n 2 --results out").exits(1);
    let results = rig.sandbox.results("out");
    let errors = named(&results, Outcome::Error);
    assert!(errors.len() > 80 && errors.len() + 2 == results.len(), "all but the two skips");
    rig.assert_verdicts(&errors.iter().map(|&name| (name.into(), false)).collect::<Vec<_>>());
    for test in rig.reported() {
        assert!(test.details.contains(START_REFUSAL), "{}", test.details);
        assert!(ran.stdout.contains(&format!("\nFAILED {} ", test.name)));
    }
    assert!(rig.hive.world().connections.len() <= 10);
}

#[test]
fn the_enode_comes_from_the_script_if_the_client_does_not_tell() {
    let rig = Rig::new(Script { has_shy_client: true, ..Script::default() });
    rig.run(&only(&[TRANSFERS])).exits(0);
    rig.assert_verdicts(&[(TRANSFERS.name(), true)]);
    assert_eq!(rig.hive.world().calls[&Call::Exec], 2);
}

#[test]
fn passing_faults_report_no_test_twice() {
    use Call::*;
    let calls = [Info, Clients, OpenSuite, OpenTest, Stop, EndTest, EndSuite];
    let twice = calls.map(|call| [(call, 1, Fault::Error), (call, 2, Fault::Unavailable)]);
    let faults = [twice.as_flattened(), &[(Start, 1, Fault::Unavailable)]].concat();
    let rig = Rig::new(Script { faults, ..Script::default() });
    rig.run(&only(&[TRANSFERS])).exits(0);
    rig.assert_verdicts(&[(TRANSFERS.name(), true)]);
}

#[test]
fn lost_replies_change_no_result() {
    use Call::*;
    let lost = [(EndTest, 1), (EndTest, 2), (EndSuite, 1)];
    let faults = lost.map(|(call, nth)| (call, nth, Fault::LostReply)).into();
    let rig = Rig::new(Script { faults, neighbours: 3, ..Script::default() });
    TRANSFERS.label(&rig.sandbox.path("fixtures"), 1, false);
    rig.run(&only(&[EMPTY_BLOCK, TRANSFERS])).exits(1);
    rig.assert_verdicts(&[(EMPTY_BLOCK.name(), true), (TRANSFERS.name(), false)]);
    rig.assert_neighbours_untouched();
}

#[test]
fn a_client_whose_start_went_unanswered_is_removed() {
    let faults = vec![(Call::Start, 1, Fault::LostReply), (Call::Register, 1, Fault::Error)];
    let rig = Rig::new(Script { faults, ..Script::default() });
    rig.run(&only(&[TRANSFERS])).exits(0);
    rig.assert_verdicts(&[(TRANSFERS.name(), true)]);
    assert_eq!(rig.hive.world().ledger.containers.len(), 2);
}

#[test]
fn an_opening_whose_reply_was_lost_is_failed_and_the_suite_closes() {
    let faults = || vec![(Call::OpenTest, 1, Fault::LostReply)];
    let rig = Rig::new(Script { faults: faults(), ..Script::default() });
    rig.run(&only(&[TRANSFERS])).exits(0);
    rig.assert_verdicts(&[(TRANSFERS.name(), true), (TRANSFERS.name(), false)]);

    // Among another suite's tests it cannot be found.
    let rig = Rig::new(Script { faults: faults(), neighbours: 3, ..Script::default() });
    rig.run(&only(&[TRANSFERS])).exits(3).says("cannot end the suite");
    rig.assert_neighbours_untouched();
}

#[test]
fn a_result_that_hive_never_takes_makes_the_run_red() {
    let faults = (1..=7).map(|nth| (Call::EndTest, nth, Fault::Error)).collect();
    let rig = Rig::new(Script { faults, ..Script::default() });
    rig.run(&format!("--results out {}", only(&[TRANSFERS]))).exits(3).says("cannot end a test");
    rig.assert_verdicts(&[(TRANSFERS.name(), false), (INCOMPLETE.into(), false)]);
    assert!(rig.sandbox.results("out").is_empty(), "--resume must run it again");
}

#[test]
fn a_run_that_tests_nothing_is_a_failed_test() {
    let rig = Rig::new(Script::default());
    let table = [
        ("--sim.limit fork_Paris", 5, "no tests were selected"),
        (&only(&[ONE_BLOCK]), 5, "every selected test was skipped"),
        ("--input missing", 4, "missing"),
        ("--sim.limit (", 4, "--sim.limit"),
        ("--known-failures absent.txt", 4, "absent.txt"),
        ("--no-such-option", 4, "--no-such-option"),
        ("run --wirex-bals sometimes", 4, "--wirex-bals"),
    ];
    for (runs, (line, code, cause)) in (1..).zip(table) {
        rig.run(line).exits(code).says(&format!("FAILED {INCOMPLETE} - "));
        assert_eq!(rig.hive.world().ledger.suites.len(), runs, "{line}");
        rig.assert_verdicts(&[(INCOMPLETE.into(), false)]);
        assert!(rig.reported()[0].details.contains(cause), "{line}");
    }
}

#[test]
fn an_interrupt_keeps_the_results_so_far_and_ends_the_suite() {
    let rig =
        Rig::new(Script { faults: vec![(Call::Register, 2, Fault::Hang)], ..Script::default() });
    let mut wirex = Running::start(&mut rig.wirex(&only(&[EMPTY_BLOCK, TRANSFERS])));
    wirex.wait_until(|_| rig.hive.world().calls.get(&Call::Register) == Some(&2));
    wirex.signal("INT");
    wirex.finish().exits(2).says(&format!("FAILED {INCOMPLETE} - interrupted"));
    rig.assert_verdicts(&[
        (EMPTY_BLOCK.name(), true),
        (TRANSFERS.name(), false),
        (INCOMPLETE.into(), false),
    ]);
}

#[test]
fn listing_and_local_clients_report_nothing_to_hive() {
    let rig = Rig::new(Script::default());
    let listed = rig.run(&format!("--sim.limit collectonly:id:{}", TRANSFERS.id())).exits(0);
    assert_eq!(listed.stdout, TRANSFERS.name() + "\n");
    rig.run(&format!("--client-cmd false {}", only(&[TRANSFERS]))).exits(1);
    rig.run("--client geth --no-such-option").exits(4);
    assert!(rig.hive.world().ledger.suites.is_empty());
}

#[test]
fn hostile_text_stays_text_in_the_description() {
    let rig = Rig::new(Script { refuses_starts: true, ..Script::default() });
    let root = rig.sandbox.path("fixtures");
    let mut fixture = TRANSFERS.json(&root);
    fixture["_info"]["description"] = "<script>one</script>\n&amp; two".into();
    let urls = [("<img src=x>'$(false)", "https://a/\"><img>"), ("b", "javascript:alert(1)")];
    let fixtures = urls.map(|(id, url)| {
        fixture["_info"]["url"] = url.into();
        (id, fixture.clone())
    });
    edit_json(&TRANSFERS.file(&root), |file| *file = fixtures.into_iter().collect());
    std::fs::remove_dir_all(root.join(".meta")).unwrap();
    rig.run("--sim.limit '<img|b-'").exits(1);
    let tests = rig.reported();
    assert_eq!(tests.len(), 2);
    for Test { description, .. } in &tests {
        assert!(description.contains("&lt;script&gt;one&lt;/script&gt;<br/>&amp;amp; two"));
        assert!(["<script", "<img", "javascript:"].iter().all(|it| !description.contains(it)));
    }
    rig.sandbox.paste(&rerun_command(&tests[0])).exits(1);
    rig.assert_verdicts(&[("<img src=x>'$(false)-go-ethereum".into(), false)]);
}

#[test]
fn the_pasted_command_runs_that_test_alone() {
    let rig = Rig::new(Script::default());
    rig.run(&only(&[AMSTERDAM_TRANSFERS])).exits(0);
    let served = AMSTERDAM_TRANSFERS.name() + "-bal_served";
    let test = rig.reported().into_iter().find(|test| test.name == served).unwrap();
    rig.sandbox.paste(&format!("cd tmp && {}", rerun_command(&test))).exits(0);
    assert_eq!(rig.hive.world().ledger.suites.len(), 2);
    rig.assert_verdicts(&[(served, true)]);
}

#[test]
fn as_a_simulator_a_known_failure_reaches_hive_with_a_hive_command() {
    let rig = Rig::new(Script { is_simulating: true, ..Script::default() });
    TRANSFERS.label(&rig.sandbox.path("fixtures"), 1, false);
    rig.sandbox.write("known.txt", TRANSFERS.id());
    rig.run(&format!("--known-failures known.txt {}", only(&[TRANSFERS]))).exits(0);
    rig.assert_verdicts(&[(TRANSFERS.name(), false)]);

    let test = &rig.reported()[0];
    assert!(test.details.ends_with(&rerun_command(test)), "{}", test.details);
    std::os::unix::fs::symlink(which::which("echo").unwrap(), rig.sandbox.path("hive")).unwrap();
    let limit = format!("id:{}", TRANSFERS.name());
    let words = format!("--sim {SUITE} --sim.limit {limit} --client-file wirex-client.yaml\n");
    assert_eq!(rig.sandbox.paste(&rerun_command(test)).stdout, words);
    assert_eq!(rig.sandbox.read("wirex-client.yaml"), r#"[{"client":"go-ethereum"}]"#);
}
