//! The hash that names a corpus in a run's record.

use anyhow::Result;
use rayon::prelude::*;
use std::collections::BTreeMap;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::{in_parallel, load};
use crate::corpus::entry::Entry;
use crate::util::file::read_whole;

/// A hash of all that the tests read, which tells two corpora apart however they were edited.
pub fn digest<'a>(entries: impl Iterator<Item = &'a Entry>) -> Result<String> {
    let mut hash = Xxh3::new();
    let mut groups = BTreeMap::new();
    for entry in entries {
        if let Some(found) = entry.found() {
            hash.update(&found.digest.to_be_bytes());
            groups.entry(found.outline.pre_hash()).or_insert(entry);
        }
    }
    // A group file that cannot be read is reported by its tests.
    let group_digest =
        |entry: &Entry| Some(xxh3_64(&read_whole(&load::group_file(entry).ok()??).ok()?));
    let digests: Vec<_> = in_parallel(|| {
        groups.into_par_iter().filter_map(|(_, entry)| group_digest(entry)).collect()
    })?;
    digests.iter().for_each(|digest| hash.update(&digest.to_be_bytes()));
    Ok(format!("{:032x}", hash.digest128()))
}
