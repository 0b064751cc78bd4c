//! When a real geth is reused, and when it is replaced.

mod support;

use support::*;

/// Fills Paris scenarios, each a title and the rest of its YAML, and runs them by title.
fn run_in_order(scenarios: &[(&str, String)]) -> Ran {
    let sandbox = Sandbox::new();
    let document = |(title, rest): &(_, _)| format!("title: {title}\nforks: [Paris]\n{rest}\n");
    sandbox.write("chains.yaml", scenarios.iter().map(document).collect::<Vec<_>>().join("---\n"));
    sandbox.run_line("fill chains.yaml --output filled").exits(0);
    sandbox.run_line("run --client geth --input filled -v --wirex-no-sort-by-chain-length").exits(0)
}

/// Blocks that are the same in every scenario.
fn common_blocks(count: usize) -> String {
    format!("blocks: [{{repeat: {count}, extra_data: 0x01}}]")
}

#[test]
fn identical_blocks_are_fetched_once() {
    run_in_order(&[("a", common_blocks(2)), ("b", common_blocks(2))])
        .says("earlier service to this client satisfied 2 of the blocks")
        .says("(1 client start");
}

#[test]
fn a_head_that_came_by_payload_cannot_be_a_later_ancestor() {
    let without_target = |count| format!("sync_targets: false\n{}", common_blocks(count));
    run_in_order(&[("a", without_target(2)), ("b", without_target(3))])
        .says("Engine-only ancestor")
        .says("(2 client starts)");
}

#[test]
fn a_rejection_below_the_head_gets_a_fresh_client() {
    let invalid = "blocks: [{invalid: {header: {state_root: plus 1}, exception: BlockException.INVALID_STATE_ROOT}}]";
    run_in_order(&[("a", common_blocks(2)), ("b", invalid.into())])
        .says("Rejection below the head: the invalid chain ends at block 2, the client is at block 3; replacing the client")
        .says("(2 client starts)");
}

#[test]
fn a_deep_reorg_gets_a_fresh_client() {
    run_in_order(&[("a", common_blocks(64)), ("b", "blocks: [{}]".into())])
        .says("Deep reorg: the chain would reorg the client by 65 blocks")
        .says("(2 client starts)");
}
