//! Which failure messages the report holds. It must stay small when thousands fail.

use std::collections::HashMap;

use crate::report::record;
use crate::util::text::one_line;

const MAX_MESSAGE_BYTES: usize = 6000;
/// Up to here every message is held.
const SOFT_LIMIT_BYTES: usize = 4 << 20;
/// Up to here the first few of each cause are, so that a flood cannot hide a rare cause.
const HARD_LIMIT_BYTES: usize = 6 << 20;
const FIRST_FEW: usize = 5;

#[derive(Default)]
pub struct Messages {
    bytes: usize,
    held_by_cause: HashMap<(String, bool), usize>,
    dropped: usize,
}

impl Messages {
    /// The message as it is shown, if there is room for it.
    pub fn admit(&mut self, message: &str, reason: &str, is_red: bool) -> Option<String> {
        let cause = (reason.to_owned(), is_red);
        let is_rare = self.held_by_cause.get(&cause).is_none_or(|&held| held < FIRST_FEW);
        if self.bytes >= if is_rare { HARD_LIMIT_BYTES } else { SOFT_LIMIT_BYTES } {
            self.dropped += 1;
            return None;
        }
        let shown = shortened(message).lines().map(one_line).collect::<Vec<_>>().join("\n");
        self.bytes += shown.len() + reason.len();
        *self.held_by_cause.entry(cause).or_default() += 1;
        Some(shown)
    }

    /// What the reader must know of the messages that are not there.
    pub fn note(&self) -> Option<String> {
        (self.dropped > 0).then(|| {
            format!(
                "To stay small, this page leaves out {} messages, which search does not see either. {} has them all.",
                self.dropped,
                record::FILE
            )
        })
    }
}

/// Cuts the middle: the start says what happened, and the end is the command that repeats it.
fn shortened(message: &str) -> String {
    if message.len() <= MAX_MESSAGE_BYTES {
        return message.into();
    }
    let head = message.floor_char_boundary(MAX_MESSAGE_BYTES / 2);
    let tail = message.ceil_char_boundary(message.len() - MAX_MESSAGE_BYTES / 2);
    let (start, end) = (&message[..head], &message[tail..]);
    format!("{start}\n[… {} more bytes in {} …]\n{end}", tail - head, record::FILE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_keeps_both_ends_and_no_control_character() {
        let long = format!("why\x1b!\n{}\nwirex repro x", "€".repeat(100_000));
        let shown = Messages::default().admit(&long, "", true).unwrap();
        assert!(shown.starts_with("why\\u{1b}!\n€") && shown.ends_with("€\nwirex repro x"));
        assert!(shown.len() < MAX_MESSAGE_BYTES + 100 && shown.contains("more bytes"));
    }

    #[test]
    fn a_flood_is_bounded_and_leaves_room_for_other_causes() {
        let (mut messages, long) = (Messages::default(), "x".repeat(MAX_MESSAGE_BYTES));
        let held = (0..1000).filter_map(|_| messages.admit(&long, "flood", false)).count();
        assert_eq!(held, SOFT_LIMIT_BYTES.div_ceil(long.len() + "flood".len()));
        assert!(messages.note().unwrap().contains(&format!(" {} messages", 1000 - held)));
        assert!(messages.admit(&long, "flood", true).is_some());
        let others = (0..1000).filter_map(|n| messages.admit(&long, &n.to_string(), true)).count();
        assert!(others > 0 && (held + others) * long.len() <= HARD_LIMIT_BYTES);
    }
}
