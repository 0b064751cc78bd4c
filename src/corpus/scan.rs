//! One pass over a fixture file, which finds and outlines each fixture in it.

use anyhow::Result;
use std::{collections::HashMap, io::Read, path::Path, sync::Arc};
use xxhash_rust::xxh3::xxh3_64;

use super::{load, stream::Stream};
use crate::corpus::{
    chain::{self, PathRules},
    entry::{Found, Reading},
    fixture::{
        Format,
        outline::{Marks, Skeleton},
    },
};
use crate::eth::fork::Network;

/// One member of a fixture file.
pub struct Member {
    pub id: String,
    /// `None` if nothing says that it is a fixture.
    pub format_name: Option<String>,
    pub network: Option<String>,
    pub reading: Reading,
}

/// The format that a file's place in a release implies.
pub(super) fn format_by_folder(file: &Path) -> Option<Format> {
    file.iter().rev().find_map(|part| {
        Format::ALL.into_iter().find(|format| part.eq_ignore_ascii_case(format.folder()))
    })
}

/// Scans a file. `known_format` gives a fixture's format where an index has named it.
pub fn scan(
    reader: impl Read,
    rules: PathRules,
    known_format: impl Fn(&str) -> Option<Format>,
    by_folder: Option<Format>,
) -> Result<Vec<Member>> {
    let mut stream = Stream::new(reader)?;
    let mut members = Vec::new();
    // Outlines last the whole run, and a file has few groups.
    let mut groups = HashMap::new();
    stream.object(|stream, id| {
        let value = stream.value::<Skeleton>()?;
        let marks: Marks = value.parsed.as_ref().map_or_else(
            |_| serde_json::from_slice(value.text).unwrap_or_default(),
            Skeleton::marks,
        );
        let format_name = known_format(&id)
            .map(Format::name)
            .or(marks.format_name())
            .or(by_folder.map(Format::name));
        let reading = format_name.and_then(Format::named).map_or(Reading::Pending, |format| {
            if let Some(name) = marks.network.as_deref().filter(|it| it.parse::<Network>().is_err())
            {
                return Reading::UnknownNetwork(name.into());
            }
            match value
                .parsed
                .map_err(anyhow::Error::from)
                .and_then(|skeleton| skeleton.outline(format))
            {
                Ok(mut outline) => {
                    outline.group =
                        Arc::clone(groups.entry(outline.group.clone()).or_insert(outline.group));
                    let own_clients =
                        if outline.branches { own_clients(value.text, format, rules) } else { 0 };
                    Reading::Found(Found {
                        bytes: value.bytes,
                        digest: xxh3_64(value.text),
                        outline,
                        own_clients,
                    })
                }
                Err(why) => Reading::Broken(format!("{why:#}").into()),
            }
        });
        members.push(Member {
            id,
            format_name: format_name.map(Into::into),
            network: marks.network.clone(),
            reading,
        });
        Ok(())
    })?;
    stream.end()?;
    Ok(members)
}

/// Targets are isolated only if more than one survives the skips, which takes a full parse to
/// tell. A fixture that does not parse is reported when its turn comes.
fn own_clients(text: &[u8], format: Format, rules: PathRules) -> u32 {
    let paths = load::parse(&text.to_vec().into(), format)
        .and_then(|fixture| chain::paths(&fixture, rules));
    paths.map_or(0, |paths| chain::own_clients(&paths))
}
