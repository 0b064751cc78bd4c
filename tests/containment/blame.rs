//! A client is blamed only for what it did, and a label says only what was seen.

use std::{fs, time::Duration};
use wirex::run::event::Recurrence;

use crate::{
    support::{Ran, Running},
    trial::{Ends::*, INVALID, LOGS, Trial, VALID},
};

#[test]
fn a_failure_that_is_not_seen_again_is_flaky() {
    let once = "--scripted --fault accepts-after-sync --once faulty";
    let fresh = [(INVALID, Fails("It is flaky: on a second fresh client it passes"))];
    let used =
        [(LOGS, Passes), (INVALID, Fails("It is flaky*after the same tests it passes*logs["))];
    for expected in [&fresh[..], &used] {
        let trial = Trial::new();
        trial.expect(once, "--no-pipeline-client-start", expected);
        assert_eq!(trial.results()[INVALID].recurrence, Some(Recurrence::Flaky));
    }
}

#[test]
fn a_list_of_known_failures_changes_no_call() {
    let extra_payloads = |options| {
        let trial = Trial::new();
        let known = "tests/valid.yaml::transfers[fork_Paris-blockchain_test_engine_x]";
        trial.sandbox.write("known.txt", known);
        trial.run(
            "--scripted --fault stays-syncing",
            &[VALID],
            &format!("--wirex-verdict-grace 1 {options}"),
        );
        let evidence = trial.results()[VALID].evidence.clone().unwrap();
        let journal =
            fs::read_to_string(trial.sandbox.path("results").join(evidence).join("engine.jsonl"));
        // Each announcement is one call of each kind.
        let journal = journal.unwrap();
        journal.matches("engine_newPayload").count() - journal.matches("engine_forkchoice").count()
    };
    // One may be sent while blocks are still missing.
    assert!(extra_payloads("") <= 1 && extra_payloads("--known-failures known.txt") <= 1);
}

#[test]
fn a_test_that_a_suspension_spoils_runs_again() {
    let trial = Trial::new();
    let client = trial.client("--scripted --fault ignores-heads --once faulty");
    let mut run =
        Running::start(&mut trial.command(&client, &[VALID], "-v --wirex-sync-timeout 2.5"));
    run.wait_until(|run| run.stdout().contains("client is mutant-client"));
    run.signal("STOP");
    std::thread::sleep(Duration::from_secs(3));
    run.signal("CONT");
    let ran = run.finish().exits(0).says("The run was suspended");
    trial.assert_ends("results", &[(VALID, Passes)], &ran);
}

#[test]
fn a_failure_whose_evidence_cannot_be_written_is_recorded_and_the_run_goes_on() {
    let trial = Trial::new();
    let client = format!(
        "touch results/evidence; {}",
        trial.client("--scripted --fault wrong-state-root --on-test 1")
    );
    let ran = Ran::of(&mut trial.command(&client, &[LOGS, VALID], "")).exits(1);
    let failed = Fails("state root*No evidence was kept: cannot write the evidence*--sim.limit");
    trial.assert_ends("results", &[(LOGS, failed), (VALID, Passes)], &ran);
}

#[test]
fn a_temporary_folder_that_cannot_be_written_ends_the_run_and_blames_no_client() {
    let trial = Trial::new();
    let mut command = trial.command(&trial.client("--scripted"), &[VALID], "");
    Ran::of(command.env("TMPDIR", "/dev/full")).exits(3).says("TMPDIR");
    assert!(trial.results().is_empty());
}
