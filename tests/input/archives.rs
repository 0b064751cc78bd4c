//! Archives shaped like a release.

use flate2::{Compression, write::GzEncoder};
use std::io::Write;
use tar::EntryType;

pub const INDEX: &str = ".meta/index.json";
pub const PLAIN: &str = "blockchain_tests/a/plain.json";
pub const ENGINE: &str = "blockchain_tests_engine_x/for_paris/engine.json";
pub const GROUP: &str = "blockchain_tests_engine_x/pre_alloc/0x01.json";
pub const PRE_MERGE: &str = "blockchain_tests_x/for_berlin/rlp.json";
pub const UNREAD: &str = "state_tests/blockchain_tests/state.json";
pub const RELEASE: [&str; 6] = [PLAIN, UNREAD, ENGINE, GROUP, PRE_MERGE, INDEX];
pub const DEFAULT: [&str; 4] = [INDEX, ENGINE, GROUP, PRE_MERGE];

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Names are written unchecked. Each file holds `content`.
pub fn tar(entries: &[(String, EntryType)], content: &str) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, kind) in entries {
        let content = if kind.is_file() { content } else { "" };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*kind);
        header.set_link_name("../../..").unwrap();
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn regular(prefix: &str, names: &[&str]) -> Vec<(String, EntryType)> {
    names.iter().map(|name| (format!("{prefix}{name}"), EntryType::Regular)).collect()
}

pub fn archive(prefix: &str, names: &[&str]) -> Vec<u8> {
    gzip(&tar(&regular(prefix, names), "{}"))
}

pub fn release(content: &str) -> Vec<u8> {
    gzip(&tar(&regular("fixtures/", &RELEASE), content))
}
