//! The fixtures that are compiled into the binary.

use anyhow::{Context, Result};
use include_dir::{Dir, DirEntry, include_dir};
use std::path::Path;
use xxhash_rust::xxh3::Xxh3;

use super::{
    Fixtures, blocking,
    cache::{Cache, Claim},
};

static FIXTURES: Dir = include_dir!("$CARGO_MANIFEST_DIR/fixtures/filled");

/// Writes them to the cache, or to a temporary folder if the user has no cache to write to.
pub async fn write_out(cache_folder: Option<&Path>) -> Result<Fixtures> {
    match write_to(cache_folder).await {
        // A new folder each time: another user could prepare one whose name is known.
        Err(_) if cache_folder.is_none() => {
            let folder = tempfile::Builder::new().prefix("wirex-").tempdir();
            write_to(Some(&folder.context("cannot write the bundled fixtures")?.keep())).await
        }
        result => result,
    }
}

async fn write_to(cache_folder: Option<&Path>) -> Result<Fixtures> {
    let mut hasher = Xxh3::new();
    hash(&FIXTURES, &mut hasher);
    let archive_cache =
        Cache::new(cache_folder)?.archive_cache("bundled", "fixtures", hasher.digest128());
    let pending = match archive_cache.claim(&[], |_| true).await? {
        Claim::Cached(fixtures) => return Ok(fixtures),
        Claim::Missing(pending) => pending,
    };
    blocking(move |_| {
        let root = pending.workspace().join("tree");
        let written = std::fs::create_dir(&root).and_then(|()| FIXTURES.extract(&root));
        written.with_context(|| format!("cannot write to {}", root.display()))?;
        pending.fill(&root, Default::default(), Default::default())
    })
    .await
}

fn hash(folder: &Dir, hasher: &mut Xxh3) {
    for entry in folder.entries() {
        match entry {
            DirEntry::Dir(inner) => hash(inner, hasher),
            DirEntry::File(file) => {
                hasher.update(file.path().as_os_str().as_encoded_bytes());
                hasher.update(file.contents());
            }
        }
    }
}
