//! What a file is, going by its first bytes, and what to do if WireX does not read that kind.

use crate::util::text::without_bom;

/// Enough to reach the mark of a tar archive.
pub const START_BYTES: u64 = 512;
const TAR_MARK_AT: usize = 257;
const OTHER_ARCHIVES: [(&[u8], &str, &str); 4] = [
    (b"PK\x03\x04", "zip", "unzip"),
    (b"\xfd7zXZ", "xz", "tar -xf"),
    (b"\x28\xb5\x2f\xfd", "zstd", "tar -xf"),
    (b"BZh", "bzip2", "tar -xf"),
];

pub fn is_gzip(start: &[u8]) -> bool {
    start.first() == Some(&0x1f)
}

pub fn is_json_object(start: &[u8]) -> bool {
    without_bom(start).trim_ascii_start().starts_with(b"{")
}

/// Why a file that is not gzip cannot be unpacked.
pub fn refusal(start: &[u8]) -> String {
    let is_tar = start.get(TAR_MARK_AT..).is_some_and(|rest| rest.starts_with(b"ustar"));
    let other = OTHER_ARCHIVES.into_iter().find(|(mark, ..)| start.starts_with(mark));
    // Without gzip's checksum, a tar that was cut between two files would look whole.
    let other = other.or(is_tar.then_some((&[], "plain tar", "tar -xf")));
    let remedy = match other {
        Some((_, kind, command)) => {
            format!(" but a {kind} one; unpack it with `{command}`, and give the folder")
        }
        None if is_json_object(start) => " but JSON; download it, and give the file".into(),
        None => String::new(),
    };
    format!("it is not a gzip archive (.tar.gz){remedy}")
}
