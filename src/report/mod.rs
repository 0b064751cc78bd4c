//! Reports. The terminal and Hive follow a run's events; the others are made from its record.

pub(crate) mod changes;
pub(crate) mod hive;
pub(crate) mod html;
pub(crate) mod junit;
pub mod record;
pub(crate) mod review;
pub(crate) mod summary;
pub(crate) mod terminal;

use anyhow::{Context, Result};
use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

/// Writes a report to `path`, making its folder first.
pub fn write_file(path: &Path, report: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let write = || {
        path.parent().map(std::fs::create_dir_all).transpose()?;
        let mut file = BufWriter::new(File::create(path)?);
        report(&mut file)?;
        anyhow::Ok(file.flush()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
