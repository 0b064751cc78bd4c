//! Unpacked inputs on disk. An entry appears by one rename, and is checked each time it is used.
//!
//! ```text
//! wirex-v1/<kind>/<archive>/     the entries of one archive
//!     <formats>/                 an entry: a fixture root, with its manifest in .meta
//!     lock, partial/             held and used by the one run that is adding an entry
//! ```

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    cmp::Reverse,
    fs::{self, File, TryLockError},
    hash::BuildHasher,
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    time::Duration,
};
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::{
    Fixtures, blocking,
    download::Stamp,
    integrity::{self, State},
    layout::Contents,
    release::Release,
};
use crate::corpus::fixture::{Format, META_FOLDER};
use crate::util::{console::print_error, file::open};

/// Changes with the layout, and with what is unpacked for a format.
const LAYOUT: &str = "wirex-v1";
pub const MANIFEST: &str = ".meta/wirex.json";
const WORKSPACE: &str = "partial";
const MAX_NOTE_BYTES: u64 = 1 << 20;
const LOCK_POLL: Duration = Duration::from_millis(50);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    pub release: Option<String>,
    pub url: Option<String>,
    /// Of a URL whose file may change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stamp: Option<Stamp>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub origin: Origin,
    pub contents: Contents,
    /// A hash of the files' names and sizes. Entries of WireX 0.2.0 and earlier have none.
    pub files: Option<String>,
}

impl Manifest {
    pub fn read(root: &Path) -> Option<Manifest> {
        read_note(&root.join(MANIFEST))
    }
}

/// A note that is missing or damaged is made again.
fn read_note<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let file = open(path).ok()?;
    serde_json::from_reader(io::BufReader::new(file.take(MAX_NOTE_BYTES))).ok()
}

fn user_cache() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    named.or_else(|| Some(std::env::home_dir()?.join(".cache")))
}

pub struct Cache(PathBuf);

impl Cache {
    pub fn new(folder: Option<&Path>) -> Result<Cache> {
        let folder = folder
            .map(Path::to_owned)
            .or_else(|| Some(user_cache()?.join("wirex")))
            .context("this user has no cache folder; name one with --cache-folder")?;
        Ok(Cache(std::path::absolute(folder.join(LAYOUT))?))
    }

    /// The entries of whatever has `digest`. The name is for people.
    pub fn archive_cache(&self, kind: &str, name: &str, digest: u128) -> ArchiveCache {
        let stem = name.chars().take_while(|c| c.is_ascii_alphanumeric() || "_-".contains(*c));
        let stem: String = stem.take(60).collect();
        ArchiveCache(self.0.join(kind).join(format!("{stem}-{digest:032x}")))
    }

    pub fn release_cache(&self, name: &str, version: &str) -> ArchiveCache {
        ArchiveCache(self.0.join("releases").join(format!("{name}@{version}")))
    }

    fn latest_path(&self, name: &str) -> PathBuf {
        self.0.join("releases").join(format!("{name}@latest.json"))
    }

    /// What `latest` last meant, and how long ago.
    pub fn latest(&self, name: &str) -> Option<(Release, Duration)> {
        let path = self.latest_path(name);
        let age = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or(Duration::MAX);
        Some((read_note(&path)?, age))
    }

    pub fn set_latest(&self, name: &str, release: &Release) -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(&self.0)?;
        serde_json::to_writer(&file, release)?;
        file.persist(self.latest_path(name))?;
        Ok(())
    }
}

/// The entries of one archive.
pub struct ArchiveCache(PathBuf);

pub enum Claim {
    Cached(Fixtures),
    Missing(PendingEntry),
}

impl ArchiveCache {
    /// The entries with all that a run of `formats` reads, the newest first.
    pub fn entries(&self, formats: &[Format]) -> Result<Vec<(PathBuf, Manifest)>> {
        let mut entries = Vec::new();
        for root in fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path())
        {
            if let Some(manifest) = Manifest::read(&root)
                // Earlier entries do not say whether the archive has this format.
                && (manifest.files.is_some() || !formats.contains(&Format::PlainEngine))
                && manifest.contents.needed(formats)?.is_subset(&manifest.contents.unpacked)
            {
                entries.push((root, manifest));
            }
        }
        let made = |root: &Path| root.join(MANIFEST).metadata().and_then(|it| it.modified()).ok();
        entries.sort_by_cached_key(|(root, _)| Reverse((made(root), root.clone())));
        Ok(entries)
    }

    /// The newest of them that `fits` and is whole.
    pub fn find(
        &self,
        formats: &[Format],
        fits: impl Fn(&Origin) -> bool,
    ) -> Result<Option<Fixtures>> {
        self.find_in_state(formats, fits, State::Whole)
    }

    /// The newest of them of which nobody can tell whether it is whole and current.
    pub fn find_unchecked(&self, formats: &[Format]) -> Option<Fixtures> {
        self.find_in_state(formats, |_| true, State::Unknown).ok()?
    }

    fn find_in_state(
        &self,
        formats: &[Format],
        fits: impl Fn(&Origin) -> bool,
        state: State,
    ) -> Result<Option<Fixtures>> {
        for (root, manifest) in self.entries(formats)? {
            let unreadable = || format!("cannot read the cache entry {}", root.display());
            if fits(&manifest.origin)
                && integrity::state(&root, &manifest).with_context(unreadable)? == state
            {
                return Ok(Some(Fixtures::new(root, manifest.origin)));
            }
        }
        Ok(None)
    }

    /// Finds an entry that `fits`, or the right to add one. Waits while another run has that right.
    pub async fn claim(&self, formats: &[Format], fits: impl Fn(&Origin) -> bool) -> Result<Claim> {
        if let Some(fixtures) = self.find(formats, &fits)? {
            return Ok(Claim::Cached(fixtures));
        }
        let unwritable =
            || format!("cannot write to {}; --cache-folder moves the cache", self.0.display());
        let lock = self.lock().await.with_context(unwritable)?;
        if let Some(fixtures) = self.find(formats, &fits)? {
            return Ok(Claim::Cached(fixtures));
        }
        let pending = PendingEntry { workspace: self.0.join(WORKSPACE), _lock: lock };
        let prepare = blocking(move |_| {
            // A killed run leaves its workspace.
            remove_folder(&pending.workspace)?;
            fs::create_dir(&pending.workspace)?;
            Ok(Claim::Missing(pending))
        });
        prepare.await.with_context(unwritable)
    }

    async fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(&self.0)?;
        let lock = File::create(self.0.join("lock"))?;
        let mut told = false;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) => {}
            }
            if !std::mem::replace(&mut told, true) {
                print_error(&format!("waiting for another run that fills {}", self.0.display()));
            }
            tokio::time::sleep(LOCK_POLL).await;
        }
    }
}

/// An entry that is being made. It holds the archive's lock.
pub struct PendingEntry {
    workspace: PathBuf,
    _lock: File,
}

impl PendingEntry {
    /// An empty folder, removed when this is dropped.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// Makes an entry of `root`, a folder below the workspace.
    pub fn fill(self, root: &Path, origin: Origin, contents: Contents) -> Result<Fixtures> {
        let manifest = Manifest { origin, contents, files: Some(integrity::digest(root)?) };
        let formats: Vec<_> = manifest.contents.unpacked.iter().map(|f| f.name()).collect();
        let mut name = if formats.is_empty() { "all".into() } else { formats.join("+") };
        // A run may still be reading the URL's earlier file.
        let stamp = manifest.origin.stamp.iter().map(|stamp| Xxh3DefaultBuilder.hash_one(stamp));
        name.extend(stamp.map(|hash| format!("-{hash:016x}")));
        let entry = self.workspace.with_file_name(name);
        let publish = || {
            fs::create_dir_all(root.join(META_FOLDER))?;
            fs::write(root.join(MANIFEST), serde_json::to_vec_pretty(&manifest)?)?;
            // Only an entry that is damaged or cannot be checked can be in the way.
            remove_folder(&entry)?;
            fs::rename(root, &entry)
        };
        publish().with_context(|| format!("cannot write to {}", entry.display()))?;
        Ok(Fixtures::new(entry, manifest.origin))
    }
}

impl Drop for PendingEntry {
    fn drop(&mut self) {
        // The next claim tries again, and reports the failure.
        let _ = remove_folder(&self.workspace);
    }
}

fn remove_folder(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
