//! The transition tool, which executes blocks for us over the standard `t8n` interface.

use alloy_primitives::{B256, Bytes, Log, U64};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
    time::Duration,
};

use super::{
    process::{self, Limits},
    scalar::{DAO_NETWORK, ETHER},
};
use crate::corpus::fixture::alloc::Alloc;
use crate::eth::{
    fork::{Feature, Fork},
    header::Quantity,
};

const LIMITS: Limits = Limits { time: Duration::from_secs(60), output_bytes: 64 << 20 };
const STREAMS: [&str; 6] = [
    "--input.alloc=stdin",
    "--input.env=stdin",
    "--input.txs=stdin",
    "--output.result=stdout",
    "--output.alloc=stdout",
    "--output.body=stdout",
];

pub struct Tool {
    program: PathBuf,
    pub version: String,
    geth: OnceLock<Option<PathBuf>>,
}

#[derive(Serialize)]
pub struct Input<'a> {
    pub alloc: &'a Alloc,
    pub env: Value,
    pub txs: Vec<&'a Value>,
}

#[derive(Deserialize)]
pub struct Output {
    pub alloc: Alloc,
    pub result: Execution,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
    pub state_root: B256,
    pub tx_root: B256,
    pub receipts_root: B256,
    pub logs_bloom: Bytes,
    pub gas_used: Quantity,
    pub receipts: Option<Vec<Receipt>>,
    pub rejected: Option<Vec<Rejection>>,
    pub current_difficulty: Option<Quantity>,
    pub current_base_fee: Option<Quantity>,
    pub current_excess_blob_gas: Option<Quantity>,
    pub blob_gas_used: Option<Quantity>,
    pub requests: Option<Vec<Bytes>>,
    pub block_access_list: Option<Bytes>,
}

/// What became of a transaction, from the tool or from geth.
#[derive(Debug, Deserialize)]
pub struct Receipt {
    pub status: Option<U64>,
    pub logs: Option<Vec<Log>>,
}

/// A transaction that no valid block can hold.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{error}")]
pub struct Rejection {
    pub index: usize,
    pub error: String,
}

impl Tool {
    /// Asks the program for its version, which also shows that it runs.
    pub fn find(program: &Path) -> Result<Tool> {
        let context = || {
            format!(
                "cannot run the transition tool `{}` (put geth's `evm` on PATH, or pass --t8n)",
                program.display()
            )
        };
        let version = version_of(program).with_context(context)?;
        Ok(Tool { program: program.into(), version, geth: OnceLock::new() })
    }

    /// The geth of the same release as the tool, beside it or on `PATH`. It makes the same blocks.
    pub fn geth(&self) -> Option<&Path> {
        let find = || {
            let wanted = format!("geth{}", self.version.strip_prefix("evm")?);
            let beside = which::which(&self.program).ok().map(|tool| tool.with_file_name("geth"));
            let mut candidates = beside.into_iter().chain(which::which("geth").ok());
            candidates.find(|geth| version_of(geth).is_ok_and(|version| version == wanted))
        };
        self.geth.get_or_init(find).as_deref()
    }

    /// Executes one block. A transaction that the tool leaves out is a [`Rejection`] error.
    pub fn run(&self, fork: Fork, chain_id: u64, input: &Input) -> Result<Output> {
        let mut command = Command::new(&self.program);
        command.arg("t8n").args(STREAMS).args([
            format!("--state.fork={}", tool_name(fork)),
            format!("--state.chainid={chain_id}"),
            format!("--state.reward={}", block_reward(fork).map_or(-1, i128::from)),
        ]);
        let failed = || format!("the transition tool `{}` failed", self.program.display());
        let json =
            process::run(&mut command, &serde_json::to_vec(input)?, LIMITS).with_context(failed)?;
        let mut output: Output = serde_json::from_slice(&json)
            .context("its output is not a t8n result")
            .with_context(failed)?;
        if let Some(rejection) = output.result.rejected.take().into_iter().flatten().next() {
            return Err(rejection.into());
        }
        let result = &output.result;
        for (feature, key, present) in [
            (Feature::BaseFee, "currentBaseFee", result.current_base_fee.is_some()),
            (Feature::BlobGas, "currentExcessBlobGas", result.current_excess_blob_gas.is_some()),
            (Feature::BlobGas, "blobGasUsed", result.blob_gas_used.is_some()),
            (Feature::Requests, "requests", result.requests.is_some()),
            (Feature::BlockAccessLists, "blockAccessList", result.block_access_list.is_some()),
        ] {
            ensure!(present || !fork.has(feature), "{}: its result has no `{key}`", failed());
        }
        Ok(output)
    }
}

fn version_of(program: &Path) -> Result<String> {
    let said = process::run(Command::new(program).arg("--version"), &[], LIMITS)?;
    let said = String::from_utf8_lossy(&said);
    Ok(format!("{:.200}", said.lines().next().context("it printed no version")?.trim()))
}

/// Tools know two forks only by their EIPs, one only by its transition, and no blob scenario.
fn tool_name(fork: Fork) -> &'static str {
    match fork {
        Fork::TangerineWhistle => "EIP150",
        Fork::SpuriousDragon => "EIP158",
        Fork::Dao => DAO_NETWORK,
        fork => fork.rules().name(),
    }
}

fn block_reward(fork: Fork) -> Option<u64> {
    let cuts = [(Fork::Paris, None), (Fork::Constantinople, Some(2)), (Fork::Byzantium, Some(3))];
    let latest = cuts.into_iter().find(|&(since, _)| fork.includes(since));
    latest.map_or(Some(5), |(_, ether)| ether).map(|ether| ether * ETHER)
}
