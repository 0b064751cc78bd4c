//! Walks a large JSON document one member at a time, holding little more than that member.

use anyhow::{Context, Result, bail, ensure};
use serde::de::{DeserializeOwned, IgnoredAny};
use std::{io::Read, ops::Range};

use crate::util::{file::MAX_WHOLE_BYTES, text::without_bom};

const FIRST_WINDOW: usize = 1 << 20;

/// A position in a JSON document.
pub struct Stream<R> {
    reader: R,
    window: Vec<u8>,
    /// Where the window starts in the document.
    offset: u64,
    /// How much of the window has been consumed.
    at: usize,
    min_read: usize,
    /// The length of the longest value so far.
    longest: usize,
    is_all_read: bool,
}

/// A value that is well-formed JSON, whether or not it has the wanted shape.
pub struct Value<'a, T> {
    pub parsed: serde_json::Result<T>,
    pub text: &'a [u8],
    pub bytes: Range<u64>,
}

impl<R: Read> Stream<R> {
    pub fn new(reader: R) -> Result<Stream<R>> {
        Stream::with_window(reader, FIRST_WINDOW)
    }

    fn with_window(reader: R, min_read: usize) -> Result<Stream<R>> {
        let mut stream = Stream {
            reader,
            window: Vec::new(),
            offset: 0,
            at: 0,
            min_read,
            longest: 0,
            is_all_read: false,
        };
        stream.read_more()?;
        stream.at = stream.window.len() - without_bom(&stream.window).len();
        ensure!(
            !matches!(stream.window[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]),
            "it is UTF-16; save it as UTF-8"
        );
        Ok(stream)
    }

    /// At least doubles what is unread, so that parsing a value again costs a constant factor.
    fn read_more(&mut self) -> Result<bool> {
        if self.is_all_read {
            return Ok(false);
        }
        self.window.drain(..self.at);
        self.offset += std::mem::take(&mut self.at) as u64;
        let unread = self.window.len();
        ensure!(
            unread < MAX_WHOLE_BYTES,
            "the value at byte {} is over the limit of {} GiB",
            self.offset,
            MAX_WHOLE_BYTES >> 30
        );
        let wanted = unread
            .max(self.min_read)
            .max(self.longest + self.longest / 8)
            .min(MAX_WHOLE_BYTES - unread);
        self.window.reserve_exact(wanted);
        let read = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.window)?;
        self.is_all_read = read < wanted;
        Ok(read > 0)
    }

    fn position(&self) -> u64 {
        self.offset + self.at as u64
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.at = self.window.len() - self.window[self.at..].trim_ascii_start().len();
            if self.at < self.window.len() || !self.read_more()? {
                return Ok(self.window.get(self.at).copied());
            }
        }
    }

    fn eat(&mut self, byte: u8) -> Result<bool> {
        let found = self.peek()? == Some(byte);
        self.at += usize::from(found);
        Ok(found)
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        ensure!(
            self.eat(byte)?,
            "bad JSON: expected `{}` at byte {}",
            char::from(byte),
            self.position()
        );
        Ok(())
    }

    /// Reads one value.
    pub fn value<T: DeserializeOwned>(&mut self) -> Result<Value<'_, T>> {
        self.peek()?;
        // Neighbours have much the same size, and a parse that runs out of window is wasted.
        if self.window.len() - self.at < self.longest {
            self.read_more()?;
        }
        let (parsed, length) = match self.parse::<T>()? {
            Ok((value, length)) => (Ok(value), length),
            Err(wrong_shape) => match self.parse::<IgnoredAny>()? {
                Ok((_, length)) => (Err(wrong_shape), length),
                Err(why) => {
                    bail!("bad JSON in the value that starts at byte {}: {why}", self.position())
                }
            },
        };
        let start = self.position();
        self.at += length;
        self.longest = self.longest.max(length);
        Ok(Value {
            parsed,
            text: &self.window[self.at - length..self.at],
            bytes: start..self.position(),
        })
    }

    /// Parses at the current position, without moving.
    fn parse<T: DeserializeOwned>(&mut self) -> Result<serde_json::Result<(T, usize)>> {
        loop {
            let unread = &self.window[self.at..];
            let mut values = serde_json::Deserializer::from_slice(unread).into_iter::<T>();
            let parsed = values
                .next()
                .context("bad JSON: it ends too early")?
                .map(|value| (value, values.byte_offset()));
            // A number that touches the end of the window may go on.
            let may_go_on = parsed
                .as_ref()
                .map_or_else(serde_json::Error::is_eof, |(_, length)| *length == unread.len());
            if !may_go_on || !self.read_more()? {
                return Ok(parsed);
            }
        }
    }

    /// Calls `member` with each key of an object. It must read the value.
    pub fn object(
        &mut self,
        mut member: impl FnMut(&mut Self, String) -> Result<()>,
    ) -> Result<()> {
        self.sequence(*b"{}", |stream| {
            let key = stream.value::<String>()?.parsed?;
            stream.expect(b':')?;
            member(stream, key)
        })
    }

    /// Calls `element` for each element of an array. It must read the value.
    pub fn array(&mut self, element: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(*b"[]", element)
    }

    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        if self.eat(close)? {
            return Ok(());
        }
        item(self)?;
        while self.eat(b',')? {
            item(self)?;
        }
        self.expect(close)
    }

    /// Checks that the document has ended.
    pub fn end(&mut self) -> Result<()> {
        ensure!(
            self.peek()?.is_none(),
            "bad JSON: it goes on after its end, at byte {}",
            self.position()
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// A key, its text, and its value if that is a list of numbers.
    type Member = (String, String, Option<Vec<f64>>);

    fn members(document: &str, window: usize) -> Result<Vec<Member>> {
        let mut stream = Stream::with_window(document.as_bytes(), window)?;
        let mut members = Vec::new();
        stream.object(|stream, key| {
            let Value { parsed, text, bytes } = stream.value()?;
            assert_eq!(text, &document.as_bytes()[bytes.start as usize..bytes.end as usize]);
            members.push((key, String::from_utf8(text.to_vec())?, parsed.ok()));
            Ok(())
        })?;
        stream.end().map(|()| members)
    }

    #[test]
    fn any_window_gives_the_same_members() {
        let document = "\u{feff}\r\n{ \"a\\\"\" : [1, -2.5e1] ,\r\n\"b\":12345,\"c\": {\"}\": \"é\\u00e9\"}, \"d\": null}\r\n\r\n";
        let expected = [
            ("a\"", "[1, -2.5e1]", Some(vec![1.0, -25.0])),
            ("b", "12345", None),
            ("c", "{\"}\": \"é\\u00e9\"}", None),
            ("d", "null", None),
        ]
        .map(|(key, text, value)| (key.to_owned(), text.to_owned(), value));
        for window in 3..=document.len() {
            assert_eq!(members(document, window).unwrap(), expected, "window {window}");
        }
    }

    #[test]
    fn deep_nesting_is_passed_over_without_recursion() {
        let document = format!("{{\"a\": {}{}}}", "[".repeat(1_000_000), "]".repeat(1_000_000));
        assert_eq!(members(&document, FIRST_WINDOW).unwrap()[0].2, None);
    }

    proptest! {
        #![proptest_config(crate::seeded_proptest())]

        #[test]
        fn it_accepts_what_serde_json_accepts(at in 0..30usize, with in r#"[\[\]{}",: 1a\\]?"#, window in 3..40usize) {
            let mut document = String::from(r#"{"a": [1, {"b": "c"}], "d": {}}"#);
            document.replace_range(at..=at, &with);
            let expected = serde_json::from_str::<std::collections::HashMap<String, IgnoredAny>>(&document);
            prop_assert_eq!(members(&document, window).is_ok(), expected.is_ok(), "{}", document);
        }
    }
}
