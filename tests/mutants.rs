//! Each faulty client fails exactly the tests that it should, with the right message.
//! A mutant is real geth behind a proxy, unless it says `--scripted`.

mod support;
#[macro_use]
#[path = "mutant_client/trial.rs"]
mod trial;

use support::{Sandbox, edit_json};
use trial::{Ends::*, INVALID, INVALID_BLOCK_1, LOGS, Trial, VALID, assert_holds};

const ERROR_CODE: &str = "engine_api_error_code/Cancun";
const BAD_BAL_SERVED: &str = "missing_account/Amsterdam/bal_served";
const BAD_BAL_WITHHELD: &str = "missing_account/Amsterdam/bal_withheld";
const BAL_SERVED: &str = "transfers/Amsterdam/bal_served";
const BAL_WITHHELD: &str = "transfers/Amsterdam/bal_withheld";
const BARE: &str = "no_targets/Osaka";
const BARE_INVALID: &str = "no_targets_and_an_invalid_head/Osaka";
const POW: &str = "contract_calls/London";
const POW_INVALID: &str = "wrong_state_root/London";

const BY_HASH: &str = "--wirex-announce hash";
const PRE_MERGE: &str = "--format blockchain_test_x";
// Only for tests that must run into them, or the scripted client, which answers no read during a sync.
const SHORT_TIMEOUT: &str = "--wirex-sync-timeout 1";
const SHORT_GRACE: &str = "--wirex-verdict-grace 0.5";

// Wrong verdicts.
mutants! {
    accepts_an_invalid_head_at_once: "--fault accepts-at-once" => {
        VALID: Passes,
        INVALID: Fails("Client accepted the invalid head*engine_newPayload answered VALID"),
    };
    accepts_an_invalid_head_later: "--fault accepts-after-sync" => {
        VALID: Passes,
        INVALID: Fails("Client accepted the invalid head*answered VALID*GetBlockBodies"),
    };
    accepts_an_invalid_head_only_in_the_forkchoice_answer: "--fault accepts-in-forkchoice" => {
        INVALID: Fails("Client accepted the invalid head*engine_forkchoiceUpdated answered VALID"),
    };
    rejects_a_valid_chain_only_on_the_sync_path: "--fault rejects-after-sync" => {
        VALID: Fails("Client rejected the valid chain*refuses the chain only on the sync path"),
    };
    rejects_the_valid_parent: "--fault rejects-parent" => {
        INVALID_BLOCK_1: Passes,
        INVALID: Fails("Client rejected the valid parent of the first invalid block*(block 1)"),
    };
    gives_a_wrong_latest_valid_hash: "--fault foreign-latest-valid-hash" => {
        INVALID_BLOCK_1: Fails("latestValidHash check: mismatch*(not on the path)*(block 0)"),
        INVALID: Fails("latestValidHash check: mismatch*(not on the path)*(block 1)"),
    };
    gives_a_zero_latest_valid_hash: "--fault zero-latest-valid-hash" => {
        INVALID_BLOCK_1: Passes,
        INVALID: Fails("latestValidHash check: mismatch: the client gave the zero hash"),
    };
    gives_no_latest_valid_hash: "--fault null-latest-valid-hash" => {
        INVALID: Passes,
    } and "latestValidHash check: null";
    answers_invalid_block_hash: "--fault invalid-block-hash" => {
        INVALID: Fails("Client claims a wrong hash*answered INVALID_BLOCK_HASH"),
    };
    gives_a_wrong_error_code: "--fault wrong-error-code" => {
        ERROR_CODE: Fails("Wrong Engine API error code*expected -32602, got JSON-RPC error -32603"),
    };
    gives_no_error_code: "--fault no-error-code" => {
        ERROR_CODE: Fails("Wrong Engine API error code*got the answer INVALID and no error"),
    };
    has_a_latest_block_that_is_not_the_head: "--fault stays-at-genesis" => {
        VALID: Fails("Client's latest block is*(block 0), expected the head*(block 3)"),
        INVALID: Passes,
    };
    has_a_wrong_state_root: "--fault wrong-state-root" => {
        VALID: Fails("Client's head*has the state root 0x1111*, expected 0x"),
    };
    has_a_wrong_genesis: "--fault wrong-genesis" => {
        VALID: Fails("Genesis mismatch: expected the hash 0x*has 0x*timestamp: expected 0x00, got 0x1"),
        INVALID: Fails("Genesis mismatch"),
    };
    stores_wrong_receipts: "--fault wrong-receipts", "--verify-receipts" => {
        LOGS: Fails("Client stored wrong receipts for*(block 1): they give the receipts root"),
        VALID: Passes,
    };
}

// Right verdicts that did not come over the wire.
mutants! {
    gets_its_blocks_elsewhere: "--scripted --fault fetches-nothing" => {
        VALID: Fails("never crossed devp2p*the header of*(block 1), the header of*(block 2)"),
    };
    skips_the_bodies: "--scripted --fault skips-bodies" => {
        VALID: Fails("never crossed devp2p*the body of*(block 1), the body of*(block 2)"),
        INVALID: Fails("never crossed devp2p*the body of*(block 1), the body of*(block 2)"),
    };
    rejects_without_looking: "--fault rejects-unseen" => {
        VALID: Fails("Client rejected the valid chain"),
        INVALID_BLOCK_1: Fails("never crossed devp2p*the header of*(block 1)"),
    };
rejects_before_it_fetches: "--fault rejects-before-fetching" => {
        INVALID: Fails("never crossed devp2p*answered INVALID before the first invalid block's header"),
    };
    is_wrong_only_with_bals_served: "--scripted --fault trusts-served-bals" => {
        BAD_BAL_WITHHELD: Passes,
        BAD_BAL_SERVED: Fails("Client accepted the invalid head*GetBlockAccessLists"),
    };
    asks_for_receipts: "--scripted --fault asks-for-receipts" => {
        VALID: Passes,
    } and "The client sent 1 receipt request(s), which got no receipts";
}

// No verdict.
mutants! {
    stays_syncing_with_every_block: "--fault stays-syncing", SHORT_GRACE => {
        VALID: Fails("Client never synced to the head*verdict grace*last status: SYNCING"),
    };
    never_marks_descendants_invalid: "--fault stays-syncing", SHORT_GRACE => {
        INVALID: Fails("Client never rejected the invalid head*verdict grace*SYNCING*Peer transcript:"),
    };
    ignores_every_announcement: "--fault ignores-heads", SHORT_TIMEOUT => {
        VALID: Fails("Client never synced to the head*sync timeout of 1s; last status: SYNCING"),
    };
refetches_a_body: "--scripted --fault stays-syncing --fault refetches-bodies", SHORT_GRACE => {
        VALID: Fails("Client never synced*--wirex-verdict-grace*fetched the body of*40 times"),
    };
    is_on_another_network: "--scripted --fault ignores-heads --fault has-another-network-id", SHORT_TIMEOUT => {
        VALID: Fails("--wirex-sync-timeout*Status differs*network ID 2, expected 1*fetched nothing"),
    };
    rejects_only_in_forkchoice_updates: "--fault refuses-only-updates", SHORT_GRACE, "--wirex-announce-interval 0.1" => {
        INVALID: Fails("never rejected*but it answered*forkchoice update*with INVALID*last errors in the client's log"),
    };
    never_confirms_the_head: "--fault never-confirms" => {
        VALID: Fails("the confirming forkchoice update answered SYNCING, not VALID"),
    };
    hangs_in_a_call: "--fault hangs", SHORT_TIMEOUT => {
        VALID: Fails("engine_newPayload failed: no answer within"),
    };
    crashes: "--fault crashes" => {
        VALID: Fails("the client is gone*The client's log ends:*panic: the mutant crashes"),
    };
    fails_a_call: "--fault fails-forkchoice" => {
        VALID: Fails("engine_forkchoiceUpdated failed: JSON-RPC error -32603: database closed"),
    };
    answers_endlessly: "--fault answers-endlessly" => {
        VALID: Fails("engine_newPayload failed: no usable answer"),
    };
    answers_with_no_json: "--fault answers-html" => {
        VALID: Fails("engine_newPayload failed: no usable answer*<html>"),
    };
}

// Quirks that must not cost a test.
mutants! {
    opens_its_engine_port_late: "--fault opens-engine-port-late" => { VALID: Passes };
    opens_its_peer_port_late: "--fault opens-peer-port-late" => { VALID: Passes };
    refuses_its_first_calls: "--fault refuses-first-calls" => { VALID: Passes };
    ignores_the_first_announcement: "--fault ignores-first-announcement" => {
        VALID: Passes,
        INVALID: Passes,
    };
    has_a_busy_syncer: "--fault busy-once" => { VALID: Passes, INVALID: Passes };
    drops_the_peer: "--fault drops-peer-once", "--wirex-announce-interval 1" => {
        VALID: Passes,
        INVALID: Passes,
    } and "The client had dropped the peer, which has redialed";
    drops_an_idle_peer: "--fault drops-idle-peer" => { LOGS: Passes, VALID: Passes }
        and "The client had dropped the peer, which has redialed";
    refuses_a_redial_between_tests: "--fault drops-idle-peer --fault refuses-redials" => {
        LOGS: Passes,
        VALID: Passes,
    } and "a redial failed*; replacing the client";
    refuses_a_redial_during_a_test: "--fault drops-peer-once --fault refuses-redials",
        "--wirex-announce-interval 1 --wirex-sync-timeout 3" => {
        VALID: Fails("Client never synced*dial failed*dial failed"),
    };
    has_no_latest_block: "--fault has-no-latest" => {
        INVALID_BLOCK_1: Passes,
        INVALID: Passes,
    } and "Head lookup failure: the client has no latest block; replacing the client";
    asks_absurdly: "--scripted --fault asks-absurdly" => { VALID: Passes, INVALID: Passes };
}

// Broken devp2p, which the transcript explains.
mutants! {
    sends_a_bad_mac: "--scripted --fault sends-bad-mac", SHORT_TIMEOUT => {
        VALID: Fails("Client never synced*connection closed: bad MAC on a frame header"),
    };
    sends_a_snappy_bomb: "--scripted --fault sends-snappy-bomb", SHORT_TIMEOUT => {
        VALID: Fails("Client never synced*connection closed: a message of 16777216 bytes is over"),
    };
    sends_a_broken_request: "--scripted --fault sends-broken-request", SHORT_TIMEOUT => {
        VALID: Fails("Client never synced*connection closed: the request 0x13 does not decode"),
    };
    hangs_up_on_a_missing_bal: "--scripted --fault hangs-up-without-bals", SHORT_TIMEOUT => {
        BAL_SERVED: Passes,
        BAL_WITHHELD: Fails("Client never synced*lost its connection*useless peer*2 unavailable*the client disconnected: useless peer"),
    };
}

// Heads that are named by their hash alone.
mutants! {
    by_hash_accepts_at_once: "--fault accepts-at-once", BY_HASH => {
        BARE_INVALID: Fails("Client accepted the invalid head*engine_forkchoiceUpdated answered VALID"),
    };
    by_hash_accepts_later: "--fault accepts-after-sync", BY_HASH => {
        BARE: Passes,
        BARE_INVALID: Fails("Client accepted the invalid head*answered VALID*GetBlockHeaders"),
    };
    by_hash_rejects_a_valid_chain: "--fault rejects-after-sync", BY_HASH => {
        BARE: Fails("Client rejected the valid chain*engine_forkchoiceUpdated answered INVALID"),
    };
    by_hash_rejects_the_valid_parent: "--fault rejects-parent", BY_HASH => {
        BARE: Passes,
        BARE_INVALID: Fails("Client rejected the valid parent*(block 2)"),
    };
    by_hash_gives_a_zero_latest_valid_hash: "--fault zero-latest-valid-hash", BY_HASH => {
        BARE_INVALID: Fails("latestValidHash check: mismatch"),
    };
    by_hash_skips_the_bodies: "--scripted --fault skips-bodies", BY_HASH => {
        BARE: Fails("never crossed devp2p*the body of*(block 3)"),
        BARE_INVALID: Fails("never crossed devp2p*the body of*(block 3)"),
    };
    by_hash_rejects_without_looking: "--fault rejects-unseen", BY_HASH => {
        BARE_INVALID: Fails("never crossed devp2p*the header of*(block 3)"),
    };
    by_hash_stays_syncing: "--scripted --fault stays-syncing", BY_HASH, SHORT_GRACE => {
        BARE: Fails("Client never synced to the head*verdict grace"),
        BARE_INVALID: Fails("Client never rejected the invalid head*verdict grace"),
    };
}

// Before the merge.
mutants! {
    pre_merge_accepts_an_invalid_head: "--fault accepts-after-sync", PRE_MERGE => {
        POW: Passes,
        POW_INVALID: Fails("Client accepted the invalid head*engine_forkchoiceUpdated answered VALID"),
    };
    pre_merge_gives_a_wrong_latest_valid_hash: "--fault foreign-latest-valid-hash", PRE_MERGE => {
        POW_INVALID: Fails("latestValidHash check: mismatch"),
    };
    pre_merge_has_a_wrong_state_root: "--fault wrong-state-root", PRE_MERGE => {
        POW: Fails("Client's head*has the state root 0x1111"),
    };
    pre_merge_never_makes_the_head_canonical: "--fault stays-at-genesis", PRE_MERGE => {
        POW: Fails("Client's canonical block is*(block 0), expected the head"),
    };
    pre_merge_skips_the_bodies: "--scripted --fault skips-bodies", PRE_MERGE => {
        POW: Fails("never crossed devp2p*the body of"),
    };
    pre_merge_rejects_without_looking: "--fault rejects-unseen", PRE_MERGE => {
        POW_INVALID: Fails("never crossed devp2p*the header of"),
    };
}

#[test]
fn a_client_that_fetches_no_head_by_hash_gets_errors_and_few_waits() {
    let trial = Trial::new();
    let options = format!("{BY_HASH} {SHORT_TIMEOUT} --no-pipeline-client-start");
    let tests = ["no_targets/Paris", BARE, BARE_INVALID];
    trial.expect(
        "--fault ignores-heads",
        &options,
        &tests.map(|test| (test, Errs("never asked the peer for*does not oblige it to"))),
    );
    let results = trial.results();
    assert_eq!(results.values().filter(|it| it.message.starts_with("Not run:")).count(), 1);
    assert_eq!(trial.starts().len(), 2);
}

/// A trial on one scenario, whose last block is valid but marked invalid.
fn mislabelled(fork: &str, format: &str) -> Trial {
    let sandbox = Sandbox::new();
    let blocks = "[{}, {invalid: {header: {extra_data: 0x01}, exception: BlockException.EXTRA_DATA_TOO_BIG}}]";
    sandbox.write("a.yaml", format!("title: a\nforks: [{fork}]\nblocks: {blocks}"));
    sandbox.run(&["fill", "a.yaml", "--output", "input", "--format", format]).exits(0);
    let input = sandbox.path("input");
    Trial::on(sandbox, input)
}

#[test]
fn accepts_the_invalid_block_and_rejects_only_the_target() {
    let accepted = Fails("accepted the invalid block*(block 2), though*newPayload answered VALID");
    for flags in ["--fault rejects-target", "--fault rejects-target --fault null-latest-valid-hash"]
    {
        let trial = mislabelled("Paris", "blockchain_test_engine_x");
        trial.expect(flags, "", &[("a/Paris", accepted)]);
        assert_eq!(trial.results()["a/Paris"].reason, "invalid chain accepted");
    }
}

#[test]
fn pre_merge_imports_an_invalid_block_and_calls_every_head_invalid() {
    let accepted = Fails("accepted the invalid block*(block 2)*shows it as canonical");
    mislabelled("London", "blockchain_test_x").expect(
        "--fault rejects-what-it-holds",
        "",
        &[("a/London", accepted)],
    );
}

#[test]
fn the_same_stall_by_hash_is_the_same_error_on_a_used_client() {
    let trial = Trial::new();
    let expected = [(BARE, Passes), (BARE_INVALID, Errs("never asked the peer for the head"))];
    trial.expect(
        "--scripted --fault ignores-heads --on-test 2",
        &format!("{BY_HASH} {SHORT_TIMEOUT}"),
        &expected,
    );
}

#[test]
fn an_execution_bug_is_traced_to_its_block_and_field() {
    // To WireX, a geth that refuses a block which the fixture calls valid has a bug.
    let sandbox = Sandbox::new();
    let input = sandbox.copy_bundled("input");
    edit_json(&input.join("blockchain_tests_engine_x/for_paris/invalid_headers.json"), |file| {
        for fixture in file.as_object_mut().unwrap().values_mut() {
            for payload in fixture["engineNewPayloads"].as_array_mut().unwrap() {
                payload.as_object_mut().unwrap().remove("validationError");
            }
        }
    });
    let message = "Client rejected the valid chain*the first block that the client refuses is*\
        (block 2)*an execution bug*Differing field: gas used: the block has 21001, \
        the client computed 21000";
    Trial::on(sandbox, input).expect("", "", &[(INVALID, Fails(message))]);
}
