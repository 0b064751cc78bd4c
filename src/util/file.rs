//! Reading files that users name, without blocking and within a bound.

use anyhow::{Result, ensure};
use std::{fs::File, io::Read, path::Path};
use xxhash_rust::xxh3::Xxh3;

/// The most that is held at once: a group file, or one member of a larger file. The largest real
/// ones have tens of MiB.
pub const MAX_WHOLE_BYTES: usize = 1 << 30;

/// Opens a regular file. Opening a pipe could block for ever.
pub fn open(file: &Path) -> Result<File> {
    ensure!(file.metadata()?.is_file(), "it is not a regular file");
    Ok(File::open(file)?)
}

pub fn read_whole(file: &Path) -> Result<Vec<u8>> {
    let mut file = open(file)?;
    ensure!(
        file.metadata()?.len() <= MAX_WHOLE_BYTES as u64,
        "it is over the limit of {} GiB",
        MAX_WHOLE_BYTES >> 30
    );
    let mut text = Vec::new();
    file.read_to_end(&mut text)?;
    Ok(text)
}

/// A hash of a program's size and its start, where linkers put an ID that every change alters.
pub fn binary_digest(file: &Path) -> Result<u64> {
    let file = open(file)?;
    let mut hash = Xxh3::with_seed(file.metadata()?.len());
    std::io::copy(&mut file.take(1 << 20), &mut hash)?;
    Ok(hash.digest())
}
