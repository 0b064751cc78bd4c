//! A list of tests or entries in a summary. It counts all of them, and keeps the first few.

use std::{collections::BTreeMap, path::PathBuf};

/// The most names that a list keeps, unless it is asked for whole.
pub const MAX_KEPT: usize = 2000;

/// What a list says beside a name.
#[derive(Debug, Default)]
pub struct Item {
    /// A few words, or none.
    pub note: String,
    /// The first line of a failure's message.
    pub headline: String,
    /// The results folder, and the evidence within it.
    pub evidence: Option<(PathBuf, PathBuf)>,
}

impl Item {
    pub fn noted(note: String) -> Item {
        Item { note, ..Item::default() }
    }
}

#[derive(Debug)]
pub struct Names {
    pub count: usize,
    /// The first in the order of their names, each with how often it was added.
    pub kept: BTreeMap<String, (usize, Item)>,
    limit: usize,
}

impl Names {
    pub const fn keeping(limit: usize) -> Names {
        Names { count: 0, kept: BTreeMap::new(), limit }
    }

    pub fn add(&mut self, name: &str, item: impl FnOnce() -> Item) {
        self.count += 1;
        if let Some((times, _)) = self.kept.get_mut(name) {
            *times += 1;
        } else if self.kept.len() < self.limit {
            self.kept.insert(name.into(), (1, item()));
        } else if let Some(last) = self.kept.last_entry().filter(|last| name < last.key().as_str())
        {
            last.remove();
            self.kept.insert(name.into(), (1, item()));
        }
    }

    /// At most `limit` names, each with its remark in brackets, and how many are not among them.
    pub fn first(&self, limit: usize) -> (Vec<(&str, String, &Item)>, usize) {
        let first = || self.kept.iter().take(limit);
        let lines = first().map(|(name, (times, item))| {
            let times = if *times > 1 { format!(" ({times} times)") } else { String::new() };
            let note =
                if item.note.is_empty() { String::new() } else { format!(" ({})", item.note) };
            (&**name, times + &note, item)
        });
        (lines.collect(), self.count - first().map(|(_, (times, _))| times).sum::<usize>())
    }
}
