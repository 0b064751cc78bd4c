//! Made-up fixtures for tests of the pure core.

use alloy_primitives::{B256, U256};
use std::sync::Arc;

use super::{Announce, ChainPath, PathRules, paths};
use crate::corpus::fixture::{Fixture, Payload, Step, TestBlock};
use crate::eth::block::Block;

pub const DEFAULT_RULES: PathRules = PathRules { min_blocks: 2, announce: Announce::Payload };
pub const BY_HASH: PathRules = PathRules { min_blocks: 2, announce: Announce::Hash };

/// The hash of block `number` of the chain `tag`. All chains share genesis.
pub fn hash(tag: u8, number: u64) -> B256 {
    let tag = if number == 0 { 0xff } else { tag };
    B256::from(U256::from(tag) << 64 | U256::from(number))
}

pub fn genesis() -> Arc<Block> {
    block(0, 0, 'e').wire
}

/// A block by its letter: `v` valid, `e` valid and empty, `S` a sync target, `i` invalid, `h`
/// invalid in its header, `u` undecodable, `t` invalid and not rebuilt, `c` with an error code.
pub fn block(tag: u8, number: u64, letter: char) -> TestBlock {
    let body: &[u8] = if "eS".contains(letter) { b"\xc2\xc0\xc0" } else { b"\xc4\xc2\xc1\x01\xc0" };
    let exceptions = match letter {
        'i' | 't' => Some("TransactionException.NONCE_MISMATCH_TOO_HIGH"),
        'h' => Some("BlockException.OTHER|BlockException.INCORRECT_EXCESS_BLOB_GAS"),
        'u' => Some("TransactionException.TYPE_3_TX_CONTRACT_CREATION|BlockException.OTHER"),
        _ => None,
    };
    let wire = Block {
        hash: hash(tag, number),
        parent: number.checked_sub(1).map_or(B256::ZERO, |below| hash(tag, below)),
        number,
        header: alloy_rlp::encode(vec![u64::from(tag), number]).into(),
        body: body.into(),
        ..Block::default()
    };
    TestBlock {
        wire: Arc::new(wire),
        header_matches_hash: letter != 't',
        body_matches_header: true,
        exceptions: exceptions.map(Into::into),
        error_code: (letter == 'c').then_some(-32602),
        payload: Some(Payload::default()),
        forkchoice_version: 1,
        is_proof_of_work: false,
    }
}

/// A fixture with one chain for each `/`-separated word of block letters, tagged from `tag` up.
pub fn fixture(tag: u8, shape: &str) -> Fixture {
    let mut fixture = Fixture { root: genesis().hash, ..Fixture::default() };
    for (chain, tag) in shape.split('/').zip(tag..) {
        for (letter, number) in chain.chars().zip(1..) {
            let list = if letter == 'S' { &mut fixture.targets } else { &mut fixture.blocks };
            list.push(Arc::new(block(tag, number, letter)));
        }
    }
    fixture
}

/// The first path of [`fixture`].
pub fn path(tag: u8, shape: &str, rules: PathRules) -> ChainPath {
    paths(&fixture(tag, shape), PathRules { min_blocks: 1, ..rules }).unwrap().remove(0).unwrap()
}

/// A path as an RLP fixture gives it.
pub fn rlp_path(shape: &str, is_proof_of_work: bool) -> ChainPath {
    let mut fixture = fixture(1, shape);
    for block in &mut fixture.blocks {
        *block = Arc::new(TestBlock { payload: None, is_proof_of_work, ..TestBlock::clone(block) });
    }
    paths(&fixture, DEFAULT_RULES).unwrap().remove(0).unwrap()
}

/// The steps of one test on [`fixture`]'s chains from tag 1 up. Each is a chain's tag, the number
/// of its head, and that of its finalized block.
pub fn steps(shape: &str, steps: &[(u8, u64, u64)]) -> Result<ChainPath, super::Skip> {
    let mut fixture = fixture(1, shape);
    let step = |&(tag, head, finalized): &_| Step {
        head: hash(tag, head),
        finalized: hash(tag, finalized),
    };
    fixture.info.steps = steps.iter().map(step).collect();
    paths(&fixture, DEFAULT_RULES).unwrap().remove(0)
}
