//! The check of a client's block 0.

use alloy_primitives::U256;
use serde_json::{Value, json};

use super::failure::{Cause, Failure};
use crate::corpus::fixture::genesis::Genesis;
use crate::util::text::Excerpt;

/// Header keys that JSON-RPC names otherwise than fixtures do.
const RPC_NAMES: [(&str, &str); 5] = [
    ("uncleHash", "sha3Uncles"),
    ("coinbase", "miner"),
    ("transactionsTrie", "transactionsRoot"),
    ("receiptTrie", "receiptsRoot"),
    ("bloom", "logsBloom"),
];
/// Keys of a block answer that are no header fields.
const NOT_IN_HEADER: [&str; 6] =
    ["hash", "size", "totalDifficulty", "transactions", "uncles", "withdrawals"];

/// Compares the answer to `eth_getBlockByNumber(0)` with the genesis, and names what differs.
pub fn check(genesis: &Genesis, block: &Value) -> Result<(), Failure> {
    let expected_hash = json!(genesis.block.hash);
    if same(&block["hash"], &expected_hash) {
        return Ok(());
    }
    let rpc_name = |key: &String| {
        RPC_NAMES
            .iter()
            .find(|(ours, _)| ours == key)
            .map_or(key.clone(), |(_, theirs)| (*theirs).into())
    };
    let header = json!(genesis.header);
    let expected: Value = header
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| (rpc_name(key), value.clone()))
        .collect();
    let keys: std::collections::BTreeSet<_> = [&expected, block]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|fields| fields.keys())
        .collect();
    let show = |value: &Value| value.as_str().unwrap_or("none").to_owned();
    let differences: Vec<_> = keys
        .into_iter()
        .filter(|key| !NOT_IN_HEADER.contains(&key.as_str()) && !same(&expected[key], &block[key]))
        .map(|key| format!("{key}: expected {}, got {}", show(&expected[key]), show(&block[key])))
        .collect();
    let differences = if differences.is_empty() {
        "no field of its answer differs".into()
    } else {
        differences.join("; ")
    };
    let got = format!("{}; {differences}", show(&block["hash"]));
    Err(Failure::new(
        Cause::WrongGenesis,
        format!(
            "Genesis mismatch: expected the hash {}, the client has {}",
            genesis.block.hash,
            Excerpt::of(got)
        ),
    ))
}

/// Padding and letter case do not make two values differ.
fn same(a: &Value, b: &Value) -> bool {
    match (a.as_str(), b.as_str()) {
        (Some(a), Some(b)) => {
            a.eq_ignore_ascii_case(b) || a.parse::<U256>().is_ok_and(|a| b.parse() == Ok(a))
        }
        (a, b) => a == b,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eth::header::Header;

    #[test]
    fn only_real_differences_are_named() {
        let genesis = Genesis::new(
            "Osaka".parse().unwrap(),
            Header { gas_limit: 7.into(), ..Header::default() },
            Default::default(),
        );
        let mut block = json!(genesis.sealed_header());
        assert_eq!(check(&genesis, &block), Ok(()));
        for (ours, theirs) in RPC_NAMES {
            block[theirs] = block.as_object_mut().unwrap().remove(ours).unwrap();
        }
        for (key, value) in [
            ("hash", "0x01"),
            ("gasLimit", "0x7"),
            ("timestamp", "0x5"),
            ("slotNumber", "0x0"),
            ("size", "0x9"),
        ] {
            block[key] = value.into();
        }
        let message = check(&genesis, &block).unwrap_err().message;
        let hash = genesis.block.hash;
        assert_eq!(
            message,
            format!(
                "Genesis mismatch: expected the hash {hash}, the client has 0x01; slotNumber: expected none, got 0x0; timestamp: expected 0x00, got 0x5"
            )
        );
        assert!(check(&genesis, &Value::Null).is_err());
    }
}
