//! One failure stays one failure, and no client, signal or full disk makes a run lie or leak.

mod blame;
mod ending;
#[path = "../support/mod.rs"]
mod support;
#[path = "../mutant_client/trial.rs"]
mod trial;

use std::fs;
use support::{Ran, Sandbox, named};
use trial::{Ends::*, INVALID, LOGS, Trial, VALID, assert_holds};
use wirex::run::event::{Outcome, Recurrence};

/// A client that was started ahead may be thrown away, which would change the count of starts.
const ONE_AT_A_TIME: &str = "--no-pipeline-client-start";

#[test]
fn a_wedge_on_test_2_of_50_costs_one_failure() {
    let sandbox = Sandbox::new();
    let scenario = |n| {
        format!(
            "title: Test {n:02}\nforks: [Paris]\nblocks: [{{timestamp: {n}00}}]\n\
             expect: {{miner: {{balance: 0}}}}\n"
        )
    };
    let scenarios: Vec<_> = (1..=50).map(scenario).collect();
    fs::write(sandbox.path("fifty.yaml"), scenarios.join("---\n")).unwrap();
    sandbox.run(&["fill", "fifty.yaml", "--output", "input"]).exits(0);
    let input = sandbox.path("input");
    let trial = Trial::on(sandbox, input);

    let names: Vec<_> = (1..=50).map(|n| format!("test_{n:02}/Paris")).collect();
    let mut expected: Vec<_> = names.iter().map(|name| (&**name, Passes)).collect();
    expected[1].1 = Fails("Client never synced*verdict grace*It is reproducible");
    let flags = format!("--scripted --fault wedges --on-head {}", trial.head_of(&names[1]));
    // The scripted client answers no read during a sync, so a short grace cannot fail the others.
    trial.expect(&flags, "--wirex-verdict-grace 0.5", &expected).says("; replacing the client");
    assert_eq!(trial.starts().len(), 3, "the first, one for the second try, and one for the rest");
}

#[test]
fn a_crash_needs_no_timeout_and_later_tests_get_a_new_client() {
    let trial = Trial::new();
    trial.expect(
        &format!("--scripted --fault crashes --on-head {}", trial.head_of(VALID)),
        "--wirex-sync-timeout 86400 --wirex-verdict-grace 0",
        &[
            (LOGS, Passes),
            (VALID, Fails("the client is gone*it also fails on a fresh client (client crashed)")),
            (INVALID, Passes),
        ],
    );
    assert_eq!(trial.results()[VALID].recurrence, Some(Recurrence::Reproducible));
}

#[test]
fn an_order_dependent_failure_names_the_earlier_tests_and_reproduces_with_them() {
    let trial = Trial::new();
    let flags = "--scripted --fault accepts-after-sync --on-test 3";
    let message =
        "accepted the invalid head*It is order-dependent*::storage_and_logs[*::transfers[";
    let expected = [(LOGS, Passes), (VALID, Passes), (INVALID, Fails(message))];
    trial.expect(flags, "", &expected);
    let failure = &trial.results()[INVALID];
    assert_eq!(failure.recurrence, Some(Recurrence::OrderDependent));

    let evidence = format!("results/{}", failure.evidence.as_ref().unwrap().display());
    let repro = |flags, results| {
        let client = trial.client(flags);
        trial.sandbox.run(&["repro", &evidence, "--client-cmd", &client, "--results", results])
    };
    trial.assert_ends("again", &expected, &repro(flags, "again").exits(1));
    repro("--scripted", "fixed").exits(0);
}

#[test]
fn a_known_failure_is_not_tried_again() {
    let trial = Trial::new();
    let known = "tests/valid.yaml::transfers[fork_Paris-blockchain_test_engine_x]";
    fs::write(trial.sandbox.path("known.txt"), known).unwrap();
    let flags = "--scripted --fault rejects-after-sync --on-test 2";
    let ran = trial.run(flags, &[LOGS, VALID], "--known-failures known.txt");
    trial.assert_ends("results", &[(LOGS, Passes), (VALID, Fails("rejected the valid"))], &ran);
    ran.exits(0).says("KNOWN_FAIL");
    assert_eq!(trial.starts().len(), 1);
}

#[test]
fn a_known_failure_with_another_reason_is_diagnosed() {
    let trial = Trial::new();
    trial.sandbox.write("known.json", r#"{"tests/": {"reason": "no verdict"}}"#);
    let flags = "--scripted --fault rejects-after-sync";
    trial.run(flags, &[VALID], "--known-failures known.json").exits(1).says("It is reproducible");
}

#[test]
fn diagnoses_are_bounded() {
    let trial = Trial::new();
    trial.run("--scripted --fault crashes --on-test 2", &[], ONE_AT_A_TIME).exits(1);
    let results = trial.results();
    let (diagnosed, left): (Vec<_>, Vec<_>) = results
        .values()
        .filter(|result| result.outcome.is_red())
        .partition(|result| result.recurrence == Some(Recurrence::OrderDependent));
    assert_eq!(diagnosed.len(), 16, "a crash counts as four of 64");
    assert!(!left.is_empty());
    left.iter().for_each(|result| assert_holds(&result.message, "is gone*Not diagnosed"));
    assert_eq!(results.len(), selected(&trial));
}

#[test]
fn a_client_that_never_starts_is_given_up_with_every_test_accounted_for() {
    let trial = Trial::new();
    let client = "echo $$ 1 >> starts; echo no such flag; exit 2";
    Ran::of(&mut trial.command(client, &[], ONE_AT_A_TIME)).exits(1);
    assert_eq!(trial.starts().len(), 12);
    let results = trial.results();
    assert_eq!(results.len(), selected(&trial));
    for result in results.values().filter(|result| result.outcome != Outcome::Skipped) {
        assert_eq!(result.outcome, Outcome::Error);
        assert_holds(&result.message, "did not start*exit status: 2*no such flag");
    }
}

/// How many tests the whole input has.
fn selected(trial: &Trial) -> usize {
    trial.run("", &[], "--collect-only").exits(0).stdout.lines().count()
}

#[test]
fn starting_ahead_changes_no_outcome_and_two_clients_a_worker_are_the_most() {
    let [ahead, in_turn] = ["--pipeline-client-start", ONE_AT_A_TIME].map(|option| {
        let trial = Trial::new();
        let flags = "--scripted --fault wrong-state-root --on-test 2";
        let mut command = trial.command(
            &trial.client(flags),
            &[],
            &format!("-n 2 --eest-log-level DEBUG -v {option}"),
        );
        // The other tests keep the CPU busy, and nothing starts ahead on a busy one.
        let ran = Ran::of(command.env("WIREX_SPARE_CORES", "0")).exits(1);
        assert_eq!(ran.stdout.contains("started ahead"), option != ONE_AT_A_TIME);
        let most_alive = trial.starts().into_iter().map(|(_, alive)| alive).max().unwrap();
        assert!((2..=4).contains(&most_alive), "{most_alive} clients were alive at once");
        let results = trial.results();
        assert_eq!(named(&results, Outcome::Error), [""; 0]);
        // The workers share the bound on diagnoses, so timing decides which failures get one.
        let mut recurrences = Vec::from_iter(results.values().filter_map(|it| it.recurrence));
        recurrences.dedup();
        assert_eq!(recurrences, [Recurrence::OrderDependent]);
        results.into_iter().map(|(test, it)| (test, it.outcome)).collect::<Vec<_>>()
    });
    assert_eq!(ahead, in_turn);
}

#[test]
fn the_sync_loop_check_logs_or_warns() {
    for (flags, printed) in [
        ("--sync-loop-interval 10", "] client applied the sync loop interval of 10 ms"),
        (
            "--sync-loop-interval 1000",
            "[WARNING]*client ignored*reports 1000; its syncs may be slow",
        ),
    ] {
        let flags = format!("--scripted {flags}");
        let ran = Trial::new().expect(&flags, "", &[(LOGS, Passes), (VALID, Passes)]);
        assert_holds(&ran.stdout, printed);
        assert_eq!(ran.stdout.matches("the sync loop interval of").count(), 1);
    }
}

#[test]
fn only_nethermind_is_warned_for_not_telling_its_sync_loop_interval() {
    for (name, is_warned) in [("nethermind", true), ("reth", false)] {
        let ran =
            Trial::new().expect("--scripted", &format!("--client-name {name}"), &[(VALID, Passes)]);
        assert_eq!(ran.stdout.contains("Cannot confirm that"), is_warned, "{name}");
    }
}

#[test]
fn ignoring_a_sync_loop_interval_that_the_user_set_stops_the_run() {
    let trial = Trial::new();
    let flags = "--scripted --sync-loop-interval 1000";
    let ran = trial.run(flags, &[LOGS, VALID], "--wirex-sync-loop-interval 20");
    let error = Errs("client ignored the sync loop interval of 20 ms*reports 1000");
    trial.assert_ends("results", &[(LOGS, error)], &ran);
    ran.exits(1).says("1 of its 2 tests have a result");
}
