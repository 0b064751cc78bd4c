//! Finding the fixtures of an input folder, through its index or without one.

mod index;
pub mod load;
pub mod scan;
mod stream;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    path::Path,
    sync::Arc,
};
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::{
    chain::PathRules,
    fixture::{Format, GROUPS_FOLDER, INDEX_PATH},
    plan::{
        Entry, Reading, Test,
        select::{LeftOut, UNREADABLE},
    },
};

/// Each scanning thread holds about twice the largest fixture, so their number is bounded.
const MAX_SCAN_THREADS: usize = 8;

/// The fixtures of the formats that run.
#[derive(Debug, Default)]
pub struct Listing {
    /// Empty for the default: the first of [`Format::ALL`] that the input has.
    formats: Vec<Format>,
    /// The best format seen so far, under the default.
    best: Option<Format>,
    pub entries: Vec<Entry>,
    pub left_out: LeftOut,
}

impl Listing {
    /// Lists `root`. With an index no fixture file is read, unless the index lacks forks.
    pub fn of(root: &Path, formats: &[Format], rules: PathRules) -> Result<Listing> {
        let mut listing = Listing { formats: formats.to_vec(), ..Listing::default() };
        let index = root.join(INDEX_PATH);
        if index.exists() {
            index::read(&index, root, &mut listing)
                .with_context(|| format!("cannot read the index {}; without it, WireX reads the fixture files themselves", index.display()))?;
        } else {
            listing.add_unindexed(root, rules)?;
        }
        listing
            .entries
            .sort_by(|a, b| (a.file.as_os_str(), &a.id).cmp(&(b.file.as_os_str(), &b.id)));
        listing.entries.dedup_by(|a, b| a.id == b.id && a.file == b.file && a.found().is_none());
        if listing.entries.iter().any(|entry| entry.fork.is_empty()) {
            listing.scan(rules)?;
        }
        Ok(listing)
    }

    fn may_run(&self, format: Format) -> bool {
        if self.formats.is_empty() {
            self.best.is_none_or(|best| format <= best)
        } else {
            self.formats.contains(&format)
        }
    }

    fn leave_out(&mut self, format: &str) {
        *self.left_out.entry(format!("format {format}")).or_default() += 1;
    }

    fn add(&mut self, entry: Entry) {
        if self.formats.is_empty() && self.best.replace(entry.format) != Some(entry.format) {
            std::mem::take(&mut self.entries)
                .iter()
                .for_each(|outranked| self.leave_out(outranked.format.name()));
        }
        self.entries.push(entry);
    }

    fn add_unindexed(&mut self, root: &Path, rules: PathRules) -> Result<()> {
        let files = fixture_files(root)?;
        ensure!(!files.is_empty(), "{} holds no fixture files (*.json)", root.display());
        let scanned: Vec<_> = in_parallel(|| {
            files.into_par_iter().map(|file| (scan_file(&file, rules, |_| None), file)).collect()
        })?;
        let mut unreadable = Vec::new();
        for (members, file) in scanned {
            let members = members.unwrap_or_else(|why| {
                unreadable.push((file.clone(), why));
                Vec::new()
            });
            for member in members {
                let Some(name) = member.format_name else { continue };
                match Format::named(&name).filter(|&format| self.may_run(format)) {
                    Some(format) => {
                        let fork = member.network.unwrap_or_default().into();
                        self.add(Entry {
                            id: member.id.into(),
                            format,
                            fork,
                            file: file.clone(),
                            reading: member.reading,
                        });
                    }
                    None => self.leave_out(&name),
                }
            }
        }
        // Their tests cannot be named, so one error stands for them all.
        for (file, why) in unreadable {
            let format = scan::format_by_folder(&file);
            if format.is_none_or(|format| self.may_run(format)) {
                let id =
                    format!("{}{UNREADABLE}", file.strip_prefix(root).unwrap_or(&file).display())
                        .into();
                let reading = Reading::Broken(format!("{why:#}").into());
                self.entries.push(Entry {
                    id,
                    format: format.unwrap_or(Format::EngineX),
                    fork: "".into(),
                    file,
                    reading,
                });
            }
        }
        Ok(())
    }

    /// Reads the files of all entries that only the index has described.
    pub fn scan(&mut self, rules: PathRules) -> Result<()> {
        let entries = &mut self.entries;
        in_parallel(|| {
            entries
                .par_chunk_by_mut(|a, b| a.file == b.file)
                .for_each(|of_file| complete(of_file, rules))
        })
    }

    /// Drops the entries that `wanted` does not want.
    pub fn retain(&mut self, wanted: impl Fn(&Entry) -> Result<bool>) -> Result<()> {
        let mut verdicts = self.entries.iter().map(wanted).collect::<Result<Vec<_>>>()?.into_iter();
        self.entries.retain(|_| verdicts.next().unwrap_or_default());
        Ok(())
    }
}

/// Fills in the entries of one file.
fn complete(entries: &mut [Entry], rules: PathRules) {
    let Some(pending) = entries.iter().find(|entry| matches!(entry.reading, Reading::Pending))
    else {
        return;
    };
    let formats: HashMap<&str, Format> =
        entries.iter().map(|entry| (&*entry.id, entry.format)).collect();
    let members = scan_file(&pending.file, rules, |id| formats.get(id).copied());
    let mut members = members
        .map(|members| {
            members.into_iter().map(|member| (member.id.clone(), member)).collect::<HashMap<_, _>>()
        })
        .map_err(|why| Arc::<str>::from(format!("{why:#}")));
    for entry in entries {
        entry.reading = match members.as_mut().map(|members| members.remove(&*entry.id)) {
            Ok(Some(member)) => {
                if let Some(network) = member.network.filter(|_| entry.fork.is_empty()) {
                    entry.fork = network.into();
                }
                member.reading
            }
            Ok(None) => {
                Reading::Broken("the index lists this test, but the file does not hold it".into())
            }
            Err(why) => Reading::Broken(why.clone()),
        };
    }
}

fn scan_file(
    file: &Path,
    rules: PathRules,
    known_format: impl Fn(&str) -> Option<Format>,
) -> Result<Vec<scan::Member>> {
    scan::scan(open(file)?, rules, known_format, scan::format_by_folder(file))
}

fn in_parallel<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    let threads = std::thread::available_parallelism()?.get().min(MAX_SCAN_THREADS);
    Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(work))
}

/// Opens a regular file. Opening a pipe could block for ever.
pub fn open(file: &Path) -> Result<File> {
    ensure!(file.metadata()?.is_file(), "it is not a regular file");
    Ok(File::open(file)?)
}

/// Every `*.json` outside hidden and group folders.
fn fixture_files(root: &Path) -> Result<Vec<Arc<Path>>> {
    let is_visible = |entry: &DirEntry| {
        entry.depth() == 0
            || !(entry.file_name().as_encoded_bytes().starts_with(b".")
                || entry.file_name() == GROUPS_FOLDER)
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_visible)
    {
        let entry = entry?;
        if !entry.file_type().is_dir()
            && entry.path().extension().is_some_and(|it| it.eq_ignore_ascii_case("json"))
        {
            files.push(entry.into_path().into());
        }
    }
    Ok(files)
}

/// A hash of all that the tests read, which tells two corpora apart however they were edited.
pub fn digest(tests: &[Test]) -> Result<String> {
    let mut hash = Xxh3::new();
    let mut groups = BTreeMap::new();
    for test in tests {
        if let Some(found) = test.entry.found() {
            hash.update(&found.digest.to_be_bytes());
            groups.entry(&found.outline.group).or_insert(&test.entry);
        }
    }
    // A group file that cannot be read is reported by its tests.
    let group_digest =
        |entry: &Entry| Some(xxh3_64(&load::whole_file(&load::group_file(entry).ok()??).ok()?));
    let digests: Vec<_> = in_parallel(|| {
        groups.into_par_iter().filter_map(|(_, entry)| group_digest(entry)).collect()
    })?;
    digests.iter().for_each(|digest| hash.update(&digest.to_be_bytes()));
    Ok(format!("{:032x}", hash.digest128()))
}

/// A hash of a file of any size.
pub fn file_digest(file: &Path) -> Result<u64> {
    let mut hash = Xxh3::new();
    std::io::copy(&mut std::io::BufReader::with_capacity(1 << 18, open(file)?), &mut hash)?;
    Ok(hash.digest())
}
