//! Runs an outside program within limits on its time and its output.

use anyhow::{Result, bail, ensure};
use std::{
    fs::File,
    io::{Read, Seek, Write},
    process::{Child, Command, ExitStatus},
    time::{Duration, Instant},
};

const POLL_INTERVAL: Duration = Duration::from_millis(1);
const QUOTED_STDERR_BYTES: u64 = 2000;

#[derive(Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    pub output_bytes: u64,
}

/// Gives `input` to the command and returns its standard output.
pub fn run(command: &mut Command, input: &[u8], limits: Limits) -> Result<Vec<u8>> {
    // Files, unlike pipes, block neither side.
    let (mut stdin, stdout, stderr) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    let mut child =
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let status = watch(&mut child, [&stdout, &stderr], limits).inspect_err(|_| {
        let _ = child.kill().and_then(|()| child.wait());
    })?;
    if !status.success() {
        let said = read(stderr, QUOTED_STDERR_BYTES)?;
        bail!("it ended with {status}: {}", String::from_utf8_lossy(&said).trim());
    }
    read(stdout, limits.output_bytes)
}

fn watch(child: &mut Child, outputs: [&File; 2], limits: Limits) -> Result<ExitStatus> {
    let started = Instant::now();
    loop {
        let status = child.try_wait()?;
        for output in outputs {
            let limit = limits.output_bytes;
            ensure!(output.metadata()?.len() <= limit, "it wrote more than {limit} bytes");
        }
        if let Some(status) = status {
            return Ok(status);
        }
        ensure!(started.elapsed() < limits.time, "it did not finish in {:?}", limits.time);
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn read(mut file: File, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, time: Duration) -> Result<Vec<u8>> {
        run(Command::new("sh").args(["-c", script]), b"input", Limits { time, output_bytes: 1000 })
    }

    #[test]
    fn a_program_is_held_to_its_limits() {
        let (ample, short) = (Duration::from_secs(60), Duration::from_millis(50));
        let refusal = |script, time| shell(script, time).unwrap_err().to_string();
        assert_eq!(shell("cat", ample).unwrap(), b"input");
        assert_eq!(refusal("exec sleep 60", short), "it did not finish in 50ms");
        assert_eq!(refusal("exec yes", ample), "it wrote more than 1000 bytes");
        assert_eq!(refusal("echo no >&2; exit 3", ample), "it ended with exit status: 3: no");
    }
}
