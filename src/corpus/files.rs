//! The files of an input.

use std::{io::ErrorKind, path::Path, sync::Arc};
use walkdir::{DirEntry, WalkDir};

use crate::corpus::fixture::GROUPS_FOLDER;

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub(super) fn is_json(path: &Path) -> bool {
    has_extension(path, "json")
}

pub fn is_yaml(path: &Path) -> bool {
    has_extension(path, "yaml") || has_extension(path, "yml")
}

/// What a walk through an input comes upon.
pub(super) enum Item {
    Fixtures(Arc<Path>),
    /// It may have led to a README, or to a folder of tests.
    DanglingLink,
}

/// `root` if it is a file, or else every `*.json` outside hidden and group folders.
pub(super) fn walk(root: &Path) -> impl Iterator<Item = Result<Item, walkdir::Error>> {
    let is_visible = |path: &Path| {
        let name = path.file_name().unwrap_or_default();
        !(name.as_encoded_bytes().starts_with(b".") || name == GROUPS_FOLDER)
    };
    let is_wanted =
        |entry: &DirEntry| !entry.path().is_dir() && (entry.depth() == 0 || is_json(entry.path()));
    let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(move |entry| entry.depth() == 0 || is_visible(entry.path()));
    entries.filter_map(move |entry| match entry {
        Ok(entry) => is_wanted(&entry).then(|| Ok(Item::Fixtures(entry.into_path().into()))),
        // A link to a folder above leads only to what the walk sees anyway.
        Err(error) if error.loop_ancestor().is_some() => None,
        Err(error) => match (error.path(), error.io_error().map(|it| it.kind())) {
            (Some(path), _) if error.depth() > 0 && !is_visible(path) => None,
            // Reading it makes an error that stands for its tests.
            (Some(path), _) if is_json(path) => Some(Ok(Item::Fixtures(path.into()))),
            (Some(path), Some(ErrorKind::NotFound)) if path.is_symlink() => {
                Some(Ok(Item::DanglingLink))
            }
            _ => Some(Err(error)),
        },
    })
}
