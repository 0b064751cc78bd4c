//! The ways in which one fixture runs on one client. Each is a test of its own.

use serde::{Deserialize, Serialize};
use std::fmt;

use super::{
    condition::Condition,
    options::{Bals, Options},
};
use crate::client::profile::Profile;
use crate::corpus::entry::Entry;

/// How requests for block access lists are answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BalMode {
    Withheld,
    Served,
}

/// What tells apart the tests of one fixture and one client. It prints as the end of their names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Variant {
    /// `None` on a fork without block access lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bal: Option<BalMode>,
    #[serde(default, skip_serializing_if = "Condition::is_plain")]
    pub condition: Condition,
}

impl Variant {
    /// The variants in which a fixture runs on a client.
    pub fn all(entry: &Entry, client: &Profile, options: &Options) -> Vec<Variant> {
        let bals: &[_] = match options.wirex_bals {
            _ if !entry.network().is_some_and(|network| network.has_bals()) => &[None],
            // RLP fixtures hold no encoded lists to serve.
            _ if !entry.format.has_payloads() => &[Some(BalMode::Withheld)],
            Bals::Serve => &[Some(BalMode::Served)],
            Bals::Both if !client.fetches_only_finalized_bals => {
                &[Some(BalMode::Withheld), Some(BalMode::Served)]
            }
            Bals::Both | Bals::Withhold => &[Some(BalMode::Withheld)],
        };
        options
            .conditions()
            .flat_map(|condition| bals.iter().map(move |&bal| Variant { bal, condition }))
            .collect()
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.bal {
            None => "",
            Some(BalMode::Withheld) => "-bal_withheld",
            Some(BalMode::Served) => "-bal_served",
        })?;
        match self.condition {
            Condition::Plain => Ok(()),
            condition => write!(f, "-{}", condition.name().replace('-', "_")),
        }
    }
}
