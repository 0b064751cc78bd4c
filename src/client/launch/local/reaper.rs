//! A shell that ends a client and removes its folder once WireX lets go of it, or is killed.

use anyhow::{Context, Result};
use std::{path::Path, process::Stdio, time::Duration};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, ChildStdin, Command},
};
use tokio_util::task::TaskTracker;

/// The second `read` returns when the pipe closes, which it does however WireX ends. A dying
/// client can still create files, hence the second removal.
const SCRIPT: &str = r#"read -r group && { read -r _; kill -s KILL -- "-$group"; }
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;

/// A process of another user cannot be killed, and must not hold up the run.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);

/// Waits for something that follows from a kill.
pub async fn after_kill(ending: impl Future) -> Result<()> {
    let ended = tokio::time::timeout(KILL_TIMEOUT, ending).await;
    ended.map(drop).context("a client's process has survived SIGKILL")
}

/// Waits until every reaper that `tasks` tracks has done its work.
pub async fn all_done(tasks: &TaskTracker) -> Result<()> {
    tasks.close();
    after_kill(tasks.wait()).await
}

/// Dropping it sets the shell to work.
pub struct Reaper {
    pipe: ChildStdin,
    done: tokio::task::JoinHandle<()>,
}

impl Reaper {
    /// `tasks` can wait for the shell even after the reaper was dropped.
    pub fn spawn(folder: &Path, tasks: &TaskTracker) -> Result<Reaper> {
        let mut command = Command::new("sh");
        command.args(["-c", SCRIPT, "wirex-reaper"]).arg(folder);
        // In a group of its own, it outlives a signal to WireX's.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut shell: Child = command.spawn().context("cannot start sh")?;
        let pipe = shell.stdin.take().context("sh has no standard input")?;
        Ok(Reaper { pipe, done: tasks.spawn(async move { drop(shell.wait().await) }) })
    }

    /// Names the process group to end.
    pub async fn watch(&mut self, group: u32) -> Result<()> {
        Ok(self.pipe.write_all(format!("{group}\n").as_bytes()).await?)
    }

    /// Ends the group, and waits until the folder is gone.
    pub async fn release(self) -> Result<()> {
        drop(self.pipe);
        Ok(self.done.await?)
    }
}
