//! The files of an input folder.

use anyhow::Result;
use std::{path::Path, sync::Arc};
use walkdir::{DirEntry, WalkDir};

use crate::corpus::fixture::GROUPS_FOLDER;

/// Every `*.json` outside hidden and group folders.
pub(super) fn fixture_files(root: &Path) -> impl Iterator<Item = Result<Arc<Path>>> {
    let is_visible = |entry: &DirEntry| {
        entry.depth() == 0
            || !(entry.file_name().as_encoded_bytes().starts_with(b".")
                || entry.file_name() == GROUPS_FOLDER)
    };
    let is_json = |entry: &DirEntry| {
        !entry.file_type().is_dir()
            && entry.path().extension().is_some_and(|it| it.eq_ignore_ascii_case("json"))
    };
    WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_visible)
        .filter(move |entry| entry.as_ref().map_or(true, is_json))
        .map(|entry| Ok(entry?.into_path().into()))
}
