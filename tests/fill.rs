//! `wirex fill` through the library. These tests need geth's `evm` on `PATH`.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;
use walkdir::WalkDir;
use wirex::corpus::{
    chain::{self, Announce, PathRules, Skip},
    fixture::{
        Format, INDEX_PATH,
        alloc::{Account, state_root},
        engine,
        genesis::Genesis,
    },
};
use wirex::eth::fork::Fork;
use wirex::fill::{FillArgs, Filled, fill};

const TRANSFER: &str = "\
title: Transfer
forks: [Cancun]
accounts:
  box: {address: 0x00000000000000000000000000000000000000ab, code: 0x60ab600055}
blocks:
  - transactions:
      - {to: box, value: 100000000000000000000, gas: 0x493e0}
expect:
  box: {balance: 100 ether, storage: {0: 0xab}}
";

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn files_below(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = WalkDir::new(root).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
    files.map(|file| (file.strip_prefix(root).unwrap().into(), fs::read(&file).unwrap())).collect()
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Every fixture of a tree that has this format.
fn fixtures(root: &Path, format: Format) -> Vec<Value> {
    let index = read_json(&root.join(INDEX_PATH));
    let cases = index["test_cases"].as_array().unwrap().iter();
    let read = |case: &Value| {
        read_json(&root.join(case["json_path"].as_str().unwrap()))[case["id"].as_str().unwrap()]
            .take()
    };
    cases.filter(|case| case["format"] == format.name()).map(read).collect()
}

/// A folder with `in/` for scenarios and `out` for fixtures.
struct Desk {
    folder: TempDir,
    args: FillArgs,
}

impl Desk {
    fn new(name: &str, yaml: impl AsRef<[u8]>) -> Desk {
        let folder = TempDir::new().unwrap();
        let (input, output) = (folder.path().join("in"), folder.path().join("out"));
        fs::create_dir(&input).unwrap();
        let args = FillArgs { paths: vec![input], output, t8n: "evm".into(), formats: vec![] };
        let desk = Desk { folder, args };
        desk.write(name, yaml);
        desk
    }

    fn write(&self, name: &str, yaml: impl AsRef<[u8]>) {
        fs::write(self.folder.path().join("in").join(name), yaml).unwrap();
    }

    fn fill(&self) -> Filled {
        fill(&self.args).unwrap()
    }

    fn filled_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.fill();
        files_below(&self.args.output)
    }

    fn refusal(&self) -> String {
        format!("{:#}", fill(&self.args).unwrap_err())
    }
}

#[track_caller]
fn assert_mistake(yaml: impl AsRef<[u8]>, line: usize, phrases: &[&str]) {
    let desk = Desk::new("bug.yaml", yaml);
    let message = desk.refusal();
    assert!(message.contains(&format!("bug.yaml:{line}: ")), "not line {line}: {message}");
    for phrase in phrases {
        assert!(message.contains(phrase), "no {phrase:?}: {message}");
    }
    assert!(!desk.args.output.exists());
}

#[test]
fn the_bundled_fixtures_are_fresh() {
    let mut desk = Desk::new("unused", "");
    desk.args.paths = vec![repository("fixtures/scenarios")];
    desk.args.formats = vec![Format::EngineX, Format::GroupedRlp, Format::PlainRlp];
    let (fresh, bundled) = (desk.filled_files(), files_below(&repository("fixtures/filled")));
    let stale = fresh.keys().chain(bundled.keys()).find(|&it| fresh.get(it) != bundled.get(it));
    assert_eq!(stale, None, "fixtures/filled is stale; `make fixtures` refreshes it");
    assert!(files_below(&repository("fixtures")).values().map(Vec::len).sum::<usize>() < 2_000_000);
}

#[test]
fn the_bundled_fixtures_read_back_as_paths_and_states() {
    let root = repository("fixtures/filled");
    let rules = PathRules { min_blocks: 2, announce: Announce::Payload };
    let (mut runnable, mut skips) = (0, Vec::new());
    for json in fixtures(&root, Format::EngineX) {
        let name = json["preHash"].as_str().unwrap();
        let group = root.join(format!("blockchain_tests_engine_x/pre_alloc/{name}.json"));
        let Genesis { block: genesis, alloc, .. } =
            Genesis::parse(&fs::read(group).unwrap()).unwrap();
        let mut alloc = alloc.parse();
        let fixture = engine::parse(&json.to_string().into()).unwrap();
        assert_eq!(fixture.root, genesis.hash);

        let diff: BTreeMap<_, Option<Account>> =
            serde_json::from_value(json["postStateDiff"].clone()).unwrap();
        alloc.retain(|address, _| !diff.contains_key(address));
        alloc.extend(diff.into_iter().filter_map(|(address, account)| Some((address, account?))));
        let last = fixture.blocks.iter().rfind(|block| !block.is_invalid());
        let last = last.map_or(&genesis, |block| &block.wire);
        assert_eq!(json["lastblockhash"], json!(last.hash));
        assert_eq!(state_root(&alloc), last.state_root);

        let paths = chain::paths(&fixture, rules).unwrap();
        runnable += usize::from(paths.iter().all(Result::is_ok));
        skips.extend(paths.into_iter().filter_map(Result::err));
    }
    assert!(runnable >= 60, "{runnable}");
    assert_eq!(
        skips,
        [Skip::NoTarget(1), Skip::TooShort { blocks: 1, min: 2 }, Skip::HeaderNotRebuilt(2)]
    );
}

#[test]
fn geth_imports_the_blocks_of_every_fork() {
    // geth's block tests know the first two only by their EIPs, and lack the others.
    let untestable = ["TangerineWhistle", "SpuriousDragon", "Dao", "BPO5", "Bogota"];
    let forks: Vec<_> = Fork::ALL
        .iter()
        .filter(|fork| fork.rules() == **fork)
        .map(|fork| fork.name())
        .filter(|name| !untestable.contains(name))
        .collect();
    let mut desk = Desk::new("all.yaml", TRANSFER.replace("Cancun", &forks.join(", ")));
    desk.args.formats = vec![Format::PlainRlp];
    desk.fill();
    let mut blocktest = Command::new("evm");
    let output = blocktest.arg("blocktest").arg(desk.args.output.join("blockchain_tests")).output();
    let results: Vec<Value> = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    assert_eq!(results.len(), forks.len());
    assert!(results.iter().all(|result| result["pass"] == true), "{results:#?}");
}

#[test]
fn the_documented_example_has_ten_lines_and_its_documented_id() {
    let page = fs::read_to_string(repository("docs/scenarios.md")).unwrap();
    let example = page.split("```").find_map(|part| part.strip_prefix("yaml\n")).unwrap();
    assert_eq!(example.lines().count(), 10);
    let desk = Desk::new("bug.yaml", example);
    assert!(desk.fill().to_string().ends_with("out: 2 blockchain_test_engine_x; 2 groups"));
    let index = read_json(&desk.args.output.join(INDEX_PATH));
    assert!(page.contains(index["test_cases"][1]["id"].as_str().unwrap()));
}

#[test]
fn files_as_people_save_them_give_the_same_bytes() {
    let expected = Desk::new("a.yaml", TRANSFER).filled_files();
    let quoted = ["100000000000000000000", "0x493e0", "0x60ab600055", "0xab"]
        .iter()
        .fold(TRANSFER.to_owned(), |yaml, value| yaml.replace(value, &format!("'{value}'")));
    for (name, yaml) in [
        ("a.yaml", TRANSFER.into()),
        ("a.yml", TRANSFER.replace('\n', "\r\n")),
        ("a.YAML", format!("\u{feff}{}", TRANSFER.trim_end())),
        ("a.yaml", format!("\n---\n{}---\n", TRANSFER.replace('\n', "  \n\n"))),
        ("a.yaml", TRANSFER.replace("Cancun", "CANCUN").replace("ab", "AB").replace("0x", "0X")),
        ("a.yaml", TRANSFER.replace("100000000000000000000", "0x56bc75e2d63100000")),
        ("a.yaml", TRANSFER.replace("to: box", "to: 0x00000000000000000000000000000000000000AB")),
        ("a.yaml", quoted),
    ] {
        let desk = Desk::new(name, &yaml);
        desk.write("._a.yaml", [0, 5, 22, 7]);
        desk.write("notes.txt", "not a scenario");
        assert!(desk.filled_files() == expected, "{name}:\n{yaml}");
    }
}

#[test]
fn accents_give_the_same_bytes_however_they_are_composed() {
    let [composed, decomposed] = ["r\u{e9}sum\u{e9}", "re\u{301}sume\u{301}"].map(|word| {
        Desk::new(&format!("{word}.yaml"), TRANSFER.replace("Transfer", word).replace("box", word))
            .filled_files()
    });
    assert!(composed == decomposed);
}

#[test]
fn groups_follow_the_genesis_and_targets_the_test() {
    let same_blocks = "forks: [Paris]\nblocks: [{extra_data: 0x00}]\n";
    let yaml = format!(
        "title: a\n{same_blocks}---\ntitle: b\n{same_blocks}---\ntitle: c\n{same_blocks}\
         accounts: {{dave: {{}}}}"
    );
    let desk = Desk::new("a.yaml", yaml);
    assert_eq!(desk.fill().groups, 2);
    let [a, b, c] = &fixtures(&desk.args.output, Format::EngineX)[..] else { panic!() };
    assert!(a["preHash"] == b["preHash"] && a["preHash"] != c["preHash"]);
    assert_eq!(a["engineNewPayloads"], b["engineNewPayloads"]);
    assert_ne!(a["syncPayloads"], b["syncPayloads"]);
    assert!(a["_info"]["filling-transition-tool"].as_str().unwrap().starts_with("evm version"));
}

#[test]
fn a_destroyed_account_is_null_in_the_state_diff() {
    // CALLER, SELFDESTRUCT.
    let yaml = TRANSFER.replace("Cancun", "Paris").replace("0x60ab600055", "0x33ff");
    let desk = Desk::new("a.yaml", yaml.replace("100 ether, storage: {0: 0xab}", "0"));
    desk.fill();
    let diff = &fixtures(&desk.args.output, Format::EngineX)[0]["postStateDiff"];
    assert_eq!(diff.get("0x00000000000000000000000000000000000000ab"), Some(&Value::Null));
}

#[test]
fn block_1_follows_from_the_stated_genesis() {
    let genesis = "genesis: {gas_limit: 1000000, base_fee: 800, excess_blob_gas: 0x80000}";
    let desk = Desk::new("a.yaml", format!("{TRANSFER}{genesis}"));
    desk.fill();
    let fixture = &fixtures(&desk.args.output, Format::EngineX)[0];
    let payload = &fixture["engineNewPayloads"][0]["params"][0];
    let fields = ["gasLimit", "baseFeePerGas", "excessBlobGas"].map(|key| &payload[key]);
    assert_eq!(fields, ["0xf4240", "0x2bc", "0x20000"]);
}

#[test]
fn a_leaf_that_nothing_can_follow_gets_no_target() {
    let mut yaml = "title: a\nforks: [Amsterdam]\nblocks:\n".to_owned();
    for change in [
        "number: 0xffffffffffffffff",
        "timestamp: 0xfffffffffffffff4",
        "slot_number: 0xffffffffffffffff",
        "gas_limit: 4999",
        "gas_limit: 5000",
        "gas_used: 0x10000000000000000",
        "excess_blob_gas: 0xffffffffffff",
        "number: 7",
    ] {
        yaml += &format!(
            "- invalid: {{exception: BlockException.INVALID_GASLIMIT, header: {{{change}}}}}\n"
        );
    }
    let desk = Desk::new("a.yaml", yaml);
    desk.fill();
    let fixture = &fixtures(&desk.args.output, Format::EngineX)[0];
    let [target] = &fixture["syncPayloads"].as_array().unwrap()[..] else { panic!("{fixture:#}") };
    assert_eq!(target["params"][0]["blockNumber"], "0x8");
}

#[test]
fn pre_merge_tests_do_not_vanish_silently() {
    let hint = "1 pre-merge: add --format blockchain_test_x";
    let mixed = Desk::new("a.yaml", TRANSFER.replace("Cancun", "Cancun, Berlin"));
    assert!(mixed.fill().to_string().contains(hint));
    let mut alone = Desk::new("a.yaml", TRANSFER.replace("Cancun", "SpuriousDragon"));
    assert!(alone.refusal().contains(hint));
    alone.args.formats = vec![Format::GroupedRlp];
    assert_eq!(alone.fill().tests, [(Format::GroupedRlp, 1)].into());
}

#[test]
fn a_mistake_has_its_file_its_line_and_a_hint() {
    for (right, wrong, line, phrases) in [
        ("expect:", "expected:", 8, ["unknown field `expected`", "`steps`, `expect`"]),
        ("value:", "valeu:", 7, ["unknown field `valeu`", "value"]),
        ("title: Transfer", "description: x", 1, ["missing field `title`", "docs/scenarios.md"]),
        ("expect:", "blocks:", 8, ["duplicate", "blocks"]),
        ("0x493e0}", "0x493e0}}", 7, ["bracket", "check the indentation"]),
        ("[Cancun]", "{a: b}", 2, ["a list of names", "docs/scenarios.md"]),
        ("[Cancun]", "[]", 2, ["no fork", "[Prague]"]),
        ("Cancun", "Cancn", 2, ["unknown fork `Cancn`", "Cancun, Prague"]),
        ("Cancun", "Cancun, cancun", 1, ["already", "list the fork once"]),
        ("accounts:", "accounts:\n  dave:", 4, ["expected mapping", "`{}` for none"]),
        ("accounts:", "accounts:\n  BOX: {}", 4, ["written twice", "letter case"]),
        (
            "to: box",
            "to: box, access_list: {bob: [], Bob: []}",
            7,
            ["written twice", "letter case"],
        ),
        ("code: 0x60ab600055", "storage: {1: 1, 1 wei: 2}", 4, ["written twice", "letter case"]),
        ("blocks:", "genesis: {gas_limit: 1}\nblocks:", 5, ["gas limit", "use 5000 to"]),
        ("blocks:", "genesis: {excess_blob_gas: 1 ether}\nblocks:", 5, ["price", "at most"]),
        ("title: ", "title:\u{a0}", 1, ["no-break space", "YAML"]),
        ("Transfer", "'?'", 1, ["title", "letters"]),
        ("0x493e0", "1.5", 7, ["`1.5` is not a whole number", "21000"]),
        ("0x493e0", "-1", 7, ["`-1` is not a whole number", "21000"]),
        ("0x493e0", "0x10000000000000000", 7, ["too large", "2^64"]),
        ("0x60ab600055", "0x60a", 4, ["not hex", "two digits a byte"]),
        ("0x00000000000000000000000000000000000000ab", "0xab", 4, ["address", "40 hex digits"]),
        ("to: box", "to: bobb", 7, ["unknown account `bobb`", "alice, beacon_roots, bob"]),
        ("to: box", "to: 0xab", 7, ["not an address", "40 hex digits"]),
        ("to: box", "from: box, to: bob", 7, ["`box` has no key", "without `address`"]),
        ("to: box", "data: 0x00", 7, ["neither a call nor a creation", "`deploy`"]),
        ("to: box", "deploy: bob, code: 0x00", 7, ["an account already", "name of its own"]),
        ("to: box", "to: box, gas_price: 9, blobs: 1", 7, ["do not fit", "`blobs` for 3"]),
        ("to: box", "to: box, blobs: 9999999999", 7, ["9999999999 blobs", "a few"]),
        ("to: box", "to: box, nonce: 3", 7, ["on Cancun, the transaction is", "nonce too high"]),
    ] {
        assert_mistake(TRANSFER.replacen(right, wrong, 1), line, &phrases);
    }
    assert_mistake("# nothing\n", 1, &["no scenario", "`title`"]);
    assert_mistake(b"title: a\ndescription: caf\xe9\n", 2, &["not UTF-8", "save"]);
    assert_mistake(format!("{TRANSFER}---\n{TRANSFER}"), 11, &["bug.yaml:1 has `transfer`"]);
}

#[test]
fn a_block_that_cannot_be_built_has_its_line_and_a_hint() {
    let invalid =
        |change: &str| format!("invalid: {{exception: BlockException.INVALID_GASLIMIT, {change}}}");
    for (fork, block, phrase) in [
        ("Paris", "parent: trunk".into(), "unknown parent `trunk`; use `genesis`"),
        ("Paris", "name: first".into(), "an earlier block has this name; choose"),
        ("Paris", "timestamp: 12".into(), "not after the parent's, 12; raise it"),
        ("Paris", "{timestamp: 0xffffffffffffffff, repeat: 2}".into(), "passes 2^64"),
        ("Paris", "gas_limit: 5000".into(), "use 119882814 to 120117186"),
        ("Paris", format!("extra_data: 0x{}", "00".repeat(33)), "at most 32 bytes"),
        ("Paris", "{parent: genesis, extra_data: 0x01}".into(), "the same as an earlier one"),
        ("Paris", "withdrawals: [{to: bob, gwei: 1}]".into(), "no withdrawals; use Shanghai"),
        ("Paris", "uncles: [{coinbase: bob}]".into(), "use London"),
        ("Paris", "invalid: {exception: WRONG}".into(), "the nearest is BlockException."),
        ("Paris", invalid(""), "still the valid one; state a change"),
        ("Paris", invalid("header: {root: 1}"), "state_root"),
        ("Paris", invalid("header: {gas_used: minus 1}"), "leaves its range; write"),
        ("Paris", invalid("header: {number: absent}"), "only for the fields that forks added"),
        ("Paris", invalid("transaction: {nonce: 1}"), "no transaction 0; `index`"),
        ("Paris", invalid("bal: {account: bob}"), "use Amsterdam"),
        ("Amsterdam", invalid("bal: {account: bob, entry: absent}"), "lacks this account; name"),
        ("Amsterdam", invalid("bal: {account: beacon_roots, nonce: 2}"), "not write this nonce"),
    ] {
        let first = "{name: first, extra_data: 0x01}";
        let yaml = format!("title: a\nforks: [{fork}]\nblocks:\n- {first}\n- {block}");
        assert_mistake(yaml, 5, &[phrase]);
    }
}

#[test]
fn a_wrong_expected_result_fails_the_fill() {
    for (right, wrong, phrase) in [
        ("100 ether", "1", "balance of `box` is 100000000000000000000 after"),
        ("0: 0xab", "0: 1", "slot 0 of `box` is 171 after the last valid block, not 1"),
        ("balance: 100 ether", "nonce: 1", "nonce of `box` is 0"),
        ("balance: 100 ether", "code: 0x00", "code of `box` is 0x60ab600055"),
    ] {
        assert_mistake(TRANSFER.replace(right, wrong), 9, &[phrase]);
    }
}

#[test]
fn what_is_too_large_is_refused_before_the_tool_runs() {
    let many = |item: &str, count| vec![item; count].join(",");
    let transactions = format!("&t {{to: bob, access_list: {{bob: [{}]}}}}", many("1", 999));
    let long_data = format!("&t {{to: bob, data: {}}}", "ab".repeat(400_000));
    for (blocks, phrase) in [
        ("{repeat: 0}".into(), "use 1 to 20000"),
        ("{repeat: 18446744073709551615}".into(), "use 1 to 20000"),
        ("{repeat: 20000}, {}".into(), "20000 blocks"),
        (format!("{{repeat: 1000, transactions: [{}]}}", many("{to: bob}", 21)), "20000 trans"),
        (format!("&b {{}}, {}", many("*b", 1001)), "1000 aliases"),
        (format!("{{transactions: [{transactions}, {}]}}", many("*t", 999)), "100000 values"),
        (format!("{{transactions: [{long_data}, {}]}}", many("*t", 999)), "16 MiB of text"),
        (format!("{}{{}}{}", "{<<: ".repeat(99), "}".repeat(99)), "16 levels"),
        (" ".repeat(1 << 20), "larger than 1 MiB"),
    ] {
        let mut desk = Desk::new("a.yaml", format!("title: a\nforks: [Paris]\nblocks: [{blocks}]"));
        desk.args.t8n = desk.folder.path().join("no-tool");
        let message = desk.refusal();
        assert!(message.contains(phrase), "no {phrase:?}: {message:.500}");
    }
}

#[test]
fn a_missing_input_or_tool_is_named() {
    let mut desk = Desk::new("a.txt", TRANSFER);
    assert!(desk.refusal().ends_with("in holds no .yaml or .yml file"));
    desk.args.paths[0].push("a.txt");
    desk.args.t8n = desk.folder.path().join("no-tool");
    assert!(desk.refusal().contains("no-tool` (put geth's `evm` on PATH, or pass --t8n)"));
    desk.args.t8n = "echo".into();
    assert!(desk.refusal().contains("`echo` failed: its output is not a t8n result"));
    desk.args.paths[0].set_file_name("gone.yaml");
    assert!(desk.refusal().contains("gone.yaml: No such file"));
}

#[test]
fn a_failed_fill_changes_nothing_and_a_good_one_replaces_all() {
    let desk = Desk::new("a.yaml", TRANSFER);
    let before = desk.filled_files();
    desk.write("a.yaml", TRANSFER.replace("Cancun", "Paris"));
    desk.write("b.yaml", TRANSFER.replace("100 ether", "1"));
    desk.refusal();
    assert!(files_below(&desk.args.output) == before);

    desk.write("b.yaml", TRANSFER);
    let after = desk.filled_files();
    assert!(after.contains_key(Path::new("blockchain_tests_engine_x/for_paris/a.json")));
    assert!(!after.contains_key(Path::new("blockchain_tests_engine_x/for_cancun/a.json")));
    assert_eq!(fs::read_dir(desk.folder.path()).unwrap().count(), 2, "only `in` and `out`");
}

#[test]
fn a_release_is_never_overwritten() {
    let desk = Desk::new("a.yaml", TRANSFER);
    desk.fill();
    let index = desk.args.output.join(INDEX_PATH);
    fs::write(&index, fs::read_to_string(&index).unwrap().replace("1970-01", "2026-05")).unwrap();
    assert!(desk.refusal().contains("stays as it is"));
}

#[test]
fn a_folder_that_is_not_fixtures_is_never_overwritten() {
    for (fill_first, foreign) in [
        (false, "thesis.json"),
        (false, "blockchain_tests/mine.json"),
        (true, "thesis.txt"),
        (true, "blockchain_tests_engine_x/notes.txt"),
        (true, "blockchain_tests_engine_x/for_cancun/mine.json"),
    ] {
        let desk = Desk::new("a.yaml", TRANSFER);
        if fill_first {
            desk.fill();
        }
        let file = desk.args.output.join(foreign);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "{}").unwrap();
        let before = files_below(&desk.args.output);
        assert!(desk.refusal().contains("not a folder that `wirex fill` wrote"), "{foreign}");
        assert!(files_below(&desk.args.output) == before);
    }
}

/// Any text, or a scenario with a stretch replaced by pieces of YAML.
fn text() -> impl Strategy<Value = String> {
    let pieces = r"(\PC|[-\[\]{}:,&*!|>'#?\n\t ]|<<|---|&a |\*a|0x|[0-9]{1,90}| ether){0,8}";
    let damaged = (0..TRANSFER.len(), 0..12usize, pieces).prop_map(|(at, length, insert)| {
        let rest = TRANSFER.get(at + length..).unwrap_or_default();
        format!("{}{insert}{rest}", &TRANSFER[..at])
    });
    prop_oneof![1 => "(?s).{0,200}", 4 => damaged]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_text_panics_the_parser(yaml in text()) {
        let mut desk = Desk::new("a.yaml", yaml);
        desk.args.t8n = desk.folder.path().join("no-tool");
        let message = desk.refusal();
        prop_assert!(message.contains("a.yaml:") || message.contains("no-tool"), "{message}");
    }
}
