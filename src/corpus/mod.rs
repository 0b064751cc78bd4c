//! An input folder: which fixtures it has, and reading each when its turn comes.

pub mod chain;
mod digest;
pub mod entry;
pub(crate) mod files;
pub mod fixture;
mod index;
pub mod input;
mod listing;
pub mod load;
pub mod scan;
mod skip;
mod stream;

use anyhow::Result;

pub use self::{digest::digest, listing::Listing};

/// Each scanning thread holds about twice the largest fixture, so their number is bounded.
const MAX_SCAN_THREADS: usize = 8;

fn in_parallel<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    let threads = std::thread::available_parallelism()?.get().min(MAX_SCAN_THREADS);
    Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(work))
}
