//! Writes the wanted files of a `.tar.gz` into a folder.

use anyhow::{Context, Result, bail, ensure};
use indicatif::HumanBytes;
use std::{
    cell::Cell,
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use super::{
    layout::{self, Contents, GROUPED, Part},
    stream::{Budgeted, Gunzip, buffered},
};
use crate::corpus::{
    files::is_json,
    fixture::{Format, INDEX_PATH, META_FOLDER},
};

/// What tar may read between two entries. It keeps long names and attributes in memory.
const MAX_HEADER_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    archive_bytes: u64,
    /// Of all entries, also those passed over.
    unpacked_bytes: u64,
    entries: usize,
}

impl Limits {
    pub const DEFAULT: Limits =
        Limits { archive_bytes: 16 << 30, unpacked_bytes: 256 << 30, entries: 4_000_000 };

    pub fn check_archive(&self, bytes: u64) -> Result<()> {
        ensure!(bytes <= self.archive_bytes, self.archive_complaint());
        Ok(())
    }

    fn archive_complaint(&self) -> String {
        format!("the archive is over the limit of {}", HumanBytes(self.archive_bytes))
    }

    fn unpacked_complaint(&self) -> String {
        format!("the archive unpacks to over the limit of {}", HumanBytes(self.unpacked_bytes))
    }
}

/// What one pass over an archive saw, written or not.
#[derive(Debug, Default)]
struct Survey {
    formats: BTreeSet<Format>,
    /// The folder that holds the formats' folders.
    root: Option<PathBuf>,
    /// The folder that holds every JSON file outside those.
    loose_root: Option<PathBuf>,
}

impl Survey {
    fn add(&mut self, part: Part, folder: PathBuf) -> Result<()> {
        match part {
            Part::Tests(format) => {
                self.formats.insert(format);
                let root = self.root.get_or_insert_with(|| folder.clone());
                ensure!(*root == folder, "it has two sets of fixtures, in {root:?} and {folder:?}");
            }
            Part::Loose => {
                let so_far = self.loose_root.as_ref().unwrap_or(&folder);
                self.loose_root = Some(layout::common_folder(so_far, &folder));
            }
            Part::Meta | Part::Groups | Part::Unread => {}
        }
        Ok(())
    }
}

/// Unpacks what a run of `formats` reads to somewhere below `workspace`, and returns that root.
///
/// Entries come in any order, so only the end shows that there is no grouped format. Reading such
/// an archive `again` costs less than writing tens of gigabytes of every other one on a guess.
pub fn archive<R: Read>(
    packed: impl Read,
    again: impl FnOnce() -> io::Result<R>,
    workspace: &Path,
    formats: &[Format],
) -> Result<(PathBuf, Contents)> {
    let tree = workspace.join("tree");
    let expected = if formats.is_empty() { &GROUPED } else { formats };
    let wanted = |part| match part {
        Part::Meta => true,
        Part::Groups => GROUPED.iter().any(|format| expected.contains(format)),
        Part::Tests(format) => expected.contains(&format),
        Part::Loose | Part::Unread => false,
    };
    let survey = pass(packed, &tree, wanted, Limits::DEFAULT)?;
    let mut contents = Contents { offered: survey.formats, unpacked: BTreeSet::new() };
    contents.unpacked = contents.needed(formats)?;
    let unexpected = contents.unpacked.iter().filter(|format| !expected.contains(format));
    let mut missed: Vec<_> = unexpected.map(|&format| Part::Tests(format)).collect();
    let root = match (survey.root, survey.loose_root) {
        // Without an index, every JSON file runs, as it would in the unpacked folder.
        (Some(root), Some(loose)) if !tree.join(&root).join(INDEX_PATH).exists() => {
            missed.push(Part::Loose);
            layout::common_folder(&root, &loose)
        }
        (Some(root), _) => root,
        // An index names files from the folder that holds it.
        (None, Some(root)) => {
            missed.push(Part::Loose);
            let has_index = |folder: &&Path| tree.join(folder).join(META_FOLDER).is_dir();
            root.ancestors().find(has_index).unwrap_or(&root).to_owned()
        }
        (None, None) => bail!("it has no fixtures of a format that WireX runs"),
    };
    if !missed.is_empty() {
        pass(again()?, &tree, |part| missed.contains(&part), Limits::DEFAULT)?;
    }
    Ok((tree.join(root), contents))
}

fn pass(
    packed: impl Read,
    tree: &Path,
    wanted: impl Fn(Part) -> bool,
    limits: Limits,
) -> Result<Survey> {
    let packed_left = Cell::new(limits.archive_bytes);
    let unpacked_left = Cell::new(limits.unpacked_bytes);
    let entry_left = Cell::new(MAX_HEADER_BYTES);
    let packed =
        Budgeted { inner: packed, left: &packed_left, complaint: limits.archive_complaint() };
    let mut unpacked = buffered(Budgeted {
        inner: Gunzip::new(buffered(packed))?,
        left: &unpacked_left,
        complaint: limits.unpacked_complaint(),
    });
    let mut archive = tar::Archive::new(Budgeted {
        inner: &mut unpacked,
        left: &entry_left,
        complaint: format!("an entry's header is over {}", HumanBytes(MAX_HEADER_BYTES)),
    });
    let mut survey = Survey::default();
    let mut buffer = vec![0; 256 << 10];
    for (count, entry) in archive.entries()?.enumerate() {
        ensure!(count < limits.entries, "it has over {} entries", limits.entries);
        let mut entry = entry.map_err(printable)?;
        ensure!(entry.size() <= limits.unpacked_bytes, limits.unpacked_complaint());
        entry_left.set(entry.size());
        let path = layout::confined(&entry.path()?)?;
        let (part, folder) = layout::place(&path);
        let kind = entry.header().entry_type();
        let mut output = None;
        if kind.is_file() || kind.is_contiguous() {
            if is_json(&path) {
                survey.add(part, folder)?;
            }
            if wanted(part) && (is_json(&path) || part == Part::Meta) {
                output = Some(create(&tree.join(&path))?);
            }
        } else if !kind.is_dir() && !kind.is_pax_global_extensions() && wanted(part) {
            // Passing over a link would lose the tests behind it.
            bail!("the entry {path:?} is a link or a special file; pack the files themselves")
        }
        let mut left = entry.size();
        // The holes of a sparse entry are not in the archive, and are not worth reading.
        while left > 0 && !kind.is_gnu_sparse() {
            let count = entry.read(&mut buffer)?;
            ensure!(count > 0, "the archive is cut short");
            left -= count as u64;
            if let Some(output) = &mut output {
                output.write_all(&buffer[..count]).with_context(|| cannot_write(tree))?;
            }
        }
        let sparse_bytes = if kind.is_gnu_sparse() { entry.header().entry_size()? } else { 0 };
        entry_left.set(MAX_HEADER_BYTES.saturating_add(sparse_bytes));
    }
    // gzip's checksum lies behind tar's end.
    io::copy(&mut unpacked, &mut io::sink())?;
    Ok(survey)
}

fn create(path: &Path) -> Result<File> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).and_then(|()| File::create(path)).with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write to {path:?}")
}

/// tar quotes the bytes that it took for a header, whatever they are.
fn printable(error: io::Error) -> anyhow::Error {
    let text: String = error.to_string().chars().filter(|c| !c.is_control()).take(200).collect();
    anyhow::anyhow!("cannot read it as a tar archive: {text}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use flate2::{Compression, write::GzEncoder};

    fn error_of(names: &[&str], limits: Limits) -> String {
        let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for name in names {
            let mut header = tar::Header::new_gnu();
            header.set_size(4096);
            builder.append_data(&mut header, name, &[b' '; 4096][..]).unwrap();
        }
        let packed = builder.into_inner().unwrap().finish().unwrap();
        let tree = tempfile::tempdir().unwrap();
        format!("{:#}", pass(&packed[..], tree.path(), |_| false, limits).unwrap_err())
    }

    #[test]
    fn each_limit_ends_a_pass() {
        let (names, all) = (["a", "b", "c"], Limits::DEFAULT);
        for (error, expected) in [
            (error_of(&names, Limits { entries: 2, ..all }), "over 2 entries"),
            (error_of(&names, Limits { archive_bytes: 50, ..all }), "is over the limit of 50 B"),
            (error_of(&names, Limits { unpacked_bytes: 9000, ..all }), "unpacks to over"),
            (error_of(&["a", &"n".repeat(5 << 20)], all), "header is over 4.00 MiB"),
            (error_of(&[&"d/".repeat(65)], all), "64 folders deep"),
        ] {
            assert!(error.contains(expected), "{error}");
        }
    }
}
