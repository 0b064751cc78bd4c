//! One client container, from its start to its removal.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bollard::{
    container::{AttachContainerResults, LogOutput},
    errors::Error,
    exec::{StartExecOptions, StartExecResults},
    models::{ContainerCreateBody, ExecConfig, HostConfig},
    query_parameters::AttachContainerOptions,
};
use futures_util::{Stream, StreamExt};
use std::sync::{Arc, Mutex};
use tokio::{io::AsyncWriteExt, sync::watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    containers::{Containers, Created},
    engine::{Engine, short},
    network::{Network, Networks},
};
use crate::client::{
    launch::{Address, Instance, log::Log},
    setup::Setup,
};
use crate::util::lock::lock;

/// Goes before the image's command. Docker's own upload starts a process that takes 5% of a run.
const RECEIVE_GENESIS: [&str; 4] = ["sh", "-c", r#"cat >/genesis.json && exec "$@""#, "sh"];
const ENODE_SCRIPT: &str = "/hive-bin/enode.sh";
const MAX_SCRIPT_OUTPUT: usize = 4096;

pub struct Container {
    created: Created,
    network: Network,
    /// Where that goes after a stop.
    networks: Networks,
    address: Address,
    log: Arc<Mutex<Log>>,
    /// How the container ended, once it has and its log is complete.
    end: watch::Receiver<Option<String>>,
    _tasks: DropGuard,
}

impl Container {
    /// `command` is what the image runs by itself.
    pub async fn start(
        containers: &Containers,
        networks: &Networks,
        command: &[String],
        setup: &Setup,
    ) -> Result<Container> {
        let network = networks.take(containers).await?;
        let created = containers.create("client", config(command, &network, setup)).await?;
        let (engine, id) = (created.engine(), created.id());

        // Attaching first loses no output, whichever log driver the engine has.
        let all = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attach = engine.ask(|docker| docker.attach_container(id, Some(all)));
        let AttachContainerResults { mut input, output } =
            attach.await.context("cannot attach to the container")?;
        created.start().await?;

        let (log, cancel) = (Arc::<Mutex<Log>>::default(), CancellationToken::new());
        let genesis = setup.hive_genesis()?;
        // If this fails, the container has ended, and its log says why.
        tokio::spawn(cancel.clone().run_until_cancelled_owned(async move {
            input.write_all(&genesis).await?;
            input.shutdown().await
        }));
        let (ended, end) = watch::channel(None);
        let follow = follow(engine.clone(), id.to_owned(), output, log.clone(), ended);
        tokio::spawn(cancel.clone().run_until_cancelled_owned(follow));

        let (address, networks) = (Address::of_container(network.ip), networks.clone());
        Ok(Container { created, network, networks, address, log, end, _tasks: cancel.drop_guard() })
    }
}

fn config(command: &[String], network: &Network, setup: &Setup) -> ContainerCreateBody {
    let mut environment = setup.environment();
    // Hive's default. Some wrappers fail without a level.
    environment.insert("HIVE_LOGLEVEL".into(), "3".into());
    ContainerCreateBody {
        env: Some(environment.iter().map(|(name, value)| format!("{name}={value}")).collect()),
        entrypoint: Some([&RECEIVE_GENESIS.map(String::from), command].concat()),
        open_stdin: Some(true),
        stdin_once: Some(true),
        host_config: Some(HostConfig { network_mode: Some(network.mode()), ..Default::default() }),
        ..Default::default()
    }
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
        short(self.created.id())
    }

    async fn enode(&self) -> Result<String> {
        let (engine, id) = (self.created.engine(), self.created.id());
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

    async fn stop(self: Box<Self>) -> Result<()> {
        self.created.remove().await?;
        self.networks.give_back(self.network);
        Ok(())
    }
}
