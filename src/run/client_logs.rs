//! `--client-logs`: the client's log of each test, in the results.

use anyhow::{Context, Result};
use std::{fs, path::PathBuf};

use super::{evidence::folder_name, plan::Test};

const FOLDER: &str = "client-logs";

/// Writes a test's log into the `results` folder, and returns its path within that.
pub async fn keep(results: PathBuf, test: &Test, log: Vec<u8>) -> Result<PathBuf> {
    let relative = PathBuf::from(format!("{FOLDER}/{}.log", folder_name(test)));
    let file = results.join(&relative);
    let write = move || {
        let written = fs::create_dir_all(results.join(FOLDER)).and_then(|()| fs::write(&file, log));
        written.with_context(|| format!("cannot write {}", file.display()))
    };
    tokio::task::spawn_blocking(write).await?.map(|()| relative)
}
