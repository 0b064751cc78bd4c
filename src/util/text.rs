//! Foreign text, made fit for a parser, a shell, or one line of a log.

use serde::{Deserialize, Deserializer};
use std::{borrow::Cow, fmt};

const MAX_EXCERPT_CHARS: usize = 2000;

/// Whether a character could break a line, drive a terminal or make XML malformed.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
}

/// Escapes unprintable characters, so that text cannot forge a line or drive a terminal.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escaped(text, is_unprintable)
}

/// Like [`one_line`], for text whose line breaks and tabs are its own.
pub fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, |c| is_unprintable(c) && !matches!(c, '\n' | '\t'))
}

fn escaped(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }
    let escape = |c| if needs_escape(c) { c.escape_default().to_string() } else { c.to_string() };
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

/// One printable line that a POSIX shell splits into these words. A shell has no way to pass on a
/// NUL, and drops the line breaks at the end of a word.
pub fn shell_command<S: AsRef<str>>(words: &[S]) -> String {
    words.iter().map(|word| shell_word(word.as_ref())).collect::<Vec<_>>().join(" ")
}

fn shell_word(word: &str) -> Cow<'_, str> {
    if !word.contains(is_unprintable) {
        return shlex::try_quote(word).unwrap_or_default();
    }
    let escape = |c: char| match is_unprintable(c) || matches!(c, '\\' | '\'' | '%') {
        true => c.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect(),
        false => c.to_string(),
    };
    format!("\"$(printf -- '{}')\"", word.chars().map(escape).collect::<String>()).into()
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

    #[test]
    fn a_shell_reads_back_a_word_of_several_lines() {
        let word = "-a\nFAILED \x1b1 'b' \"$(false)\" 100%s \\n \u{ffff}é";
        let command = shell_command(&["printf", "%s", word]);
        assert!(!command.contains(is_unprintable), "{command}");
        let printed = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
        assert_eq!(printed.stdout, word.as_bytes());
    }

    proptest! {
        #![proptest_config(crate::seeded_proptest())]

        #[test]
        fn a_shell_reads_back_the_words(words in proptest::collection::vec("[ -~]{0,12}", 1..4)) {
            prop_assert_eq!(shlex::split(&shell_command(&words)), Some(words));
        }
    }
}
