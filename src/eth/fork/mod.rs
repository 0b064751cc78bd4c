//! The fork table, and the networks that fixtures name with it.

mod network;

pub use self::network::{CHAIN_ID, Network, UnknownNetwork};
use crate::eth::blobs::Blobs;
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
    Dao: by_block(Homestead, "DAO_BLOCK", &["daoForkBlock"]),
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
    AmsterdamBPOIncrease: by_time(Amsterdam, blobs(21, 32, 17_527_006)),
    AmsterdamBPODecrease: by_time(Amsterdam, blobs(9, 14, 7_511_574)),
    Bogota: by_time(Amsterdam, blobs(14, 21, 11_684_671)),
    BogotaBPOIncrease: by_time(Bogota, blobs(21, 32, 17_527_006)),
    BogotaBPODecrease: by_time(Bogota, blobs(9, 14, 7_511_574)),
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
    /// A timestamp, under keys that follow from [`Fork::client_name`].
    Time,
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

/// Names that older fixtures use. The glacier forks only delay the difficulty bomb, which no test
/// chain is long enough to reach.
const ALIASES: [(&str, Fork); 6] = [
    ("Merge", Paris),
    ("EIP150", TangerineWhistle),
    ("EIP158", SpuriousDragon),
    ("MuirGlacier", Istanbul),
    ("ArrowGlacier", London),
    ("GrayGlacier", London),
];

/// How the names of a fork's two blob scenarios end. A scenario changes the blob parameters only.
const SCENARIOS: [&str; 2] = ["BPOIncrease", "BPODecrease"];
/// The names under which clients take such changes, in order.
const BPO_SLOTS: [Fork; 5] = [BPO1, BPO2, BPO3, BPO4, BPO5];

impl Fork {
    /// Finds a fork by name, in any letter case.
    pub fn named(name: &str) -> Option<Fork> {
        let mut known = Fork::ALL.iter().map(|&fork| (fork.name(), fork)).chain(ALIASES);
        known.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, fork)| fork)
    }

    pub fn name(self) -> &'static str {
        ROWS[self as usize].0
    }

    /// The end of its name, if this is a blob scenario.
    fn scenario(self) -> Option<&'static str> {
        SCENARIOS.into_iter().find(|ending| self.name().ends_with(ending))
    }

    /// The fork whose rules this one runs under: itself, unless it is a blob scenario.
    pub fn rules(self) -> Fork {
        self.lineage().find(|fork| fork.scenario().is_none()).unwrap_or(self)
    }

    /// The name in a client's configuration. A blob scenario takes the first free BPO slot.
    pub fn client_name(self) -> &'static str {
        let free_slot = || BPO_SLOTS.into_iter().find(|&slot| !self.includes(slot));
        self.scenario().and_then(|_| free_slot()).unwrap_or(self).name()
    }

    pub fn switch(self) -> Switch {
        ROWS[self as usize].1.switch
    }

    /// The fork's own entry in the blob schedule, for fixtures that give none.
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

    /// The table's blob parameters, inherited if the fork has none of its own.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fork_descends_from_frontier() {
        assert!(Fork::ALL.iter().all(|fork| fork.includes(Frontier)));
    }

    #[test]
    fn every_fork_from_amsterdam_on_has_both_blob_scenarios() {
        for fork in Fork::ALL.iter().filter(|it| it.includes(Amsterdam)).map(|it| it.rules()) {
            for ending in SCENARIOS {
                let scenario = Fork::named(&format!("{}{ending}", fork.name())).unwrap();
                assert_eq!((scenario.rules(), scenario.client_name()), (fork, "BPO3"));
            }
        }
    }

    #[test]
    fn engine_versions_follow_the_lineage() {
        let versions = |fork: Fork| (fork.new_payload_version(), fork.forkchoice_version());
        assert_eq!(
            [Paris, Shanghai, Cancun, BPO5, Amsterdam, AmsterdamBPODecrease].map(versions),
            [(1, 1), (2, 2), (3, 3), (4, 3), (5, 4), (5, 4)]
        );
    }
}
