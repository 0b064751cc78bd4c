//! Reports. The terminal and Hive follow a run's events; the others are made from its record.

pub(crate) mod changes;
mod entries;
mod exercised;
pub(crate) mod hive;
pub(crate) mod html;
mod interner;
pub(crate) mod junit;
pub(crate) mod known_failures;
mod links;
pub(crate) mod markdown;
mod merge;
mod names;
pub mod record;
pub(crate) mod review;
pub(crate) mod summary;
mod tally;
pub(crate) mod terminal;

use anyhow::{Context, Result, ensure};
use std::{
    fs::{File, Permissions},
    io::{BufWriter, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

/// Writes a report to `path`, making its folder first.
pub fn write_file(path: &Path, report: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let write = || {
        ensure!(!record::is_record(path), "it is the record of a run");
        path.parent().map(std::fs::create_dir_all).transpose()?;
        write_buffered(&File::create(path)?, report)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file that must never be left half written, and returns it, open at its end.
pub fn replace_file(
    path: &Path,
    content: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<File> {
    let write = || {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().context("it is no file")?;
        std::fs::create_dir_all(folder)?;
        let permissions =
            path.metadata().map_or(Permissions::from_mode(0o666), |it| it.permissions());
        let copy = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        write_buffered(copy.as_file(), content)?;
        anyhow::Ok(copy.persist(path)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn write_buffered(file: &File, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(file);
    content(&mut out)?;
    Ok(out.flush()?)
}
