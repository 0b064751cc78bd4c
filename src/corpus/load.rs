//! Reading one fixture, or one group's genesis, when its turn comes.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use serde::Deserialize;
use std::{
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};
use xxhash_rust::xxh3::xxh3_64;

use crate::corpus::{
    entry::{Entry, Found, Reading},
    fixture::{
        Fixture, Format, GROUPS_FOLDER, config::Config, engine, genesis::Genesis, rlp_blocks,
    },
};
use crate::eth::fork::UnknownNetwork;
use crate::util::file::{open, read_whole};

/// Parses a fixture of any format.
pub fn parse(json: &Bytes, format: Format) -> Result<Fixture> {
    if format.has_payloads() { engine::parse(json) } else { rlp_blocks::parse(json) }
}

fn found(entry: &Entry) -> Result<&Found> {
    match &entry.reading {
        Reading::Found(found) => Ok(found),
        Reading::Broken(why) => bail!("{why}"),
        Reading::UnknownNetwork(name) => bail!(UnknownNetwork(name.to_string())),
        Reading::Pending => bail!("it was never scanned"),
    }
}

/// The fixture's JSON, as its file has it.
pub fn text(entry: &Entry) -> Result<Bytes> {
    let Found { bytes, digest, .. } = found(entry)?;
    let mut text = vec![0; usize::try_from(bytes.end - bytes.start)?];
    open(&entry.file)?.read_exact_at(&mut text, bytes.start)?;
    ensure!(xxh3_64(&text) == *digest, "the file has changed since the run began");
    Ok(text.into())
}

pub fn fixture(entry: &Entry) -> Result<Fixture> {
    parse(&text(entry)?, entry.format)
}

/// The group file of a grouped fixture. It is looked for above the fixture, so that any folder
/// of a release can be the input.
pub fn group_file(entry: &Entry) -> Result<Option<PathBuf>> {
    if !entry.format.is_grouped() {
        return Ok(None);
    }
    let name = Path::new(GROUPS_FOLDER).join(format!("{}.json", found(entry)?.outline.pre_hash()));
    let in_release = Path::new(Format::EngineX.folder()).join(&name);
    // Behind a link to a release's subfolder, only the real path leads up to the groups.
    let files = [std::path::absolute(&entry.file)?, entry.file.canonicalize()?];
    let folders = files.iter().flat_map(|file| file.ancestors().skip(1));
    let mut places = folders.flat_map(|folder| [folder.join(&name), folder.join(&in_release)]);
    let place = places.find(|place| place.exists());
    place.map(Some).with_context(|| {
        format!("the group file {} of {} is missing", in_release.display(), entry.file.display())
    })
}

/// The genesis that the fixture's blocks build on, with the fixture's `config`.
pub fn genesis(entry: &Entry) -> Result<Genesis> {
    #[derive(Deserialize)]
    struct WithConfig {
        config: Option<Config>,
    }
    let in_fixture = || format!("Broken fixture in {}", entry.file.display());
    let text = text(entry).with_context(in_fixture)?;
    let WithConfig { config } = serde_json::from_slice(&text).with_context(in_fixture)?;
    let genesis = match group_file(entry)? {
        Some(file) => read_whole(&file)
            .and_then(|text| Genesis::parse(&text))
            .with_context(|| format!("Broken group file {}", file.display())),
        None => Genesis::parse(&text).with_context(in_fixture),
    };
    Ok(genesis?.with_config(config.unwrap_or_default()))
}
