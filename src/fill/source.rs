//! Finds and reads scenario files.

use anyhow::{Context, Result, ensure};
use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};
use walkdir::{DirEntry, WalkDir};

use super::{
    parse::{MAX_FILE_BYTES, composed, parse},
    scenario::Scenario,
};
use crate::corpus::files::is_yaml;

/// A file of scenarios.
pub struct Source {
    pub path: PathBuf,
    /// All that test IDs take from the path, so that they do not depend on where it is.
    pub stem: String,
    pub scenarios: Vec<Scenario>,
}

/// Reads the given files, and the YAML files below the given folders, each once.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let mut files = BTreeMap::new();
    for path in paths {
        let found = find(path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(!found.is_empty(), "{} holds no .yaml or .yml file", path.display());
        for file in found {
            files.entry(file.canonicalize()?).or_insert(file);
        }
    }
    files.into_values().map(read).collect()
}

fn find(path: &Path) -> Result<Vec<PathBuf>> {
    if path.metadata()?.is_file() {
        return Ok(vec![path.into()]);
    }
    // Editors and archivers leave hidden files beside the real ones.
    let is_hidden = |entry: &DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let walk = WalkDir::new(path).follow_links(true).min_depth(1).into_iter();
    let entries = walk.filter_entry(|entry| !is_hidden(entry)).collect::<Result<Vec<_>, _>>()?;
    let files = entries.into_iter().filter(|entry| entry.file_type().is_file());
    Ok(files.map(DirEntry::into_path).filter(|file| is_yaml(file)).collect())
}

fn read(path: PathBuf) -> Result<Source> {
    let mut yaml = Vec::new();
    File::open(&path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut yaml))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        yaml.len() as u64 <= MAX_FILE_BYTES,
        "{} is larger than {} MiB; split it, or use `repeat`",
        path.display(),
        MAX_FILE_BYTES >> 20
    );
    let scenarios = parse(&yaml).map_err(|mistake| mistake.in_file(&path))?;
    let stem = composed(&path.file_stem().unwrap_or_default().to_string_lossy()).into_owned();
    Ok(Source { path, stem, scenarios })
}
