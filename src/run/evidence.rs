//! One self-contained folder for each failure, from which `wirex repro` runs it again.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};
use walkdir::WalkDir;

use crate::client::setup::Setup;
use crate::corpus::{
    chain,
    fixture::{Format, GROUPS_FOLDER, built},
    load,
};
use crate::run::plan::Test;
use crate::sync::{
    attempt::Traffic, options::Options, variant::Variant, verdict::failure::Failure,
};
use crate::util::{file::read_whole, lock::lock, text::without_bom, version::check_version};

const VERSION: u32 = 1;
/// The folder, in a run's results, that holds all evidence.
const FOLDER: &str = "evidence";
const MANIFEST: &str = "failure.json";
/// The fixture tree inside one failure's folder.
pub const FIXTURES: &str = "fixtures";
/// When thousands of tests fail, the evidence of the first ones is enough.
const MAX_FOLDERS: usize = 500;
const MAX_BYTES: u64 = 1 << 30;

/// The bounds, for a message about evidence that was not kept.
pub fn bounds() -> String {
    format!(
        "a run keeps at most {MAX_FOLDERS} folders and {} GiB, and known failures get half of that",
        MAX_BYTES >> 30
    )
}

/// `failure.json`: what a second run needs beside the fixtures.
#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    pub name: String,
    pub client: String,
    pub format: Format,
    #[serde(flatten)]
    pub variant: Variant,
    pub options: Options,
}

impl Manifest {
    pub fn read(folder: &Path) -> Result<Manifest> {
        let file = folder.join(MANIFEST);
        let read = || {
            let text = read_whole(&file)?;
            check_version(without_bom(&text), VERSION)?;
            anyhow::Ok(serde_json::from_slice(without_bom(&text))?)
        };
        ensure!(
            file.exists(),
            "{} is not the evidence of one failure: it has no {MANIFEST}{}",
            folder.display(),
            first_below(folder).map_or(String::new(), |one| format!("; try {}", one.display()))
        );
        read().with_context(|| format!("cannot read {}", file.display()))
    }
}

/// The first failure's folder in a run's results, or in their `evidence`.
fn first_below(folder: &Path) -> Option<PathBuf> {
    let below = WalkDir::new(folder).max_depth(2).sort_by_file_name().into_iter().flatten();
    below.map(|entry| entry.into_path()).find(|folder| folder.join(MANIFEST).exists())
}

/// All that is known of one failure.
pub struct FailedPath {
    pub test: Test,
    /// The tests that must run before it, on the same client.
    pub earlier: Vec<Test>,
    pub path: chain::ChainPath,
    pub setup: Setup,
    pub options: Options,
    pub failure: Failure,
    pub traffic: Traffic,
}

#[derive(Debug, Default)]
struct Used {
    folders: usize,
    bytes: u64,
}

/// The evidence of one run, within its bounds.
#[derive(Debug)]
pub struct Evidence {
    pub results: PathBuf,
    used: Mutex<Used>,
}

impl Evidence {
    /// Counts what an earlier part of the run has left.
    pub fn in_results(results: &Path) -> Evidence {
        let folder = results.join(FOLDER);
        let used = Used {
            folders: fs::read_dir(&folder).map_or(0, Iterator::count),
            bytes: size(&folder),
        };
        Evidence { results: results.into(), used: Mutex::new(used) }
    }

    /// Returns the folder, relative to the results, or `None` if the bounds are reached.
    /// Excused failures get half of them, so that a long list of those cannot crowd out a new one.
    pub fn keep(&self, failed: &FailedPath, is_excused: bool) -> Result<Option<PathBuf>> {
        let (max_folders, max_bytes) =
            if is_excused { (MAX_FOLDERS / 2, MAX_BYTES / 2) } else { (MAX_FOLDERS, MAX_BYTES) };
        let mut used = lock(&self.used);
        let bytes: u64 =
            failed.earlier.iter().chain([&failed.test]).map(|test| test.entry.size()).sum();
        if used.folders >= max_folders || used.bytes + bytes > max_bytes {
            return Ok(None);
        }
        let relative = Path::new(FOLDER).join(folder_name(&failed.test));
        let folder = self.results.join(&relative);
        // Half a folder would only mislead, and take up room.
        write(failed, &folder)
            .inspect_err(|_| drop(fs::remove_dir_all(&folder)))
            .with_context(|| format!("cannot write the evidence {}", folder.display()))?;
        used.folders += 1;
        used.bytes += size(&folder);
        Ok(Some(relative))
    }
}

fn size(folder: &Path) -> u64 {
    WalkDir::new(folder)
        .into_iter()
        .filter_map(|entry| entry.ok()?.metadata().ok())
        .map(|file| file.len())
        .sum()
}

/// The index makes it unique, also across shards; of the name only harmless characters are kept.
pub(super) fn folder_name(test: &Test) -> String {
    let function = test.entry.id.split_once("::").map_or(&*test.entry.id, |(_, function)| function);
    let words = function
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    format!("{:05}-{:.60}", test.index, words.take(2).collect::<Vec<_>>().join("-"))
}

fn write(failed: &FailedPath, folder: &Path) -> Result<()> {
    let FailedPath { test, setup, .. } = failed;
    let groups = folder.join(FIXTURES).join(GROUPS_FOLDER);
    fs::create_dir_all(&groups)?;
    if let Some(file) = load::group_file(&test.entry)? {
        fs::write(groups.join(file.file_name().unwrap_or_default()), read_whole(&file)?)?;
    }
    // A test with built blocks runs alone, so they can only be its own.
    let (_, built) =
        failed.path.blocks().split_at(failed.path.blocks().len() - failed.path.built_blocks);
    let mut tests = BufWriter::new(File::create(folder.join(FIXTURES).join("tests.json"))?);
    for (index, test) in failed.earlier.iter().chain([test]).enumerate() {
        write!(
            tests,
            "{}\n{}: ",
            if index == 0 { '{' } else { ',' },
            serde_json::to_string(&test.entry.id)?
        )?;
        let text = load::text(&test.entry)?;
        tests.write_all(&built::store_in(&text, built)?)?;
    }
    tests.write_all(b"\n}\n")?;
    tests.flush()?;

    let manifest = Manifest {
        version: VERSION,
        name: test.name(),
        client: test.client.to_string(),
        format: test.entry.format,
        variant: test.variant,
        options: failed.options.clone(),
    };
    let environment: String =
        setup.environment().iter().map(|(name, value)| format!("{name}={value}\n")).collect();
    let files = [
        ("message.txt", format!("{test}\n\n{}\n", failed.failure.message).into_bytes()),
        ("genesis.json", setup.write_geth_genesis(&[], Vec::new())?),
        ("client.env", environment.into()),
        ("chain.rlp", failed.path.blocks().iter().flat_map(|block| block.wire.to_rlp()).collect()),
        ("engine.jsonl", failed.traffic.calls.clone().into()),
        ("transcript.txt", format!("{}\n", failed.traffic.transcript).into()),
        (
            "client.log",
            failed.traffic.client_log.clone().unwrap_or_else(|| {
                b"WireX cannot read this client's log. Hive keeps it with its results.\n".into()
            }),
        ),
        (MANIFEST, serde_json::to_vec_pretty(&manifest)?),
    ];
    Ok(files.into_iter().try_for_each(|(name, content)| fs::write(folder.join(name), content))?)
}
