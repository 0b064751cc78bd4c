//! Conditions and `--verify-serving`. Each mutant passes the plain run, and is caught here.

mod support;
#[macro_use]
#[path = "mutant_client/trial.rs"]
mod trial;

use support::{Sandbox, TRANSFERS, named, only, read_json};
use trial::{Ends::*, INVALID, LOGS, Trial, VALID};
use wirex::run::event::{Outcome, Recurrence};

const CATCH_UP: &str = "transfers/Paris/catch_up";
const TRICKLE: &str = "transfers/Paris/trickle";
const DROPOUT: &str = "transfers/Paris/dropout";
const NEW_HEAD: &str = "transfers/Paris/new_head";
const INVALID_CATCH_UP: &str = "wrong_gas_used/Paris/catch_up";
const BALS: &str = "transfers/Amsterdam/bal_served";

const SERVING: &str = "--verify-serving";
const SHORT_TIMEOUT: &str = "--wirex-sync-timeout 1";

mutants! {
    rejects_a_head_that_is_far_ahead: "--fault rejects-far-heads", "--condition plain,catch-up" => {
        VALID: Passes,
        CATCH_UP: Fails("rejected the valid chain*(block 40)*reproducible*only on the sync path"),
    };
    builds_no_blocks: "--fault builds-nothing", "--condition plain,catch-up" => {
        VALID: Passes,
        CATCH_UP: Errs("passed the plain chain, but built no empty block*Unknown payload"),
        INVALID_CATCH_UP: Skipped("catch-up: an invalid chain of fewer than 40 blocks"),
    };
    expects_whole_responses: "--scripted --fault expects-whole-responses", "--condition plain,trickle", SHORT_TIMEOUT => {
        VALID: Passes,
        TRICKLE: Fails("Client never synced*GetBlockBodies hashes=2 -> 1 served"),
    };
    gives_up_after_a_hang_up: "--scripted --fault gives-up-after-hang-up", "--condition plain,dropout", SHORT_TIMEOUT => {
        VALID: Passes,
        DROPOUT: Fails("Client never synced*the peer hung up, as the condition demands*connected over"),
    };
    sticks_to_its_first_head: "--scripted --fault sticks-to-first-head", "--condition plain,new-head", SHORT_TIMEOUT => {
        VALID: Passes,
        NEW_HEAD: Fails("Client never synced*fetched nothing of this chain"),
    };
    is_correct: "--scripted", "--condition trickle,dropout,new-head" => {
        TRICKLE: Passes,
        DROPOUT: Passes,
        NEW_HEAD: Passes,
    };
}

mutants! {
    serves_no_headers: "--fault serves-no-headers", SERVING => {
        VALID: Fails("does not serve the right header*sent 0 headers for a request of 3"),
        INVALID: Passes,
    };
    serves_wrong_headers: "--fault serves-wrong-headers", SERVING => {
        VALID: Fails("does not serve the right header*bytes differ from the fixture's"),
    };
    serves_headers_only_upwards: "--fault serves-only-upwards", SERVING => {
        VALID: Fails("does not serve the right header*downwards"),
    };
    serves_wrong_bodies: "--fault serves-wrong-bodies", SERVING => {
        VALID: Fails("does not serve the right body of*(block 1)"),
    };
    serves_wrong_receipts: "--fault serves-wrong-receipts", SERVING => {
        VALID: Fails("does not serve the right receipts of*(block 1)*hashes to"),
    };
    serves_the_receipts_of_an_older_version: "--fault serves-old-receipts", SERVING => {
        VALID: Fails("does not serve the right receipts*not one of eth/72"),
    };
    ignores_the_first_receipt_index: "--fault ignores-receipt-index", SERVING => {
        VALID: Fails("does not serve the right receipts*from index 1 on"),
    };
    serves_receipts_in_pages: "--fault pages-receipts", SERVING => { VALID: Passes, LOGS: Passes };
    serves_wrong_access_lists: "--fault serves-wrong-bals", SERVING => {
        BALS: Fails("does not serve the right access list of*(block 1)*hashes to"),
    };
    is_not_asked_what_it_serves_by_default: "--fault serves-no-headers" => { VALID: Passes };
}

#[test]
fn what_a_node_may_withhold_is_counted() {
    let trial = Trial::new();
    trial.expect("--fault withholds-bals", SERVING, &[(BALS, Passes)]);
    let exercised = trial.results()[BALS].exercised.clone().unwrap();
    let (served, withheld) = (exercised.served, exercised.withheld);
    assert_eq!([served.headers, served.bodies, served.receipts, served.bals], [3, 3, 3, 0]);
    assert_eq!([withheld.bodies, withheld.receipts, withheld.bals], [0, 0, 3]);
}

#[test]
fn a_condition_that_does_not_come_about_is_no_pass() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.yaml",
        "title: a\nforks: [Paris]\nblocks: [{repeat: 2, transactions: [{to: bob}]}]",
    );
    sandbox.run(&["fill", "a.yaml", "--output", "input"]).exits(0);
    let input = sandbox.path("input");
    std::fs::remove_dir_all(input.join(".meta")).unwrap();
    support::edit_json(&input.join("blockchain_tests_engine_x/for_paris/a.json"), |file| {
        let (id, fixture) = file.as_object().unwrap().iter().next().unwrap();
        let (id, fixture) = (id.replace("::a[", "::b["), fixture.clone());
        file[id] = fixture;
    });
    // The second test has the same blocks, so the client asks for nothing.
    let expected = [
        ("a/Paris/trickle", Passes),
        ("a/Paris/dropout", Passes),
        ("b/Paris/trickle", Skipped("never asked for two items at once")),
        ("b/Paris/dropout", Skipped("had every block already")),
    ];
    Trial::on(sandbox, input).expect("--scripted", "--condition trickle,dropout", &expected);
}

/// Five chains of one genesis, whose transactions a client would put into later blocks.
fn five_chains() -> Trial {
    let sandbox = Sandbox::new();
    let scenario = |value: usize| {
        let transactions = vec![format!("{{to: bob, value: {value}}}"); 6 - value].join(", ");
        format!("title: t{value}\nforks: [Osaka]\nblocks: [{{transactions: [{transactions}]}}]")
    };
    sandbox.write("a.yaml", (1..=5).map(scenario).collect::<Vec<_>>().join("\n---\n"));
    sandbox.run(&["fill", "a.yaml", "--output", "input"]).exits(0);
    let input = sandbox.path("input");
    Trial::on(sandbox, input)
}

#[test]
fn one_client_builds_the_blocks_of_a_whole_group_if_it_can() {
    for (flags, starts, vain_tries) in [("", 6, 0), ("--fault has-no-testing-api", 10, 1)] {
        let trial = five_chains();
        let ran = trial.run(flags, &[], "--condition catch-up").exits(0);
        let results = trial.results();
        let blocks = results.values().map(|result| result.exercised.as_ref().unwrap().blocks);
        assert_eq!(Vec::from_iter(blocks), [40; 5]);
        assert_eq!(trial.starts().len(), starts, "{flags}");
        let log = ran.stdout + &ran.stderr;
        assert_eq!(log.matches("A used client built no blocks").count(), vain_tries, "{log}");
    }
}

#[test]
fn the_client_that_has_built_the_blocks_is_never_the_one_that_is_judged() {
    let trial = five_chains();
    trial.run("--fault rejects-far-heads", &[], "--condition catch-up").exits(1);
    let recurrences = trial.results().into_values().map(|result| result.recurrence);
    assert_eq!(Vec::from_iter(recurrences), [Some(Recurrence::Reproducible); 5]);
}

#[test]
fn built_blocks_are_in_the_evidence_and_a_reproduction_builds_none() {
    let trial = Trial::new();
    trial.run("--fault rejects-far-heads", &[CATCH_UP], "--condition catch-up").exits(1);
    let failure = &trial.results()[CATCH_UP];
    assert_eq!(failure.recurrence, Some(Recurrence::Reproducible));
    let evidence = format!("results/{}", failure.evidence.as_ref().unwrap().display());
    let fixtures = read_json(&trial.sandbox.path(&evidence).join("fixtures/tests.json"));
    assert_eq!(fixtures[TRANSFERS.id()]["catchUpPayloads"].as_array().unwrap().len(), 37);

    let client = trial.client("--fault builds-nothing");
    let ran =
        trial.sandbox.run(&["repro", &evidence, "--client-cmd", &client, "--results", "again"]);
    trial.assert_ends("again", &[(CATCH_UP, Passes)], &ran.exits(0));
}

#[test]
fn geth_passes_every_condition_and_serves_on_every_version() {
    let sandbox = Sandbox::new();
    let tests = "-k 'transfers and (Paris or Cancun or Osaka or bal_served)'";
    let line = format!(
        "run --client geth --input bundled -n 2 --condition all --verify-serving --results all {tests}"
    );
    let ran = sandbox.run_line(&line).exits(0);
    for fact in [
        "Exercised on go-ethereum: tests: ",
        " catch-up, ",
        "chains of up to 40 blocks",
        " redials; eth/72",
        "it served headers of ",
    ] {
        assert!(ran.stdout.contains(fact), "{fact}: {}", ran.stdout);
    }
    assert!(!ran.stdout.contains("--verify-serving)"), "{}", ran.stdout);
    let results = sandbox.results("all");
    let passed = named(&results, Outcome::Passed);
    for suffix in ["ethereum", "-catch_up", "-dropout", "-new_head"] {
        assert!(passed.iter().filter(|name| name.ends_with(suffix)).count() >= 3, "{suffix}");
    }
    let by_hash = "--format blockchain_test_x --condition dropout -k wrong_state_root";
    sandbox.run_line(&format!("run --client geth --input bundled {by_hash}")).exits(0);
    for version in [69, 70] {
        let options =
            format!("--verify-serving --wirex-eth-version {version} {}", only(&[TRANSFERS]));
        sandbox.run_line(&format!("run --client geth --input bundled {options}")).exits(0);
    }
}
