//! Puts a tree of fixtures in place, whole or not at all.

use anyhow::{Context, Result, ensure};
use std::{fs, path::Path};
use walkdir::WalkDir;

use super::layout::Files;
use crate::fixture::{Format, INDEX_PATH};

/// Refuses a folder with anything in it that a fill does not write.
pub fn check_replaceable(output: &Path) -> Result<()> {
    let shown = output.display();
    if !output.try_exists().with_context(|| format!("cannot write to {shown}"))? {
        return Ok(());
    }
    ensure!(output.is_dir(), "{shown} is not a folder; choose another --output");
    let has_index = output.join(INDEX_PATH).is_file();
    for entry in WalkDir::new(output).min_depth(1).sort_by_file_name() {
        let entry = entry.with_context(|| format!("cannot read {shown}"))?;
        let path = entry.path().strip_prefix(output)?;
        let in_format_folder = Format::ALL.iter().any(|format| path.starts_with(format.folder()));
        let is_json =
            entry.file_type().is_file() && path.extension().is_some_and(|it| it == "json");
        let is_ours = Path::new(INDEX_PATH).starts_with(path)
            || (in_format_folder && (is_json || entry.file_type().is_dir()));
        ensure!(
            has_index && is_ours,
            "{shown} holds {}, so it is not a folder of filled fixtures and stays as it is; \
             choose a new or empty --output",
            path.display()
        );
    }
    Ok(())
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
