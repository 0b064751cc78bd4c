//! A first SIGINT or SIGTERM winds a command down; a second ends it at once.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::util::{console::print_error, exit::Exit};

/// Returns a token that the first signal cancels.
pub fn watch() -> Result<CancellationToken> {
    // On a thread of its own, so that the second signal is heard even while a write blocks.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _context = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let token = CancellationToken::new();
    let first = token.clone();
    let mut next =
        async move || tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () };
    std::thread::spawn(move || {
        runtime.block_on(next());
        first.cancel();
        std::thread::spawn(|| {
            print_error("wirex: stopping clients and writing reports; a second signal ends at once")
        });
        runtime.block_on(next());
        std::process::exit(Exit::Interrupted as i32);
    });
    Ok(token)
}
