//! The format version of stored results and evidence.

use anyhow::{Result, ensure};
use serde::Deserialize;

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
