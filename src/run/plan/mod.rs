//! Which tests run, under which names, in which order and on which client. Nothing here depends
//! on timing.

mod expression;
pub(crate) mod queue;
pub(crate) mod schedule;
pub(crate) mod select;

use std::{fmt, sync::Arc};

use crate::corpus::entry::Entry;
use crate::sync::variant::Variant;

/// One selected test: a fixture on a client in one variant.
#[derive(Debug, Clone)]
pub struct Test {
    pub entry: Arc<Entry>,
    pub client: Arc<str>,
    pub variant: Variant,
    /// Its place in the selection, which tells apart even tests of one name.
    pub index: usize,
}

/// A test's name, as upstream gives it.
pub fn name(id: &str, client: &str, variant: Variant) -> String {
    format!("{id}-{client}{variant}")
}

impl Test {
    pub fn name(&self) -> String {
        name(&self.entry.id, &self.client, self.variant)
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}

#[cfg(test)]
mod tests;
