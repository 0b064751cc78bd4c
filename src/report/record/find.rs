//! Finding records on disk.

use anyhow::{Context, Result, ensure};
use std::{
    collections::HashSet,
    io::ErrorKind,
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

use super::{FILE, Line, read::Lines};

/// The folder of every record at any depth below `folders`. Each of those must have one.
pub fn records_below(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut records = Vec::new();
    for folder in folders {
        let (before, mut visited) = (records.len(), HashSet::new());
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        // A link such as `latest` leads to a folder that is read under its own name too.
        let once = walk.filter_entry(|entry| {
            !entry.file_type().is_dir() || visited.insert(entry.path().canonicalize().ok())
        });
        for entry in once {
            let is_dead_end = |why: &walkdir::Error| {
                why.io_error().is_none_or(|why| why.kind() == ErrorKind::NotFound)
            };
            if entry.as_ref().is_err_and(is_dead_end) {
                continue;
            }
            let path = entry.context("cannot look for records")?.into_path();
            // A record that is a broken link is found too, and then refused.
            if path.join(FILE).symlink_metadata().is_ok() {
                records.push(path);
            }
        }
        ensure!(records.len() > before, "{} holds no {FILE}", folder.display());
    }
    Ok(records)
}

/// Whether `path` is a record under any name, or has the name that a run gives its own.
pub fn is_record(path: &Path) -> bool {
    let first_line = || Lines::open(path)?.next();
    path.ends_with(FILE) || matches!(first_line(), Ok(Some(Line::Run(_))))
}
