//! The fork table, and the networks that fixtures name with it.

use std::fmt;

use Fork::*;

/// Declares [`Fork`] and its table together, so that neither can lack a fork.
macro_rules! forks {
    ($($name:ident: $row:expr,)+) => {
        /// A set of consensus rules, under its name in fixtures.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Fork { $($name),+ }

        static ROWS: &[(&str, Row)] = &[$((stringify!($name), $row)),+];

        impl Fork {
            /// Each fork comes after the one that it follows.
            pub const ALL: &[Fork] = &[$(Fork::$name),+];
        }
    };
}

forks! {
    Frontier: Row { follows: None, switch: Switch::Always, blobs: None },
    Homestead: by_block(Frontier, "HOMESTEAD", &["homesteadBlock"]),
    TangerineWhistle: by_block(Homestead, "TANGERINE", &["eip150Block"]),
    SpuriousDragon: by_block(TangerineWhistle, "SPURIOUS", &["eip155Block", "eip158Block"]),
    Byzantium: by_block(SpuriousDragon, "BYZANTIUM", &["byzantiumBlock"]),
    Constantinople: by_block(Byzantium, "CONSTANTINOPLE", &["constantinopleBlock"]),
    ConstantinopleFix: by_block(Constantinople, "PETERSBURG", &["petersburgBlock"]),
    Istanbul: by_block(ConstantinopleFix, "ISTANBUL", &["istanbulBlock"]),
    Berlin: by_block(Istanbul, "BERLIN", &["berlinBlock"]),
    London: by_block(Berlin, "LONDON", &["londonBlock"]),
    Paris: Row { follows: Some(London), switch: Switch::Merge, blobs: None },
    Shanghai: by_time(Paris, None),
    Cancun: by_time(Shanghai, blobs(3, 6, 3_338_477)),
    Prague: by_time(Cancun, blobs(6, 9, 5_007_716)),
    Osaka: by_time(Prague, blobs(6, 9, 5_007_716)),
    BPO1: by_time(Osaka, blobs(10, 15, 8_346_193)),
    BPO2: by_time(BPO1, blobs(14, 21, 11_684_671)),
    BPO3: by_time(BPO2, blobs(21, 32, 20_609_697)),
    BPO4: by_time(BPO3, blobs(14, 21, 13_739_630)),
    BPO5: by_time(BPO4, blobs(14, 21, 13_739_630)),
    Amsterdam: by_time(BPO2, None),
    Bogota: by_time(Amsterdam, blobs(14, 21, 11_684_671)),
}

/// Something that a fork introduced, and that later forks keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    /// Signatures cover the chain ID.
    ReplayProtection,
    /// A receipt holds a status, not a state root.
    ReceiptStatus,
    BaseFee,
    ProofOfStake,
    Withdrawals,
    BlobGas,
    BeaconRoot,
    Requests,
    BlockAccessLists,
    SlotNumber,
}

impl Feature {
    pub fn since(self) -> Fork {
        match self {
            Feature::ReplayProtection => SpuriousDragon,
            Feature::ReceiptStatus => Byzantium,
            Feature::BaseFee => London,
            Feature::ProofOfStake => Paris,
            Feature::Withdrawals => Shanghai,
            Feature::BlobGas | Feature::BeaconRoot => Cancun,
            Feature::Requests => Prague,
            Feature::BlockAccessLists | Feature::SlotNumber => Amsterdam,
        }
    }
}

struct Row {
    /// Not always the row above: Amsterdam follows BPO2.
    follows: Option<Fork>,
    switch: Switch,
    blobs: Option<Blobs>,
}

/// What activates a fork.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

const fn by_block(follows: Fork, hive: &'static str, geth: &'static [&'static str]) -> Row {
    Row { follows: Some(follows), switch: Switch::Block { hive, geth }, blobs: None }
}

const fn by_time(follows: Fork, blobs: Option<Blobs>) -> Row {
    Row { follows: Some(follows), switch: Switch::Time, blobs }
}

const fn blobs(target: u64, max: u64, update_fraction: u64) -> Option<Blobs> {
    Some(Blobs { target, max, update_fraction })
}

/// Names that older fixtures use.
const ALIASES: [(&str, Fork); 3] =
    [("Merge", Paris), ("EIP150", TangerineWhistle), ("EIP158", SpuriousDragon)];

impl Fork {
    /// Finds a fork by name, in any letter case.
    pub fn named(name: &str) -> Option<Fork> {
        let mut known = Fork::ALL.iter().map(|&fork| (fork.name(), fork)).chain(ALIASES);
        known.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, fork)| fork)
    }

    pub fn name(self) -> &'static str {
        ROWS[self as usize].0
    }

    pub fn switch(self) -> Switch {
        ROWS[self as usize].1.switch
    }

    /// The fork's entry in the blob schedule, if it has one of its own.
    pub fn own_blobs(self) -> Option<Blobs> {
        ROWS[self as usize].1.blobs
    }

    /// This fork and all that it builds on, newest first.
    pub fn lineage(self) -> impl Iterator<Item = Fork> {
        std::iter::successors(Some(self), |&fork| ROWS[fork as usize].1.follows)
    }

    /// Whether this is `other` or builds on it.
    pub fn includes(self, other: Fork) -> bool {
        self.lineage().any(|fork| fork == other)
    }

    pub fn has(self, feature: Feature) -> bool {
        self.includes(feature.since())
    }

    /// The blob parameters in force, inherited if the fork has none of its own.
    pub fn blob_params(self) -> Option<Blobs> {
        self.lineage().find_map(Fork::own_blobs)
    }

    /// The version of `engine_forkchoiceUpdated` that names a block of this fork.
    pub fn forkchoice_version(self) -> u8 {
        self.version_since(&[Shanghai, Cancun, Amsterdam, Bogota])
    }

    /// The version of `engine_newPayload` that carries a block of this fork.
    pub fn new_payload_version(self) -> u8 {
        self.version_since(&[Shanghai, Cancun, Prague, Amsterdam, Bogota])
    }

    fn version_since(self, bumps: &[Fork]) -> u8 {
        bumps.iter().fold(1, |version, &bump| version + u8::from(self.includes(bump)))
    }
}

/// A fixture's `network`: one fork from genesis on, or a transition between two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Network {
    /// The fork at genesis.
    pub first: Fork,
    /// The fork after the transition, or `first` again.
    pub last: Fork,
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
        let transition_at = match last.switch() {
            Switch::Time => {
                let thousands = when.strip_prefix("time")?.strip_suffix('k')?;
                thousands.parse::<u64>().ok()?.checked_mul(1000)?
            }
            Switch::Block { .. } => when.parse().ok()?,
            Switch::Always | Switch::Merge => return None,
        };
        let one_kind = first.has(Feature::ProofOfStake) == last.has(Feature::ProofOfStake);
        (one_kind && first != last && last.includes(first)).then_some(Network {
            first,
            last,
            transition_at,
        })
    }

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

    /// Whether blocks carry access lists, at least after the transition.
    pub fn has_bals(&self) -> bool {
        self.last.has(Feature::BlockAccessLists)
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, last, at) = (self.first.name(), self.last.name(), self.transition_at);
        match self.last.switch() {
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
        for name in Fork::ALL.iter().map(|fork| fork.name()).chain(transitions) {
            assert_eq!(network(&name.to_uppercase()).to_string(), name);
        }
    }

    #[test]
    fn every_fork_descends_from_frontier() {
        assert!(Fork::ALL.iter().all(|fork| fork.includes(Frontier)));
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
        let activation = |fork| network.activation(fork);
        assert_eq!([BPO2, BPO3, Amsterdam].map(activation), [Some(0), None, Some(15_000)]);
        assert_eq!(network.fork_at(9, 14_999), BPO2);
        assert_eq!(network.fork_at(1, 15_000), Amsterdam);
        assert!(network.has_bals());
    }

    #[test]
    fn engine_versions_follow_the_lineage() {
        let versions = |fork: Fork| (fork.new_payload_version(), fork.forkchoice_version());
        assert_eq!(
            [Paris, Shanghai, Cancun, BPO5, Amsterdam].map(versions),
            [(1, 1), (2, 2), (3, 3), (4, 3), (5, 4)]
        );
    }
}
