use super::*;
use crate::corpus::chain::paths;
use crate::eth::header::Header;
use crate::sync::reuse::needs_fresh_client_after;
use Call::*;

#[test]
fn announce_poll_confirm_verify() {
    let played = play("vS").honestly().passes();
    let expected = [
        (0, NewPayload(1)),
        (0, Forkchoice(1)),
        (3, BlockByHash(1)),
        (5, BlockByHash(1)),
        (5, Forkchoice(1)),
        (5, Latest),
    ];
    assert_eq!(played.calls, expected);
    assert_eq!(
        played.phases,
        ["Announce sync target", "Sync from peer", "Confirm head", "Verify head"]
    );
}

#[test]
fn a_refused_payload_fails_at_once_and_a_refused_update_is_not_read() {
    for refusal in [invalid(B256::ZERO), status(Status::InvalidBlockHash)] {
        play("vS")
            .with(answering(NewPayload(1), 0..1, refusal.clone()))
            .fails(Cause::ValidChainRejected, "rejected the valid chain")
            .at(0);
        play("vS").with(answering(Forkchoice(1), 0..1, refusal)).passes();
    }
}

#[test]
fn a_late_refusal_is_found_by_asking_without_an_update() {
    let stuck = Play { serves_at: NEVER, knows_at: NEVER, ..play("vS") };
    let played = stuck
        .with(answering(NewPayload(1), 200..NEVER, invalid(B256::ZERO)))
        .fails(Cause::ValidChainRejected, "validationError: why");
    assert_eq!(
        (played.times(NewPayload(1)), played.times(Forkchoice(1))),
        (vec![0, 55, 155, 355], vec![0])
    );
}

#[test]
fn a_head_that_could_execute_is_not_sent_early() {
    let slow = Play { serves_at: 60, knows_at: 400, ..play("vS") };
    assert_eq!(slow.honestly().passes().times(NewPayload(1)), [0, 55]);
    let by_name = Play { serves_at: 400, knows_at: 400, ..by_hash("v") };
    assert_eq!(by_name.honestly().passes().times(Forkchoice(0)), [0, 401]);
}

#[test]
fn announcements_come_early_only_while_nothing_was_asked() {
    let updates = |asks_at| {
        let played =
            Play { asks_at, serves_at: 7000, knows_at: 7000, ..play("vS") }.honestly().passes();
        assert_eq!(played.redials, [3000, 6000]);
        played.times(Forkchoice(1))
    };
    assert_eq!(updates(2), [0, 3000, 6000, 7001]);
    assert_eq!(updates(100), [0, 25, 75, 3000, 6000, 7001]);
    assert_eq!(updates(7000), [0, 25, 75, 175, 375, 775, 1575, 3000, 6000, 7001]);
}

#[test]
fn the_grace_starts_when_all_is_served_and_zero_turns_it_off() {
    let stuck = |serves_at| Play { serves_at, knows_at: NEVER, ..play("vS") };
    stuck(1000).honestly().fails(Cause::NoVerdict, "never synced to the head").at(16_000);
    stuck(0).honestly().fails(Cause::NoVerdict, "verdict grace of 15s").at(15_000);
    stuck(50_000)
        .honestly()
        .fails(Cause::NoVerdict, "sync timeout of 60s; last status: SYNCING")
        .at(60_000);
    Play { serves_bodies: false, ..stuck(0) }
        .honestly()
        .fails(Cause::NoVerdict, "sync timeout")
        .at(60_000);
    let timing = Timing { verdict_grace: Duration::ZERO, ..play("vS").timing };
    Play { timing, ..stuck(0) }.honestly().fails(Cause::NoVerdict, "sync timeout").at(60_000);
}

#[test]
fn the_head_is_read_once_more_after_the_limit() {
    // The announcement returns at 80 s, so the grace ends at 95 s, while the first read blocks.
    let slow = |knows_at| Play { latency: 40_000, knows_at, ..play("vS") };
    assert_eq!(slow(100_000).honestly().passes().times(BlockByHash(1)), [80_001, 120_001]);
    slow(130_000).honestly().fails(Cause::NoVerdict, "grace");
}

#[test]
fn slow_reads_do_not_starve_announcements() {
    let timing = Timing { poll_interval: Duration::ZERO, ..play("vS").timing };
    let played = Play { timing, latency: 500, serves_at: 5000, knows_at: 5000, ..play("vS") }
        .honestly()
        .passes();
    assert_eq!(played.redials, [4500]);
}

#[test]
fn the_confirmation_must_become_valid() {
    let confirming = |until, reply| play("vS").with(answering(Forkchoice(1), 4..until, reply));
    let waited = confirming(4000, status(Status::Syncing)).passes();
    assert_eq!(waited.times(Forkchoice(1))[..5], [0, 5, 7, 11, 19]);
    confirming(NEVER, status(Status::Syncing))
        .fails(Cause::HeadNotConfirmed, "answered SYNCING, not VALID")
        .at(4505);
    confirming(6, status(Status::Accepted)).fails(Cause::HeadNotConfirmed, "ACCEPTED");
    confirming(6, invalid(B256::ZERO))
        .fails(Cause::ValidChainRejected, "confirming forkchoice update");
}

#[test]
fn slow_answers_do_not_use_up_the_confirmations_patience() {
    let busy_executor = Play { latency: 500, ..play("vS") };
    busy_executor.with(answering(Forkchoice(1), 0..11_000, status(Status::Syncing))).passes();
}

#[test]
fn a_head_that_a_probe_left_with_the_client_gets_no_less_time() {
    let stores_payloads = |knows_at| {
        let stored = block(hash(1, 2), B256::ZERO);
        Play { serves_at: 1000, knows_at, ..play("vS") }.with(answering(
            BlockByHash(1),
            56..NEVER,
            stored,
        ))
    };
    assert_eq!(stores_payloads(7500).passes().times(Forkchoice(1))[..2], [0, 1001]);
    stores_payloads(NEVER).fails(Cause::HeadNotConfirmed, "SYNCING").at(7500);
}

#[test]
fn latest_must_be_the_head() {
    let latest = |reply| play("vS").with(answering(Latest, 0..6, reply));
    latest(block(hash(1, 1), B256::ZERO)).fails(Cause::WrongHead, "latest block is");
    latest(block(hash(1, 2), hash(7, 7))).fails(Cause::WrongHead, "state root");
    latest(Ok(Answer::Block(None))).fails(Cause::WrongHead, "no latest block");
}

#[test]
fn blocks_must_have_crossed_the_wire() {
    Play { serves_at: 2004, ..play("veS") }.honestly().passes().at(2004);
    let missing = format!(
        "missing: the header of {} (block 1), the header of {} (block 2)",
        hash(1, 1),
        hash(1, 2)
    );
    Play { serves_at: NEVER, ..play("veS") }
        .honestly()
        .fails(Cause::MissingCoverage, &missing)
        .at(2005);
    let played = Play { serves_bodies: false, ..play("evS") }.honestly();
    played.fails(Cause::MissingCoverage, &format!("missing: the body of {} (block 2)", hash(1, 2)));
    Play { serves_bodies: false, ..play("eeS") }.honestly().passes();
    for (length, ending) in [(20, "(block 20)"), (23, "(block 20), 3 more")] {
        let played = Play { serves_at: NEVER, ..play(&("v".repeat(length) + "S")) }.honestly();
        assert!(played.verdict.unwrap_err().message.ends_with(ending));
    }
}

#[test]
fn a_busy_syncer_is_asked_again_quickly_but_not_for_ever() {
    let busy = || error(-32000, "beacon syncer reorging");
    let updates =
        play("vS").with(answering(Forkchoice(1), 0..1000, busy())).passes().times(Forkchoice(1));
    assert!(updates.windows(2).all(|pair| pair[1] - pair[0] <= 50), "{updates:?}");
    play("vS")
        .with(answering(Forkchoice(1), 0..NEVER, busy()))
        .fails(Cause::RpcError, "reorging")
        .at(60_010);
    let timing = Timing { sync_timeout: Duration::from_millis(60), ..play("vS").timing };
    Play { timing, ..play("vS") }.with(answering(Forkchoice(1), 0..NEVER, busy())).at(60);
    play("vS")
        .with(answering(NewPayload(1), 0..1, busy()))
        .fails(Cause::RpcError, "engine_newPayload failed");
}

#[test]
fn other_errors_fail_at_once() {
    let table = [
        (error(-38005, "fork"), Cause::RpcError, "JSON-RPC error -38005"),
        (Err(RpcError::Malformed(Excerpt::of("x"))), Cause::BadAnswer, "no usable answer"),
        (Err(RpcError::Hung(Duration::ZERO)), Cause::Hung, "no answer within"),
        (Err(RpcError::Gone(Excerpt::of("x"))), Cause::Crashed, "is gone"),
    ];
    for (reply, cause, text) in table {
        play("vS").with(answering(Forkchoice(1), 0..1, reply)).fails(cause, text).at(0);
        assert!(needs_fresh_client_after(cause));
    }
    assert!(!needs_fresh_client_after(Cause::ValidChainRejected));
    assert_eq!(Cause::ValidChainRejected.to_string(), "valid chain rejected");
}

#[test]
fn a_bad_block_on_a_valid_chain_brings_the_announcement_forward() {
    let rejecting = |bad_blocks: Reply| {
        Play { knows_at: NEVER, ..play("vS") }.with(move |now, call| match call {
            NewPayload(_) if now > 10 => Some(invalid(B256::ZERO)),
            BadBlocks => Some(bad_blocks.clone()),
            _ => None,
        })
    };
    let listing = |tag| rejecting(Ok(Answer::Hashes(vec![hash(tag, 1)])));
    listing(1).fails(Cause::ValidChainRejected, "").at(102);
    listing(2).fails(Cause::ValidChainRejected, "").at(3000);
    let silent = rejecting(error(-32601, "")).fails(Cause::ValidChainRejected, "").at(3000);
    assert_eq!(silent.times(BadBlocks), [102]);
}

#[test]
fn gas_and_length_extend_both_limits_and_the_message_names_the_option() {
    let heavy = |gas_used: u64, serves_at| {
        let mut fixture = sample::fixture(1, "vS");
        let header = Header { gas_used: gas_used.into(), ..Header::default() }.encode().into();
        Arc::make_mut(&mut Arc::make_mut(&mut fixture.blocks[0]).wire).header = header;
        let path = paths(&fixture, DEFAULT_RULES).unwrap().remove(0).unwrap();
        Play { path, serves_at, knows_at: NEVER, ..play("vS") }
    };
    Play { knows_at: 100_000, ..heavy(1_600_000_000, 0) }.honestly().passes();
    heavy(50_000_000, 0).honestly().fails(Cause::NoVerdict, "--wirex-verdict-grace").at(20_000);
    heavy(50_000_000, NEVER).honestly().fails(Cause::NoVerdict, "--wirex-sync-timeout").at(65_000);
    assert_eq!(allowance::of(&heavy(u64::MAX, 0).path).as_secs(), 600);
    assert_eq!(allowance::of(&play(&"v".repeat(100)).path).as_secs(), 5);
}
