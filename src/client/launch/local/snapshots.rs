//! Copies of the data folders that a client's `init` has made. A further client with the same
//! genesis starts from the copy. erigon's `init` takes as long as the rest of its start.

use anyhow::Result;
use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
};
use tempfile::TempDir;
use tokio_util::task::TaskTracker;

use super::{reaper::Reaper, workspace::temporary_folder};
use crate::corpus::fixture::genesis::Genesis;
use crate::util::{lock::lock, text::shell_command};

struct Snapshot {
    client: String,
    genesis: Weak<Genesis>,
    folder: TempDir,
    _reaper: Reaper,
}

#[derive(Default)]
pub struct Snapshots(Mutex<Vec<Snapshot>>);

impl Snapshots {
    /// The folder for this client's copy, below `parent`. Those of finished units are removed.
    pub fn folder(
        &self,
        client: &str,
        genesis: &Arc<Genesis>,
        parent: &Path,
        tasks: &TaskTracker,
    ) -> Result<PathBuf> {
        let (mut all, genesis) = (lock(&self.0), Arc::downgrade(genesis));
        all.retain(|snapshot| snapshot.genesis.strong_count() > 0);
        if let Some(found) =
            all.iter().find(|it| it.client == client && it.genesis.ptr_eq(&genesis))
        {
            return Ok(found.folder.path().into());
        }
        let folder = temporary_folder(parent)?;
        let (path, _reaper) = (folder.path().into(), Reaper::spawn(folder.path(), tasks)?);
        all.push(Snapshot { client: client.into(), genesis, folder, _reaper });
        Ok(path)
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

/// A shell command that fills `datadir` from the copy in `folder`, or else runs `init` and makes
/// that copy. The clients of one genesis start one after another, but a start may be cut short.
pub fn restore_or(init: &str, folder: &Path, datadir: &Path) -> String {
    let [copy, ready, datadir] = [folder.join("data/."), folder.join("ready"), datadir.join(".")]
        .map(|path| shell_command(&[path.to_string_lossy()]));
    format!(
        "if [ -e {ready} ]; then cp -R {copy} {datadir}; \
         else {init} && mkdir -p {copy} && cp -R {datadir} {copy} && : >{ready}; fi"
    )
}
