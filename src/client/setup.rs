//! What a client is started with: its environment and its genesis file.

use alloy_primitives::hex;
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::{collections::BTreeMap, io::Write, sync::Arc};

use crate::corpus::fixture::{alloc::AllocJson, genesis::Genesis};
pub use crate::eth::fork::CHAIN_ID;
use crate::eth::{
    blobs::Blobs,
    fork::{Fork, Network, Switch},
    header::SealedHeader,
};

/// The variable that asks a client for a shorter sync loop.
pub const SYNC_LOOP_VARIABLE: &str = "HIVE_SYNC_LOOP_INTERVAL_MS";
/// Where an inactive block fork is put: past every test's chain.
const DISTANT_BLOCK: u64 = 2000;
const UNREACHABLE_DIFFICULTY: u64 = i64::MAX.unsigned_abs();
const UNREACHABLE_MERGE_BLOCK: u64 = 1_000_000_000;
const DEPOSIT_CONTRACT: &str = "0x00000000219ab540356cBB839Cbe05303d7705Fa";

/// One client's configuration.
#[derive(Debug, Clone)]
pub struct Setup {
    pub genesis: Arc<Genesis>,
    /// 0 sends no hint.
    pub sync_loop_interval_ms: u64,
}

#[derive(Serialize)]
struct GenesisFile<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    config: Option<Value>,
    #[serde(flatten)]
    header: SealedHeader,
    alloc: &'a AllocJson,
}

impl Setup {
    /// The `HIVE_*` variables.
    pub fn environment(&self) -> BTreeMap<String, String> {
        let network = self.genesis.network;
        let mut numbers = fork_variables(&self.genesis);
        numbers.extend(
            [
                ("CHAIN_ID", network.chain_id),
                ("NETWORK_ID", network.chain_id),
                ("FORK_DAO_VOTE", 1),
                ("CHECK_LIVE_PORT", 8551),
                ("EXPECT_DEEP_REORGS", 1),
                ("OMIT_GENESIS_ALLOC", 1),
                ("KZG_FAST_SETUP", 1),
            ]
            .map(|(name, value)| (name.to_owned(), value)),
        );
        let mut variables: BTreeMap<_, _> = numbers
            .into_iter()
            .map(|(name, value)| (format!("HIVE_{name}"), value.to_string()))
            .collect();
        variables.insert("HIVE_NODETYPE".into(), "full".into());
        variables.insert("HIVE_FORK".into(), network.to_string());
        let accounts = self.genesis.config.zero_nonce_storage_accounts();
        if !accounts.is_empty() {
            let accounts: Vec<_> = accounts.iter().map(hex::encode_prefixed).collect();
            variables.insert("HIVE_ZERO_NONCE_STORAGE_ACCOUNTS".into(), accounts.join(","));
        }
        // nethermind would not sync at all with an interval of 0.
        if self.sync_loop_interval_ms != 0 {
            variables.insert(SYNC_LOOP_VARIABLE.into(), self.sync_loop_interval_ms.to_string());
        }
        variables
    }

    /// `/genesis.json` for a Hive client image, whose wrapper adds the chain configuration.
    pub fn hive_genesis(&self) -> serde_json::Result<Vec<u8>> {
        self.write_genesis(None, Vec::new())
    }

    /// Writes a complete genesis file in geth's format, with `more` in its chain configuration.
    pub fn write_geth_genesis<W: Write>(
        &self,
        more: &[(&str, Value)],
        out: W,
    ) -> serde_json::Result<W> {
        let mut config = geth_config(&self.genesis);
        more.iter().for_each(|(key, value)| config[key] = value.clone());
        self.write_genesis(Some(config), out)
    }

    /// The accounts can be hundreds of megabytes, so they go straight to where they are needed.
    fn write_genesis<W: Write>(&self, config: Option<Value>, mut out: W) -> serde_json::Result<W> {
        let (header, alloc) = (self.genesis.sealed_header(), &self.genesis.alloc);
        serde_json::to_writer(&mut out, &GenesisFile { config, header, alloc }).map(|()| out)
    }
}

#[cfg(test)]
impl Setup {
    /// With accounts that take about this many bytes.
    pub(crate) fn of_size(bytes: usize) -> Setup {
        use crate::corpus::fixture::alloc::{Account, Alloc};
        let account = Account { code: vec![0; bytes / 2].into(), ..Account::default() };
        let alloc = Alloc::from([(Default::default(), account)]).into();
        let genesis = Genesis::new("Osaka".parse().unwrap(), Default::default(), alloc);
        Setup { genesis: Arc::new(genesis), sync_loop_interval_ms: 0 }
    }
}

/// Each fork that a client is told of, with its activation if it has one. A client refuses a DAO
/// block that follows an active Tangerine Whistle.
fn forks(network: Network) -> impl Iterator<Item = (Fork, Option<u64>)> {
    let has_no_dao_block = network.last.includes(Fork::TangerineWhistle);
    let told = Fork::ALL.iter().filter(move |&&fork| !(fork == Fork::Dao && has_no_dao_block));
    told.map(move |&fork| (fork, network.activation(fork)))
}

/// A fork without an entry of its own in the table gets variables only if it changes something.
fn blobs_for_hive(genesis: &Genesis, fork: Fork) -> Option<Blobs> {
    let inherited = fork.lineage().nth(1).and_then(|earlier| genesis.config.blobs(earlier));
    let blobs = genesis.config.blobs(fork);
    blobs.filter(|_| fork.own_blobs().is_some() || blobs != inherited)
}

fn terminal_difficulty(network: Network) -> u64 {
    if network.is_pre_merge() { UNREACHABLE_DIFFICULTY } else { 0 }
}

fn fork_variables(genesis: &Genesis) -> Vec<(String, u64)> {
    let network = genesis.network;
    let mut variables = vec![("TERMINAL_TOTAL_DIFFICULTY".into(), terminal_difficulty(network))];
    for (fork, activation) in forks(network) {
        match (fork.switch(), activation) {
            (Switch::Block { hive, .. }, at) => {
                variables.push((format!("FORK_{hive}"), at.unwrap_or(DISTANT_BLOCK)))
            }
            (Switch::Merge, Some(at)) => variables.push(("FORK_MERGE".into(), at)),
            // Without a merge block, reth and nethermind take every header as post-merge.
            (Switch::Merge, None) => {
                variables.extend([
                    ("MERGE_BLOCK_ID".into(), UNREACHABLE_MERGE_BLOCK),
                    ("SKIP_POW".into(), 1),
                ]);
            }
            (Switch::Time, Some(at)) => {
                let name = fork.client_name().to_uppercase();
                variables.push((format!("{name}_TIMESTAMP"), at));
                variables.extend(blobs_for_hive(genesis, fork).iter().flat_map(|blobs| {
                    [
                        ("TARGET", blobs.target),
                        ("MAX", blobs.max),
                        ("BASE_FEE_UPDATE_FRACTION", blobs.update_fraction),
                    ]
                    .map(|(key, value)| (format!("{name}_BLOB_{key}"), value))
                }));
            }
            (Switch::Time, None) | (Switch::Always, _) => {}
        }
    }
    variables
}

fn geth_config(genesis: &Genesis) -> Value {
    let network = genesis.network;
    let mut config = json!({
        "chainId": network.chain_id,
        "ethash": {},
        "daoForkSupport": true,
        "terminalTotalDifficulty": terminal_difficulty(network),
        "terminalTotalDifficultyPassed": true,
        "depositContractAddress": DEPOSIT_CONTRACT,
    });
    let accounts = genesis.config.zero_nonce_storage_accounts();
    if !accounts.is_empty() {
        config["zeroNonceStorageAccounts"] = json!(accounts);
    }
    let mut blob_schedule = Map::new();
    for (fork, activation) in forks(network) {
        match (fork.switch(), activation) {
            (Switch::Block { geth, .. }, at) => {
                geth.iter().for_each(|key| config[key] = at.unwrap_or(DISTANT_BLOCK).into());
            }
            (Switch::Time, Some(at)) => {
                let name = fork.client_name().to_lowercase();
                config[format!("{name}Time")] = at.into();
                blob_schedule.extend(genesis.config.blobs(fork).map(|blobs| {
                    (name, json!({"target": blobs.target, "max": blobs.max, "baseFeeUpdateFraction": blobs.update_fraction}))
                }));
            }
            _ => {}
        }
    }
    if !blob_schedule.is_empty() {
        config["blobSchedule"] = blob_schedule.into();
    }
    config
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{corpus::fixture::alloc::Alloc, eth::header::Header};

    fn setup(network: &str, sync_loop_interval_ms: u64) -> Setup {
        let alloc = Alloc::from([Default::default()]);
        let genesis = Genesis::new(network.parse().unwrap(), Header::default(), alloc.into());
        Setup { genesis: Arc::new(genesis), sync_loop_interval_ms }
    }

    fn assert_variables(setup: &Setup, expected: &[(&str, Option<&str>)]) {
        let environment = setup.environment();
        for (name, value) in expected {
            assert_eq!(
                environment.get(&format!("HIVE_{name}")).map(String::as_str),
                *value,
                "{name}"
            );
        }
    }

    #[test]
    fn a_transition_sets_its_last_fork_late() {
        assert_variables(
            &setup("BPO2ToAmsterdamAtTime15k", 10),
            &[
                ("FORK", Some("BPO2ToAmsterdamAtTime15k")),
                ("FORK_LONDON", Some("0")),
                ("FORK_MERGE", Some("0")),
                ("TERMINAL_TOTAL_DIFFICULTY", Some("0")),
                ("BPO2_TIMESTAMP", Some("0")),
                ("BPO2_BLOB_MAX", Some("21")),
                ("BPO3_TIMESTAMP", None),
                ("AMSTERDAM_TIMESTAMP", Some("15000")),
                ("AMSTERDAM_BLOB_MAX", None),
                ("FORK_DAO_BLOCK", None),
                ("SKIP_POW", None),
                ("SYNC_LOOP_INTERVAL_MS", Some("10")),
            ],
        );
    }

    #[test]
    fn before_the_merge_later_forks_are_distant() {
        assert_variables(
            &setup("Homestead", 0),
            &[
                ("FORK_HOMESTEAD", Some("0")),
                ("FORK_TANGERINE", Some("2000")),
                ("FORK_DAO_BLOCK", Some("2000")),
                ("FORK_MERGE", None),
                ("TERMINAL_TOTAL_DIFFICULTY", Some("9223372036854775807")),
                ("MERGE_BLOCK_ID", Some("1000000000")),
                ("SKIP_POW", Some("1")),
                ("SYNC_LOOP_INTERVAL_MS", None),
            ],
        );
        assert_variables(&setup("BerlinToLondonAt5", 0), &[("FORK_LONDON", Some("5"))]);
    }

    #[test]
    fn the_dao_fork_has_its_block() {
        let expected = [("FORK_DAO_BLOCK", Some("5")), ("FORK_TANGERINE", Some("2000"))];
        assert_variables(&setup("HomesteadToDaoAt5", 0), &expected);
        assert_variables(&setup("HomesteadToEIP150At5", 0), &[("FORK_DAO_BLOCK", None)]);
    }

    #[test]
    fn a_blob_scenario_takes_the_next_slot_and_the_fixtures_values() {
        let name = "AmsterdamToBPODecreaseAtTime15k";
        let expected = [("BPO3_TIMESTAMP", Some("15000")), ("BPO3_BLOB_TARGET", Some("9"))];
        assert_variables(&setup(name, 0), &expected);

        let account = format!("0x{}", "aB".repeat(20));
        let config = json!({"chainid": "0x07", "zeroNonceStorageAccounts": [account], "blobSchedule": {
            "AmsterdamBPODecrease": {"target": "0x05", "max": "0x08", "baseFeeUpdateFraction": "0x0100"},
            "BPO2": {"target": "0x0a", "max": "0x0b"},
        }});
        let genesis = Genesis::new(name.parse().unwrap(), Header::default(), Default::default());
        let genesis = Arc::new(genesis.with_config(serde_json::from_value(config).unwrap()));
        let setup = Setup { genesis, ..setup(name, 0) };
        assert_variables(
            &setup,
            &[
                ("CHAIN_ID", Some("7")),
                ("NETWORK_ID", Some("7")),
                ("BPO2_BLOB_MAX", Some("11")),
                ("BPO2_BLOB_BASE_FEE_UPDATE_FRACTION", Some("11684671")),
                ("AMSTERDAM_BLOB_MAX", None),
                ("BPO3_BLOB_TARGET", Some("5")),
                ("BPO3_BLOB_BASE_FEE_UPDATE_FRACTION", Some("256")),
                ("ZERO_NONCE_STORAGE_ACCOUNTS", Some(&account.to_lowercase())),
            ],
        );
    }

    #[test]
    fn only_geths_genesis_has_a_config() {
        let setup = setup("CancunToPragueAtTime15k", 0);
        let hive: Value = serde_json::from_slice(&setup.hive_genesis().unwrap()).unwrap();
        assert!(hive.get("config").is_none());
        assert_eq!(hive["alloc"]["0".repeat(40)]["nonce"], "0x00");
        assert_eq!(hive["hash"], json!(setup.genesis.block.hash));
        let geth: Value =
            serde_json::from_slice(&setup.write_geth_genesis(&[], Vec::new()).unwrap()).unwrap();
        assert_eq!(geth["config"]["pragueTime"], 15000);
        assert_eq!(geth["config"]["blobSchedule"]["prague"]["max"], 9);
    }
}
