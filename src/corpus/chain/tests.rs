use super::{
    sample::{BY_HASH, DEFAULT_RULES, block, fixture, hash, path, rlp_path},
    *,
};

fn resolve(shape: &str, rules: PathRules) -> Vec<Result<(usize, Expect), &'static str>> {
    let paths = paths(&fixture(1, shape), rules).unwrap().into_iter();
    paths
        .map(|path| {
            path.map(|path| (path.blocks().len(), path.expect))
                .map_err(|skip| &*skip.reason().to_owned().leak())
        })
        .collect()
}

fn error(fixture: &Fixture) -> String {
    paths(fixture, DEFAULT_RULES).unwrap_err().to_string()
}

fn reparent(block: &mut Arc<TestBlock>, parent: B256) {
    Arc::make_mut(&mut Arc::make_mut(block).wire).parent = parent;
}

#[test]
fn the_six_shapes() {
    let reject = |first_invalid| Expect::Reject { first_invalid };
    let table = [
        ("vvS", vec![Ok((3, Expect::Import))]),
        ("viS", vec![Ok((3, reject(1)))]),
        ("iS/vS", vec![Ok((2, reject(0))), Ok((2, Expect::Import))]),
        ("i/vvS", vec![Ok((3, Expect::Import)), Err("chain without a sync target")]),
        ("vc", vec![Ok((2, Expect::ErrorCode(-32602)))]),
        ("vi/vv", vec![Ok((2, reject(1))), Ok((2, Expect::Import))]),
        ("cv", vec![Ok((2, Expect::Import))]),
    ];
    for (shape, expected) in table {
        assert_eq!(resolve(shape, DEFAULT_RULES), expected, "{shape}");
    }
}

#[test]
fn skips_apply_in_order() {
    let table = [
        ("u", "undecodable body"),
        ("tuS", "undecodable body"),
        ("t", "one-block path"),
        ("c", "one-block path"),
        ("tS", "header cannot be rebuilt"),
        ("", "no blocks"),
    ];
    for (shape, reason) in table {
        assert_eq!(resolve(shape, DEFAULT_RULES), [Err(reason)], "{shape}");
    }
    let three = PathRules { min_blocks: 3, ..DEFAULT_RULES };
    assert_eq!(
        resolve("vS/vvS", three),
        [Err("path below --wirex-min-blocks"), Ok((3, Expect::Import))]
    );
}

#[test]
fn every_undecodable_class_is_skipped() {
    for name in [
        "BlockException.RLP_STRUCTURES_ENCODING",
        "TransactionException.TYPE_4_TX_CONTRACT_CREATION",
    ] {
        let mut fixture = fixture(1, "iS");
        Arc::make_mut(&mut fixture.blocks[0]).exceptions = Some(format!("Other | {name}"));
        let skip = paths(&fixture, DEFAULT_RULES).unwrap().remove(0).unwrap_err();
        assert!(skip.to_string().starts_with("undecodable body: a client discards"));
    }
}

#[test]
fn hash_mode_runs_short_paths_and_error_codes() {
    assert_eq!(resolve("v", BY_HASH), [Ok((1, Expect::Import))]);
    assert_eq!(resolve("c", BY_HASH), [Ok((1, Expect::ErrorCode(-32602)))]);
    assert_eq!(resolve("t", BY_HASH), [Err("header cannot be rebuilt")]);
    let announce = |shape| path(1, shape, BY_HASH).announce;
    assert_eq!(
        ["v", "vS", "c"].map(announce),
        [Announce::Hash, Announce::Payload, Announce::Payload]
    );
}

#[test]
fn a_foreign_body_skips_an_invalid_block_and_breaks_a_valid_one() {
    let with_foreign_body = |shape| {
        let mut fixture = fixture(1, shape);
        Arc::make_mut(&mut fixture.blocks[0]).body_matches_header = false;
        fixture
    };
    assert_eq!(
        paths(&with_foreign_body("i"), BY_HASH).unwrap()[0].as_ref().unwrap_err(),
        &Skip::ForeignBody(1)
    );
    assert!(error(&with_foreign_body("vv")).contains("does not match its header"));
}

#[test]
fn of_two_blocks_with_one_hash_the_whole_one_runs() {
    let foreign = TestBlock { body_matches_header: false, ..block(1, 1, 'i') };
    for (twin, skip) in [
        (foreign, Some(Skip::ForeignBody(1))),
        (block(1, 1, 't'), Some(Skip::HeaderNotRebuilt(1))),
        (block(1, 1, 'i'), Some(Skip::Twin(1))),
        (block(1, 1, 'v'), None),
    ] {
        for place in [0, 2] {
            let mut fixture = fixture(1, "vv");
            fixture.blocks.insert(place, Arc::new(twin.clone()));
            let mut paths = paths(&fixture, DEFAULT_RULES).unwrap().into_iter();
            assert_eq!(paths.next().unwrap().unwrap().expect, Expect::Import);
            assert_eq!(paths.next().map(Result::unwrap_err), skip);
        }
    }
}

#[test]
fn an_invalid_block_with_a_wrong_number_is_skipped() {
    let mut fixture = fixture(1, "viS");
    Arc::make_mut(&mut Arc::make_mut(&mut fixture.blocks[1]).wire).number = 3;
    let skip = paths(&fixture, DEFAULT_RULES).unwrap().remove(0).unwrap_err();
    assert_eq!(skip, Skip::WrongNumber(3));
}

#[test]
fn broken_links_are_errors() {
    let mut twins = fixture(1, "vS");
    twins.blocks.push(Arc::new(TestBlock { header_matches_hash: false, ..block(1, 1, 'v') }));
    assert!(error(&twins).contains("two payloads"));

    let mut orphan = fixture(1, "vvS");
    reparent(&mut orphan.blocks[1], hash(9, 9));
    assert!(error(&orphan).contains("neither genesis nor a payload"));

    let mut cycle = fixture(1, "vS/vv");
    reparent(&mut cycle.blocks[1], hash(2, 2));
    assert!(error(&cycle).contains("cycle"));

    assert!(error(&fixture(1, "v/S")).contains("directly on genesis"));

    let mut unrebuilt = fixture(1, "viS");
    Arc::make_mut(&mut unrebuilt.blocks[0]).header_matches_hash = false;
    assert!(error(&unrebuilt).contains("does not rebuild"));
}

#[test]
fn paths_that_multiply_are_refused() {
    let mut comb = fixture(1, &"v".repeat(1001));
    let target = Arc::new(block(1, 1002, 'S'));
    comb.targets = vec![target; 1000];
    assert!(error(&comb).contains("the limit"));
    comb.targets.truncate(998);
    assert_eq!(paths(&comb, DEFAULT_RULES).unwrap().len(), 998);
}

#[test]
fn what_must_cross_the_wire() {
    let needs = |path: &ChainPath| {
        let needed = path.needed().map(|needed| if needed.with_body { 'B' } else { 'h' });
        (needed.collect::<String>(), path.asserts_coverage())
    };
    let table = [
        ("veS", DEFAULT_RULES, "Bh", true),
        ("viS", DEFAULT_RULES, "BB", true),
        ("vhS", DEFAULT_RULES, "hh", true),
        ("vv", DEFAULT_RULES, "B", true),
        ("vi", DEFAULT_RULES, "B", false),
        ("vc", DEFAULT_RULES, "B", false),
        ("vv", BY_HASH, "BB", true),
        ("vi", BY_HASH, "BB", true),
    ];
    for (shape, rules, needed, asserted) in table {
        assert_eq!(needs(&path(1, shape, rules)), (needed.into(), asserted), "{shape}");
    }
    for (shape, is_pre_merge, needed) in
        [("vv", true, "BB"), ("vi", true, "hh"), ("vi", false, "BB")]
    {
        assert_eq!(needs(&rlp_path(shape, is_pre_merge)), (needed.into(), true), "{shape}");
    }
}

#[test]
fn a_step_needs_only_what_no_earlier_one_was_handed() {
    let path = sample::steps("vvvv/vvi", &[(1, 2, 0), (1, 4, 0), (2, 3, 0), (1, 1, 0)]).unwrap();
    let needed = |step: &ChainPath| step.needed().map(|it| it.block.number).collect::<Vec<_>>();
    assert_eq!(
        path.steps().map(needed).collect::<Vec<_>>(),
        [vec![1], vec![1, 3], vec![1, 2], vec![]]
    );
    assert_eq!(
        path.steps().map(|step| step.before.other_heads.len()).collect::<Vec<_>>(),
        [0, 0, 2, 2]
    );
    assert_eq!((path.up_to_step(1).steps().count(), own_clients(&[Ok(path)])), (2, 1));
}

#[test]
fn steps_that_send_nothing_over_the_wire_are_skipped() {
    assert_eq!(sample::steps("vv", &[(1, 1, 0), (1, 2, 0)]).unwrap_err().reason(), Skip::ONE_BLOCK);
}

#[test]
fn nothing_above_an_invalid_block_is_needed_and_a_head_on_it_excuses_no_coverage() {
    let buried = path(1, "vivv", DEFAULT_RULES);
    assert_eq!((buried.needed().count(), buried.asserts_coverage()), (2, true));
}
