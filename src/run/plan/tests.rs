use proptest::prelude::*;

use super::{
    queue::Queue,
    schedule::{Shard, Unit, cost, units},
    select::{Limit, Selection},
    *,
};
use crate::client::profile::Profile;
use crate::corpus::{
    entry::{Found, LeftOut, Reading, UNREADABLE},
    fixture::{Format, outline::Outline},
};
use crate::sync::options::{Bals, Options};

fn entry(id: &str, fork: &str, found: Found) -> Entry {
    Entry {
        id: id.into(),
        format: Format::EngineX,
        fork: fork.into(),
        file: std::path::Path::new("").into(),
        reading: Reading::Found(found),
    }
}

fn shaped(id: &str, group: &str, has_invalid_block: bool, longest_path: u32) -> Entry {
    let outline = Outline { group: group.into(), has_invalid_block, longest_path, branches: false };
    entry(id, "Osaka", Found { outline, ..Found::default() })
}

fn selection(clients: &[&str]) -> Selection {
    let clients = clients.iter().map(|&client| client.into()).collect();
    Selection {
        clients,
        options: Options::default(),
        pattern: Default::default(),
        keywords: None,
        markers: None,
        names: None,
    }
}

fn tests_on(clients: &[&str], entries: Vec<Entry>) -> Vec<Test> {
    selection(clients).tests(entries, &mut LeftOut::new()).unwrap()
}

fn names(units: &[Unit]) -> Vec<String> {
    units.iter().map(|unit| unit.iter().map(Test::name).collect::<Vec<_>>().join(" ")).collect()
}

fn groups_of(sizes: &[usize]) -> Vec<Test> {
    let group = |(group, &size): (usize, &usize)| {
        (0..size)
            .map(move |test| shaped(&format!("{group}-{test:05}"), &group.to_string(), false, 2))
    };
    tests_on(&["c"], sizes.iter().enumerate().flat_map(group).collect())
}

#[test]
fn bal_modes_and_suffixes() {
    let suffixes = |fork: &str, format, client, bals| {
        let entry = Entry { format, ..entry("", fork, Found::default()) };
        let options = Options { wirex_bals: bals, ..Options::default() };
        let variants = Variant::all(&entry, Profile::of(client), &options);
        variants.iter().map(Variant::to_string).collect::<String>()
    };
    let table = [
        ("Osaka", Format::EngineX, "reth", Bals::Serve, ""),
        ("Unknown", Format::EngineX, "reth", Bals::Both, ""),
        ("Amsterdam", Format::EngineX, "reth", Bals::Both, "-bal_withheld-bal_served"),
        ("BPO2ToAmsterdamAtTime15k", Format::EngineX, "reth", Bals::Withhold, "-bal_withheld"),
        ("Bogota", Format::EngineX, "nethermind_main", Bals::Both, "-bal_withheld"),
        ("Amsterdam", Format::EngineX, "nethermind", Bals::Serve, "-bal_served"),
        (
            "Amsterdam",
            Format::EngineX,
            "reth_vs-nethermind",
            Bals::Both,
            "-bal_withheld-bal_served",
        ),
        ("Amsterdam", Format::PlainRlp, "reth", Bals::Both, "-bal_withheld"),
    ];
    for (fork, format, client, bals, expected) in table {
        assert_eq!(suffixes(fork, format, client, bals), expected, "{fork} {client}");
    }
}

#[test]
fn a_fork_that_a_client_lacks_is_counted() {
    let entries = [("a", "London"), ("b", "Paris"), ("c", "London")]
        .map(|(id, fork)| entry(id, fork, Found::default()));
    let mut left_out = LeftOut::new();
    let tests = selection(&["ethrex-main", "reth"]).tests(entries.into(), &mut left_out).unwrap();
    assert_eq!(
        tests.iter().map(Test::to_string).collect::<Vec<_>>(),
        ["a-reth", "b-ethrex-main", "b-reth", "c-reth"]
    );
    assert_eq!(left_out, [("ethrex-main has no London".into(), 2)].into());
}

const ID: &str =
    "tests/osaka/eip1/test_a.py::test_bad_v_r_s[fork_Osaka-blockchain_test_engine_x-v_34]";

fn is_selected(selection: Selection) -> bool {
    selection.wants(&entry(ID, "Osaka", Found::default())).unwrap()
}

#[test]
fn limits_that_teams_use() {
    let exact = |value: &str| format!("^{}$", fancy_regex::escape(value));
    let table = [
        ("", true, false),
        (".*tests/osaka.*", true, false),
        (".*tests/prague.*", false, false),
        (".*/.*fork_(Osaka|BPO)", true, false),
        (r"^(?!.*test_bad_v_r_s\[[^]]*v_34).*", false, false),
        (r"^(?!.*test_bad_v_r_s\[[^]]*v_35).*", true, false),
        ("osaka", false, false),
        ("x|osaka", false, false),
        ("id:r_s[fork_Osaka", true, false),
        ("id:.*", false, false),
        ("collectonly", true, true),
        ("collectonly:.*prague", false, true),
        ("collectonly:id:v_34]-reth", true, true),
        ("collectonlyx", false, false),
        (&exact(&format!("{ID}-reth")), true, false),
        (&exact(ID), false, false),
        (&exact(&format!("id:{ID}")), true, false),
        (&exact("collectonly"), true, true),
    ];
    for (value, selected, collect_only) in table {
        let limit: Limit = value.parse().unwrap();
        assert_eq!(limit.collect_only, collect_only, "{value}");
        assert_eq!(
            is_selected(Selection { pattern: limit.pattern, ..selection(&["reth"]) }),
            selected,
            "{value}"
        );
    }
    for bad in ["id:", "collectonly:id:", "a)(b", "["] {
        assert!(bad.parse::<Limit>().is_err(), "{bad}");
    }
}

#[test]
fn keywords_match_parts_and_markers_whole_names() {
    let with = |keywords: &str, markers: &str| {
        is_selected(Selection {
            keywords: keywords.parse().ok(),
            markers: markers.parse().ok(),
            ..selection(&["reth"])
        })
    };
    assert!(with("BAD_V and reth", "osaka and blockchain_test_engine_x"));
    assert!(!with("not v_34", ""));
    assert!(!with("", "Osa or blockchain_test"));
    let nothing = Selection { keywords: "absent".parse().ok(), ..selection(&["reth"]) };
    assert!(nothing.wants(&entry(&format!("a.json{UNREADABLE}"), "", Found::default())).unwrap());
}

#[test]
fn valid_before_invalid_and_short_before_long() {
    let entries = || {
        vec![
            shaped("a", "g", true, 3),
            shaped("b", "g", true, 2),
            shaped("d", "g", false, 9),
            shaped("c", "g", false, 9),
            shaped("e", "g", false, 2),
        ]
    };
    assert_eq!(names(&units(tests_on(&["c"], entries()), 1, true)), ["e-c c-c d-c b-c a-c"]);
    assert_eq!(names(&units(tests_on(&["c"], entries()), 1, false)), ["a-c b-c c-c d-c e-c"]);
}

#[test]
fn clients_and_bal_modes_never_share_a_unit() {
    let entries = ["a", "b"].map(|id| entry(id, "Amsterdam", Found::default()));
    let expected = [
        "a-nethermind-bal_withheld b-nethermind-bal_withheld",
        "a-reth-bal_withheld b-reth-bal_withheld",
        "a-reth-bal_served b-reth-bal_served",
    ];
    assert_eq!(names(&units(tests_on(&["reth", "nethermind"], entries.into()), 2, true)), expected);
}

#[test]
fn some_tests_run_alone() {
    let mut entries = Vec::from(["a", "b"].map(|id| entry(id, "Osaka", Found::default())));
    entries.push(entry("m", "Osaka", Found { own_clients: 2, ..Found::default() }));
    assert_eq!(names(&units(tests_on(&["besu"], entries), 1, true)), ["m-besu", "a-besu b-besu"]);
    let london = ["a", "b"].map(|id| entry(id, "London", Found::default()));
    let expected = ["a-reth b-reth", "a-besu", "b-besu", "a-nethermind", "b-nethermind"];
    assert_eq!(
        names(&units(tests_on(&["besu", "nethermind", "reth"], london.into()), 1, true)),
        expected
    );
}

#[test]
fn a_group_that_would_outlast_the_rest_is_split() {
    let sizes = |groups: &[usize], workers| {
        units(groups_of(groups), workers, true).iter().map(Vec::len).collect::<Vec<_>>()
    };
    assert_eq!(sizes(&[10, 3000], 1), [3000, 10]);
    assert_eq!(sizes(&[10, 3000], 2), [1500, 1500, 10]);
    assert_eq!(sizes(&[10, 3000], 16), [1000, 1000, 1000, 10]);
    assert_eq!(sizes(&[1800, 3000], 2), [3000, 1800]);
    assert_eq!(sizes(&[1600, 3000], 2), [1600, 1500, 1500]);
    assert_eq!(sizes(&[1000], 16), [1000]);

    assert_eq!(sizes(&[6000], 1), [3000, 3000]);
}

#[test]
fn large_fixtures_go_to_half_of_the_workers_while_there_is_other_work() {
    let sized = |(id, mebibytes): (&str, u64)| {
        let outline = Outline { group: id.into(), ..Outline::default() };
        entry(id, "Osaka", Found { bytes: 0..mebibytes << 20, outline, ..Found::default() })
    };
    let entries = [("a", 9), ("b", 8), ("c", 7), ("d", 6), ("e", 3), ("f", 2)].map(sized);
    let mut queue = Queue::new(units(tests_on(&["c"], entries.into()), 2, true), 2);
    let mut take = || queue.take().map(|unit| (unit.unread[0].entry.id.to_string(), unit));
    let (first, under_way) = take().unwrap();
    let beside = take().unwrap().0;
    drop(under_way);
    let rest: Vec<_> = std::iter::from_fn(take).collect();
    assert_eq!([first, beside], ["a", "e"]);
    assert_eq!(rest.iter().map(|(id, _)| id).collect::<Vec<_>>(), ["b", "f", "c", "d"]);
}

#[test]
fn cost_counts_starts_tests_and_bytes() {
    let large = entry(
        "a",
        "Osaka",
        Found { bytes: 500_000..1_500_000, own_clients: 3, ..Found::default() },
    );
    assert_eq!(cost(&tests_on(&["c"], vec![large])), 3 * 60 + 1 + 10);
    assert_eq!(cost(&groups_of(&[5])), 65);
}

#[test]
fn shards_are_balanced() {
    let sizes: Vec<usize> =
        [3000, 2000, 300].into_iter().chain((0..200).map(|group| 1 + group % 7)).collect();
    let load = |index| {
        units(Shard { index, count: 10 }.take(groups_of(&sizes)), 1, true)
            .iter()
            .map(|unit| cost(unit))
            .sum::<u64>()
    };
    let loads: Vec<u64> = (1..=10).map(load).collect();
    assert!(loads.iter().max().unwrap() * 100 < loads.iter().min().unwrap() * 110, "{loads:?}");
    assert_eq!("2/4".parse(), Ok(Shard { index: 2, count: 4 }));
    assert!(["0/4", "5/4", "4", "1/0"].iter().all(|bad| bad.parse::<Shard>().is_err()));
}

proptest! {
    #![proptest_config(crate::seeded_proptest())]

    #[test]
    fn each_test_is_in_exactly_one_shard(sizes in proptest::collection::vec(1..150usize, 0..5), count in 1..6u16) {
        let tests = groups_of(&sizes);
        let shards = (1..=count).flat_map(|index| Shard { index, count }.take(tests.clone()));
        let mut indexes: Vec<_> = shards.map(|test| test.index).collect();
        indexes.sort_unstable();
        prop_assert_eq!(indexes, (0..tests.len()).collect::<Vec<_>>());
    }
}
