//! The containers of one run: how they are named, and that none is left.

use anyhow::{Context, Result};
use bollard::{models::ContainerCreateBody, query_parameters::CreateContainerOptions};
use futures_util::future::join_all;
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};
use tokio::sync::RwLock;

use super::{OWNER_LABEL, RUN_LABEL, engine::Engine, name_prefix, owner::Owner};
use crate::util::random;

/// Creates and removes containers in tasks of their own. Docker carries a call out even when its
/// caller is gone, so a shutdown must be able to wait for those calls.
#[derive(Clone)]
pub struct Containers {
    engine: Engine,
    image: String,
    run: String,
    owner: String,
    created: Arc<AtomicU64>,
    /// Read-locked by each call under way.
    calls: Arc<RwLock<()>>,
}

impl Containers {
    pub fn new(engine: Engine, image: &str) -> Result<Containers> {
        Ok(Containers {
            engine,
            image: image.into(),
            run: format!("{:016x}", u64::from_ne_bytes(random::bytes()?)),
            owner: serde_json::to_string(&Owner::this_process()?)?,
            created: Arc::default(),
            calls: Arc::default(),
        })
    }

    /// Adds the image and the labels to `config`. `kind` goes into the container's name.
    pub async fn create(&self, kind: &str, mut config: ContainerCreateBody) -> Result<Created> {
        let labels = [(RUN_LABEL, &self.run), (OWNER_LABEL, &self.owner)];
        config.labels = Some(labels.map(|(label, value)| (label.to_owned(), value.clone())).into());
        config.image = Some(self.image.clone());
        let number = self.created.fetch_add(1, Ordering::Relaxed);
        let name = format!("{}{kind}-{number}", name_prefix(&self.run));
        let (containers, call) = (self.clone(), self.calls.clone().read_owned().await);
        let create = tokio::spawn(async move {
            let _call = call;
            let options = CreateContainerOptions { name: Some(name), ..Default::default() };
            let created =
                containers.engine.ask(|docker| docker.create_container(Some(options), config));
            let id = created.await.context("cannot create the container")?.id;
            Ok(Created { containers, id, removed: false })
        });
        create.await?
    }

    /// Waits for the calls under way, holds new ones back, and removes what is left.
    pub async fn remove_all(&self) -> Result<()> {
        let _quiet = self.calls.write().await;
        let left = self.engine.list(Some(format!("{RUN_LABEL}={}", self.run))).await?;
        let ids = left.iter().flat_map(|container| &container.id);
        join_all(ids.map(|id| self.engine.remove(id))).await.into_iter().collect()
    }
}

/// A container that is removed when this is dropped.
pub struct Created {
    containers: Containers,
    id: String,
    removed: bool,
}

impl Created {
    pub fn engine(&self) -> &Engine {
        &self.containers.engine
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub async fn start(&self) -> Result<()> {
        let start = self.engine().ask(|docker| docker.start_container(&self.id, None));
        start.await.map(drop).context("cannot start the container")
    }

    pub async fn remove(mut self) -> Result<()> {
        match self.begin_removal() {
            Some(removal) => removal.await?,
            None => Ok(()),
        }
    }

    /// `None` once a shutdown has begun, which finds the container by its label.
    fn begin_removal(&mut self) -> Option<tokio::task::JoinHandle<Result<()>>> {
        self.removed = true;
        let call = self.containers.calls.clone().try_read_owned().ok()?;
        let (engine, id) = (self.engine().clone(), self.id.clone());
        Some(tokio::runtime::Handle::try_current().ok()?.spawn(async move {
            let _call = call;
            engine.remove(&id).await
        }))
    }
}

impl Drop for Created {
    fn drop(&mut self) {
        if !self.removed {
            self.begin_removal();
        }
    }
}
