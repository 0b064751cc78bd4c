//! Corpora derived from `wide`.

use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::symlink,
    path::Path,
};
use wirex::corpus::fixture::{Format, GROUPS_FOLDER, INDEX_PATH};

fn entries(root: &Path) -> Result<Vec<Value>> {
    let mut index: Value = serde_json::from_slice(&fs::read(root.join(INDEX_PATH))?)?;
    Ok(serde_json::from_value(index["test_cases"].take())?)
}

fn write(file: &Path, text: String) -> Result<()> {
    fs::create_dir_all(file.parent().context("no folder")?)?;
    Ok(fs::write(file, text)?)
}

fn text<'a>(entry: &'a Value, key: &str) -> &'a str {
    entry[key].as_str().unwrap_or_default()
}

/// The same files, under an index that lists only the two largest groups.
pub fn two_largest_groups(root: &Path, to: &Path) -> Result<()> {
    let entries = entries(root)?;
    let mut groups: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    entries.iter().for_each(|entry| groups.entry(text(entry, "pre_hash")).or_default().push(entry));
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups.truncate(2);
    write(&to.join(INDEX_PATH), json!({"test_cases": groups.concat()}).to_string())?;
    Ok(symlink(root.join(Format::EngineX.folder()), to.join(Format::EngineX.folder()))?)
}

/// Ten copies, each with test names and groups of its own.
pub fn ten_times(root: &Path, to: &Path) -> Result<()> {
    let entries = entries(root)?;
    let groups = Path::new(Format::EngineX.folder()).join(GROUPS_FOLDER);
    fs::create_dir_all(to.join(&groups))?;
    let mut index = Vec::new();
    for copy in 0..10 {
        for file in entries.iter().map(|entry| text(entry, "json_path")).collect::<BTreeSet<_>>() {
            let renamed = fs::read_to_string(root.join(file))?
                .replace("\"tests/", &format!("\"{copy}/tests/"));
            write(
                &to.join(format!("{copy}/{file}")),
                renamed.replace("\"preHash\": \"", &format!("\"preHash\": \"{copy}-")),
            )?;
        }
        for group in fs::read_dir(root.join(&groups))? {
            let group = group?;
            symlink(
                group.path(),
                to.join(&groups).join(format!("{copy}-{}", group.file_name().display())),
            )?;
        }
        index.extend(entries.iter().cloned().map(|mut entry| {
            for key in ["id", "json_path"] {
                entry[key] = format!("{copy}/{}", text(&entry, key)).into();
            }
            entry
        }));
    }
    write(&to.join(INDEX_PATH), serde_json::to_string_pretty(&json!({"test_cases": index}))?)
}

/// An archive of at least `bytes`, shaped like a release: of every four copies of the fixtures,
/// three lie in a folder that WireX does not read.
pub fn release_of(bytes: u64, root: &Path, to: &Path) -> Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(fs::File::create(to)?, Compression::fast()));
    let fixtures = root.join(Format::EngineX.folder());
    for copy in 0.. {
        if fs::metadata(to)?.len() >= bytes {
            break;
        }
        let folder = if copy % 4 == 0 { Format::EngineX.folder() } else { "state_tests" };
        archive.append_dir_all(format!("fixtures/{folder}/{copy}"), &fixtures)?;
    }
    archive.into_inner()?.finish()?;
    Ok(())
}
