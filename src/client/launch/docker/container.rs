//! One client container, from its creation to its removal.

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use bollard::{
    container::LogOutput,
    errors::Error,
    exec::{StartExecOptions, StartExecResults},
    models::{ContainerCreateBody, ExecConfig},
    query_parameters::{AttachContainerOptions, CreateContainerOptions, UploadToContainerOptions},
};
use futures_util::{Stream, StreamExt};
use std::{
    io::Cursor,
    net::IpAddr,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::sync::{RwLock, RwLockWriteGuard, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::engine::{Engine, short};
use crate::client::{
    launch::{Address, Instance, log::Log},
    setup::Setup,
};
use crate::util::lock::lock;

const ENODE_SCRIPT: &str = "/hive-bin/enode.sh";
const MAX_SCRIPT_OUTPUT: usize = 4096;
/// How long a container without an address is given to show that it has exited.
const EXIT_GRACE: Duration = Duration::from_secs(5);
const QUOTED_LOG_BYTES: usize = 4096;

/// Creates and removes containers in tasks of their own. Docker carries a call out even when its
/// caller is gone, so a shutdown must be able to wait for those calls.
#[derive(Clone)]
pub struct Containers {
    engine: Engine,
    /// Read-locked by each call under way.
    calls: Arc<RwLock<()>>,
}

impl Containers {
    pub fn new(engine: Engine) -> Containers {
        Containers { engine, calls: Arc::default() }
    }

    pub async fn create(&self, name: String, config: ContainerCreateBody) -> Result<Created> {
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

    /// Waits for the calls under way, and holds new ones back while the guard lives.
    pub async fn settled(&self) -> (&Engine, RwLockWriteGuard<'_, ()>) {
        (&self.engine, self.calls.write().await)
    }
}

/// A container that is removed when this is dropped.
pub struct Created {
    containers: Containers,
    id: String,
    removed: bool,
}

impl Created {
    fn engine(&self) -> &Engine {
        &self.containers.engine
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

pub struct Container {
    created: Created,
    address: Address,
    log: Arc<Mutex<Log>>,
    /// How the container ended, once it has and its log is complete.
    end: watch::Receiver<Option<String>>,
    _watcher: DropGuard,
}

impl Container {
    pub async fn start(created: Created, setup: &Setup) -> Result<Container> {
        let (engine, id) = (created.engine(), created.id.as_str());
        let root = UploadToContainerOptions { path: "/".into(), ..Default::default() };
        let files = bollard::body_full(genesis_archive(setup)?.into());
        let upload = engine.ask(|docker| docker.upload_to_container(id, Some(root), files));
        upload.await.context("cannot put the genesis into the container")?;

        // Attaching first loses no output, whichever log driver the engine has.
        let both = AttachContainerOptions {
            stream: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attach = engine.ask(|docker| docker.attach_container(id, Some(both)));
        let output = attach.await.context("cannot attach to the container")?.output;
        let start = engine.ask(|docker| docker.start_container(id, None));
        start.await.context("cannot start the container")?;

        let (log, cancel) = (Arc::<Mutex<Log>>::default(), CancellationToken::new());
        let (ended, end) = watch::channel(None);
        let follow = follow(engine.clone(), id.to_owned(), output, log.clone(), ended);
        tokio::spawn(cancel.clone().run_until_cancelled_owned(follow));
        let _watcher = cancel.drop_guard();

        let Some(ip) = ip_address(engine, id).await? else {
            let how = tokio::time::timeout(EXIT_GRACE, ending(end)).await;
            let how = how.context("the container has no IP address; it needs a bridge network")?;
            let log = lock(&log).to_vec();
            let log = &log[log.len().saturating_sub(QUOTED_LOG_BYTES)..];
            bail!("{how} as it started; its log ends:\n{}", String::from_utf8_lossy(log))
        };
        Ok(Container { created, address: Address::of_container(ip), log, end, _watcher })
    }
}

fn genesis_archive(setup: &Setup) -> std::io::Result<Vec<u8>> {
    let mut header = tar::Header::new_gnu();
    // As Hive writes it: wrappers replace the file, as whichever user the image has.
    header.set_mode(0o777);
    let mut archive = tar::Builder::new(Cursor::new(Vec::new()));
    setup.write_hive_genesis(archive.append_writer(&mut header, "genesis.json")?)?.finish()?;
    archive.into_inner().map(Cursor::into_inner)
}

async fn ip_address(engine: &Engine, id: &str) -> Result<Option<IpAddr>> {
    let inspect = engine.ask(|docker| docker.inspect_container(id, None));
    let settings = inspect.await.context("cannot inspect the container")?.network_settings;
    let networks = settings.and_then(|settings| settings.networks).unwrap_or_default();
    Ok(networks.into_values().find_map(|network| network.ip_address?.parse().ok()))
}

/// Keeps a container's output until that ends, and then says how the container did.
async fn follow(
    engine: Engine,
    id: String,
    mut output: impl Stream<Item = Result<LogOutput, Error>> + Unpin,
    log: Arc<Mutex<Log>>,
    ended: watch::Sender<Option<String>>,
) {
    while let Some(Ok(more)) = output.next().await {
        lock(&log).append(more.as_ref());
    }
    let exited = |code| format!("the container exited with status {code}");
    let how = match std::pin::pin!(engine.0.wait_container(&id, None)).next().await {
        Some(Ok(response)) => exited(response.status_code),
        Some(Err(Error::DockerContainerWaitError { code, .. })) => exited(code),
        Some(Err(error)) => format!("Docker lost the container ({error})"),
        None => "Docker lost the container".into(),
    };
    let inspected = engine.ask(|docker| docker.inspect_container(&id, None)).await;
    let out_of_memory = inspected.ok().and_then(|found| found.state?.oom_killed) == Some(true);
    ended.send_replace(Some(if out_of_memory { format!("{how}, out of memory") } else { how }));
}

async fn ending(mut end: watch::Receiver<Option<String>>) -> String {
    let how = end.wait_for(Option::is_some).await.ok().and_then(|how| how.clone());
    how.unwrap_or_else(|| "the container is no longer watched".into())
}

/// The start of what a script prints on standard output.
async fn script_output(docker: &bollard::Docker, id: &str, script: &str) -> Result<String, Error> {
    let config = ExecConfig {
        cmd: Some(vec![script.into()]),
        attach_stdout: Some(true),
        ..Default::default()
    };
    let exec = docker.create_exec(id, config).await?;
    let started = docker.start_exec(&exec.id, Some(StartExecOptions::default())).await?;
    let mut printed = Vec::new();
    if let StartExecResults::Attached { mut output, .. } = started {
        while printed.len() < MAX_SCRIPT_OUTPUT
            && let Some(more) = output.next().await
        {
            printed.extend_from_slice(more?.as_ref());
        }
    }
    printed.truncate(MAX_SCRIPT_OUTPUT);
    Ok(String::from_utf8_lossy(&printed).trim().to_owned())
}

#[async_trait]
impl Instance for Container {
    fn address(&self) -> &Address {
        &self.address
    }

    fn id(&self) -> &str {
        short(&self.created.id)
    }

    async fn enode(&self) -> Result<String> {
        let (engine, id) = (self.created.engine(), &self.created.id);
        let printed = engine.ask(|docker| script_output(docker, id, ENODE_SCRIPT)).await;
        let printed = printed.with_context(|| format!("cannot run {ENODE_SCRIPT}"))?;
        ensure!(printed.starts_with("enode://"), "{ENODE_SCRIPT} printed {printed:?}");
        Ok(printed)
    }

    async fn exited(&self) -> String {
        ending(self.end.clone()).await
    }

    fn reset_log(&self) {
        lock(&self.log).clear();
    }

    async fn log(&self) -> Option<Vec<u8>> {
        Some(lock(&self.log).to_vec())
    }

    async fn stop(mut self: Box<Self>) -> Result<()> {
        match self.created.begin_removal() {
            Some(removal) => removal.await?,
            None => Ok(()),
        }
    }
}
