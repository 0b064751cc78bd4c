//! Clients that Hive starts.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bytes::Bytes;
use reqwest::{
    Method,
    multipart::{Form, Part},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use std::{net::IpAddr, sync::Arc, time::Duration};

use super::{Address, Client, Instance, Launcher};
use crate::client::{
    hive::{
        api::{self, HiveError, Retries},
        suite::{Suite, TestId},
    },
    setup::Setup,
};
use crate::util::text::Excerpt;

/// Hive gives up on a start by itself, after `--client.checktimelimit`; teams set up to 5 minutes.
const START_TIMEOUT: Duration = Duration::from_secs(20 * 60);

#[derive(Deserialize)]
struct Offered {
    name: String,
    #[serde(default)]
    version: String,
    meta: Option<Meta>,
}

#[derive(Deserialize)]
struct Meta {
    roles: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Started {
    id: String,
    ip: IpAddr,
}

#[derive(Deserialize)]
struct Output {
    stdout: String,
}

/// Every `eth1` client that Hive offers.
pub async fn offered(api: &api::Api) -> Result<Vec<Client>> {
    let offered: Option<Vec<Offered>> =
        api::send_with_retries(|| api.request(Method::GET, &[&"clients"])).await?;
    let is_eth1 = |client: &Offered| {
        client.meta.iter().flat_map(|meta| &meta.roles).flatten().any(|role| role == "eth1")
    };
    let client = |client: Offered| Client {
        name: client.name,
        build: Excerpt::of(client.version).to_string(),
    };
    let clients: Vec<_> = offered.into_iter().flatten().filter(is_eth1).map(client).collect();
    ensure!(
        !clients.is_empty(),
        "Hive offers no client with the role eth1; name one with its --client or --client-file"
    );
    Ok(clients)
}

/// Starts clients under the suite's owner test.
pub struct HiveLauncher {
    suite: Arc<Suite>,
    clients: Vec<Client>,
}

impl HiveLauncher {
    pub fn new(suite: Arc<Suite>, clients: Vec<Client>) -> HiveLauncher {
        HiveLauncher { suite, clients }
    }
}

#[async_trait]
impl Launcher for HiveLauncher {
    fn clients(&self) -> Vec<Client> {
        self.clients.clone()
    }

    async fn start(&self, client: &str, setup: &Setup) -> Result<Box<dyn Instance>> {
        let owner = self.suite.owner().await?;
        let config = json!({"client": client, "environment": setup.environment()}).to_string();
        let genesis = Bytes::from(setup.hive_genesis()?);

        let mut retries = Retries::default();
        let Started { id, ip } = loop {
            // The field's name is the file's path, and Hive wants its slash as it is.
            let file = Part::stream_with_length(genesis.clone(), genesis.len() as u64)
                .file_name("genesis.json");
            let form = Form::new()
                .percent_encode_noop()
                .text("config", config.clone())
                .part("/genesis.json", file);
            match api::send(
                self.suite
                    .request(Method::POST, owner, &[&"node"])
                    .multipart(form)
                    .timeout(START_TIMEOUT),
            )
            .await
            {
                // A container whose start went unanswered goes when the owner ends.
                Err(lost @ HiveError::Lost(_)) => retries.after(lost).await?,
                started => break started?,
            }
        };
        Ok(Box::new(Container {
            suite: self.suite.clone(),
            owner,
            id,
            address: Address::of_container(ip),
        }))
    }

    async fn shutdown(&self) -> Result<()> {
        self.suite.remove_clients().await
    }
}

struct Container {
    suite: Arc<Suite>,
    owner: TestId,
    id: String,
    address: Address,
}

#[async_trait]
impl Instance for Container {
    fn address(&self) -> &Address {
        &self.address
    }

    fn id(&self) -> &str {
        &self.id
    }

    async fn enode(&self) -> Result<String> {
        let exec = self.suite.request(Method::POST, self.owner, &[&"node", &self.id, &"exec"]);
        let output: Output =
            api::send(exec.json(&json!({"command": ["enode.sh"]}))).await.context("enode.sh")?;
        Ok(output.stdout)
    }

    async fn stop(self: Box<Self>) -> Result<()> {
        api::send_with_retries::<IgnoredAny>(|| {
            self.suite.request(Method::DELETE, self.owner, &[&"node", &self.id])
        })
        .await?;
        Ok(())
    }
}
