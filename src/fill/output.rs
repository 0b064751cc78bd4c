//! Puts a tree of fixtures in place, whole or not at all.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

use super::layout::{CREATED_AT, Files, group_path};
use crate::corpus::fixture::INDEX_PATH;

/// Refuses a folder with any file in it that is not the index, a group or a listed fixture.
pub fn check_replaceable(output: &Path) -> Result<()> {
    let shown = output.display();
    if !output.try_exists().with_context(|| format!("cannot write to {shown}"))? {
        return Ok(());
    }
    ensure!(output.is_dir(), "{shown} is not a folder; choose another --output");
    let listed = listed_files(output);
    for entry in WalkDir::new(output).min_depth(1).sort_by_file_name() {
        let entry = entry.with_context(|| format!("cannot read {shown}"))?;
        let path = entry.path().strip_prefix(output)?;
        ensure!(
            entry.file_type().is_dir() || listed.contains(path),
            "{shown} holds {}, so it is not a folder that `wirex fill` wrote, and stays as it is; \
             choose a new or empty --output",
            path.display()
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
    for (path, json) in files {
        let path = new.join(path);
        fs::create_dir_all(path.parent().unwrap_or(&new))?;
        fs::write(path, format!("{json:#}\n"))?;
    }
    if exists {
        fs::rename(&output, &old)?;
    }
    fs::rename(&new, &output).inspect_err(|_| drop(fs::rename(&old, &output)))?;
    Ok(())
}
