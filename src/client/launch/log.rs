//! A client's output, kept within a bound however much it writes.

use std::collections::VecDeque;

/// The most of a client's log that is kept for one test: half from its start, half from its end.
pub const MAX_LOG_BYTES: usize = 1 << 20;
const HALF: usize = MAX_LOG_BYTES / 2;

/// Both ends of a log. A client that loops tells the cause at the start, and one that crashes at
/// the end.
#[derive(Default)]
pub struct Log {
    start: Vec<u8>,
    left_out: u64,
    end: VecDeque<u8>,
}

impl Log {
    pub fn append(&mut self, more: &[u8]) {
        let (first, rest) = more.split_at(more.len().min(HALF - self.start.len()));
        self.start.extend_from_slice(first);
        let excess = (self.end.len() + rest.len()).saturating_sub(HALF);
        let dropped = excess.min(self.end.len());
        self.end.drain(..dropped);
        self.end.extend(&rest[excess - dropped..]);
        self.left_out += excess as u64;
    }

    pub fn clear(&mut self) {
        *self = Log::default();
    }

    /// What is kept, with a line in place of what is not.
    pub fn to_vec(&self) -> Vec<u8> {
        let gap = match self.left_out {
            0 => String::new(),
            count => format!("\n[WireX left out {count} bytes of the log here]\n"),
        };
        let (older, newer) = self.end.as_slices();
        [&self.start, gap.as_bytes(), older, newer].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, ..crate::seeded_proptest() })]

        #[test]
        fn both_ends_are_kept_however_the_output_is_split(
            sizes in proptest::collection::vec(prop_oneof![0..9usize, Just(HALF), 0..3 * HALF], 0..6),
        ) {
            let (mut log, mut whole) = (Log::default(), Vec::new());
            for size in sizes {
                let part = &b"0123456".repeat(size / 7 + 1)[..size];
                log.append(part);
                whole.extend_from_slice(part);
            }
            if whole.len() > MAX_LOG_BYTES {
                let count = whole.len() - MAX_LOG_BYTES;
                let gap = format!("\n[WireX left out {count} bytes of the log here]\n");
                whole = [&whole[..HALF], gap.as_bytes(), &whole[HALF + count..]].concat();
            }
            prop_assert!(log.to_vec() == whole);
        }
    }
}
