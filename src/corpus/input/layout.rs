//! What a path in an archive is to WireX.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeSet,
    ffi::OsStr,
    path::{Component, Path, PathBuf},
};

use crate::corpus::fixture::{Format, GROUPS_FOLDER, META_FOLDER};

const MAX_DEPTH: usize = 64;
/// The folders of a release that WireX never reads.
const OTHER_FOLDERS: [&str; 4] =
    ["blockchain_tests_sync", "eof_tests", "state_tests", "transaction_tests"];
pub const GROUPED: [Format; 2] = [Format::EngineX, Format::GroupedRlp];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Meta,
    Groups,
    Tests(Format),
    /// Outside the folders of a release.
    Loose,
    Unread,
}

/// The formats that an archive has in a release's folders, and those of them that were unpacked.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Contents {
    pub offered: BTreeSet<Format>,
    pub unpacked: BTreeSet<Format>,
}

impl Contents {
    /// The offered formats that a run of `formats` reads. Fails if it would find nothing.
    pub fn needed(&self, formats: &[Format]) -> Result<BTreeSet<Format>> {
        let default = Format::default_among(self.offered.iter().copied());
        let chosen = match (formats, default) {
            // The grouped formats share their group files, and are unpacked together.
            ([], Some(default)) if GROUPED.contains(&default) => &GROUPED,
            ([], _) => default.as_slice(),
            _ => formats,
        };
        let needed = &self.offered & &chosen.iter().copied().collect();
        if needed.is_empty() && !self.offered.is_empty() {
            let offered: Vec<_> = self.offered.iter().map(|format| format.name()).collect();
            bail!("it has no fixtures of the chosen formats, only {}", offered.join(" and "))
        }
        Ok(needed)
    }
}

/// The path without `./`, if it stays below the folder that it is joined to.
pub fn confined(path: &Path) -> Result<PathBuf> {
    ensure!(path.components().count() <= MAX_DEPTH, "an entry lies over {MAX_DEPTH} folders deep");
    let mut confined = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => confined.push(name),
            Component::CurDir => {}
            _ => bail!("the entry {path:?} would land outside its folder"),
        }
    }
    Ok(confined)
}

/// The part that a confined path belongs to, and the folder that holds that part.
pub fn place(path: &Path) -> (Part, PathBuf) {
    let names: Vec<&OsStr> = path.iter().collect();
    // macOS stores a file's attributes under such names, which can end in `.json` too.
    if names.iter().any(|name| name.as_encoded_bytes().starts_with(b"._") || *name == "__MACOSX") {
        return (Part::Unread, PathBuf::new());
    }
    for (depth, name) in names.iter().enumerate() {
        let in_groups = names.get(depth + 1).is_some_and(|next| *next == GROUPS_FOLDER);
        let part = match Format::ALL.into_iter().find(|format| *name == format.folder()) {
            Some(_) if in_groups => Part::Groups,
            Some(format) => Part::Tests(format),
            None if *name == META_FOLDER => Part::Meta,
            None if OTHER_FOLDERS.iter().any(|other| name == other) => Part::Unread,
            None => continue,
        };
        return (part, names[..depth].iter().collect());
    }
    (Part::Loose, path.parent().map(Path::to_owned).unwrap_or_default())
}

/// The deepest folder that holds both.
pub fn common_folder(a: &Path, b: &Path) -> PathBuf {
    a.iter().zip(b).take_while(|(a, b)| a == b).map(|(name, _)| name).collect()
}
