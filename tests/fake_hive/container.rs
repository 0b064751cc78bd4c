//! Real geth in the place of a Hive client container, on a loopback address of its own.

use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    fs::{self, File},
    net::{Ipv4Addr, TcpListener, UdpSocket},
    process::{Child, Command},
};
use tempfile::TempDir;

const P2P_PORT: u16 = 30303;
/// Of the private key 1.
const NODE_ID: &str = "79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798\
                       483ada7726a3c4655da4fbfc0e1108a8fd17b448a68554199c47d08ffb10d4b8";

pub type Environment = BTreeMap<String, String>;

pub struct Container {
    pub client: String,
    pub ip: Ipv4Addr,
    pub is_running: bool,
    geth: Child,
    folder: TempDir,
    _claim: UdpSocket,
}

impl Container {
    pub fn start(client: &str, env: &Environment, mut genesis: Value, apis: &str) -> Container {
        let (claim, ip) = claim_address();
        let folder = TempDir::new().unwrap();
        let write = |name, text: String| fs::write(folder.path().join(name), text).unwrap();
        assert!(genesis.get("config").is_none(), "the wrapper makes the configuration");
        genesis["config"] = chain_config(env);
        write("genesis.json", genesis.to_string());
        write("jwt", alloy_primitives::hex::encode("secretsecretsecretsecretsecretse"));
        write(
            "geth.toml",
            format!("[Node]\nDataDir = \"\"\n[Node.P2P]\nListenAddr = \"{ip}:{P2P_PORT}\"\n"),
        );
        let flags = format!(
            "--config=geth.toml --override.genesis=genesis.json --keystore=keys --networkid={} \
             --syncmode={} --nodekeyhex={:064x} --nodiscover --bootnodes= --nat=none --ipcdisable \
             --http --http.addr={ip} --http.api={apis} --authrpc.addr={ip} --authrpc.jwtsecret=jwt \
             --cache=64 --history.logs.disable --log.format=json",
            env["HIVE_NETWORK_ID"], env["HIVE_NODETYPE"], 1
        );
        let geth = Command::new(which::which("geth").expect("geth must be on PATH"))
            .args(flags.split(' '))
            .current_dir(folder.path())
            .env_clear()
            .env("HOME", folder.path())
            .stderr(File::create(folder.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        Container { client: client.into(), ip, is_running: true, geth, folder, _claim: claim }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join("log")).unwrap()).into()
    }

    /// As a client gives it, with an address that is not the container's.
    pub fn enode() -> String {
        format!("enode://{NODE_ID}@127.0.0.1:{P2P_PORT}?discport=0\n")
    }

    pub fn has_exited(&mut self) -> bool {
        self.geth.try_wait().unwrap().is_some()
    }

    pub fn stop(&mut self) {
        let _ = self.geth.kill();
        let _ = self.geth.wait();
        self.is_running = false;
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.stop();
    }
}

/// The socket keeps other tests from choosing the same address.
fn claim_address() -> (UdpSocket, Ipv4Addr) {
    let claim = |_| {
        let [_, b, c, d] = getrandom::u32().unwrap().to_be_bytes().map(|byte| byte % 250 + 1);
        let ip = Ipv4Addr::new(127, b, c, d);
        // A node that listens on every address must not be taken for the container.
        let is_free = [8545, 8551, P2P_PORT].map(|port| TcpListener::bind((ip, port)).is_ok());
        Some((UdpSocket::bind((ip, 8545)).ok().filter(|_| is_free == [true; 3])?, ip))
    };
    (0..10).find_map(claim).expect("something listens on port 8545, 8551 or 30303 of every address")
}

/// What a client's wrapper does: the configuration comes from the variables alone.
fn chain_config(env: &Environment) -> Value {
    let number = |name: &str| env.get(&format!("HIVE_{name}")).map(|it| it.parse::<u64>().unwrap());
    let mut config = json!({
        "chainId": number("CHAIN_ID"),
        "ethash": {},
        "terminalTotalDifficulty": number("TERMINAL_TOTAL_DIFFICULTY"),
        "depositContractAddress": "0x00000000219ab540356cBB839Cbe05303d7705Fa",
        "blobSchedule": {},
    });
    for (key, fork) in [("eip150", "TANGERINE"), ("eip155", "SPURIOUS"), ("eip158", "SPURIOUS")] {
        config[format!("{key}Block")] = json!(number(&format!("FORK_{fork}")));
    }
    for fork in "homestead byzantium constantinople petersburg istanbul berlin london".split(' ') {
        config[format!("{fork}Block")] = json!(number(&format!("FORK_{}", fork.to_uppercase())));
    }
    let mut blobs = None;
    for fork in "shanghai cancun prague osaka bpo1 bpo2 amsterdam".split(' ') {
        let of_fork = |name| number(&format!("{}_{name}", fork.to_uppercase()));
        let Some(time) = of_fork("TIMESTAMP") else { continue };
        config[format!("{fork}Time")] = time.into();
        if let Some(target) = of_fork("BLOB_TARGET") {
            let (max, fraction) = (of_fork("BLOB_MAX"), of_fork("BLOB_BASE_FEE_UPDATE_FRACTION"));
            blobs = Some(json!({"target": target, "max": max, "baseFeeUpdateFraction": fraction}));
        }
        if let Some(blobs) = &blobs {
            config["blobSchedule"][fork] = blobs.clone();
        }
    }
    config
}
