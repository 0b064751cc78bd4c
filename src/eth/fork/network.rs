//! A fixture's `network`, and its name.

use std::fmt;

use super::{Feature, Fork, SCENARIOS, Switch};

/// The chain ID of a fixture that names none.
pub const CHAIN_ID: u64 = 1;

/// One fork from genesis on, or a transition between two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Network {
    /// The fork at genesis.
    pub first: Fork,
    /// The fork after the transition, or `first` again.
    pub last: Fork,
    /// The timestamp, block number or total difficulty of the transition, by `last`'s switch; 0
    /// without one.
    pub transition_at: u64,
    /// Also the network ID on devp2p. It is no part of the name.
    pub chain_id: u64,
}

/// A name that the fork table cannot explain.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("WireX {} does not know the network {:?}", env!("CARGO_PKG_VERSION"), .0)]
pub struct UnknownNetwork(pub String);

impl std::str::FromStr for Network {
    type Err = UnknownNetwork;

    fn from_str(name: &str) -> Result<Self, UnknownNetwork> {
        let (first, last, transition_at) = Fork::named(name)
            .map(|fork| (fork, fork, 0))
            .or_else(|| transition(&name.to_ascii_lowercase()))
            .ok_or_else(|| UnknownNetwork(name.to_owned()))?;
        Ok(Network { first, last, transition_at, chain_id: CHAIN_ID })
    }
}

/// Reads `<a>to<b>attime15k`, `<a>to<b>at5` and `<a>to<b>atdiffc0000`.
fn transition(name: &str) -> Option<(Fork, Fork, u64)> {
    let (forks, when) = name.rsplit_once("at")?;
    let (first, last) = forks.match_indices("to").find_map(|(at, _)| {
        let (first, last) = (Fork::named(&forks[..at])?, &forks[at + 2..]);
        // The way into a blob scenario does not repeat the fork's name.
        let is_scenario = SCENARIOS.iter().any(|ending| ending.eq_ignore_ascii_case(last));
        let prefix = if is_scenario { first.name() } else { "" };
        Some((first, Fork::named(&format!("{prefix}{last}"))?))
    })?;
    let at = match last.switch() {
        Switch::Time if first.has(Feature::ProofOfStake) => {
            let thousands = when.strip_prefix("time")?.strip_suffix('k')?;
            thousands.parse::<u64>().ok()?.checked_mul(1000)?
        }
        Switch::Block { .. } => when.parse().ok()?,
        Switch::Merge => u64::from_str_radix(when.strip_prefix("diff")?, 16).ok()?,
        Switch::Time | Switch::Always => return None,
    };
    (first != last && last.includes(first)).then_some((first, last, at))
}

impl Network {
    /// When `fork` activates on this network, if it does.
    pub fn activation(&self, fork: Fork) -> Option<u64> {
        if self.first.includes(fork) {
            Some(0)
        } else {
            self.last.includes(fork).then_some(self.transition_at)
        }
    }

    /// The fork that governs a block.
    pub fn fork_at(&self, number: u64, timestamp: u64) -> Fork {
        let reached = if self.last.switch() == Switch::Time { timestamp } else { number };
        if reached >= self.transition_at { self.last } else { self.first }
    }

    /// Whether blocks are proof-of-work.
    pub fn is_pre_merge(&self) -> bool {
        !self.last.has(Feature::ProofOfStake)
    }

    /// Whether it begins with proof-of-work, and merges at a total difficulty.
    pub fn merges_by_difficulty(&self) -> bool {
        !self.first.has(Feature::ProofOfStake) && !self.is_pre_merge()
    }

    /// Whether blocks carry access lists, at least after the transition.
    pub fn has_bals(&self) -> bool {
        self.last.has(Feature::BlockAccessLists)
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, at) = (self.first.name(), self.transition_at);
        let scenario = self.last.scenario().filter(|_| self.last.rules() == self.first);
        let last = scenario.unwrap_or(self.last.name());
        match self.last.switch() {
            _ if self.first == self.last => f.write_str(first),
            Switch::Time => write!(f, "{first}To{last}AtTime{}k", at / 1000),
            Switch::Merge => write!(f, "{first}To{last}AtDiff{at:X}"),
            _ => write!(f, "{first}To{last}At{at}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Fork::*;

    fn network(name: &str) -> Network {
        name.parse().unwrap()
    }

    #[test]
    fn names_round_trip_in_any_case() {
        let transitions = [
            "BPO2ToAmsterdamAtTime15k",
            "AmsterdamToBogotaAtTime15k",
            "AmsterdamToBPOIncreaseAtTime15k",
            "BogotaToBPODecreaseAtTime15k",
            "BerlinToLondonAt5",
            "HomesteadToDaoAt5",
            "LondonToParisAtDiffC0000",
        ];
        for name in Fork::ALL.iter().map(|fork| fork.name()).chain(transitions) {
            assert_eq!(network(&name.to_uppercase()).to_string(), name);
        }
    }

    #[test]
    fn unknown_and_backward_networks_are_refused() {
        for name in [
            "",
            "Future",
            "OsakaToPragueAtTime15k",
            "PragueToOsakaAt5",
            "LondonToParisAt5",
            "LondonToShanghaiAtTime15k",
            "OsakaToBPOIncreaseAtTime15k",
        ] {
            assert_eq!(name.parse::<Network>(), Err(UnknownNetwork(name.into())));
        }
    }

    #[test]
    fn amsterdam_leaves_later_bpos_inactive() {
        let network = network("BPO2ToAmsterdamAtTime15k");
        let activation = |fork| network.activation(fork);
        assert_eq!([BPO2, BPO3, Amsterdam].map(activation), [Some(0), None, Some(15_000)]);
        assert_eq!(network.fork_at(9, 14_999), BPO2);
        assert_eq!(network.fork_at(1, 15_000), Amsterdam);
        assert!(network.has_bals());
    }

    #[test]
    fn only_a_way_into_paris_merges_by_difficulty() {
        let merges = |name| network(name).merges_by_difficulty();
        assert_eq!(
            ["ArrowGlacierToMergeAtDiffC0000", "London", "Paris"].map(merges),
            [true, false, false]
        );
    }
}
