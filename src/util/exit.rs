//! How a command ends. The codes are pytest's.

use anyhow::Result;
use std::fmt;
use tokio_util::sync::CancellationToken;

/// An exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Green = 0,
    /// Failures or errors.
    Red = 1,
    Interrupted = 2,
    Internal = 3,
    /// Bad usage or input.
    Usage = 4,
    /// Nothing was selected, or every selected test was skipped.
    NothingRan = 5,
}

/// The name under which reports show a run that is not green for no test's sake.
pub const INCOMPLETE: &str = "wirex-run[incomplete]";

/// An error that ends a command with a code other than [`Exit::Internal`].
#[derive(Debug, thiserror::Error)]
#[error("{why}")]
pub struct Stop {
    pub exit: Exit,
    pub why: String,
}

impl Exit {
    /// An error that ends the command with this code.
    pub fn because(self, why: impl fmt::Display) -> anyhow::Error {
        Stop { exit: self, why: format!("{why:#}") }.into()
    }

    /// The code that an error ends the command with.
    pub fn of(error: &anyhow::Error) -> Exit {
        error.downcast_ref::<Stop>().map_or(Exit::Internal, |stop| stop.exit)
    }
}

/// Marks an error as the user's to fix.
pub fn usage(why: impl fmt::Display) -> anyhow::Error {
    Exit::Usage.because(why)
}

/// Drops `work` at the first signal.
pub async fn unless_interrupted<T>(
    interrupt: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    interrupt
        .run_until_cancelled(work)
        .await
        .unwrap_or_else(|| Err(Exit::Interrupted.because("interrupted")))
}
