//! The three ways in which running a test can go wrong, kept apart.

use std::convert::Infallible;

use crate::sync::verdict::failure::{Cause, Failure};

/// Trouble before the client was given anything to fail.
pub type NotRun = Trouble<Infallible>;

/// Why a test did not pass. `F` is what is known of a failure so far.
#[derive(Debug)]
pub enum Trouble<F = Failure> {
    /// The client's fault.
    Failed(F),
    /// The test could not be judged.
    Unjudged { reason: &'static str, message: String },
    /// The run cannot go on.
    Fatal(anyhow::Error),
}

impl NotRun {
    /// The same trouble, where a failure would be possible too.
    pub fn widen<F>(self) -> Trouble<F> {
        match self {
            Trouble::Unjudged { reason, message } => Trouble::Unjudged { reason, message },
            Trouble::Fatal(error) => Trouble::Fatal(error),
        }
    }
}

impl<F> Trouble<F> {
    pub fn unjudged(reason: &'static str, message: impl std::fmt::Display) -> Self {
        Trouble::Unjudged { reason, message: format!("{message:#}") }
    }
}

pub const NO_CLIENT: &str = "client did not start";
pub const BROKEN_FIXTURE: &str = "broken fixture";
pub const HEAD_NEVER_FETCHED: &str = "head never fetched";

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Trouble {
        match failure.cause {
            Cause::HeadNeverFetched => Trouble::unjudged(HEAD_NEVER_FETCHED, failure.message),
            _ => Trouble::Failed(failure),
        }
    }
}

impl<F> From<anyhow::Error> for Trouble<F> {
    fn from(error: anyhow::Error) -> Self {
        Trouble::Fatal(error)
    }
}
