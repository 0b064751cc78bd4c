//! From fixtures and clients to the selected tests.

use anyhow::{Context, Result, ensure};
use fancy_regex::Regex;
use std::{collections::HashSet, sync::Arc};

pub use super::expression::Expression;
use super::{Test, name};
use crate::client::profile::Profile;
use crate::corpus::entry::{Entry, LeftOut, UNREADABLE};
use crate::sync::{options::Options, variant::Variant};

/// What a test's name must match.
#[derive(Debug, Clone, Default)]
pub enum Pattern {
    #[default]
    Any,
    Substring(String),
    FromStart(Box<Regex>),
}

impl Pattern {
    /// A regular expression with look-around, anchored at the start only.
    pub fn regex(pattern: &str) -> Result<Pattern> {
        // Alone first: a stray `)` could close the group around it.
        Regex::new(pattern)?;
        Ok(Pattern::FromStart(Box::new(Regex::new(&format!("^(?:{pattern})"))?)))
    }

    fn matches(&self, name: &str) -> Result<bool> {
        match self {
            Pattern::Any => Ok(true),
            Pattern::Substring(text) => Ok(name.contains(text)),
            Pattern::FromStart(regex) => {
                regex.is_match(name).context("the pattern of --sim.limit or --regex is too costly")
            }
        }
    }
}

/// A value of `--sim.limit`.
#[derive(Debug, Clone, Default)]
pub struct Limit {
    pub pattern: Pattern,
    pub collect_only: bool,
}

impl std::str::FromStr for Limit {
    type Err = anyhow::Error;

    fn from_str(value: &str) -> Result<Limit> {
        // Hive's `--sim.limit.exact` quotes and wraps a value with a prefix too.
        let wrapped = value.strip_prefix('^').and_then(|rest| rest.strip_suffix('$'));
        let unwrapped = wrapped
            .filter(|inner| inner.starts_with("id:") || inner.starts_with("collectonly"))
            .map(unquote);
        let value = unwrapped.as_deref().unwrap_or(value);
        let (collect_only, value) = match value.strip_prefix("collectonly") {
            Some("") => (true, ""),
            Some(rest) if rest.starts_with(':') => (true, &rest[1..]),
            _ => (false, value),
        };
        let pattern = match value.strip_prefix("id:") {
            Some(text) => {
                ensure!(!text.is_empty(), "`id:` needs a test ID, or a part of one");
                Pattern::Substring(text.into())
            }
            None if value.is_empty() => Pattern::Any,
            None => Pattern::regex(value)?,
        };
        Ok(Limit { pattern, collect_only })
    }
}

fn unquote(quoted: &str) -> String {
    let mut chars = quoted.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) }))
        .collect()
}

/// Everything that decides whether a fixture runs on a client.
#[derive(Debug, Clone)]
pub struct Selection {
    pub clients: Vec<Arc<str>>,
    pub options: Options,
    pub pattern: Pattern,
    /// `-k`: parts of the name, the fork or the format, in any letter case.
    pub keywords: Option<Expression>,
    /// `-m`: the fork or the format.
    pub markers: Option<Expression>,
    /// `--failed`: the only names that may run.
    pub names: Option<HashSet<String>>,
}

impl Selection {
    /// The tests of `entries`, in their order.
    pub fn tests(&self, entries: Vec<Entry>, left_out: &mut LeftOut) -> Result<Vec<Test>> {
        let mut tests = Vec::new();
        for entry in entries.into_iter().map(Arc::new) {
            let is_pre_merge = entry.network().is_some_and(|network| network.is_pre_merge());
            for (client, variant) in self.variants(&entry)? {
                if is_pre_merge && !Profile::of(client).has_pre_merge_forks {
                    *left_out.entry(format!("{client} has no {}", entry.fork)).or_default() += 1;
                } else {
                    tests.push(Test {
                        entry: entry.clone(),
                        client: client.clone(),
                        variant,
                        index: tests.len(),
                    });
                }
            }
        }
        Ok(tests)
    }

    /// Whether any test of the fixture matches.
    pub fn wants(&self, entry: &Entry) -> Result<bool> {
        Ok(!self.variants(entry)?.is_empty())
    }

    /// How many tests of the fixture the filters turn away.
    pub fn count_unwanted(&self, entry: &Entry) -> Result<usize> {
        Ok(self.candidates(entry).count() - self.variants(entry)?.len())
    }

    fn candidates(&self, entry: &Entry) -> impl Iterator<Item = (&Arc<str>, Variant)> {
        self.clients.iter().flat_map(move |client| {
            let variants = Variant::all(entry, Profile::of(client), &self.options);
            variants.into_iter().map(move |variant| (client, variant))
        })
    }

    fn variants(&self, entry: &Entry) -> Result<Vec<(&Arc<str>, Variant)>> {
        let mut variants = Vec::new();
        for (client, variant) in self.candidates(entry) {
            if self.matches(entry, &name(&entry.id, client, variant))? {
                variants.push((client, variant));
            }
        }
        Ok(variants)
    }

    fn matches(&self, entry: &Entry, name: &str) -> Result<bool> {
        // Nobody can tell whether the tests of an unreadable file would have matched.
        if entry.id.ends_with(UNREADABLE) {
            return Ok(true);
        }
        let markers = [&*entry.fork, entry.format.name()];
        let is_marked = |word: &str| markers.iter().any(|marker| marker.eq_ignore_ascii_case(word));
        let has_keywords = |expression: &Expression| {
            let text = [name, markers[0], markers[1]].join(" ").to_lowercase();
            expression.holds(&|word| text.contains(word))
        };
        Ok(self.names.as_ref().is_none_or(|names| names.contains(name))
            && self.markers.as_ref().is_none_or(|expression| expression.holds(&is_marked))
            && self.keywords.as_ref().is_none_or(has_keywords)
            && self.pattern.matches(name)?)
    }
}
