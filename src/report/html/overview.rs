//! All that the report says beside single results, as `page.js` reads it.

use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

use crate::eth::fork::{Fork, Network};
use crate::report::{changes::Changes, record::Record, review::Review, summary};
use crate::util::text::{one_line, shell_command};

/// The most names held for each kind of change.
const MAX_CHANGES: usize = 2000;

/// Labels and their values.
type Facts = Vec<(&'static str, String)>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    gaps: Vec<String>,
    runs: Vec<Facts>,
    /// Oldest first.
    forks: Vec<String>,
    /// Nothing without a baseline.
    changes: Option<Vec<Names>>,
    unmatched: Names,
    not_covered: Vec<String>,
    message_note: Option<String>,
}

/// The start of a list of tests.
#[derive(Serialize)]
struct Names {
    label: &'static str,
    count: usize,
    first: Vec<String>,
}

impl Overview {
    pub fn of(
        review: &Review,
        changes: Option<&Changes>,
        forks: BTreeSet<String>,
        message_note: Option<String>,
    ) -> Overview {
        let mut forks = Vec::from_iter(forks);
        forks.sort_by_cached_key(|fork| age(fork).unwrap_or((usize::MAX, false)));
        let changes = changes.map(|changes| {
            let lists = changes.iter().map(|(change, names)| Names {
                label: change.label(),
                count: names.len(),
                first: lines(&names[..names.len().min(MAX_CHANGES)]),
            });
            lists.collect()
        });
        Overview {
            gaps: lines(&review.gaps),
            runs: runs(&review.records),
            forks: lines(&forks),
            changes,
            unmatched: Names {
                label: "entries of the gate that match nothing",
                count: review.unmatched.count,
                first: lines(&review.unmatched.names),
            },
            not_covered: summary::not_covered(review),
            message_note,
        }
    }
}

fn lines(texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| one_line(text).into_owned()).collect()
}

/// Sorts a transition just before the fork that it leads to.
fn age(fork: &str) -> Option<(usize, bool)> {
    let network: Network = fork.parse().ok()?;
    Some((
        Fork::ALL.iter().position(|&known| known == network.last)?,
        network.first == network.last,
    ))
}

/// Records of the same builds are shown as one run.
fn runs(records: &[Record]) -> Vec<Facts> {
    let mut runs: BTreeMap<Facts, Facts> = BTreeMap::new();
    for record in records {
        let (header, folder) = (&record.header, record.folder.display());
        let (shard, planned, started) = (&header.shard, header.planned, header.started);
        let started = started.format("%F %T UTC");
        let part = format!("{folder}: shard {shard}, {planned} tests, started {started}");
        runs.entry(builds(record)).or_default().push(("Record", part));
    }
    let shown = |(label, value): (_, String)| (label, one_line(&value).into_owned());
    let facts = runs.into_iter().map(|(builds, parts)| builds.into_iter().chain(parts));
    facts.map(|facts| facts.map(shown).collect()).collect()
}

fn builds(record: &Record) -> Facts {
    let header = &record.header;
    let clients = header.clients.iter().map(|client| {
        let version = record.versions.get(&client.name).map_or("no version", String::as_str);
        ("Client", format!("{}: {version} ({})", client.name, client.build))
    });
    let others = [
        ("Fixtures", header.fixtures.input.clone()),
        ("Release", header.fixtures.release.clone().unwrap_or_default()),
        ("Fixture hash", header.fixtures.hash.clone()),
        ("Selected", format!("{} tests", header.selection.tests)),
        ("Filters", header.selection.filters.join(" ")),
        ("Options", shell_command(&header.options.to_args())),
        ("WireX", header.wirex.clone()),
    ];
    clients.chain(others).filter(|(_, value)| !value.is_empty()).collect()
}
