//! What the Engine API allows when a head goes back, or to another branch.

use super::*;
use Call::*;

/// The second of two steps on the chains `vvvv` and `vv`.
fn second(first: (u8, u64, u64), then: (u8, u64, u64)) -> Play {
    Play { path: sample::steps("vvvv/vv", &[first, then]).unwrap(), ..play("vS") }
}

#[test]
fn only_below_a_finalized_block_may_a_client_keep_its_head() {
    let keeping = |finalized, latest| {
        second((1, 4, finalized), (1, 2, 0)).with(answering(
            Latest,
            0..NEVER,
            block(latest, B256::ZERO),
        ))
    };
    assert!(keeping(3, hash(1, 4)).passes().notes.contains("kept its head"));
    keeping(3, hash(1, 2)).passes();
    keeping(3, hash(1, 3)).fails(Cause::WrongHead, "latest block is");
    keeping(2, hash(1, 4)).fails(Cause::WrongHead, "latest block is");
    keeping(0, hash(1, 4)).fails(Cause::WrongHead, "latest block is");
}

#[test]
fn only_a_reorg_may_be_refused_as_too_deep() {
    let refusing =
        |play: Play, code| play.with(answering(Forkchoice(1), 0..NEVER, error(code, "deep")));
    assert!(
        refusing(second((1, 4, 0), (1, 2, 0)), -38006).passes().notes.contains("refused the reorg")
    );
    refusing(second((1, 4, 0), (2, 2, 0)), -38006).passes();
    refusing(Play { serves_at: NEVER, ..second((1, 4, 0), (2, 2, 0)) }, -38006)
        .fails(Cause::MissingCoverage, "");
    refusing(second((1, 4, 0), (2, 2, 0)), -32000).fails(Cause::RpcError, "-32000");
    refusing(play("vS"), -38006).fails(Cause::RpcError, "-38006");
}
