//! `.meta/index.json`: the list of a corpus's fixtures, trusted as upstream trusts it.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::IgnoredAny};
use std::{
    collections::HashMap,
    path::{Component, Path},
    sync::Arc,
};

use super::{Listing, stream::Stream};
use crate::corpus::{
    entry::{Entry, Reading},
    fixture::Format,
};
use crate::util::file::open;

#[derive(Deserialize)]
pub(super) struct IndexEntry {
    id: Box<str>,
    pub json_path: String,
    pub format: String,
    fork: Option<String>,
    pub pre_hash: Option<String>,
}

pub(super) fn for_each(index: &Path, mut visit: impl FnMut(IndexEntry)) -> Result<()> {
    let mut stream = Stream::new(open(index)?)?;
    let mut has_list = false;
    stream.object(|stream, key| {
        if key != "test_cases" {
            return stream.value::<IgnoredAny>().map(drop);
        }
        has_list = true;
        stream.array(|stream| {
            let value = stream.value::<IndexEntry>()?;
            let entry =
                value.parsed.with_context(|| format!("in the entry at byte {}", value.bytes.start));
            entry.map(&mut visit)
        })
    })?;
    ensure!(has_list, "it has no `test_cases`");
    stream.end()
}

/// Adds each entry of the index to `listing`.
pub(super) fn read(index: &Path, root: &Path, listing: &mut Listing) -> Result<()> {
    let mut files: HashMap<String, (Arc<Path>, Reading)> = HashMap::new();
    let mut forks: HashMap<String, Arc<str>> = HashMap::new();
    for_each(index, |entry| {
        let (file, reading) =
            files.entry(entry.json_path).or_insert_with_key(|path| locate(root, path));
        let Some(format) = Format::named(&entry.format).filter(|&format| listing.may_run(format))
        else {
            return listing.leave_out(&entry.format);
        };
        let (file, reading) = (file.clone(), reading.clone());
        let fork = forks
            .entry(entry.fork.unwrap_or_default())
            .or_insert_with_key(|fork| fork.as_str().into())
            .clone();
        listing.add(Entry { id: entry.id, format, fork, file, reading });
    })?;
    listing.indexed = Some((root.into(), files.into_values().map(|(file, _)| file).collect()));
    Ok(())
}

pub(super) fn locate(root: &Path, json_path: &str) -> (Arc<Path>, Reading) {
    // An index made on Windows has its separators.
    let portable = json_path.replace('\\', "/");
    let relative = Path::new(&portable);
    let inside =
        relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let reading = if inside {
        Reading::Pending
    } else {
        Reading::Broken("the index points outside the input folder".into())
    };
    (root.join(relative).components().collect::<std::path::PathBuf>().into(), reading)
}
