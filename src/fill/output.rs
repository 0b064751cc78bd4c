//! Puts a tree of fixtures in place, whole or not at all.

use alloy_primitives::B256;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

use super::{
    layout::{CREATED_AT, Files, group_path},
    render::fixture_hash,
};
use crate::corpus::fixture::{GROUPS_FOLDER, INDEX_PATH, alloc::state_root, genesis::Genesis};
use crate::util::file::read_whole;

/// The SHA-256 of each file that a fill wrote, by its path.
const CHECKSUMS: &str = ".meta/checksums.json";

#[derive(Default, Serialize, Deserialize)]
struct Checksums {
    version: u32,
    files: BTreeMap<PathBuf, B256>,
}

fn checksum(content: impl AsRef<[u8]>) -> B256 {
    B256::from_slice(&Sha256::digest(content))
}

fn read_json<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&read_whole(file).ok()?).ok()
}

/// WireX 0.2.0 kept no checksums. Each of its fixtures has a hash, and each group its state root.
fn fits_own_hashes(file: &Path, is_group: bool) -> bool {
    if is_group {
        let genesis = read_whole(file).and_then(|text| Genesis::parse(&text));
        return genesis.is_ok_and(|it| state_root(&it.alloc.parse()) == it.header.state_root);
    }
    let fits = |mut fixture: Value| {
        let info = fixture.as_object_mut().and_then(|keys| keys.remove("_info"));
        info.is_some_and(|info| info["hash"] == json!(fixture_hash(&mut fixture)))
    };
    read_json::<BTreeMap<String, Value>>(file).is_some_and(|all| all.into_values().all(fits))
}

/// Refuses a folder with any file in it that an earlier fill did not leave exactly so.
pub fn check_replaceable(output: &Path) -> Result<()> {
    let shown = output.display();
    if !output.try_exists().with_context(|| format!("cannot write to {shown}"))? {
        return Ok(());
    }
    ensure!(output.is_dir(), "{shown} is not a folder; choose another --output");
    let checksums: Option<Checksums> = read_json(&output.join(CHECKSUMS));
    let listed = listed_files(output);
    for entry in WalkDir::new(output).min_depth(1).sort_by_file_name() {
        let entry = entry.with_context(|| format!("cannot read {shown}"))?;
        let path = entry.path().strip_prefix(output)?;
        if entry.file_type().is_dir() || (path == CHECKSUMS && checksums.is_some()) {
            continue;
        }
        ensure!(
            listed.contains(path),
            "{shown} holds {}, so it is not a folder that `wirex fill` wrote, and stays as it is; \
             choose a new or empty --output",
            path.display()
        );
        let is_unchanged = match &checksums {
            Some(kept) => kept.files.get(path) == Some(&checksum(read_whole(entry.path())?)),
            None => {
                path == INDEX_PATH
                    || fits_own_hashes(
                        entry.path(),
                        path.parent().is_some_and(|it| it.ends_with(GROUPS_FOLDER)),
                    )
            }
        };
        ensure!(
            is_unchanged,
            "{} was edited after `wirex fill` wrote it, so {shown} stays as it is; choose another --output, or delete that file",
            entry.path().display()
        );
    }
    Ok(())
}

/// Nothing is listed without an index that `fill` wrote.
fn listed_files(root: &Path) -> HashSet<PathBuf> {
    let json = fs::read(root.join(INDEX_PATH)).unwrap_or_default();
    let index: Value = serde_json::from_slice(&json).unwrap_or_default();
    if index["created_at"] != CREATED_AT {
        return HashSet::new();
    }
    let files = index["test_cases"].as_array().into_iter().flatten().flat_map(|case| {
        let fixtures = case["json_path"].as_str().map(String::from);
        [Some(INDEX_PATH.into()), fixtures, case["pre_hash"].as_str().map(group_path)]
    });
    files.flatten().map(PathBuf::from).collect()
}

/// Writes beside `output`, then swaps the two.
pub fn replace(output: &Path, files: &Files) -> Result<()> {
    check_replaceable(output)?;
    swap_in(output, files).with_context(|| format!("cannot write to {}", output.display()))
}

fn swap_in(output: &Path, files: &Files) -> Result<()> {
    let exists = output.exists();
    let output = if exists { output.canonicalize()? } else { std::path::absolute(output)? };
    let parent = output.parent().context("it is the root folder")?;
    fs::create_dir_all(parent)?;
    let staging = tempfile::Builder::new().prefix(".wirex-fill-").tempdir_in(parent)?;
    let (new, old) = (staging.path().join("new"), staging.path().join("old"));
    let mut checksums = Checksums { version: 1, ..Checksums::default() };
    for (path, json) in files {
        let (file, text) = (new.join(path), format!("{json:#}\n"));
        fs::create_dir_all(file.parent().unwrap_or(&new))?;
        fs::write(file, &text)?;
        checksums.files.insert(path.into(), checksum(text));
    }
    fs::write(new.join(CHECKSUMS), format!("{:#}\n", json!(checksums)))?;
    if exists {
        fs::rename(&output, &old)?;
    }
    fs::rename(&new, &output).inspect_err(|_| drop(fs::rename(&old, &output)))?;
    Ok(())
}
