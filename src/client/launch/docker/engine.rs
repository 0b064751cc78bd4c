//! Calls to the Docker engine, each with a deadline.

use anyhow::{Context, Result};
use bollard::{
    Docker,
    errors::Error,
    models::ContainerSummary,
    query_parameters::{ListContainersOptions, RemoveContainerOptions},
};
use std::time::Duration;

/// bollard's own timeout ends with a reply's headers.
const CALL_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Engine(pub(super) Docker);

impl Engine {
    /// Agrees on an API version; bollard's own is newer than most engines'.
    pub async fn connect(docker: Result<Docker, Error>) -> Result<Engine> {
        let negotiated = deadline(async { docker?.negotiate_version().await }).await;
        negotiated.map(Engine).context(
            "cannot reach Docker; check that it runs and that this user may use it, \
             or set DOCKER_HOST",
        )
    }

    pub(super) async fn ask<'a, T, F: Future<Output = Result<T, Error>>>(
        &'a self,
        call: impl FnOnce(&'a Docker) -> F,
    ) -> Result<T> {
        deadline(call(&self.0)).await
    }

    /// Containers in any state.
    pub(super) async fn list(&self, label: Option<String>) -> Result<Vec<ContainerSummary>> {
        let filters = label.map(|label| [("label".to_owned(), vec![label])].into());
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        let listed = self.ask(|docker| docker.list_containers(Some(options))).await;
        listed.context("cannot list Docker's containers")
    }

    /// Kills and removes a container, with the volumes that its image asked for.
    pub(super) async fn remove(&self, id: &str) -> Result<()> {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        match self.ask(|docker| docker.remove_container(id, Some(options))).await {
            // It is gone, or someone else is removing it.
            Err(error) if matches!(status(&error), Some(404 | 409)) => Ok(()),
            result => result.with_context(|| format!("cannot remove container {}", short(id))),
        }
    }
}

async fn deadline<T>(call: impl Future<Output = Result<T, Error>>) -> Result<T> {
    let answer = tokio::time::timeout(CALL_TIMEOUT, call).await;
    Ok(answer.with_context(|| format!("Docker gave no answer in {CALL_TIMEOUT:?}"))??)
}

/// The HTTP status with which the engine refused a call.
pub fn status(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref()? {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// A container ID as `docker ps` shows it.
pub fn short(id: &str) -> &str {
    id.get(..12).unwrap_or(id)
}
