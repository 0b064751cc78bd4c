//! From an `--input` value to a folder of fixtures.

use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};

use crate::fixture::Format;

/// A folder of fixtures that outlives the process, and where it came from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fixtures {
    pub root: PathBuf,
    /// The tag that a release name resolved to.
    pub release: Option<String>,
    /// Without credentials or query.
    pub url: Option<String>,
}

/// Finds the fixtures that `input` names.
pub async fn resolve(
    input: &str,
    _cache_folder: Option<&Path>,
    _formats: &[Format],
) -> Result<Fixtures> {
    ensure!(Path::new(input).is_dir(), "there is no folder {input}");
    Ok(Fixtures { root: input.into(), release: None, url: None })
}
