//! Real geth as the backend. It is called over IPC, and reached through a relay over devp2p.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use secp256k1::PublicKey;
use serde_json::{Value, json};
use std::{fs, path::PathBuf, sync::Arc, time::Duration};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    process::Command,
};
use wirex::eth::devp2p::enode::Enode;
use wirex::util::random;

use crate::{
    call::{Answer, Call, Request, error},
    fault::{Fault, Faults},
    front::Backend,
    relay, serving, variable,
};

const CONFIG: &str = "[Node]\nDataDir = \"\"\n[Node.P2P]\nListenAddr = \"127.0.0.1:0\"";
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

pub struct Geth {
    key: PublicKey,
}

impl Geth {
    /// geth stays in this process group, which WireX ends as a whole.
    pub async fn start(faults: Arc<Faults>) -> Result<Geth> {
        let mut genesis: Value =
            serde_json::from_slice(&fs::read(variable::<PathBuf>("WIREX_GENESIS")?)?)?;
        if faults.has(Fault::WrongGenesis) {
            genesis["timestamp"] = json!("0x1");
        }
        let secret: String = variable("WIREX_JWT_FILE")?;
        std::env::set_current_dir(variable::<PathBuf>("WIREX_DATADIR")?)?;
        fs::write("genesis.json", genesis.to_string())?;
        fs::write("geth.toml", CONFIG)?;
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
        let info = forward("admin_nodeInfo", "[]").await?;
        let enode: Enode = info["result"]["enode"].to_string().parse()?;
        if serving::FAULTS.iter().any(|&fault| faults.has(fault)) {
            let key = random::key()?;
            tokio::spawn(serving::serve(enode, key, faults));
            return Ok(Geth { key: key.public_key() });
        }
        tokio::spawn(relay::serve(enode.port, faults));
        Ok(Geth { key: enode.key })
    }
}

async fn forward(method: &str, params: &str) -> Result<Value> {
    let mut stream = UnixStream::connect(SOCKET).await?;
    let request = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
    stream.write_all(request.as_bytes()).await?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).await?;
    Ok(serde_json::from_str(&line)?)
}

#[async_trait]
impl Backend for Geth {
    fn key(&self) -> PublicKey {
        self.key
    }

    async fn answer(&self, request: &Request<'_>, _: &Call) -> Answer {
        match forward(request.method, request.params.get()).await {
            Ok(mut reply) if reply["error"].is_null() => Ok(reply["result"].take()),
            Ok(mut reply) => Err(reply["error"].take()),
            Err(why) => error(-32603, &format!("the proxy lost geth: {why}")),
        }
    }
}
