//! The readers that an archive passes through.

use flate2::bufread::GzDecoder;
use std::{
    cell::Cell,
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
};
use tokio_util::sync::CancellationToken;
use xxhash_rust::xxh3::Xxh3;

use super::content;

pub fn buffered<R: Read>(reader: R) -> BufReader<R> {
    BufReader::with_capacity(256 << 10, reader)
}

pub fn digest(reader: impl Read) -> io::Result<u128> {
    let mut hasher = Xxh3::new();
    io::copy(&mut buffered(reader), &mut hasher)?;
    Ok(hasher.digest128())
}

/// Not of the kind `Interrupted`, after which callers read on.
pub fn interrupted() -> io::Error {
    io::Error::other("interrupted")
}

/// Fails once its token is cancelled.
pub struct Cancellable<R> {
    inner: R,
    cancel: CancellationToken,
}

impl<R> Cancellable<R> {
    pub fn new(inner: R, cancel: CancellationToken) -> Self {
        Cancellable { inner, cancel }
    }
}

impl<R: Read> Read for Cancellable<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() { Err(interrupted()) } else { self.inner.read(buffer) }
    }
}

/// Copies what is read.
pub struct Tee<R, W> {
    pub from: R,
    pub to: W,
}

impl<R: Read, W: Write> Read for Tee<R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.from.read(buffer)?;
        self.to.write_all(&buffer[..count])?;
        Ok(count)
    }
}

/// Fails with `complaint` when more is read than `left` allows, which its owner may change.
pub struct Budgeted<'a, R> {
    pub inner: R,
    pub left: &'a Cell<u64>,
    pub complaint: String,
}

impl<R: Read> Read for Budgeted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        let left = self.left.get().checked_sub(count as u64);
        self.left.set(left.ok_or_else(|| io::Error::other(self.complaint.clone()))?);
        Ok(count)
    }
}

/// Decodes gzip members one after another. Unlike `MultiGzDecoder` it accepts the zeros with
/// which BSD tar pads what it writes to a pipe.
pub struct Gunzip<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Gunzip<R> {
    pub fn new(mut packed: R) -> io::Result<Self> {
        if !content::is_gzip(packed.fill_buf()?) {
            let mut start = Vec::new();
            packed.take(content::START_BYTES).read_to_end(&mut start)?;
            return Err(io::Error::other(content::refusal(&start)));
        }
        Ok(Gunzip(Some(GzDecoder::new(packed))))
    }
}

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut member) = self.0.take() {
            let count = member.read(buffer).map_err(|error| match error.kind() {
                ErrorKind::UnexpectedEof => io::Error::other("the archive is cut short"),
                ErrorKind::InvalidInput | ErrorKind::InvalidData => {
                    io::Error::other(format!("the archive is damaged: {error}"))
                }
                _ => error,
            })?;
            if count > 0 || buffer.is_empty() {
                self.0 = Some(member);
                return Ok(count);
            }
            let mut packed = member.into_inner();
            if skip_zeros(&mut packed)? {
                self.0 = Some(GzDecoder::new(packed));
            }
        }
        Ok(0)
    }
}

/// Whether anything follows.
fn skip_zeros(reader: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = reader.fill_buf()?;
        match bytes.iter().take_while(|byte| **byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zeros => reader.consume(zeros),
        }
    }
}
