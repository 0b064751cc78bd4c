//! reth.

use super::{Profile, UNKNOWN};

pub static PROFILE: Profile = Profile { names: &["reth"], ..UNKNOWN };
