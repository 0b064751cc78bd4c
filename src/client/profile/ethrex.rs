//! ethrex.

use super::{Profile, UNKNOWN};

pub static PROFILE: Profile = Profile { names: &["ethrex"], has_pre_merge_forks: false, ..UNKNOWN };
