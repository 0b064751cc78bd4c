use std::process::ExitCode;

use wirex::client::launch::local::isolate;

fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    reuse_freed_memory();
    let args: Vec<_> = std::env::args_os().collect();
    match &args[..] {
        [_, command, rest @ ..] if command == isolate::COMMAND => isolate::main(rest),
        _ => ExitCode::from(wirex::cli::main(args.into_iter()) as u8),
    }
}

/// By default, glibc keeps freed buffers of up to 32 MiB, and keeps them apart for each thread.
#[cfg(target_env = "gnu")]
fn reuse_freed_memory() {
    // SAFETY: `mallopt` only sets numbers, and no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}
