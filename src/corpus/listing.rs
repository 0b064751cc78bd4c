//! Finding the fixtures of an input folder, through its index or without one.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    files::{self, Item},
    in_parallel, index, scan,
};
use crate::corpus::{
    chain::PathRules,
    entry::{Entry, LeftOut, Reading, UNREADABLE},
    fixture::{Format, INDEX_PATH},
};
use crate::util::{
    console::print_error,
    file::open,
    text::{one_line, shell_command},
};

/// The fixtures of the formats that run.
#[derive(Debug, Default)]
pub struct Listing {
    /// Empty for the default: the first of [`Format::ALL`] that the input has.
    formats: Vec<Format>,
    /// The best format seen so far, under the default.
    best: Option<Format>,
    /// The input's folder and the files that its index names, in any format, until they are compared.
    pub(super) indexed: Option<(PathBuf, Vec<Arc<Path>>)>,
    /// Hashes of the IDs that [`Listing::retain`] dropped, which are not missing from the index.
    deselected: HashSet<u64>,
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
            listing.read_files(rules)?;
        }
        listing.explain_other_grouped_format();
        for format in
            formats.iter().filter(|&&it| listing.entries.iter().all(|entry| entry.format != it))
        {
            listing.left_out.insert(format!("format {format}, which the input does not have"), 0);
        }
        Ok(listing)
    }

    /// A release splits its forks between the grouped formats, so one alone is half of the tests.
    fn explain_other_grouped_format(&mut self) {
        let (engine, rlp) = (Format::EngineX, Format::GroupedRlp);
        for (runs, other, side) in [(engine, rlp, "before"), (rlp, engine, "after")] {
            if self.entries.iter().any(|entry| entry.format == runs)
                && let Some(count) = self.left_out.remove(&format!("format {other}"))
            {
                let both = format!("--format {engine} --format {rlp}");
                let reason =
                    format!("format {other}, the tests {side} the merge ({both} runs both)");
                self.count_left_out(reason, count);
            }
        }
    }

    pub(super) fn may_run(&self, format: Format) -> bool {
        if self.formats.is_empty() {
            Format::default_among(self.best.into_iter().chain([format])) == Some(format)
        } else {
            self.formats.contains(&format)
        }
    }

    pub(super) fn leave_out(&mut self, format: &str) {
        self.count_left_out(format!("format {format}"), 1);
    }

    fn count_left_out(&mut self, reason: String, count: usize) {
        if count > 0 {
            *self.left_out.entry(reason).or_default() += count;
        }
    }

    fn count_unlisted(&mut self, what: &str, count: usize) {
        let remedy = format!("delete {INDEX_PATH} to run them");
        self.count_left_out(format!("{what} that the index does not list ({remedy})"), count);
    }

    /// Counts the files that would run but for the index, without reading them.
    fn unlisted_files(&self) -> usize {
        let Some((root, indexed)) = &self.indexed else { return 0 };
        let indexed: HashSet<_> = indexed.iter().collect();
        let may_run = |file: &Path| scan::format_by_folder(file).is_none_or(|it| self.may_run(it));
        let is_unlisted = |item: &Item| matches!(item, Item::Fixtures(file) if !indexed.contains(file) && may_run(file));
        files::walk(root).flatten().filter(is_unlisted).count()
    }

    pub(super) fn add(&mut self, entry: Entry) {
        if self.formats.is_empty() && self.best.replace(entry.format) != Some(entry.format) {
            std::mem::take(&mut self.entries)
                .iter()
                .for_each(|outranked| self.leave_out(outranked.format.name()));
        }
        self.entries.push(entry);
    }

    fn add_unindexed(&mut self, root: &Path, rules: PathRules) -> Result<()> {
        let mut files = Vec::new();
        for item in files::walk(root) {
            match item? {
                Item::Fixtures(file) => files.push(file),
                Item::DanglingLink => self.count_left_out("links that lead nowhere".into(), 1),
            }
        }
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
                let Some(name) = member.format_name else {
                    self.count_left_out("entries of no known format".into(), 1);
                    continue;
                };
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
                let name = file.strip_prefix(root).ok().filter(|_| *file != *root).unwrap_or(&file);
                let id = format!("{}{UNREADABLE}", name.display()).into();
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
        self.read_files(rules)?;
        self.warn_of_unknown_networks();
        Ok(())
    }

    /// Their tests are errors. What to do about it is said here, once for them all.
    fn warn_of_unknown_networks(&self) {
        let unknown = self.entries.iter().filter_map(|entry| match &entry.reading {
            Reading::UnknownNetwork(name) => Some(&**name),
            _ => None,
        });
        let names = Vec::from_iter(unknown.collect::<BTreeSet<_>>());
        if !names.is_empty() {
            let filter = shell_command(&["-m", &format!("not ({})", names.join(" or "))]);
            print_error(&one_line(&format!(
                "warning: this WireX is too old for the tests of {}, which will be errors. Update \
                 WireX, or leave them out with {filter}",
                names.join(", ")
            )));
        }
    }

    fn read_files(&mut self, rules: PathRules) -> Result<()> {
        let mut entries = std::mem::take(&mut self.entries);
        let is_unlisted = |member: &scan::Member| {
            let format = member.format_name.as_deref().and_then(Format::named);
            format.is_some_and(|format| self.may_run(format))
                && !self.deselected.contains(&xxh3_64(member.id.as_bytes()))
        };
        // Files differ in size too much to be dealt out ahead.
        let files = entries.chunk_by_mut(|a, b| a.file == b.file).par_bridge();
        let unlisted = || {
            files
                .flat_map_iter(|of_file| complete(of_file, rules).into_values())
                .filter(is_unlisted)
                .count()
        };
        let (files, fixtures) = in_parallel(|| rayon::join(|| self.unlisted_files(), unlisted))?;
        (self.entries, self.indexed) = (entries, None);
        self.count_unlisted("fixtures", fixtures);
        self.count_unlisted("files", files);
        Ok(())
    }

    /// Drops the entries that `wanted` does not want.
    pub fn retain(&mut self, wanted: impl Fn(&Entry) -> Result<bool>) -> Result<()> {
        let mut verdicts = self.entries.iter().map(wanted).collect::<Result<Vec<_>>>()?.into_iter();
        let dropped = self.entries.extract_if(.., |_| !verdicts.next().unwrap_or_default());
        self.deselected.extend(dropped.map(|entry| xxh3_64(entry.id.as_bytes())));
        Ok(())
    }
}

/// Fills in the entries of one file, and returns its other members.
fn complete(entries: &mut [Entry], rules: PathRules) -> HashMap<String, scan::Member> {
    let Some(pending) = entries.iter().find(|entry| matches!(entry.reading, Reading::Pending))
    else {
        return HashMap::new();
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
    members.unwrap_or_default()
}

fn scan_file(
    file: &Path,
    rules: PathRules,
    known_format: impl Fn(&str) -> Option<Format>,
) -> Result<Vec<scan::Member>> {
    scan::scan(open(file)?, rules, known_format, scan::format_by_folder(file))
}
