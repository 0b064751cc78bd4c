//! Which records belong together, and what is missing from them.

use anyhow::{Result, bail, ensure};
use std::collections::{BTreeMap, HashMap};

use crate::corpus::entry::LeftOut;
use crate::report::record::Record;

/// The records of each run: those of the same selection.
pub fn runs(records: &[Record]) -> impl Iterator<Item = Vec<&Record>> {
    let mut runs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for record in records {
        runs.entry(&record.header.selection.hash).or_default().push(record);
    }
    runs.into_values()
}

/// Refuses records that are not different shards of one run.
pub fn check_shards(run: &[&Record]) -> Result<()> {
    let mut shards = BTreeMap::new();
    let (first, split) = (run[0].folder.display(), run[0].header.shard);
    for record in run {
        let (folder, shard) = (record.folder.display(), record.header.shard);
        if let Some(conflict) = record.header.conflict(&run[0].header) {
            bail!("cannot merge {folder} with {first}: it is the record of {conflict}");
        }
        ensure!(
            shard.count == split.count,
            "{folder} (shard {shard}) and {first} (shard {split}) are of two runs of the same tests; compare runs with --baseline"
        );
        if let Some(other) = shards.insert(shard.index, &record.folder) {
            bail!(
                "{folder} and {} both hold shard {shard} of the same tests; compare runs with --baseline",
                other.display(),
            );
        }
    }
    Ok(())
}

/// Refuses two builds under one name. Teams also split a run by filters, so this spans all runs.
pub fn check_builds(records: &[Record]) -> Result<()> {
    let mut seen = HashMap::new();
    for record in records {
        let builds = record.header.clients.iter().map(|it| ((&it.name, "build"), &it.build));
        let versions = record.versions.iter().map(|(name, version)| ((name, "version"), version));
        for (key, value) in builds.chain(versions) {
            let (first, folder) = *seen.entry(key).or_insert((value, &record.folder));
            ensure!(
                first == value,
                "cannot merge {} with {}: it is the record of another client build: {value:?}, not {first:?}; compare builds with --baseline, or give each its own --client-name",
                record.folder.display(),
                folder.display()
            );
        }
    }
    Ok(())
}

/// What the shards of a run lack, even if each of them is finished.
pub fn missing(run: &[&Record]) -> Vec<String> {
    let header = &run[0].header;
    let (count, selected) = (header.shard.count, header.selection.tests);
    let clients = Vec::from_iter(header.client_names()).join(", ");
    let mut missing: Vec<_> = (1..=count)
        .filter(|&index| run.iter().all(|record| record.header.shard.index != index))
        .map(|index| format!("shard {index}/{count} is missing for {clients}"))
        .collect();
    let planned =
        run.iter().fold(0, |sum: usize, record| sum.saturating_add(record.header.planned));
    if missing.is_empty() && planned != selected {
        missing.push(format!(
            "the shards for {clients} hold {planned} tests, but {selected} were selected"
        ));
    }
    missing
}

/// Tests that were never part of the runs, by reason. Shards repeat their run's counts, and runs
/// on the same fixtures repeat what these lack. Only what a client lacks is each run's own.
pub fn left_out(records: &[Record]) -> LeftOut {
    let (mut inputs, mut counts) = (HashMap::new(), HashMap::new());
    for run in runs(records) {
        let header = &run[0].header;
        // Machines may keep the same fixtures under different paths.
        let input = *inputs.entry(&header.fixtures.hash).or_insert(&header.fixtures.input);
        for (reason, &count) in &header.left_out {
            let is_own = header.client_names().any(|name| reason.starts_with(&format!("{name} ")));
            let source = if is_own { &header.selection.hash } else { input };
            let most: &mut usize = counts.entry((reason, source)).or_default();
            *most = count.max(*most);
        }
    }
    let mut left_out = LeftOut::new();
    for ((reason, _), count) in counts {
        let total = left_out.entry(reason.clone()).or_default();
        *total = total.saturating_add(count);
    }
    left_out
}
