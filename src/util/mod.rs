//! Plumbing that knows nothing of Ethereum.

pub(crate) mod console;
pub(crate) mod environment;
pub(crate) mod exit;
pub(crate) mod file;
pub(crate) mod http;
pub(crate) mod journal;
pub mod lock;
pub(crate) mod logging;
pub mod random;
pub mod text;
pub(crate) mod version;
