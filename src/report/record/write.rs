//! Starts or resumes a record, and appends to it.

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use std::{
    borrow::Cow,
    collections::BTreeMap,
    fs::File,
    io::{ErrorKind, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Mutex,
};

use super::{FILE, Header, Line, Record, read::Lines};
use crate::report::replace_file;
use crate::run::event::{Event, Outcome, Sink, TestResult};
use crate::util::{exit::usage, lock::lock};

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

    /// Goes on with the record of the same run, and gives `each` the results that it keeps. An
    /// error is no verdict, so it is dropped, and its test runs again.
    pub fn resume(
        folder: &Path,
        header: &Header,
        mut each: impl FnMut(TestResult) -> Result<()>,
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
        let mut has_errors = false;
        let record = Record::read(folder, |result| {
            has_errors |= result.outcome == Outcome::Error;
            if result.outcome == Outcome::Error { Ok(()) } else { each(result) }
        });
        let record = record.map_err(usage)?;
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
        File::open(&recorder.path)?.read_exact_at(&mut last, record.whole_bytes - 1)?;
        if last != *b"\n" {
            (&recorder.file).write_all(b"\n")?;
        }
        let recorder = if has_errors { recorder.without_errors()? } else { recorder };
        Ok(Recorder { versions: Mutex::new(record.versions), ..recorder })
    }

    /// Puts a copy in the record's place, so that a crash leaves one or the other whole.
    fn without_errors(self) -> Result<Recorder> {
        let copy = replace_file(&self.path, |out| {
            let mut lines = Lines::open(&self.path)?;
            while let Some(line) = lines.next()? {
                if !matches!(line, Line::Test(result) if result.outcome == Outcome::Error) {
                    out.write_all(&lines.text)?;
                }
            }
            Ok(())
        })?;
        Recorder::locking(self.path, copy)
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
