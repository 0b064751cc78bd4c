//! nethermind.

use super::{Profile, UNKNOWN};

pub static PROFILE: Profile = Profile {
    names: &["nethermind"],
    syncs_once_before_merge: true,
    fetches_only_finalized_bals: true,
    reports_sync_loop_interval: true,
    ..UNKNOWN
};
