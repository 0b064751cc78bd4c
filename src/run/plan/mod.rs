//! Which tests run, under which names, in which order and on which client. Nothing here depends
//! on timing.

mod expression;
pub mod queue;
pub mod schedule;
pub mod select;

use std::{fmt, sync::Arc};

use crate::{
    corpus::{entry::Entry, fixture::Format},
    eth::fork::Network,
    sync::{options::Bals, store::BalMode},
};

/// One selected test: a fixture on a client in a BAL mode.
#[derive(Debug, Clone)]
pub struct Test {
    pub entry: Arc<Entry>,
    pub client: Arc<str>,
    pub bal: Option<BalMode>,
    /// Its place in the selection, which tells apart even tests of one name.
    pub index: usize,
}

/// What ends the name of a test in a BAL mode.
pub fn bal_suffix(bal: Option<BalMode>) -> &'static str {
    match bal {
        None => "",
        Some(BalMode::Withheld) => "-bal_withheld",
        Some(BalMode::Served) => "-bal_served",
    }
}

/// A test's name, as upstream gives it.
pub fn name(id: &str, client: &str, bal: Option<BalMode>) -> String {
    [id, "-", client, bal_suffix(bal)].concat()
}

impl Test {
    pub fn name(&self) -> String {
        name(&self.entry.id, &self.client, self.bal)
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

/// The BAL modes in which a fixture runs on a client.
pub fn bal_modes(
    network: Option<Network>,
    format: Format,
    client: &str,
    bals: Bals,
) -> &'static [Option<BalMode>] {
    match bals {
        _ if !network.is_some_and(|network| network.has_bals()) => &[None],
        // RLP fixtures hold no encoded lists to serve.
        _ if format != Format::EngineX => &[Some(BalMode::Withheld)],
        Bals::Serve => &[Some(BalMode::Served)],
        // nethermind asks for the lists of finalized blocks only, and only genesis is finalized.
        Bals::Both if !client.contains("nethermind") => {
            &[Some(BalMode::Withheld), Some(BalMode::Served)]
        }
        Bals::Both | Bals::Withhold => &[Some(BalMode::Withheld)],
    }
}

/// ethrex has nothing before Paris.
pub fn lacks_fork(client: &str, network: Option<Network>) -> bool {
    client.split('_').next() == Some("ethrex")
        && network.is_some_and(|network| network.is_pre_merge())
}

/// Before the merge, besu and nethermind sync only the first head that they are named.
fn syncs_only_once(client: &str, entry: &Entry) -> bool {
    (client.contains("besu") || client.contains("nethermind"))
        && entry.network().is_some_and(|network| network.is_pre_merge())
}

#[cfg(test)]
mod tests;
