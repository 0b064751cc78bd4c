use super::*;
use crate::corpus::chain::{
    PathRules, paths,
    sample::{DEFAULT_RULES, fixture, genesis, hash, path},
};

fn empty(bals: BalMode) -> Store {
    Store::new("Osaka".parse().unwrap(), genesis(), bals)
}

/// Chain 1, then the current chain 2.
fn two_chains() -> Store {
    let mut store = empty(BalMode::Served);
    store.switch_to(&path(1, "vvvvvS", DEFAULT_RULES));
    store.switch_to(&path(2, "vvvS", DEFAULT_RULES));
    store
}

/// One chain whose blocks are changed by their index.
fn edited(length: usize, bals: BalMode, edit: impl Fn(usize, &mut Block)) -> (Store, Vec<B256>) {
    let mut fixture = fixture(1, &"v".repeat(length));
    for (index, block) in fixture.blocks.iter_mut().enumerate() {
        edit(index, Arc::make_mut(&mut Arc::make_mut(block).wire));
    }
    let mut store = empty(bals);
    store.switch_to(
        paths(&fixture, PathRules { min_blocks: 1, ..DEFAULT_RULES }).unwrap()[0].as_ref().unwrap(),
    );
    (store, fixture.blocks.iter().map(|block| block.wire.hash).collect())
}

fn headers(store: &Store, origin: Origin, amount: u64, skip: u64, reverse: bool) -> Vec<B256> {
    store.answer(&Query::Headers(HeaderRange { origin, amount, skip, reverse })).blocks
}

fn hashes(tag: u8, numbers: &[u64]) -> Vec<B256> {
    numbers.iter().map(|&number| hash(tag, number)).collect()
}

#[test]
fn header_walks() {
    let store = two_chains();
    let table = [
        (Origin::Number(1), 2, 0, false, hashes(2, &[1, 2])),
        (Origin::Number(3), 9, 0, false, hashes(2, &[3, 4])),
        (Origin::Number(4), 9, 1, true, hashes(2, &[4, 2, 0])),
        (Origin::Number(1), u64::MAX, u64::MAX, false, hashes(2, &[1])),
        (Origin::Number(1), u64::MAX, u64::MAX - 1, false, hashes(2, &[1])),
        (Origin::Number(1), 0, 0, false, vec![]),
        (Origin::Number(5), 1, 0, true, vec![]),
        (Origin::Hash(hash(1, 2)), 9, 1, false, hashes(1, &[2, 4, 6])),
        (Origin::Hash(hash(1, 0)), 2, 0, false, hashes(2, &[0, 1])),
        (Origin::Hash(hash(3, 1)), 1, 0, false, vec![]),
    ];
    for (origin, amount, skip, reverse, expected) in table {
        assert_eq!(headers(&store, origin, amount, skip, reverse), expected, "{origin:?}");
    }
}

#[test]
fn a_block_with_a_wrong_number_is_served_under_it() {
    let (store, own) = edited(2, BalMode::Served, |_, block| block.number += 1);
    assert_eq!(headers(&store, Origin::Number(3), 9, 0, true), [own[1], own[0]]);
}

#[test]
fn bodies_end_at_the_first_unknown_hash() {
    let asked = vec![hash(1, 5), hash(2, 1), hash(3, 1), hash(2, 2)];
    assert_eq!(two_chains().answer(&Query::Bodies(asked.clone())).blocks, asked[..2]);
}

#[test]
fn responses_are_bounded_in_count() {
    let (store, own) = edited(1100, BalMode::Served, |_, _| ());
    assert_eq!(headers(&store, Origin::Number(0), u64::MAX, 0, false).len(), 1024);
    assert_eq!(store.answer(&Query::Bodies(own.clone())).items.len(), 256);
    assert_eq!(store.answer(&Query::Bals(own)).items.len(), 256);
}

#[test]
fn responses_stop_at_two_mebibytes_but_one_large_block_goes_out() {
    let sizes = [1 << 20, 1 << 20, 1, 8_000_000, 1];
    let (store, own) =
        edited(5, BalMode::Served, |index, block| block.body = vec![0; sizes[index]].into());
    let served = |from: usize| store.answer(&Query::Bodies(own[from..].to_vec())).bytes();
    assert_eq!([0, 2, 3].map(served), [2 << 20, 1, 8_000_000]);
}

#[test]
fn missing_withheld_and_malformed_bals_are_unavailable() {
    let bals: [Option<&'static [u8]>; 4] =
        [Some(b"\xc0"), None, Some(b"\xc1\x01\x02"), Some(b"\xc1\x01")];
    let answer = |mode| {
        let (store, mut asked) =
            edited(4, mode, |index, block| block.bal = bals[index].map(Into::into));
        asked.insert(0, hash(9, 9));
        let reply = store.answer(&Query::Bals(asked));
        (reply.items.concat(), reply.blocks.len())
    };
    assert_eq!(answer(BalMode::Served), (b"\x80\xc0\x80\x80\xc1\x01".to_vec(), 2));
    assert_eq!(answer(BalMode::Withheld), (vec![0x80; 5], 0));
}

#[test]
fn receipts_are_never_served() {
    assert!(two_chains().answer(&Query::Receipts(vec![hash(2, 1)])).items.is_empty());
}

#[test]
fn only_headers_and_bodies_are_evidence() {
    let (store, own) = edited(1, BalMode::Served, |_, block| block.bal = Some(vec![0xc0].into()));
    let block = store.block(&own[0]).unwrap();
    let mut served = Served::default();
    let mut covered_after = |query: Query| {
        served.record(&query, &store.answer(&query));
        [false, true].map(|with_body| served.covers(&Needed { block, with_body }))
    };
    assert_eq!(covered_after(Query::Bals(own.clone())), [false, false]);
    let range = HeaderRange { origin: Origin::Number(1), amount: 1, skip: 0, reverse: false };
    assert_eq!(covered_after(Query::Headers(range)), [true, false]);
    assert_eq!(covered_after(Query::Bodies(own.clone())), [true, true]);
}

#[test]
fn blocks_are_held_and_counted_once() {
    let mut store = empty(BalMode::Served);
    for _ in 0..2 {
        store.switch_to(&path(1, "vS", DEFAULT_RULES));
        assert_eq!(store.bytes(), (3 + 5) + (3 + 3));
    }
    let (with_bal, _) = edited(1, BalMode::Served, |_, block| block.bal = Some(vec![0; 10].into()));
    assert_eq!(with_bal.bytes(), 3 + 5 + 10);
    let store = two_chains();
    assert_eq!(
        [hash(2, 1), hash(1, 1), hash(2, 0)].map(|hash| store.is_current(&hash)),
        [true, false, false]
    );
}

#[test]
fn status_names_the_current_head_and_notices_differences() {
    let (store, own) = edited(3, BalMode::Served, |_, block| block.difficulty = U256::from(5));
    let ours = store.status(68);
    assert_eq!((ours.head, ours.head_number, ours.total_difficulty), (own[2], 3, U256::from(15)));
    assert_eq!(store.status_mismatches(&ours, 68), [""; 0]);
    let fork_id = ForkId { checksum: [0; 4].into(), next: 0 };
    let theirs = Status { network_id: 5, genesis: B256::ZERO, fork_id, ..ours };
    assert_eq!(store.status_mismatches(&theirs, 69).len(), 4);
    assert_eq!(store.genesis().hash, hash(0, 0));
}

#[test]
fn a_client_may_be_on_either_side_of_a_transition() {
    for network in ["BerlinToLondonAt5", "PragueToOsakaAtTime15k"].map(|it| it.parse().unwrap()) {
        let store = Store::new(network, genesis(), BalMode::Served);
        let head = Block { number: 5, timestamp: 15_000, ..Block::default() };
        let ahead = Status { fork_id: ForkId::at(network, &genesis(), &head), ..store.status(69) };
        assert_eq!(store.status_mismatches(&ahead, 69), [""; 0]);
    }
}
