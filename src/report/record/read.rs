//! Reads a record a line at a time.

use anyhow::{Context, Result, bail, ensure};
use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use super::{FILE, Header, Line, VERSION};
use crate::run::event::TestResult;
use crate::util::{file::open, text::without_bom, version::check_version};

const MAX_LINE_BYTES: u64 = 64 << 20;

/// A record on disk.
#[derive(Debug)]
pub struct Record {
    pub folder: PathBuf,
    pub header: Header,
    /// What each client called itself.
    pub versions: BTreeMap<String, String>,
    /// The length without a last line that a crash cut short.
    pub(super) whole_bytes: u64,
}

impl Record {
    /// Reads a results folder, and gives `each` the results in the order in which they ended.
    pub fn read(folder: &Path, each: impl FnMut(TestResult) -> Result<()>) -> Result<Record> {
        let file = folder.join(FILE);
        Record::read_file(folder, &file, each)
            .with_context(|| format!("cannot read {}", file.display()))
    }

    fn read_file(
        folder: &Path,
        file: &Path,
        mut each: impl FnMut(TestResult) -> Result<()>,
    ) -> Result<Record> {
        let mut reader = BufReader::new(open(file)?);
        let (mut header, mut versions, mut whole_bytes) = (None, BTreeMap::new(), 0);
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            let length = reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64;
            ensure!(
                length < MAX_LINE_BYTES,
                "line {number} is over the limit of {} MiB",
                MAX_LINE_BYTES >> 20
            );
            let text = without_bom(&line).trim_ascii();
            if header.is_none() && !text.is_empty() {
                check_version(text, VERSION)?;
            }
            match serde_json::from_slice(text) {
                Err(_) if !line.ends_with(b"\n") => break,
                Err(_) if text.is_empty() => {}
                Err(why) => bail!("line {number}: {why}"),
                Ok(Line::Run(run)) => ensure!(
                    header.replace(run.into_owned()).is_none(),
                    "line {number} starts a second run"
                ),
                Ok(Line::Client { name, version }) => drop(versions.insert(name, version)),
                Ok(Line::Test(result)) => each(result.into_owned())?,
            }
            whole_bytes += length;
        }
        Ok(Record {
            folder: folder.into(),
            header: header.context("it has no header")?,
            versions,
            whole_bytes,
        })
    }

    /// Reads the results again; a record can be too long to keep.
    pub fn each_result(&self, each: impl FnMut(TestResult) -> Result<()>) -> Result<()> {
        Record::read(&self.folder, each).map(drop)
    }
}
