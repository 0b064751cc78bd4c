//! Standard output, shared with the progress bar on standard error.

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressDrawTarget};
use std::{io::Write, sync::LazyLock};

/// Hidden until a run shows it, and always when standard error is no terminal.
pub static BAR: LazyLock<ProgressBar> =
    LazyLock::new(|| ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()));

/// Prints a line above the bar. A closed pipe is an error, not a panic.
pub fn print(text: &str) -> Result<()> {
    BAR.suspend(|| writeln!(std::io::stdout().lock(), "{text}"))
        .context("cannot write to standard output")
}

/// Prints to standard error, where a failure has nowhere left to go.
pub fn print_error(text: &str) {
    let _ = BAR.suspend(|| writeln!(std::io::stderr().lock(), "{text}"));
}
