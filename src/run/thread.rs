//! A thread for each worker, so that WireX keeps up with the clients of many cores.

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Handle};

/// Starts a thread that runs tasks one at a time.
///
/// A worker's peer must share its thread. The peer notes a block as served right after writing it,
/// and on another thread the judge could see the client's verdict before that note.
///
/// The thread lives as long as the process, because connections to Hive and Docker that a worker
/// opened are used by others after it has ended.
pub fn start() -> Result<Handle> {
    let start = || {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let thread = std::thread::Builder::new().name("worker".into());
        thread.spawn(move || runtime.block_on(std::future::pending::<()>())).map(|_| handle)
    };
    start().context("cannot start a worker's thread")
}
