//! `--failed`: the tests that were red in earlier results.

use anyhow::{Result, ensure};
use std::{
    collections::{BTreeSet, HashSet},
    path::PathBuf,
    sync::Arc,
};

use super::reports::read_records;
use crate::corpus::fixture::Format;
use crate::report::changes::renamed_client;
use crate::run::plan;
use crate::util::exit::Exit;

pub struct Failed {
    /// As they are named on this run's clients.
    pub names: HashSet<String>,
    /// A run gives these tests only if it has their formats and conditions.
    pub formats: Vec<Format>,
    pub conditions: Vec<String>,
}

impl Failed {
    pub fn read(folders: &[PathBuf], clients: &[Arc<str>]) -> Result<Failed> {
        let (mut red, mut formats) = (Vec::new(), Vec::new());
        let records = read_records("--failed", folders, |result| {
            if result.outcome.is_red() {
                formats.extend((!formats.contains(&result.format)).then_some(result.format));
                red.push((result.id().to_owned(), result.client, result.variant));
            }
            Ok(())
        })?;
        ensure!(
            !red.is_empty(),
            Exit::NothingRan
                .because("no tests were selected: none failed in the results of --failed")
        );
        let renamed = renamed_client(&records, clients.iter().map(|client| &**client));
        let name = |(id, client, variant): (String, String, _)| {
            let renamed = renamed.as_ref().filter(|(before, _)| *before == client);
            plan::name(&id, renamed.map_or(&client, |(_, now)| now), variant)
        };
        let all_options = || records.iter().map(|record| &record.header.options);
        let conditions: BTreeSet<_> = match all_options().all(|it| it.condition.is_empty()) {
            true => BTreeSet::new(),
            false => {
                all_options().flat_map(|it| it.conditions()).map(|it| it.name().into()).collect()
            }
        };
        let conditions = conditions.into_iter().collect();
        Ok(Failed { names: red.into_iter().map(name).collect(), formats, conditions })
    }
}
