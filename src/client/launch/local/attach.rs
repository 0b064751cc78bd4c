//! A client that a person starts, in a debugger for instance.

use anyhow::{Context, Result};
use async_trait::async_trait;
use std::path::{Path, PathBuf};
use tokio_util::task::TaskTracker;

use super::{
    binary::Binary,
    reaper::{self, Reaper},
    workspace::{self, Workspace},
};
use crate::client::{
    launch::{Address, Client, Instance, Launcher},
    profile::Profile,
    setup::Setup,
};
use crate::util::{console, text::shell_command};

/// Prints how to start each client, and leaves the rest to the person.
pub struct Attach {
    client: Client,
    folder: PathBuf,
    tasks: TaskTracker,
}

struct Attached {
    workspace: Workspace,
    reaper: Reaper,
}

impl Attach {
    /// A client's files go below `folder`, so that one debugger configuration serves every run.
    pub fn new(name: &str, folder: &Path) -> Result<Attach> {
        Ok(Attach {
            client: Client { name: name.into(), build: "started by hand".into() },
            folder: std::path::absolute(folder)?,
            tasks: TaskTracker::new(),
        })
    }
}

/// How WireX itself would start the client of this name, or else the first one that it knows.
fn example(name: &str, workspace: &Workspace) -> Result<String> {
    let mut starts = Profile::of(name).local_start.iter().chain(Profile::local().map(|it| it.1));
    let start = starts.next().context("no client has a local start")?;
    let prepared = Binary::new(start, start.program.as_ref(), &[])?.prepare(workspace, || None)?;
    let variables = prepared.variables.iter();
    let variables = variables.map(|(name, value)| format!(" {name}={}", shell_command(&[value])));
    let variables: String = variables.collect();
    let with = if variables.is_empty() { "" } else { ", which WireX would run with" };
    Ok(format!("For {}{with}{variables}:\n\n  {}", start.program, shell_command(&prepared.words)))
}

#[async_trait]
impl Launcher for Attach {
    fn clients(&self) -> Vec<Client> {
        vec![self.client.clone()]
    }

    async fn start(&self, _: &str, setup: &Setup) -> Result<Box<dyn Instance>> {
        let workspace = Workspace::repeatable(&self.folder, setup)?;
        let reaper = Reaper::spawn(workspace.folder.path(), &self.tasks)?;
        let exports: Vec<_> = workspace
            .variables()
            .map(|(name, value)| format!("export {name}={}\n", shell_command(&[value])))
            .collect();
        let file = workspace.write("environment.sh", exports.concat())?;
        console::print(&format!(
            "Start a fresh client on the genesis {genesis}\n\
             with full sync, discovery off, admin_nodeInfo on the RPC port, and these settings:\n\n{own}\n\
             To get them, and the HIVE_* variables, into a shell:\n\n  {source}\n\n\
             {example}\n\n\
             The next run gives the same, once this client has stopped.\n\
             Waiting for the client on {ip}; nothing will time out.",
            genesis = workspace.genesis_file().display(),
            own = exports
                .iter()
                .filter(|line| line.starts_with("export WIREX_"))
                .map(|line| format!("  {line}"))
                .collect::<String>(),
            source = shell_command(&[".", &file.to_string_lossy()]),
            example = example(&self.client.name, &workspace)?,
            ip = workspace.address.ip,
        ))?;
        Ok(Box::new(Attached { workspace, reaper }))
    }

    fn check_machine(&self) -> Result<()> {
        workspace::check_room(&self.folder, 0)
            .context("the client's files have no room; free some, or change --log-to")
    }

    async fn shutdown(&self) -> Result<()> {
        reaper::all_done(&self.tasks).await
    }
}

#[async_trait]
impl Instance for Attached {
    fn address(&self) -> &Address {
        &self.workspace.address
    }

    fn id(&self) -> &str {
        "attached"
    }

    async fn stop(self: Box<Self>) -> Result<()> {
        // Before the ports are free, since the next client may get the same folder.
        self.reaper.release().await?;
        console::print("WireX is done with this client; you can stop it.")
    }
}
