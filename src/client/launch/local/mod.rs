//! Clients as processes on this machine.

pub(crate) mod attach;
pub(crate) mod binary;
pub mod isolate;
mod output;
mod reaper;
mod snapshots;
pub(crate) mod workspace;

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use std::{
    os::fd::OwnedFd,
    path::PathBuf,
    process::Stdio,
    sync::atomic::{AtomicU64, Ordering},
};
use tokio::process::Command;
use tokio_util::task::TaskTracker;

use self::{
    binary::{Binary, Prepared},
    output::Output,
    reaper::Reaper,
    snapshots::Snapshots,
    workspace::Workspace,
};
use super::{Address, Client, Instance, Launcher};
use crate::client::{profile::LocalStart, setup::Setup};

/// How one client is started.
pub(crate) enum Program {
    Binary(Binary),
    /// By `sh -c`.
    Shell(String),
}

impl Program {
    fn local_start(&self) -> Option<&'static LocalStart> {
        if let Program::Binary(binary) = self { Some(binary.start) } else { None }
    }

    fn prepare(
        &self,
        workspace: &Workspace,
        snapshot: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<Prepared> {
        match self {
            Program::Binary(binary) => {
                let mut prepared = binary.prepare(workspace, || Some(snapshot()))?;
                // A killed client cannot remove its temporary files.
                prepared.variables.push(("TMPDIR", workspace.folder.path().display().to_string()));
                Ok(prepared)
            }
            Program::Shell(command) => Ok(Prepared {
                words: vec!["sh".into(), "-c".into(), command.clone()],
                variables: Vec::new(),
                arguments: Vec::new(),
            }),
        }
    }

    fn command(&self, prepared: &Prepared, workspace: &Workspace, log: OwnedFd) -> Result<Command> {
        let mut command = Command::new(&prepared.words[0]);
        // The simulator's own HIVE_* variables are not the client's.
        let is_foreign = |name: &str| {
            name.starts_with("HIVE_")
                || self.local_start().is_some_and(|start| (start.is_foreign_setting)(name))
        };
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_foreign(&name.to_string_lossy()))
        {
            command.env_remove(name);
        }
        command.envs(workspace.variables()).envs(prepared.variables.iter().cloned());
        command.args(&prepared.words[1..]).process_group(0);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Ok(command)
    }
}

/// Starts each client in a process group of its own.
pub(crate) struct Local {
    programs: Vec<(Client, Program)>,
    /// Holds the folders of all clients.
    temporary: PathBuf,
    /// The size of the accounts in the largest genesis file so far.
    genesis_bytes: AtomicU64,
    snapshots: Snapshots,
    tasks: TaskTracker,
}

impl Local {
    pub fn new(programs: Vec<(Client, Program)>) -> Local {
        Local {
            programs,
            temporary: std::env::temp_dir(),
            genesis_bytes: AtomicU64::new(0),
            snapshots: Snapshots::default(),
            tasks: TaskTracker::new(),
        }
    }
}

#[async_trait]
impl Launcher for Local {
    fn clients(&self) -> Vec<Client> {
        self.programs.iter().map(|(client, _)| client.clone()).collect()
    }

    async fn start(&self, name: &str, setup: &Setup) -> Result<Box<dyn Instance>> {
        let found = self.programs.iter().find(|(client, _)| client.name == name);
        let (_, program) = found.with_context(|| format!("there is no local client {name}"))?;
        self.genesis_bytes.fetch_max(setup.genesis.alloc.bytes() as u64, Ordering::Relaxed);
        let workspace = Workspace::anywhere(&self.temporary, setup)?;
        let mut reaper = Reaper::spawn(workspace.folder.path(), &self.tasks)?;
        let snapshot = || self.snapshots.folder(name, &setup.genesis, &self.temporary, &self.tasks);
        let prepared = program.prepare(&workspace, snapshot)?;
        let (output, log) = Output::open()?;
        let spawned = program.command(&prepared, &workspace, log)?.spawn();
        let mut child = spawned.context("cannot start the client's process")?;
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
            start: program.local_start(),
            arguments: prepared.arguments,
            output,
            reaper,
            workspace,
        }))
    }

    fn check_machine(&self) -> Result<()> {
        let known = self.programs.iter().filter_map(|(_, program)| program.local_start());
        let room = known.map(|start| start.room_bytes).max().unwrap_or(0);
        workspace::check_room(&self.temporary, room + self.genesis_bytes.load(Ordering::Relaxed))
            .context("clients have no room in the temporary folder; free some, or set TMPDIR")
    }

    async fn shutdown(&self) -> Result<()> {
        self.snapshots.clear();
        reaper::all_done(&self.tasks).await
    }
}

struct Process {
    id: String,
    exit: Shared<BoxFuture<'static, String>>,
    start: Option<&'static LocalStart>,
    arguments: Vec<String>,
    output: Output,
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
        let how = self.exit.clone().await;
        let cause = self.start.and_then(|start| {
            let log = self.output.log();
            binary::unknown_flag(start, &self.arguments, &String::from_utf8_lossy(&log))
        });
        cause.map(|cause| format!("{cause}, and {how}")).unwrap_or(how)
    }

    fn reset_log(&self) {
        self.output.reset();
    }

    async fn log(&self) -> Option<Vec<u8>> {
        Some(self.output.log())
    }

    async fn stop(self: Box<Self>) -> Result<()> {
        self.reaper.release().await?;
        reaper::after_kill(self.exit).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_temporary_folder_that_takes_nothing_is_the_machines_fault() {
        let folder = tempfile::tempdir().unwrap();
        let local = Local { temporary: folder.path().into(), ..Local::new(Vec::new()) };
        local.check_machine().unwrap();
        // This fails if the check has left a file.
        std::fs::remove_dir(folder.path()).unwrap();
        let message = format!("{:#}", local.check_machine().unwrap_err());
        assert!(message.contains("TMPDIR"), "{message}");
        assert!(message.contains(folder.path().to_str().unwrap()), "{message}");
    }
}
