//! Corpora that the benchmark makes for itself.

use alloy_primitives::{Address, U256, keccak256};
use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::symlink,
    path::Path,
};
use wirex::corpus::fixture::{
    Format, GROUPS_FOLDER, INDEX_PATH,
    alloc::{Account, Alloc, state_root},
};
use wirex::eth::{
    fork::Fork,
    header::{Header, SealedHeader},
};

fn entries(root: &Path) -> Result<Vec<Value>> {
    let mut index: Value = serde_json::from_slice(&fs::read(root.join(INDEX_PATH))?)?;
    Ok(serde_json::from_value(index["test_cases"].take())?)
}

fn write(file: &Path, text: String) -> Result<()> {
    fs::create_dir_all(file.parent().context("no folder")?)?;
    Ok(fs::write(file, text)?)
}

fn text<'a>(entry: &'a Value, key: &str) -> &'a str {
    entry[key].as_str().unwrap_or_default()
}

/// The IDs of the fixtures.
pub fn ids(root: &Path) -> Result<Vec<String>> {
    Ok(entries(root)?.iter().map(|entry| text(entry, "id").to_owned()).collect())
}

/// The same files, under an index that lists only `entries`.
fn with_index(root: &Path, to: &Path, entries: &[&Value]) -> Result<()> {
    write(&to.join(INDEX_PATH), json!({"test_cases": entries}).to_string())?;
    let link = to.join(Format::EngineX.folder());
    if !link.exists() {
        symlink(root.join(Format::EngineX.folder()), link)?;
    }
    Ok(())
}

/// Only the fixtures whose ID is wanted.
pub fn filtered(root: &Path, to: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    let entries = entries(root)?;
    with_index(root, to, &Vec::from_iter(entries.iter().filter(|it| is_wanted(text(it, "id")))))
}

/// Only the two largest groups.
pub fn two_largest_groups(root: &Path, to: &Path) -> Result<()> {
    let entries = entries(root)?;
    let mut groups: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    entries.iter().for_each(|entry| groups.entry(text(entry, "pre_hash")).or_default().push(entry));
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups.truncate(2);
    with_index(root, to, &groups.concat())
}

/// Ten copies, each with test names and groups of its own.
pub fn ten_times(root: &Path, to: &Path) -> Result<()> {
    let entries = entries(root)?;
    let groups = Path::new(Format::EngineX.folder()).join(GROUPS_FOLDER);
    fs::create_dir_all(to.join(&groups))?;
    let mut index = Vec::new();
    for copy in 0..10 {
        for file in entries.iter().map(|entry| text(entry, "json_path")).collect::<BTreeSet<_>>() {
            let renamed = fs::read_to_string(root.join(file))?
                .replace("\"tests/", &format!("\"{copy}/tests/"));
            write(
                &to.join(format!("{copy}/{file}")),
                renamed.replace("\"preHash\": \"", &format!("\"preHash\": \"{copy}-")),
            )?;
        }
        for group in fs::read_dir(root.join(&groups))? {
            let group = group?;
            symlink(
                group.path(),
                to.join(&groups).join(format!("{copy}-{}", group.file_name().display())),
            )?;
        }
        index.extend(entries.iter().cloned().map(|mut entry| {
            for key in ["id", "json_path"] {
                entry[key] = format!("{copy}/{}", text(&entry, key)).into();
            }
            entry
        }));
    }
    write(&to.join(INDEX_PATH), serde_json::to_string_pretty(&json!({"test_cases": index}))?)
}

/// An archive of at least `bytes`, shaped like a release: of every four copies of the fixtures,
/// three lie in a folder that WireX does not read.
pub fn release_of(bytes: u64, root: &Path, to: &Path) -> Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(fs::File::create(to)?, Compression::fast()));
    let fixtures = root.join(Format::EngineX.folder());
    for copy in 0.. {
        if fs::metadata(to)?.len() >= bytes {
            break;
        }
        let folder = if copy % 4 == 0 { Format::EngineX.folder() } else { "state_tests" };
        archive.append_dir_all(format!("fixtures/{folder}/{copy}"), &fixtures)?;
    }
    archive.into_inner()?.finish()?;
    Ok(())
}

/// One test of two empty blocks, on a genesis with this many accounts. Returns the size of its group file.
pub fn large_genesis(accounts: u64, to: &Path) -> Result<usize> {
    let account = |number: u64| {
        let account = Account {
            balance: number.into(),
            code: number.to_be_bytes().into(),
            ..Account::default()
        };
        (Address::from_word(keccak256(number.to_be_bytes())), account)
    };
    let pre: Alloc = (0..accounts).map(account).collect();
    let mut header = Header {
        gas_limit: 30_000_000.into(),
        // So low that an empty block leaves it as it is.
        base_fee_per_gas: Some(7.into()),
        ..Header::genesis(Fork::Paris, state_root(&pre))
    };
    let mut hash = keccak256(header.encode());
    let genesis = SealedHeader { header: header.clone(), hash };
    let group = json!({"network": "Paris", "genesis": genesis, "pre": pre}).to_string();
    let payloads = [1u64, 2].map(|number| {
        (header.parent_hash, header.number, header.timestamp) = (hash, number.into(), number.into());
        hash = keccak256(header.encode());
        json!({"newPayloadVersion": "1", "forkchoiceUpdatedVersion": "1", "params": [{
            "parentHash": header.parent_hash, "blockHash": hash, "feeRecipient": header.coinbase,
            "blockNumber": U256::from(number), "timestamp": U256::from(number),
            "stateRoot": header.state_root, "receiptsRoot": header.receipt_trie,
            "logsBloom": header.bloom, "prevRandao": header.mix_hash, "extraData": header.extra_data,
            "gasLimit": header.gas_limit.0, "gasUsed": "0x0", "baseFeePerGas": "0x7", "transactions": [],
        }]})
    });
    let fixture = json!({"network": "Paris", "preHash": "0x01", "lastblockhash": hash, "engineNewPayloads": payloads});
    let (folder, bytes) = (to.join(Format::EngineX.folder()), group.len());
    write(&folder.join("test.json"), json!({"large_genesis": fixture}).to_string())?;
    write(&folder.join(GROUPS_FOLDER).join("0x01.json"), group).map(|()| bytes)
}
