//! Where clients come from. The runner sees only [`Launcher`] and [`Instance`].

pub mod docker;
pub mod hive;
pub mod local;
mod log;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use std::net::IpAddr;

use crate::client::setup::Setup;
pub use log::MAX_LOG_BYTES;

/// A client that a launcher offers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Client {
    /// The name in test names.
    pub name: String,
    /// What identifies the build before it runs: Hive's version, an image ID, a command.
    pub build: String,
}

/// How to reach a started client.
#[derive(Debug, Clone)]
pub struct Address {
    pub ip: IpAddr,
    pub rpc_port: u16,
    pub engine_port: u16,
    pub jwt_secret: [u8; 32],
}

impl Address {
    /// The ports and secret that Hive's client images use.
    pub fn of_container(ip: IpAddr) -> Address {
        Address {
            ip,
            rpc_port: 8545,
            engine_port: 8551,
            jwt_secret: *b"secretsecretsecretsecretsecretse",
        }
    }
}

/// A source of clients.
#[async_trait]
pub trait Launcher: Send + Sync {
    fn clients(&self) -> Vec<Client>;

    /// Starts a client. Its ports may open later; the caller waits for them.
    async fn start(&self, client: &str, setup: &Setup) -> Result<Box<dyn Instance>>;

    /// Fails if this machine cannot run clients, so that no client is blamed for it.
    fn check_machine(&self) -> Result<()> {
        Ok(())
    }

    /// Removes whatever is left, also of starts and instances that were dropped.
    async fn shutdown(&self) -> Result<()>;
}

/// One started client.
#[async_trait]
pub trait Instance: Send + Sync {
    fn address(&self) -> &Address;

    /// The container or process ID.
    fn id(&self) -> &str;

    /// Asks for the enode from inside, for a client that does not give it to the simulator.
    async fn enode(&self) -> Result<String> {
        bail!("the client must answer admin_nodeInfo on its RPC port")
    }

    /// Ends when the client has, and says how. Never ends where that cannot be seen.
    async fn exited(&self) -> String {
        std::future::pending().await
    }

    /// Forgets the log so far, as a new test begins.
    fn reset_log(&self) {}

    /// The log since the reset, where the simulator can read it. Of a log that is longer than
    /// [`MAX_LOG_BYTES`], both ends.
    async fn log(&self) -> Option<Vec<u8>> {
        None
    }

    async fn stop(self: Box<Self>) -> Result<()>;
}
