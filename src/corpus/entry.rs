//! What is known of each fixture before it is parsed.

use std::{collections::BTreeMap, ops::Range, path::Path, sync::Arc};

use super::fixture::{Format, outline::Outline};
use crate::eth::fork::Network;

/// Ends the ID that stands for the unknown tests of a file that cannot be read.
pub const UNREADABLE: &str = "[unreadable]";

/// Tests that match, but are not part of the run, by reason.
pub type LeftOut = BTreeMap<String, usize>;

/// One fixture of the corpus.
#[derive(Debug)]
pub struct Entry {
    pub id: Box<str>,
    pub format: Format,
    /// The network's name, which the fork table may not know.
    pub fork: Arc<str>,
    pub file: Arc<Path>,
    pub reading: Reading,
}

/// What is known of a fixture from its file.
#[derive(Debug, Clone)]
pub enum Reading {
    /// Only the index has been read.
    Pending,
    Found(Found),
    Broken(Arc<str>),
    /// The fixture may be sound, but this WireX does not know the network of this name.
    UnknownNetwork(Arc<str>),
}

/// Where a fixture is in its file, and how it sorts.
#[derive(Debug, Clone, Default)]
pub struct Found {
    pub bytes: Range<u64>,
    pub digest: u64,
    pub outline: Outline,
    /// How many clients of its own the test needs: one for each target, or 0 if it shares one.
    pub own_clients: u32,
}

impl Entry {
    pub fn found(&self) -> Option<&Found> {
        if let Reading::Found(found) = &self.reading { Some(found) } else { None }
    }

    /// The bytes that the fixture takes in its file; 0 if it was not found there.
    pub fn size(&self) -> u64 {
        self.found().map_or(0, |found| found.bytes.end - found.bytes.start)
    }

    /// Whether the memory that it takes to run is worth planning for.
    pub fn is_large(&self) -> bool {
        self.size() >= 4 << 20
    }

    pub fn network(&self) -> Option<Network> {
        self.fork.parse().ok()
    }
}
