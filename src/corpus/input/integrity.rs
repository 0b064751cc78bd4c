//! Whether a cache entry still has all its files. Cleaners and cut copies take some away.

use anyhow::Result;
use std::{collections::HashSet, path::Path};
use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3;

use super::{
    cache::{MANIFEST, Manifest},
    release,
};
use crate::corpus::{
    files::is_json,
    fixture::{Format, GROUPS_FOLDER, INDEX_PATH},
    index,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Whole,
    Damaged,
    /// An earlier WireX made it, and left nothing to check it by.
    Unknown,
}

/// A hash of the names and sizes of the JSON files below `root`, but for the manifest.
pub fn digest(root: &Path) -> Result<String> {
    let mut hash = Xxh3::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        let name = entry.path().strip_prefix(root)?;
        if is_json(name) && name != Path::new(MANIFEST) && !entry.file_type().is_dir() {
            hash.update(name.as_os_str().as_encoded_bytes());
            hash.update(&entry.metadata()?.len().to_be_bytes());
        }
    }
    Ok(format!("{:032x}", hash.digest128()))
}

pub fn state(root: &Path, manifest: &Manifest) -> Result<State> {
    let Manifest { origin, files, .. } = manifest;
    let may_have_moved = origin.url.is_some()
        && origin.stamp.is_none()
        && !origin.release.as_deref().is_some_and(release::is_fixed);
    Ok(match files {
        Some(files) if *files == digest(root)? => State::Whole,
        Some(_) => State::Damaged,
        None if !root.join(INDEX_PATH).exists() => State::Unknown,
        None if !has_indexed_files(root, manifest) => State::Damaged,
        None if may_have_moved => State::Unknown,
        None => State::Whole,
    })
}

/// Whether the entry has every fixture and group file that its index names for its formats.
fn has_indexed_files(root: &Path, manifest: &Manifest) -> bool {
    let groups = root.join(Format::EngineX.folder()).join(GROUPS_FOLDER);
    let mut files = HashSet::new();
    let read = index::for_each(&root.join(INDEX_PATH), |entry| {
        let format = Format::named(&entry.format);
        if let Some(format) = format.filter(|format| manifest.contents.unpacked.contains(format)) {
            files.insert(index::locate(root, &entry.json_path).0);
            let group = entry.pre_hash.filter(|_| format.is_grouped());
            files.extend(group.map(|hash| groups.join(format!("{hash}.json")).into()));
        }
    });
    read.is_ok() && files.iter().all(|file| file.exists())
}
