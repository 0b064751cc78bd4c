//! Hive client images, run straight on Docker.

mod container;
mod containers;
mod engine;
mod leftovers;
mod network;
pub mod owner;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use bollard::{Docker, query_parameters::InspectImageOptions};

use super::{Client, Instance, Launcher};
use crate::client::setup::Setup;
use container::Container;
use containers::Containers;
pub use engine::Engine;
pub use leftovers::clean_on;
use network::Networks;

/// Marks a container as part of the run with this ID.
pub const RUN_LABEL: &str = "wirex.run";
/// The process of that run, as an [`owner::Owner`] in JSON.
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
    networks: Networks,
    /// The image's entry point, with its arguments.
    command: Vec<String>,
    client: Client,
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
        let config = found.config.unwrap_or_default();
        let command: Vec<_> =
            [config.entrypoint, config.cmd].into_iter().flatten().flatten().collect();
        ensure!(
            !command.is_empty(),
            "the image {image} has no entry point, so it is no Hive client"
        );
        Ok(ImageLauncher {
            command,
            containers: Containers::new(engine, &build)?,
            networks: Networks::default(),
            client: Client { name: name.to_owned(), build },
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
        Ok(Box::new(
            Container::start(&self.containers, &self.networks, &self.command, setup).await?,
        ))
    }

    async fn shutdown(&self) -> Result<()> {
        self.containers.remove_all().await
    }
}
