use super::*;
use Call::*;

#[test]
fn announce_poll_and_check_the_parent() {
    let played = play("viS").honestly().passes();
    assert_eq!(
        played.calls,
        [
            (0, NewPayload(2)),
            (0, Forkchoice(2)),
            (3, NewPayload(2)),
            (5, NewPayload(2)),
            (5, NewPayload(1)),
            (5, BlockByNumber(1)),
            (5, NewPayload(0))
        ]
    );
    assert_eq!(
        played.phases,
        ["Announce sync target", "Reject invalid chain", "Confirm latest valid block"]
    );
    assert!(played.notes.contains("validationError: why"));
    assert_eq!(
        play("iS").honestly().passes().calls.last(),
        Some(&(5, BlockByNumber(0))),
        "genesis needs no check"
    );
}

#[test]
fn any_valid_for_the_head_fails() {
    let valid = || status(Status::Valid);
    for (call, span) in [
        (NewPayload(1), 0..1),
        (Forkchoice(1), 0..1),
        (NewPayload(1), 500..600),
        (Forkchoice(1), 1..NEVER),
    ] {
        Play { knows_at: 5000, ..play("iS") }
            .with(answering(call, span, valid()))
            .fails(Cause::InvalidChainAccepted, call.method());
    }
    let knows_at_once = Play { knows_at: 0, ..play("vi") };
    knows_at_once
        .with(answering(Forkchoice(1), 0..1, valid()))
        .fails(Cause::InvalidChainAccepted, "accepted the invalid head");
}

#[test]
fn only_the_payloads_invalid_is_a_verdict() {
    let stuck = || Play { knows_at: NEVER, ..play("iS") };
    let never = "Client never rejected the invalid head";
    stuck()
        .with(answering(Forkchoice(1), 0..NEVER, invalid(hash(1, 0))))
        .fails(Cause::NoVerdict, never)
        .fails(Cause::NoVerdict, "but it answered 6 forkchoice updates with INVALID")
        .at(15_002);
    stuck()
        .with(answering(NewPayload(1), 0..NEVER, status(Status::Accepted)))
        .fails(Cause::NoVerdict, "last status: ACCEPTED");
    stuck().with(answering(NewPayload(1), 2..4, invalid(hash(1, 0)))).passes();
    play("iS")
        .with(answering(NewPayload(1), 4..NEVER, status(Status::InvalidBlockHash)))
        .fails(Cause::InvalidBlockHash, "INVALID_BLOCK_HASH");
}

#[test]
fn latest_valid_hash() {
    let naming = |shape: &str, reply| {
        play(shape).with(answering(NewPayload(shape.len() - 1), 4..NEVER, reply))
    };
    let matched = format!("latestValidHash check: match: the client gave {} (block 2)", hash(1, 2));
    assert!(naming("vviiS", invalid(hash(1, 2))).passes().notes.contains(&matched));
    assert!(
        naming("viS", status(Status::Invalid))
            .passes()
            .notes
            .contains("latestValidHash check: null:")
    );
    assert!(
        naming("iS", invalid(B256::ZERO))
            .passes()
            .notes
            .contains("match: the client gave the zero hash")
    );
    let mismatch = "latestValidHash check: mismatch: the client gave";
    naming("viS", invalid(B256::ZERO))
        .fails(Cause::LatestValidHash, &format!("{mismatch} the zero hash"));
    naming("viS", invalid(hash(1, 0)))
        .fails(Cause::LatestValidHash, &format!("{mismatch} {} (block 0)", hash(1, 0)));
    naming("viS", invalid(hash(1, 2))).fails(Cause::LatestValidHash, "(block 2), expected");
    naming("iS", invalid(hash(9, 9))).fails(Cause::LatestValidHash, "not on the path");
}

#[test]
fn coverage_comes_before_the_parent_check_and_needs_a_target() {
    let unserved = |shape| Play { serves_at: NEVER, ..play(shape) }.honestly();
    assert!(
        unserved("viS").fails(Cause::MissingCoverage, "(block 2)").times(NewPayload(0)).is_empty()
    );
    unserved("vi").passes();
    Play { serves_bodies: false, ..play("viS") }
        .honestly()
        .fails(Cause::MissingCoverage, "the body of");
    Play { serves_bodies: false, ..play("vhS") }.honestly().passes();
}

#[test]
fn the_parent_must_become_valid() {
    let parent = |until, reply| play("viS").with(answering(NewPayload(0), 0..until, reply));
    for refusal in [invalid(hash(1, 0)), status(Status::InvalidBlockHash)] {
        parent(6, refusal).fails(Cause::ValidParentRejected, "(block 1)");
    }
    let waited = parent(60_005, status(Status::Syncing)).passes().at(60_005);
    assert_eq!(
        (waited.times(NewPayload(0))[1], waited.times(Forkchoice(0)).len(), waited.redials.len()),
        (10, 0, 0)
    );
    parent(NEVER, status(Status::Accepted))
        .fails(Cause::NoVerdict, "never accepted the valid parent")
        .at(60_005);
}

#[test]
fn only_the_declared_error_code_passes() {
    let refusing = |reply| play("vc").with(answering(NewPayload(1), 0..1, reply));
    let played = refusing(error(-32602, "")).passes();
    assert_eq!(played.calls, [(0, NewPayload(1))]);
    assert!(played.notes.starts_with("latestValidHash check: unchecked:"));
    refusing(error(-32000, "x"))
        .fails(Cause::WrongErrorCode, "expected -32602, got JSON-RPC error -32000");
    refusing(status(Status::Invalid)).fails(Cause::WrongErrorCode, "INVALID and no error");
    refusing(Err(RpcError::Gone(Excerpt::of("x")))).fails(Cause::Crashed, "is gone");
}

#[test]
fn a_rejection_before_the_invalid_header_was_served_fails_whatever_follows() {
    let at_once = |play: Play, call| play.with(answering(call, 0..1, status(Status::Invalid)));
    at_once(play("viS"), NewPayload(2))
        .fails(Cause::MissingCoverage, "answered INVALID before")
        .at(0);
    at_once(play("iv"), NewPayload(1)).fails(Cause::MissingCoverage, "answered INVALID before");
    at_once(by_hash("vi"), Forkchoice(1)).fails(Cause::MissingCoverage, "answered INVALID before");
    at_once(play("vi"), NewPayload(1)).passes();
}

#[test]
fn the_invalid_block_must_be_neither_valid_nor_canonical() {
    let (valid, canonical) = (|| status(Status::Valid), || block(hash(1, 2), B256::ZERO));
    let table = [
        (play("viS"), NewPayload(1), valid()),
        (play("viS"), BlockByNumber(1), canonical()),
        (play("vi"), BlockByNumber(1), canonical()),
        (plain("viv"), Forkchoice(1), valid()),
        (proof_of_work("vi"), BlockByNumber(1), canonical()),
    ];
    for (play, call, reply) in table {
        play.with(answering(call, 0..NEVER, reply))
            .fails(Cause::InvalidChainAccepted, "(block 2), though it rejected");
    }
    play("viS").with(answering(NewPayload(1), 0..NEVER, error(-32602, ""))).passes();
    play("viS").with(answering(BlockByNumber(1), 0..NEVER, block(hash(2, 2), B256::ZERO))).passes();
}

#[test]
fn holding_the_invalid_block_outweighs_a_wrong_hash_unless_that_blames_a_later_block_of_the_test() {
    let holding = |shape: &'static str, latest_valid| {
        play(shape).with(move |now, call| match call {
            NewPayload(1) => Some(status(Status::Valid)),
            NewPayload(_) if now >= 4 => Some(invalid(latest_valid)),
            _ => None,
        })
    };
    holding("viS", hash(1, 2)).fails(Cause::InvalidChainAccepted, "(block 2)");
    holding("vivS", B256::ZERO).fails(Cause::InvalidChainAccepted, "(block 2)");
    holding("vivS", hash(1, 2)).fails(Cause::LatestValidHash, "(block 2), expected");
}
