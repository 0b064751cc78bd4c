//! Heads that are named by their hash alone.

use super::*;
use Call::*;

#[test]
fn no_payload_carries_the_head() {
    assert_eq!(
        by_hash("v").honestly().passes().calls,
        [
            (0, Forkchoice(0)),
            (3, BlockByHash(0)),
            (5, BlockByHash(0)),
            (5, Forkchoice(0)),
            (5, Latest)
        ]
    );
    assert_eq!(
        by_hash("vi").honestly().passes().calls,
        [
            (0, Forkchoice(1)),
            (3, Forkchoice(1)),
            (5, Forkchoice(1)),
            (5, BlockByNumber(1)),
            (5, NewPayload(0))
        ]
    );
}

#[test]
fn updates_give_the_verdict_and_back_off() {
    let slow = |shape| Play { knows_at: 100, ..by_hash(shape) };
    assert_eq!(slow("i").honestly().passes().times(Forkchoice(0)), [0, 3, 5, 9, 17, 33, 65, 129]);
    slow("i")
        .with(answering(Forkchoice(0), 9..10, status(Status::Valid)))
        .fails(Cause::InvalidChainAccepted, "forkchoiceUpdated");
    let stuck = Play { knows_at: NEVER, ..by_hash("v") };
    stuck
        .with(answering(Forkchoice(0), 1..NEVER, invalid(B256::ZERO)))
        .fails(Cause::ValidChainRejected, "forkchoiceUpdated")
        .at(3000);
}

#[test]
fn coverage_includes_the_head() {
    for shape in ["v", "i"] {
        Play { serves_bodies: false, ..by_hash(shape) }
            .honestly()
            .fails(Cause::MissingCoverage, "(block 1)");
    }
}

#[test]
fn a_head_that_is_never_fetched_is_an_error_on_fresh_and_used_clients() {
    let deaf = || Play { asks_at: NEVER, serves_at: NEVER, knows_at: NEVER, ..by_hash("v") };
    deaf().honestly().fails(Cause::HeadNeverFetched, "does not oblige").at(15_000);
    let timing = Timing { sync_timeout: Duration::from_secs(1), ..deaf().timing };
    Play { timing, ..deaf() }.honestly().fails(Cause::HeadNeverFetched, "").at(1000);
    Play { fetches_heads: true, ..deaf() }.honestly().fails(Cause::HeadNeverFetched, "").at(60_000);
    Play { serves_at: 10, serves_bodies: false, ..deaf() }
        .honestly()
        .fails(Cause::NoVerdict, "sync timeout");
}

#[test]
fn without_payloads_the_parent_is_named_and_must_pass_as_a_valid_chain() {
    let played = plain("vi").honestly().passes();
    assert_eq!(
        played.calls[4..],
        [(5, Forkchoice(0)), (10, BlockByHash(0)), (10, Forkchoice(0)), (10, Latest)]
    );
    for span in [5..6, 10..11] {
        plain("vi")
            .with(answering(Forkchoice(0), span, invalid(B256::ZERO)))
            .fails(Cause::ValidParentRejected, "(block 1)");
    }
    let lost = plain("vi").with(answering(BlockByHash(0), 0..NEVER, Ok(Answer::Block(None))));
    lost.fails(Cause::NoVerdict, "never accepted the valid parent").at(60_005);
    plain("vi")
        .with(answering(Forkchoice(1), 4..6, invalid(B256::ZERO)))
        .fails(Cause::LatestValidHash, "zero");
}

#[test]
fn before_the_merge_a_valid_head_need_only_be_canonical() {
    let refused =
        proof_of_work("v").with(answering(Forkchoice(0), 0..NEVER, invalid(B256::ZERO))).passes();
    assert!(refused.notes.contains("answered INVALID"));
    let elsewhere = |until| {
        proof_of_work("v").with(answering(
            BlockByNumber(0),
            0..until,
            block(hash(2, 1), B256::ZERO),
        ))
    };
    elsewhere(4000).passes();
    elsewhere(NEVER).fails(Cause::WrongHead, "canonical block is");
    let slow = Play { knows_at: 2500, ..proof_of_work("v") }.honestly().passes();
    assert_eq!(slow.times(Forkchoice(0)), [0, 1000, 2000, 2504]);
}

#[test]
fn before_the_merge_a_rejection_needs_no_bodies_and_zero_always_matches() {
    let headers_only = Play { serves_bodies: false, ..proof_of_work("vi") };
    let played = headers_only.with(answering(Forkchoice(1), 4..6, invalid(B256::ZERO))).passes();
    assert_eq!(played.calls.last().map(|&(_, call)| call), Some(BlockByNumber(0)));
}
