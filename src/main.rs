use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_env = "gnu")]
    return_large_buffers();
    ExitCode::from(wirex::cli::main(std::env::args_os()) as u8)
}

/// Left alone, glibc keeps freed buffers of up to 32 MiB for each thread that has read a large fixture.
#[cfg(target_env = "gnu")]
fn return_large_buffers() {
    // SAFETY: `mallopt` only sets two numbers, and no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 4 << 20);
    }
}
