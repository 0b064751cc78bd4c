//! Foreign text, made fit for a parser, a shell, or one line of a log.

use serde::{Deserialize, Deserializer};
use std::{borrow::Cow, fmt};

const MAX_EXCERPT_CHARS: usize = 2000;

/// Escapes control characters, so that text cannot forge a line or drive a terminal.
pub fn one_line(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let escape =
        |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect::<String>().into()
}

/// Removes the byte order mark that some editors put before JSON and YAML.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// `1 test`, `2 tests`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A command line that a POSIX shell splits into exactly these words.
pub fn shell_command<S: AsRef<str>>(words: &[S]) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
}

/// The start of something that a client said, on one line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excerpt(String);

impl Excerpt {
    pub fn of(text: impl AsRef<str>) -> Excerpt {
        let text = text.as_ref().trim();
        Excerpt(match text.char_indices().nth(MAX_EXCERPT_CHARS) {
            Some((end, _)) => format!("{}…", one_line(&text[..end])),
            None => one_line(text).into_owned(),
        })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Excerpt {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Excerpt::of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn an_excerpt_is_one_short_line() {
        assert_eq!(Excerpt::of("a\nFAILED b\x1b[2J\n").as_str(), r"a\nFAILED b\u{1b}[2J");
        assert_eq!(Excerpt::of("é".repeat(5000)).as_str().chars().count(), MAX_EXCERPT_CHARS + 1);
    }

    proptest! {
        #![proptest_config(crate::seeded_proptest())]

        #[test]
        fn a_shell_reads_back_the_words(words in proptest::collection::vec("[ -~]{0,12}", 1..4)) {
            prop_assert_eq!(shlex::split(&shell_command(&words)), Some(words));
        }
    }
}
