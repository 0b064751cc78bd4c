//! besu.

use super::{Profile, UNKNOWN};

pub static PROFILE: Profile =
    Profile { names: &["besu"], syncs_once_before_merge: true, ..UNKNOWN };
