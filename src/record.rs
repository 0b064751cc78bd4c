//! `results.jsonl`: a header, then a line for each test as it ends. It survives `kill -9`.

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use std::{
    borrow::Cow,
    collections::BTreeMap,
    fs::File,
    io::{BufRead, BufReader, ErrorKind, Read, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use crate::{
    event::{Event, Sink, TestResult},
    exit::usage,
    fixture::without_bom,
    launch::Client,
    options::Options,
    plan::{schedule::Shard, select::LeftOut},
    sync::lock,
};

pub const VERSION: u32 = 1;
pub const FILE: &str = "results.jsonl";
const MAX_LINE_BYTES: u64 = 64 << 20;

/// The first line: exactly what was run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub wirex: String,
    pub started: DateTime<Utc>,
    pub clients: Vec<Client>,
    pub fixtures: Corpus,
    pub options: Options,
    pub selection: Selected,
    pub shard: Shard,
    /// How many tests this shard has.
    pub planned: usize,
    pub left_out: LeftOut,
}

/// The fixtures of a run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Corpus {
    pub input: String,
    pub release: Option<String>,
    /// Of the selected fixtures and their groups.
    pub hash: String,
}

/// The tests of all shards together.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Selected {
    pub tests: usize,
    /// Of their names.
    pub hash: String,
    /// The options that selected them.
    pub filters: Vec<String>,
}

impl Header {
    /// What keeps the results under `other` from being part of the same run, shards aside.
    pub fn conflict(&self, other: &Header) -> Option<String> {
        if self.selection.hash != other.selection.hash {
            let describe = |it: &Header| {
                let clients: Vec<_> = it.clients.iter().map(|client| &client.name).collect();
                format!(
                    "{} tests of {} on {clients:?} with the filters {:?}",
                    it.selection.tests, it.fixtures.input, it.selection.filters
                )
            };
            Some(format!(
                "another selection, corpus or client: {}, not {}",
                describe(self),
                describe(other)
            ))
        } else if self.fixtures.hash != other.fixtures.hash {
            Some(format!(
                "another corpus: its fixtures have the hash {}, not {}",
                self.fixtures.hash, other.fixtures.hash
            ))
        } else {
            let describe = |options: &Options| format!("{:?}", options.to_args());
            (!self.options.tests_the_same_as(&other.options)).then(|| {
                format!(
                    "other options: {}, not {}",
                    describe(&self.options),
                    describe(&other.options)
                )
            })
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Line<'a> {
    Run(Cow<'a, Header>),
    Client { name: String, version: String },
    Test(Cow<'a, TestResult>),
}

/// Refuses a JSON object whose `version` this build does not know.
pub fn check_version(json: &[u8], newest: u32) -> Result<()> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Versioned { version } = serde_json::from_slice(json)?;
    ensure!(
        (1..=newest).contains(&version),
        "it has format version {version}, and this WireX reads up to {newest}; upgrade WireX"
    );
    Ok(())
}

/// A record on disk.
#[derive(Debug)]
pub struct Record {
    pub folder: PathBuf,
    pub header: Header,
    /// What each client called itself.
    pub versions: BTreeMap<String, String>,
    /// The length without a last line that a crash cut short.
    whole_bytes: u64,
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
        let mut reader = BufReader::new(crate::corpus::open(file)?);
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

/// Appends to a record, which it holds locked.
#[derive(Debug)]
pub struct Recorder {
    path: PathBuf,
    file: File,
    versions: Mutex<BTreeMap<String, String>>,
}

impl Recorder {
    /// Starts a record. An existing one is never overwritten.
    pub fn create(folder: &Path, header: &Header) -> Result<Recorder> {
        let path = folder.join(FILE);
        let created = std::fs::create_dir_all(folder)
            .and_then(|()| File::options().append(true).create_new(true).open(&path));
        let file = match created {
            Err(why) if why.kind() == ErrorKind::AlreadyExists && path.exists() => {
                bail!(usage(format!(
                    "{} already holds a record; add --resume to go on with it, or choose another --results",
                    folder.display()
                )))
            }
            created => {
                created.map_err(|why| usage(format!("cannot create {}: {why}", path.display())))?
            }
        };
        let recorder = Recorder::locking(path, file)?;
        recorder.append(&Line::Run(Cow::Borrowed(header)))?;
        Ok(recorder)
    }

    /// Goes on with the record of the same run, and gives `each` the results that it has.
    pub fn resume(
        folder: &Path,
        header: &Header,
        each: impl FnMut(TestResult) -> Result<()>,
    ) -> Result<Recorder> {
        let path = folder.join(FILE);
        let file = File::options()
            .append(true)
            .open(&path)
            .map_err(|why| usage(format!("cannot open {}: {why}", path.display())))?;
        let recorder = Recorder::locking(path, file)?;
        if recorder.file.metadata()?.len() == 0 {
            recorder.append(&Line::Run(Cow::Borrowed(header)))?;
        }
        let record = Record::read(folder, each).map_err(usage)?;
        let old = &record.header;
        let builds = old.clients.iter().zip(&header.clients).find(|(old, new)| old != new);
        let conflict = old
            .conflict(header)
            .or_else(|| {
                (old.shard != header.shard).then(|| {
                    format!("another selection: shard {}, not {}", old.shard, header.shard)
                })
            })
            .or_else(|| {
                builds.map(|(old, new)| {
                    format!("another client build: {:?}, not {:?}", old.build, new.build)
                })
            });
        if let Some(conflict) = conflict {
            return Err(recorder.refusal(&conflict));
        }
        recorder.file.set_len(record.whole_bytes)?;
        let mut last = [0];
        std::os::unix::fs::FileExt::read_exact_at(
            &File::open(&recorder.path)?,
            &mut last,
            record.whole_bytes - 1,
        )?;
        if last != *b"\n" {
            (&recorder.file).write_all(b"\n")?;
        }
        Ok(Recorder { versions: Mutex::new(record.versions), ..recorder })
    }

    fn locking(path: PathBuf, file: File) -> Result<Recorder> {
        if matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
            return Err(usage(format!("another run is writing {}", path.display())));
        }
        Ok(Recorder { path, file, versions: Mutex::default() })
    }

    fn refusal(&self, conflict: &str) -> anyhow::Error {
        usage(format!("cannot resume: {} is the record of {conflict}", self.path.display()))
    }

    /// One write for each line, so that a crash can cut only the last.
    fn append(&self, line: &Line) -> Result<()> {
        let mut text = serde_json::to_vec(line)?;
        text.push(b'\n');
        (&self.file)
            .write_all(&text)
            .with_context(|| format!("cannot write to {}", self.path.display()))
    }
}

#[async_trait]
impl Sink for Recorder {
    async fn on(&self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Finished { result, .. } => self.append(&Line::Test(Cow::Borrowed(result))),
            Event::Identified { client, version } => {
                let mut versions = lock(&self.versions);
                match versions.get(client) {
                    Some(recorded) if recorded == version => Ok(()),
                    Some(recorded) => Err(self
                        .refusal(&format!("another client build: {recorded:?}, not {version:?}"))),
                    None => {
                        versions.insert(client.into(), version.into());
                        self.append(&Line::Client { name: client.into(), version: version.into() })
                    }
                }
            }
            Event::Started { .. } | Event::UsesClient { .. } => Ok(()),
        }
    }
}
