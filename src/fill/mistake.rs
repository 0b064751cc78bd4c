//! What is wrong with a scenario, and where.

use serde_saphyr::Spanned;
use std::{fmt::Display, path::Path};

/// A message that ends in a hint, with the line that it is about.
#[derive(Debug)]
pub struct Mistake {
    pub line: u64,
    pub message: String,
}

impl Mistake {
    pub fn at<T>(place: &Spanned<T>, message: impl Display) -> Mistake {
        Mistake { line: place.referenced.line(), message: format!("{message:#}") }
    }

    pub fn in_file(self, file: &Path) -> anyhow::Error {
        anyhow::anyhow!("{}:{}: {}", file.display(), self.line, self.message)
    }
}

/// Returns a [`Mistake`] at a place unless a condition holds.
macro_rules! require {
    ($condition:expr, $place:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::fill::mistake::Mistake::at($place, format!($($message)+)));
        }
    };
}
pub(super) use require;
