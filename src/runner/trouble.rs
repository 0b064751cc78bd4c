//! The three ways in which running a test can go wrong, kept apart.

use crate::verdict::failure::{Cause, Failure};

/// Why a test did not pass.
#[derive(Debug)]
pub enum Trouble {
    /// The client's fault.
    Failed(Failure),
    /// The test could not be judged.
    Unjudged { reason: &'static str, message: String },
    /// The run cannot go on.
    Fatal(anyhow::Error),
}

impl Trouble {
    pub fn unjudged(reason: &'static str, message: impl std::fmt::Display) -> Trouble {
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

impl From<anyhow::Error> for Trouble {
    fn from(error: anyhow::Error) -> Trouble {
        Trouble::Fatal(error)
    }
}
