//! Real geth as the backend. It has the devp2p port to itself, and is called over IPC.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};
use std::{fs, path::PathBuf, time::Duration};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    process::Command,
};

use crate::{
    call::{Answer, Call, Request, error},
    fault::{Fault, Faults},
    front::Backend,
    variable,
};

const FLAGS: [&str; 11] = [
    "--config=geth.toml",
    "--override.genesis=genesis.json",
    "--keystore=.",
    "--syncmode=full",
    "--networkid=1",
    "--nodiscover",
    "--bootnodes=",
    "--nat=none",
    "--authrpc.port=0",
    "--cache=64",
    "--history.logs.disable",
];
/// Relative, since the whole path may be too long. geth puts a bare name into the temporary folder.
const SOCKET: &str = "ipc/geth";

pub struct Geth;

impl Geth {
    /// geth stays in this process group, which WireX ends as a whole.
    pub async fn start(faults: &Faults) -> Result<Geth> {
        let mut genesis: Value =
            serde_json::from_slice(&fs::read(variable::<PathBuf>("WIREX_GENESIS")?)?)?;
        if faults.has(Fault::WrongGenesis) {
            genesis["timestamp"] = json!("0x1");
        }
        let (port, secret): (u16, String) =
            (variable("WIREX_P2P_PORT")?, variable("WIREX_JWT_FILE")?);
        std::env::set_current_dir(variable::<PathBuf>("WIREX_DATADIR")?)?;
        fs::write("genesis.json", genesis.to_string())?;
        let config =
            format!("[Node]\nDataDir = \"\"\n[Node.P2P]\nListenAddr = \"127.0.0.1:{port}\"");
        fs::write("geth.toml", config)?;
        let mut geth = Command::new("geth")
            .args(FLAGS)
            .args(["--ipcpath", SOCKET, "--authrpc.jwtsecret", &secret])
            .env("GOGC", "400")
            .spawn()
            .context("cannot start geth from PATH")?;
        while UnixStream::connect(SOCKET).await.is_err() {
            ensure!(geth.try_wait()?.is_none(), "geth ended");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(Geth)
    }
}

async fn forward(Request { method, params, .. }: &Request<'_>) -> Result<Value> {
    let mut stream = UnixStream::connect(SOCKET).await?;
    let request = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
    stream.write_all(request.as_bytes()).await?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}

#[async_trait]
impl Backend for Geth {
    async fn answer(&self, request: &Request<'_>, _: &Call) -> Answer {
        match forward(request).await {
            Ok(mut reply) if reply["error"].is_null() => Ok(reply["result"].take()),
            Ok(mut reply) => Err(reply["error"].take()),
            Err(why) => error(-32603, &format!("the proxy lost geth: {why}")),
        }
    }
}
