//! What WireX knows of each client. A new client is one file here, and its line in [`ALL`].

mod besu;
mod ethrex;
pub(crate) mod geth;
mod nethermind;
mod reth;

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
}

static ALL: &[&Profile] =
    &[&geth::PROFILE, &reth::PROFILE, &besu::PROFILE, &nethermind::PROFILE, &ethrex::PROFILE];

/// What is assumed of a client that has no profile.
const UNKNOWN: Profile = Profile {
    names: &[],
    has_pre_merge_forks: true,
    syncs_once_before_merge: false,
    fetches_only_finalized_bals: false,
    reports_sync_loop_interval: false,
    busy_errors: &[],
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
