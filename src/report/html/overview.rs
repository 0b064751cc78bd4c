//! All that the report says beside single results, as `script/data.js` reads it.

use serde::Serialize;
use std::collections::BTreeMap;

use super::table::Table;
use crate::eth::fork::{Fork, Network};
use crate::report::{
    changes::Change,
    names::{MAX_KEPT, Names},
    record::Record,
    review::Review,
    summary,
};
use crate::util::text::{one_line, shell_command};

/// Labels and their values.
type Facts = Vec<(&'static str, String)>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    origin: Vec<String>,
    gaps: Vec<String>,
    warnings: Vec<String>,
    runs: Vec<Facts>,
    /// Also those without a result.
    clients: Vec<String>,
    /// Oldest first.
    forks: Vec<String>,
    /// Nothing without a baseline.
    changes: Option<Vec<List>>,
    renaming: Option<String>,
    entries: Vec<List>,
    repeated: Option<List>,
    exercised: Vec<String>,
    not_covered: Vec<String>,
    message_note: Option<String>,
}

/// The start of a list of names.
#[derive(Serialize)]
struct List {
    label: String,
    count: usize,
    first: Vec<String>,
}

impl List {
    fn of(label: &str, names: &Names, limit: usize) -> List {
        let first = names.first(limit).0.into_iter();
        let first = first.map(|(name, remark, _)| one_line(&format!("{name}{remark}")).into());
        List { label: label.into(), count: names.count, first: first.collect() }
    }
}

impl Overview {
    pub fn of(review: &Review, table: &Table, message_note: Option<String>) -> Overview {
        let mut forks = Vec::from_iter(table.forks());
        forks.sort_by_cached_key(|fork| age(fork).unwrap_or((usize::MAX, false)));
        // The script finds the other changed tests among the results.
        let changes = review.changes.as_ref().map(|changes| {
            let lists = changes.lists.iter().map(|(&change, names)| {
                let is_absent = matches!(change, Change::Removed | Change::NotCompared);
                List::of(change.label(), names, if is_absent { MAX_KEPT } else { 0 })
            });
            lists.collect()
        });
        let repeated = summary::passes(review).map(|(label, counts)| {
            let first =
                counts.iter().take(MAX_KEPT).map(|(count, name)| format!("{count}: {name}"));
            List { label, count: counts.len(), first: lines(first) }
        });
        let entries = review.entries.iter().map(|(title, names)| List::of(title, names, MAX_KEPT));
        Overview {
            origin: summary::origin(review),
            gaps: lines(&review.gaps),
            warnings: lines(&review.gate.warnings),
            runs: runs(&review.records),
            clients: lines(review.clients()),
            forks: lines(forks),
            changes,
            renaming: summary::renaming(review).map(|line| one_line(&line).into()),
            entries: entries.collect(),
            repeated,
            exercised: summary::exercised(review),
            not_covered: summary::not_covered(review),
            message_note,
        }
    }
}

fn lines(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    texts.into_iter().map(|text| one_line(text.as_ref()).into_owned()).collect()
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
