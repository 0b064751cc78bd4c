//! Collects what a client's process prints.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::OwnedFd,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio_util::task::AbortOnDropHandle;

use crate::client::launch::log::Log;
use crate::util::lock::lock;

/// What a pipe holds on most systems.
const PIPE_BYTES: usize = 64 << 10;
/// What a pipe holds at most, unless an administrator allows more.
const MAX_PIPE_BYTES: usize = 1 << 20;
const QUIET_PAUSE: Duration = Duration::from_millis(20);
/// A client that writes more than a full pipe in this time has to wait.
const BUSY_PAUSE: Duration = Duration::from_millis(1);

/// The reading end of a client's pipe. It is read on a timer, since waking for every line would
/// cost more than the rest of a test.
pub struct Output {
    reader: Arc<Mutex<Reader>>,
    _timer: AbortOnDropHandle<()>,
}

struct Reader {
    pipe: File,
    buffer: Vec<u8>,
    log: Log,
}

impl Reader {
    /// Moves what the pipe holds into the log, and returns its size.
    fn read(&mut self) -> usize {
        let count = self.pipe.read(&mut self.buffer).unwrap_or(0);
        self.log.append(&self.buffer[..count]);
        count
    }

    /// The log up to this moment.
    fn current_log(&mut self) -> &mut Log {
        for _ in 0..MAX_PIPE_BYTES / PIPE_BYTES {
            if self.read() < PIPE_BYTES {
                break;
            }
        }
        &mut self.log
    }
}

impl Output {
    /// Also returns the end that the client writes to.
    pub fn open() -> io::Result<(Output, OwnedFd)> {
        let (writing, reading) = tokio::net::unix::pipe::pipe()?;
        let pipe = reading.into_nonblocking_fd()?.into();
        let reader = Reader { pipe, buffer: vec![0; PIPE_BYTES], log: Log::default() };
        let reader = Arc::new(Mutex::new(reader));
        let _timer = AbortOnDropHandle::new(tokio::spawn(keep_reading(reader.clone())));
        Ok((Output { reader, _timer }, writing.into_blocking_fd()?))
    }

    pub fn log(&self) -> Vec<u8> {
        lock(&self.reader).current_log().to_vec()
    }

    pub fn reset(&self) {
        lock(&self.reader).current_log().clear();
    }
}

async fn keep_reading(reader: Arc<Mutex<Reader>>) {
    let mut pause = QUIET_PAUSE;
    loop {
        tokio::time::sleep(pause).await;
        let is_busy = lock(&reader).read() > PIPE_BYTES / 4;
        pause = if is_busy { BUSY_PAUSE } else { QUIET_PAUSE.min(2 * pause) };
    }
}
