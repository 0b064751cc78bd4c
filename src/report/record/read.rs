//! Reads a record a line at a time.

use anyhow::{Context, Result, bail, ensure};
use std::{
    borrow::Cow,
    collections::BTreeMap,
    fs::File,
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
    /// Reads the header of a results folder, and no more.
    pub fn open(folder: &Path) -> Result<Record> {
        let file = folder.join(FILE);
        let read = || match Lines::open(&file)?.next()? {
            Some(Line::Run(header)) => Ok(header.into_owned()),
            _ => bail!("it has no header"),
        };
        let header = read().with_context(|| format!("cannot read {}", file.display()))?;
        let whole_bytes = file.metadata()?.len();
        Ok(Record { folder: folder.into(), header, versions: BTreeMap::new(), whole_bytes })
    }

    /// Reads a results folder, and gives `each` the results in the order in which they ended.
    pub fn read(folder: &Path, each: impl FnMut(TestResult) -> Result<()>) -> Result<Record> {
        let record = Record::open(folder)?;
        let (versions, whole_bytes) = record.read_body(each)?;
        Ok(Record { versions, whole_bytes, ..record })
    }

    /// Reads the results again; a record can be too long to keep. What a run has appended since
    /// is left out, so that all reports agree.
    pub fn each_result(&self, each: impl FnMut(TestResult) -> Result<()>) -> Result<()> {
        self.read_body(each).map(drop)
    }

    fn read_body(
        &self,
        mut each: impl FnMut(TestResult) -> Result<()>,
    ) -> Result<(BTreeMap<String, String>, u64)> {
        let file = self.folder.join(FILE);
        let mut read = || {
            let (mut lines, mut versions) = (Lines::open(&file)?, BTreeMap::new());
            lines.next()?;
            while lines.whole_bytes < self.whole_bytes
                && let Some(line) = lines.next()?
            {
                match line {
                    Line::Run(_) => bail!("line {} starts a second run", lines.number),
                    Line::Client { name, version } => drop(versions.insert(name, version)),
                    Line::Test(result) => each(result.into_owned())?,
                }
            }
            Ok((versions, lines.whole_bytes))
        };
        read().with_context(|| format!("cannot read {}", file.display()))
    }
}

/// The lines of a record, without blank ones and without a last one that a crash cut short.
pub(super) struct Lines {
    reader: BufReader<File>,
    /// The latest line, as it is stored.
    pub text: Vec<u8>,
    number: usize,
    whole_bytes: u64,
    has_version: bool,
}

impl Lines {
    pub fn open(file: &Path) -> Result<Lines> {
        let reader = BufReader::new(open(file)?);
        Ok(Lines { reader, text: Vec::new(), number: 0, whole_bytes: 0, has_version: false })
    }

    pub fn next(&mut self) -> Result<Option<Line<'static>>> {
        loop {
            self.text.clear();
            self.number += 1;
            let length =
                (&mut self.reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut self.text)?;
            ensure!(
                (length as u64) < MAX_LINE_BYTES,
                "line {} is over the limit of {} MiB",
                self.number,
                MAX_LINE_BYTES >> 20
            );
            let text = without_bom(&self.text).trim_ascii();
            if !text.is_empty() && !std::mem::replace(&mut self.has_version, true) {
                check_version(text, VERSION)?;
            }
            let line = match parse(text) {
                Err(_) if !self.text.ends_with(b"\n") => return Ok(None),
                Err(_) if text.is_empty() => None,
                line => Some(line.with_context(|| format!("line {}", self.number))?),
            };
            self.whole_bytes += length as u64;
            if line.is_some() {
                return Ok(line);
            }
        }
    }
}

/// Serde copies a whole line before it looks at the tag, and nearly every line is a test's.
fn parse(text: &[u8]) -> serde_json::Result<Line<'static>> {
    if text.starts_with(br#"{"type":"test","#) {
        serde_json::from_slice(text).map(|result| Line::Test(Cow::Owned(result)))
    } else {
        serde_json::from_slice(text)
    }
}
