//! Plumbing that knows nothing of Ethereum.

pub mod console;
pub mod environment;
pub mod exit;
pub mod file;
pub mod http;
pub mod journal;
pub mod lock;
pub mod logging;
pub mod random;
pub mod text;
pub mod version;
