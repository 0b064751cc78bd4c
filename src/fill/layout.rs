//! Arranges tests as the files of a fixture release: fixtures, groups and the index.

use alloy_primitives::{B64, B256};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use crate::corpus::fixture::{Format, GROUPS_FOLDER, INDEX_PATH};
use crate::eth::fork::Network;

/// An index must have a date, and the same input must give the same bytes. It also tells a
/// filled tree from a release.
pub const CREATED_AT: &str = "1970-01-01T00:00:00";

pub struct Test {
    pub id: String,
    pub format: Format,
    pub network: Network,
    /// The name of the scenario's file, without its extension.
    pub stem: String,
    pub hash: B256,
    pub fixture: Value,
    /// The hash and the file of its group.
    pub group: Option<(B64, Value)>,
    pub warnings: Vec<String>,
}

/// JSON by its path below the root.
pub type Files = BTreeMap<String, Value>;

pub fn group_path(hash: impl Display) -> String {
    format!("{}/{GROUPS_FOLDER}/{hash}.json", Format::EngineX.folder())
}

pub fn files(mut tests: Vec<Test>) -> Files {
    tests.sort_by(|a, b| a.id.cmp(&b.id));
    let forks: BTreeSet<_> = tests.iter().map(|test| test.network.to_string()).collect();
    let formats: BTreeSet<_> = tests.iter().map(|test| test.format).collect();
    let mut files = Files::new();
    let mut groups = BTreeMap::new();
    let mut cases = Vec::new();
    for Test { id, format, network, stem, hash, fixture, group, .. } in tests {
        let fork = network.to_string();
        let path = format!("{}/for_{}/{stem}.json", format.folder(), fork.to_lowercase());
        cases.push(json!({
            "id": id,
            "json_path": path,
            "format": format,
            "fork": fork,
            "fixture_hash": hash,
            "pre_hash": group.as_ref().map(|(hash, _)| hash),
        }));
        files.entry(path).or_default()[&id] = fixture;
        if let Some((hash, file)) = group {
            groups.entry(hash).or_insert((file, Vec::new())).1.push(id);
        }
    }
    for (hash, (mut file, ids)) in groups {
        file["testCount"] = ids.len().into();
        file["testIds"] = ids.into();
        files.insert(group_path(hash), file);
    }
    let index = json!({
        "root_hash": null,
        "created_at": CREATED_AT,
        "test_count": cases.len(),
        "forks": forks,
        "fixture_formats": formats,
        "test_cases": cases,
    });
    files.insert(INDEX_PATH.into(), index);
    files.values_mut().for_each(Value::sort_all_objects);
    files
}
