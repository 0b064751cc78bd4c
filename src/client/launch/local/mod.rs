//! Clients as processes on this machine.

pub(crate) mod attach;
mod reaper;
pub(crate) mod workspace;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use std::{
    fs::File,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::atomic::{AtomicU64, Ordering},
};
use tokio::process::Command;
use tokio_util::task::TaskTracker;

use self::{reaper::Reaper, workspace::Workspace};
use super::{Address, Client, Instance, Launcher, MAX_LOG_BYTES};
use crate::client::{profile::geth, setup::Setup};
use crate::util::file::binary_digest;

enum Program {
    Geth(PathBuf),
    Shell(String),
}

/// Starts geth, or any command, in a process group of its own.
pub struct Local {
    client: Client,
    program: Program,
    tasks: TaskTracker,
}

impl Local {
    /// geth, from `binary` or from `PATH`.
    pub fn geth(binary: Option<&Path>, name: Option<&str>) -> Result<Local> {
        let binary = geth::locate(binary)?;
        // A rebuild with local changes reports the same version.
        let digest =
            binary_digest(&binary).with_context(|| format!("cannot read {}", binary.display()))?;
        let client = Client {
            name: name.unwrap_or(geth::NAME).into(),
            build: format!("binary with the hash {digest:016x}"),
        };
        Ok(Local { client, program: Program::Geth(binary), tasks: TaskTracker::new() })
    }

    /// A client started by `sh -c command`.
    pub fn command(command: &str, name: &str) -> Local {
        let client = Client { name: name.into(), build: command.into() };
        Local { client, program: Program::Shell(command.into()), tasks: TaskTracker::new() }
    }

    fn prepare(&self, workspace: &Workspace, log: &File) -> Result<Command> {
        let (program, arguments) = match &self.program {
            Program::Geth(binary) => (binary.as_path(), geth::arguments(workspace)?),
            Program::Shell(command) => (Path::new("sh"), vec!["-c".into(), command.clone()]),
        };
        let mut command = Command::new(program);
        // The simulator's own HIVE_* variables are not the client's.
        let is_geth = matches!(self.program, Program::Geth(_));
        let is_foreign =
            |name: &str| name.starts_with("HIVE_") || (is_geth && geth::is_foreign_setting(name));
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_foreign(&name.to_string_lossy()))
        {
            command.env_remove(name);
        }
        if is_geth {
            // For the part of its start that comes before it reads `--gogc`.
            command.env("GOGC", "off");
        }
        command.args(arguments).envs(workspace.variables()).process_group(0);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        Ok(command)
    }
}

#[async_trait]
impl Launcher for Local {
    fn clients(&self) -> Vec<Client> {
        vec![self.client.clone()]
    }

    async fn start(&self, _: &str, setup: &Setup) -> Result<Box<dyn Instance>> {
        let workspace = Workspace::anywhere(setup)?;
        let mut reaper = Reaper::spawn(workspace.folder.path(), &self.tasks)?;
        let log = File::options()
            .create_new(true)
            .append(true)
            .read(true)
            .open(workspace.file("client.log"))?;
        let mut child =
            self.prepare(&workspace, &log)?.spawn().context("cannot start the client's process")?;
        let pid = child.id().context("the client's process has no ID")?;
        reaper.watch(pid).await?;
        let waiting = self.tasks.spawn(async move { child.wait().await });
        let exit = waiting.map(|ended| match ended {
            Ok(Ok(status)) => format!("its process ended with {status}"),
            _ => "its process ended".to_owned(),
        });
        Ok(Box::new(Process {
            id: pid.to_string(),
            exit: exit.boxed().shared(),
            log,
            log_start: AtomicU64::new(0),
            reaper,
            workspace,
        }))
    }

    async fn shutdown(&self) -> Result<()> {
        reaper::all_done(&self.tasks).await
    }
}

struct Process {
    id: String,
    exit: Shared<BoxFuture<'static, String>>,
    /// A file costs nothing while the client writes to it, unlike a pipe.
    log: File,
    /// Where the current test's part begins.
    log_start: AtomicU64,
    reaper: Reaper,
    workspace: Workspace,
}

#[async_trait]
impl Instance for Process {
    fn address(&self) -> &Address {
        &self.workspace.address
    }

    fn id(&self) -> &str {
        &self.id
    }

    async fn exited(&self) -> String {
        self.exit.clone().await
    }

    fn reset_log(&self) {
        let length = self.log.metadata().map_or(0, |file| file.len());
        // Cutting the file after every test would cost more than keeping a little.
        let was_cut = length > MAX_LOG_BYTES && self.log.set_len(0).is_ok();
        self.log_start.store(if was_cut { 0 } else { length }, Ordering::Relaxed);
    }

    async fn log(&self) -> Option<Vec<u8>> {
        let length = self.log.metadata().ok()?.len();
        let start =
            self.log_start.load(Ordering::Relaxed).max(length.saturating_sub(MAX_LOG_BYTES));
        let mut tail = vec![0; length.saturating_sub(start) as usize];
        self.log.read_exact_at(&mut tail, start).ok()?;
        Some(tail)
    }

    async fn stop(self: Box<Self>) -> Result<()> {
        self.reaper.release().await?;
        reaper::after_kill(self.exit).await
    }
}
