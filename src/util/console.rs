//! Standard output, shared with the progress bar on standard error.
//!
//! One thread runs every worker and peer, and a write to a full pipe blocks. So the writing is
//! done by a thread of its own, and workers wait for it only between tests.

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressDrawTarget};
use std::{
    borrow::Cow,
    io::{self, BufWriter, ErrorKind, Write},
    sync::{
        LazyLock, OnceLock,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
};

use crate::util::text::printable;

/// With more writes than this in the queue, no further test begins.
const MAX_QUEUED: usize = 256;
const CANNOT_WRITE: &str = "cannot write to standard output";

type Task = Box<dyn FnOnce() + Send>;

/// Hidden until a run shows it, and always when standard error is no terminal.
static BAR: LazyLock<ProgressBar> =
    LazyLock::new(|| ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden()));
static QUEUE: LazyLock<mpsc::Sender<Task>> = LazyLock::new(|| {
    let (queue, tasks) = mpsc::channel::<Task>();
    std::thread::spawn(move || {
        for task in tasks {
            task();
            QUEUED.fetch_sub(1, Ordering::Relaxed);
        }
    });
    queue
});
static QUEUED: AtomicUsize = AtomicUsize::new(0);
/// The first write that failed.
static FAILURE: OnceLock<io::Error> = OnceLock::new();

fn enqueue(task: impl FnOnce() + Send + 'static) {
    QUEUED.fetch_add(1, Ordering::Relaxed);
    // The receiving thread never ends.
    let _ = QUEUE.send(Box::new(task));
}

/// Prints a line above the bar, and never blocks. It fails if an earlier line was lost.
pub fn print(text: &str) -> Result<()> {
    let line = format!("{}\n", without_ci_commands(text));
    enqueue(move || {
        let write = || io::stdout().write_all(line.as_bytes());
        // A write that blocks inside `suspend` would hold up `print_error` too.
        if let Err(why) = if BAR.is_hidden() { write() } else { BAR.suspend(write) } {
            FAILURE.get_or_init(|| why);
        }
    });
    check()
}

/// Changes the progress bar, in order with the printed lines.
pub fn update_bar(update: impl FnOnce(&ProgressBar) + Send + 'static) {
    enqueue(move || update(&BAR));
}

/// Fails once a line has been lost.
pub fn check() -> Result<()> {
    FAILURE.get().map_or(Ok(()), |why| bail!("{CANNOT_WRITE}: {why}"))
}

/// Waits if the reader has fallen behind, which keeps the queue bounded.
pub async fn wait_for_reader() {
    if QUEUED.load(Ordering::Relaxed) > MAX_QUEUED {
        let (done, written) = tokio::sync::oneshot::channel::<()>();
        enqueue(move || drop(done));
        let _ = written.await;
    }
}

/// Blocks until every line has been written.
pub fn flush() -> Result<()> {
    let (done, written) = mpsc::channel::<()>();
    enqueue(move || drop(done));
    let _ = written.recv();
    check()
}

/// Prints the answer of a command that has done its work. A reader such as `head` may leave early.
pub fn print_all(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    flush()?;
    let mut out = BufWriter::new(io::stdout().lock());
    let written = lines
        .into_iter()
        .try_for_each(|line| writeln!(out, "{}", without_ci_commands(line.as_ref())));
    match written.and_then(|()| out.flush()) {
        Err(why) if why.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context(CANNOT_WRITE),
    }
}

/// Prints to standard error, where a failure has nowhere left to go.
pub fn print_error(text: &str) {
    let text = printable(text);
    let _ = BAR.suspend(|| writeln!(io::stderr().lock(), "{}", without_ci_commands(&text)));
}

/// GitHub Actions obeys a line that begins with `::`, however it is indented.
fn without_ci_commands(text: &str) -> Cow<'_, str> {
    let is_command = |line: &str| line.trim_start().starts_with("::");
    if !text.lines().any(is_command) {
        return text.into();
    }
    let escaped = |line: &str| line.replacen("::", r"\::", usize::from(is_command(line)));
    text.split_inclusive('\n').map(escaped).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;

    #[tokio::test]
    async fn a_worker_waits_only_while_the_queue_is_long() {
        let (unblock, blocked) = mpsc::channel::<()>();
        enqueue(move || assert!(blocked.recv().is_err()));
        assert!(wait_for_reader().now_or_never().is_some());
        (0..MAX_QUEUED).for_each(|_| enqueue(|| ()));
        let mut waiting = std::pin::pin!(wait_for_reader());
        assert!(waiting.as_mut().now_or_never().is_none());
        drop(unblock);
        waiting.await;
    }
}
