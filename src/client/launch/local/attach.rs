//! A client that a person starts, in a debugger for instance.

use anyhow::Result;
use async_trait::async_trait;
use std::path::{Path, PathBuf};
use tokio_util::task::TaskTracker;

use super::{
    reaper::{self, Reaper},
    workspace::Workspace,
};
use crate::client::{
    launch::{Address, Client, Instance, Launcher},
    profile::geth,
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
        let file = workspace.file("environment.sh");
        std::fs::write(&file, exports.concat())?;
        console::print(&format!(
            "Start a fresh client on the genesis {genesis}\n\
             with full sync, discovery off, admin_nodeInfo on the RPC port, and these settings:\n\n{own}\n\
             To get them, and the HIVE_* variables, into a shell:\n\n  {source}\n\n\
             For geth:\n\n  geth {geth}\n\n\
             The next run gives the same, once this client has stopped.\n\
             Waiting for the client on {ip}; nothing will time out.",
            genesis = workspace.genesis_file().display(),
            own = exports
                .iter()
                .filter(|line| line.starts_with("export WIREX_"))
                .map(|line| format!("  {line}"))
                .collect::<String>(),
            source = shell_command(&[".", &file.to_string_lossy()]),
            geth = shell_command(&geth::arguments(&workspace)?),
            ip = workspace.address.ip,
        ))?;
        Ok(Box::new(Attached { workspace, reaper }))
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
