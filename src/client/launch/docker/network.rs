//! Networks that one client after another joins. Making a network and removing it again is more
//! than half of what a container costs Docker.

use anyhow::{Context, Result};
use bollard::models::{ContainerCreateBody, HealthConfig};
use std::{
    net::IpAddr,
    sync::{Arc, Mutex},
};

use super::containers::{Containers, Created};
use crate::util::lock::lock;

/// The longest time that every `sleep` takes: 68 years.
const SLEEP: [&str; 2] = ["sleep", "2147483647"];

/// An address on the bridge network, held by a container that does nothing.
pub struct Network {
    holder: Created,
    pub ip: IpAddr,
}

impl Network {
    /// The `NetworkMode` of a container that joins it.
    pub fn mode(&self) -> String {
        format!("container:{}", self.holder.id())
    }
}

/// The networks that have no client.
#[derive(Clone, Default)]
pub struct Networks(Arc<Mutex<Vec<Network>>>);

impl Networks {
    pub async fn take(&self, containers: &Containers) -> Result<Network> {
        if let Some(free) = lock(&self.0).pop() {
            return Ok(free);
        }
        let entrypoint = Some(SLEEP.map(Into::into).into());
        // An image's health check would start a process every few seconds.
        let healthcheck =
            Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() });
        let config = ContainerCreateBody { entrypoint, healthcheck, ..Default::default() };
        let holder = containers.create("network", config).await?;
        holder.start().await?;
        let inspect = holder.engine().ask(|docker| docker.inspect_container(holder.id(), None));
        let settings = inspect.await.context("cannot inspect the container")?.network_settings;
        let networks = settings.and_then(|settings| settings.networks).unwrap_or_default();
        let ip = networks.into_values().find_map(|network| network.ip_address?.parse().ok());
        let ip = ip.context("the container has no IP address; it needs a bridge network")?;
        Ok(Network { holder, ip })
    }

    /// Its client must be gone, or the next one would answer in its place.
    pub fn give_back(&self, network: Network) {
        lock(&self.0).push(network);
    }
}
