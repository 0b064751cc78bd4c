//! The fork table, and the networks that fixtures name with it.

use std::fmt;

/// One fork. A new fork is a new row of [`FORKS`].
#[derive(Debug, PartialEq, Eq)]
pub struct Fork {
    /// The name in fixtures.
    pub name: &'static str,
    /// The fork that this one builds on. Not always the row above: Amsterdam follows BPO2.
    follows: &'static str,
    /// How clients are told of it.
    pub switch: Switch,
    /// Blob parameters, where the fork has an entry of its own in the blob schedule.
    pub blobs: Option<Blobs>,
}

/// What activates a fork.
#[derive(Debug, PartialEq, Eq)]
pub enum Switch {
    /// Nothing: Frontier.
    Always,
    /// A block number, under `HIVE_FORK_<hive>` and under geth's `config` keys.
    Block { hive: &'static str, geth: &'static [&'static str] },
    /// The terminal total difficulty.
    Merge,
    /// A timestamp, under keys that follow from the fork's name.
    Time,
}

/// One entry of the blob schedule.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Blobs {
    pub target: u64,
    pub max: u64,
    pub update_fraction: u64,
}

const fn by_block(
    name: &'static str,
    follows: &'static str,
    hive: &'static str,
    geth: &'static [&'static str],
) -> Fork {
    Fork { name, follows, switch: Switch::Block { hive, geth }, blobs: None }
}

const fn by_time(name: &'static str, follows: &'static str, blobs: Option<Blobs>) -> Fork {
    Fork { name, follows, switch: Switch::Time, blobs }
}

const fn blobs(target: u64, max: u64, update_fraction: u64) -> Option<Blobs> {
    Some(Blobs { target, max, update_fraction })
}

/// Every known fork, each after the one it follows.
pub static FORKS: &[Fork] = &[
    Fork { name: "Frontier", follows: "", switch: Switch::Always, blobs: None },
    by_block("Homestead", "Frontier", "HOMESTEAD", &["homesteadBlock"]),
    by_block("TangerineWhistle", "Homestead", "TANGERINE", &["eip150Block"]),
    by_block("SpuriousDragon", "TangerineWhistle", "SPURIOUS", &["eip155Block", "eip158Block"]),
    by_block("Byzantium", "SpuriousDragon", "BYZANTIUM", &["byzantiumBlock"]),
    by_block("Constantinople", "Byzantium", "CONSTANTINOPLE", &["constantinopleBlock"]),
    by_block("ConstantinopleFix", "Constantinople", "PETERSBURG", &["petersburgBlock"]),
    by_block("Istanbul", "ConstantinopleFix", "ISTANBUL", &["istanbulBlock"]),
    by_block("Berlin", "Istanbul", "BERLIN", &["berlinBlock"]),
    by_block("London", "Berlin", "LONDON", &["londonBlock"]),
    Fork { name: "Paris", follows: "London", switch: Switch::Merge, blobs: None },
    by_time("Shanghai", "Paris", None),
    by_time("Cancun", "Shanghai", blobs(3, 6, 3_338_477)),
    by_time("Prague", "Cancun", blobs(6, 9, 5_007_716)),
    by_time("Osaka", "Prague", blobs(6, 9, 5_007_716)),
    by_time("BPO1", "Osaka", blobs(10, 15, 8_346_193)),
    by_time("BPO2", "BPO1", blobs(14, 21, 11_684_671)),
    by_time("BPO3", "BPO2", blobs(21, 32, 20_609_697)),
    by_time("BPO4", "BPO3", blobs(14, 21, 13_739_630)),
    by_time("BPO5", "BPO4", blobs(14, 21, 13_739_630)),
    by_time("Amsterdam", "BPO2", None),
    by_time("Bogota", "Amsterdam", blobs(14, 21, 11_684_671)),
];

/// Names that older fixtures use.
const ALIASES: [(&str, &str); 3] =
    [("Merge", "Paris"), ("EIP150", "TangerineWhistle"), ("EIP158", "SpuriousDragon")];

impl Fork {
    /// Finds a fork by name, in any letter case.
    pub fn named(name: &str) -> Option<&'static Fork> {
        let alias = ALIASES.iter().find(|(old, _)| old.eq_ignore_ascii_case(name));
        let name = alias.map_or(name, |(_, new)| new);
        FORKS.iter().find(|fork| fork.name.eq_ignore_ascii_case(name))
    }

    /// This fork and all that it builds on, newest first.
    pub fn lineage(&'static self) -> impl Iterator<Item = &'static Fork> {
        std::iter::successors(Some(self), |fork| Fork::named(fork.follows))
    }

    /// Whether this is the named fork or builds on it.
    pub fn includes(&'static self, name: &str) -> bool {
        self.lineage().any(|fork| fork.name == name)
    }

    /// The blob parameters in force, inherited if the fork has none of its own.
    pub fn blob_params(&'static self) -> Option<Blobs> {
        self.lineage().find_map(|fork| fork.blobs)
    }

    /// The version of `engine_forkchoiceUpdated` that names a block of this fork.
    pub fn forkchoice_version(&'static self) -> u8 {
        self.version_since(&["Shanghai", "Cancun", "Amsterdam", "Bogota"])
    }

    /// The version of `engine_newPayload` that carries a block of this fork.
    pub fn new_payload_version(&'static self) -> u8 {
        self.version_since(&["Shanghai", "Cancun", "Prague", "Amsterdam", "Bogota"])
    }

    fn version_since(&'static self, bumps: &[&str]) -> u8 {
        bumps.iter().fold(1, |version, name| version + u8::from(self.includes(name)))
    }
}

/// A fixture's `network`: one fork from genesis on, or a transition between two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Network {
    /// The fork at genesis.
    pub first: &'static Fork,
    /// The fork after the transition, or `first` again.
    pub last: &'static Fork,
    /// The timestamp or block number, by `last`'s switch, of the transition; 0 without one.
    pub transition_at: u64,
}

/// A network that the fork table cannot explain.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("unknown fork {0:?}")]
pub struct UnknownFork(pub String);

impl std::str::FromStr for Network {
    type Err = UnknownFork;

    fn from_str(name: &str) -> Result<Self, UnknownFork> {
        Fork::named(name)
            .map(|fork| Network { first: fork, last: fork, transition_at: 0 })
            .or_else(|| Network::transition(&name.to_ascii_lowercase()))
            .ok_or_else(|| UnknownFork(name.to_owned()))
    }
}

impl Network {
    /// Reads `<a>to<b>attime15k` and `<a>to<b>at5`.
    fn transition(name: &str) -> Option<Network> {
        let (forks, when) = name.rsplit_once("at")?;
        let (first, last) = forks.match_indices("to").find_map(|(at, _)| {
            Some((Fork::named(&forks[..at])?, Fork::named(&forks[at + 2..])?))
        })?;
        let transition_at = match last.switch {
            Switch::Time => {
                let thousands = when.strip_prefix("time")?.strip_suffix('k')?;
                thousands.parse::<u64>().ok()?.checked_mul(1000)?
            }
            Switch::Block { .. } => when.parse().ok()?,
            Switch::Always | Switch::Merge => return None,
        };
        let one_kind = first.includes("Paris") == last.includes("Paris");
        (one_kind && first != last && last.includes(first.name)).then_some(Network {
            first,
            last,
            transition_at,
        })
    }

    /// When `fork` activates on this network, if it does.
    pub fn activation(&self, fork: &Fork) -> Option<u64> {
        if self.first.includes(fork.name) {
            Some(0)
        } else {
            self.last.includes(fork.name).then_some(self.transition_at)
        }
    }

    /// The fork that governs a block.
    pub fn fork_at(&self, number: u64, timestamp: u64) -> &'static Fork {
        let reached = if self.last.switch == Switch::Time { timestamp } else { number };
        if reached >= self.transition_at { self.last } else { self.first }
    }

    /// Whether blocks are proof-of-work.
    pub fn is_pre_merge(&self) -> bool {
        !self.last.includes("Paris")
    }

    /// Whether blocks carry access lists, at least after the transition.
    pub fn has_bals(&self) -> bool {
        self.last.includes("Amsterdam")
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, last, at) = (self.first.name, self.last.name, self.transition_at);
        match self.last.switch {
            _ if first == last => f.write_str(first),
            Switch::Time => write!(f, "{first}To{last}AtTime{}k", at / 1000),
            _ => write!(f, "{first}To{last}At{at}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn network(name: &str) -> Network {
        name.parse().unwrap()
    }

    #[test]
    fn names_round_trip_in_any_case() {
        let transitions =
            ["BPO2ToAmsterdamAtTime15k", "AmsterdamToBogotaAtTime15k", "BerlinToLondonAt5"];
        for name in FORKS.iter().map(|fork| fork.name).chain(transitions) {
            assert_eq!(network(&name.to_uppercase()).to_string(), name);
        }
    }

    #[test]
    fn every_fork_descends_from_frontier() {
        assert!(FORKS.iter().all(|fork| fork.includes("Frontier")));
    }

    #[test]
    fn unknown_and_backward_networks_are_refused() {
        for name in ["", "Future", "OsakaToPragueAtTime15k", "PragueToOsakaAt5", "LondonToParisAt5"]
        {
            assert_eq!(name.parse::<Network>(), Err(UnknownFork(name.into())));
        }
    }

    #[test]
    fn amsterdam_leaves_later_bpos_inactive() {
        let network = network("BPO2ToAmsterdamAtTime15k");
        let activation = |name| network.activation(Fork::named(name).unwrap());
        assert_eq!(["BPO2", "BPO3", "Amsterdam"].map(activation), [Some(0), None, Some(15_000)]);
        assert_eq!(network.fork_at(9, 14_999).name, "BPO2");
        assert_eq!(network.fork_at(1, 15_000).name, "Amsterdam");
        assert!(network.has_bals());
    }

    #[test]
    fn engine_versions_follow_the_lineage() {
        let versions = |name| {
            let fork = Fork::named(name).unwrap();
            (fork.new_payload_version(), fork.forkchoice_version())
        };
        assert_eq!(
            ["Paris", "Shanghai", "Cancun", "BPO5", "Amsterdam"].map(versions),
            [(1, 1), (2, 2), (3, 3), (4, 3), (5, 4)]
        );
    }
}
