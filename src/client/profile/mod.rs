//! What WireX knows of each client. A new client is one file here, and its line in [`ALL`].

mod besu;
mod erigon;
mod ethrex;
mod geth;
mod nethermind;
mod reth;

use anyhow::Result;

use crate::client::launch::local::workspace::Workspace;

/// One kind of client. No profile changes what counts as a right verdict.
#[derive(Debug)]
pub struct Profile {
    /// The names that it goes by. The first is Hive's.
    pub names: &'static [&'static str],
    /// Whether it can run proof-of-work chains at all.
    pub has_pre_merge_forks: bool,
    /// Whether it syncs only the first proof-of-work head that it is told of.
    pub syncs_once_before_merge: bool,
    /// Whether it asks only for the access lists of finalized blocks.
    pub fetches_only_finalized_bals: bool,
    /// Whether it has a sync loop, and tells its interval.
    pub reports_sync_loop_interval: bool,
    /// Parts of JSON-RPC errors that mean "ask again in a moment".
    pub busy_errors: &'static [&'static str],
    /// Parts of JSON-RPC errors that mean that its engine has stopped for good.
    pub stopped_errors: &'static [&'static str],
    /// Its own names for header fields, each with the field's position in a header.
    pub field_names: &'static [(&'static str, usize)],
    /// How `--client` starts it.
    pub local_start: Option<LocalStart>,
}

/// How a client runs as a process: on loopback, without discovery, and as cheaply as it can.
/// Nothing here may change how it syncs or judges.
#[derive(Debug)]
pub struct LocalStart {
    /// The name of its executable.
    pub program: &'static str,
    /// A command that installs it, or a page that offers it.
    pub install: &'static str,
    /// Writes the files that it needs, and says how to call it.
    pub invocation: fn(&Workspace) -> Result<Invocation>,
    /// Whether it would read a setting from this environment variable. A user's own node must
    /// not lend it a data folder or a port.
    pub is_foreign_setting: fn(&str) -> bool,
    /// What it prints before the name of a flag that it does not know.
    pub unknown_flag_error: &'static str,
    /// Whether only a network namespace can keep it on loopback.
    pub needs_isolation: bool,
    /// How much room it needs on disk to start and run a few tests.
    pub room_bytes: u64,
}

/// How to call a client's executable.
pub struct Invocation {
    /// The arguments of a call that must succeed first.
    pub init: Option<Vec<String>>,
    /// Each flag is one word, so that a user's flag can replace it.
    pub arguments: Vec<String>,
    pub variables: Vec<(&'static str, String)>,
}

impl Invocation {
    fn new(fixed: &[&str], own: impl IntoIterator<Item = String>) -> Invocation {
        let arguments = fixed.iter().map(|&flag| flag.into()).chain(own).collect();
        Invocation { init: None, arguments, variables: Vec::new() }
    }
}

static ALL: &[&Profile] = &[
    &geth::PROFILE,
    &reth::PROFILE,
    &besu::PROFILE,
    &erigon::PROFILE,
    &nethermind::PROFILE,
    &ethrex::PROFILE,
];

/// What is assumed of a client that has no profile.
const UNKNOWN: Profile = Profile {
    names: &[],
    has_pre_merge_forks: true,
    syncs_once_before_merge: false,
    fetches_only_finalized_bals: false,
    reports_sync_loop_interval: false,
    busy_errors: &[],
    stopped_errors: &[],
    field_names: &[],
    local_start: None,
};

impl Profile {
    /// The profile of the first client that `name` mentions, so that `reth_vs-nethermind` is reth.
    pub fn of(name: &str) -> &'static Profile {
        let name = name.to_ascii_lowercase();
        let starts_word = |&at: &usize| !name[..at].ends_with(char::is_alphabetic);
        let position = |profile: &Profile| {
            let mentions = profile.names.iter().flat_map(|known| name.match_indices(known));
            mentions.map(|(at, _)| at).filter(starts_word).min()
        };
        let mentioned = ALL.iter().filter_map(|&profile| Some((position(profile)?, profile)));
        mentioned.min_by_key(|&(at, _)| at).map_or(&UNKNOWN, |(_, profile)| profile)
    }

    /// Every profile. Wording is looked up in all of them, since a client can run under any name.
    pub fn all() -> impl Iterator<Item = &'static Profile> {
        ALL.iter().copied()
    }

    /// The clients that `--client` can start.
    pub fn local() -> impl Iterator<Item = (&'static Profile, &'static LocalStart)> {
        Profile::all().filter_map(|profile| Some((profile, profile.local_start.as_ref()?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_client_in_a_name_counts() {
        let table = [
            ("reth_vs-nethermind", Some("reth")),
            ("nethermind_vs-reth", Some("nethermind")),
            ("ethrex-main", Some("ethrex")),
            ("My-Besu", Some("besu")),
            ("go-ethereum_next", Some("go-ethereum")),
            ("geth2", Some("go-ethereum")),
            ("together", None),
        ];
        for (name, expected) in table {
            assert_eq!(Profile::of(name).names.first().copied(), expected, "{name}");
        }
    }
}
