//! Hive client images, run straight on Docker.

mod container;
mod engine;
mod leftovers;
pub mod owner;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use bollard::{Docker, query_parameters::InspectImageOptions};
use futures_util::future::join_all;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Client, Instance, Launcher};
use crate::client::setup::Setup;
use crate::util::random;
use container::{Container, Containers};
pub use engine::Engine;
pub use leftovers::clean_on;
use owner::Owner;

/// Marks a container as a client of the run with this ID.
pub const RUN_LABEL: &str = "wirex.run";
/// The process of that run, as an [`Owner`] in JSON.
pub const OWNER_LABEL: &str = "wirex.owner";

/// A launcher of the Hive client image `image`, on the engine that the `docker` command would use.
pub async fn launcher(image: &str) -> Result<ImageLauncher> {
    ImageLauncher::new(Engine::connect(Docker::connect_with_defaults()).await?, image).await
}

/// Lists, and with `force` removes, the client containers that dead runs left.
pub async fn clean(force: bool, out: &mut dyn std::io::Write) -> Result<()> {
    clean_on(&Engine::connect(Docker::connect_with_defaults()).await?, force, out).await
}

pub struct ImageLauncher {
    containers: Containers,
    client: Client,
    run: String,
    owner: String,
    started: AtomicU64,
}

impl ImageLauncher {
    pub async fn new(engine: Engine, image: &str) -> Result<ImageLauncher> {
        let found = match engine
            .ask(|docker| docker.inspect_image(image, None::<InspectImageOptions>))
            .await
        {
            Err(error) if engine::status(&error) == Some(404) => bail!(
                "Docker has no image {image}. WireX neither pulls nor builds one; Hive builds \
                 hive/clients/<client>:latest whenever it runs with that client"
            ),
            result => result.with_context(|| format!("cannot inspect the image {image}"))?,
        };
        // Containers are made from the ID, so that a rebuild during the run changes nothing.
        let build = found.id.context("Docker gave no ID for the image")?;
        let is_id = build.trim_start_matches("sha256:").starts_with(image) || build == image;
        let tag = found.repo_tags.iter().flatten().next().filter(|_| is_id);
        let name = client_name(tag.map_or(image, String::as_str));
        Ok(ImageLauncher {
            containers: Containers::new(engine),
            client: Client { name: name.to_owned(), build },
            run: format!("{:016x}", u64::from_ne_bytes(random::bytes()?)),
            owner: serde_json::to_string(&Owner::this_process()?)?,
            started: AtomicU64::new(0),
        })
    }

    /// Replaces the client's name, which comes from the image.
    pub fn renamed(mut self, name: impl FnOnce(&str) -> String) -> ImageLauncher {
        self.client.name = name(&self.client.name);
        self
    }
}

/// The last part of an image's repository.
fn client_name(image: &str) -> &str {
    let last = image.rsplit_once('/').map_or(image, |(_, last)| last);
    last.split([':', '@']).next().unwrap_or(last)
}

fn name_prefix(run: &str) -> String {
    format!("wirex-{run}-")
}

#[async_trait]
impl Launcher for ImageLauncher {
    fn clients(&self) -> Vec<Client> {
        vec![self.client.clone()]
    }

    async fn start(&self, _client: &str, setup: &Setup) -> Result<Box<dyn Instance>> {
        let mut environment = setup.environment();
        // Hive's default. Some wrappers fail without a level.
        environment.insert("HIVE_LOGLEVEL".into(), "3".into());
        let labels = [(RUN_LABEL, &self.run), (OWNER_LABEL, &self.owner)];
        let config = bollard::models::ContainerCreateBody {
            image: Some(self.client.build.clone()),
            env: Some(environment.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            labels: Some(labels.map(|(label, value)| (label.to_owned(), value.clone())).into()),
            ..Default::default()
        };
        let number = self.started.fetch_add(1, Ordering::Relaxed);
        let name = format!("{}{number}", name_prefix(&self.run));
        let created = self.containers.create(name, config).await?;
        Ok(Box::new(Container::start(created, setup).await?))
    }

    async fn shutdown(&self) -> Result<()> {
        let (engine, _quiet) = self.containers.settled().await;
        let left = engine.list(Some(format!("{RUN_LABEL}={}", self.run))).await?;
        let removals = left.iter().flat_map(|container| &container.id).map(|id| engine.remove(id));
        join_all(removals).await.into_iter().collect()
    }
}
