//! Whether a client runs with the sync loop interval that it was asked for.

use serde_json::Value;

use crate::client::{profile::Profile, rpc::types::RpcError, setup::SYNC_LOOP_VARIABLE};
use crate::util::text::Excerpt;

/// Each with its line for the log.
pub enum Finding {
    Applied(String),
    /// The client has no such interval.
    NotApplicable,
    /// It has ignored the default, or does not tell.
    Doubtful(String),
    /// It has ignored a value that the user set.
    Disobeyed(String),
}

pub fn assess(
    client: &str,
    asked_ms: u64,
    is_demanded: bool,
    reported: Result<Value, RpcError>,
) -> Finding {
    let wish = format!("the sync loop interval of {asked_ms} ms ({SYNC_LOOP_VARIABLE})");
    match reported.map(|value| Excerpt::of(value.to_string().trim_matches(['"', '\\']))) {
        Ok(value) if value.as_str() == asked_ms.to_string() => {
            Finding::Applied(format!("{client} applied {wish}"))
        }
        Ok(value) if is_demanded => Finding::Disobeyed(format!(
            "{client} ignored {wish} that was set for this run, and reports {value}; its Hive wrapper must map the variable"
        )),
        Ok(value) => Finding::Doubtful(format!(
            "{client} ignored {wish}, and reports {value}; its syncs may be slow"
        )),
        Err(_) if !Profile::of(client).reports_sync_loop_interval => Finding::NotApplicable,
        Err(why) => {
            Finding::Doubtful(format!("Cannot confirm that {client} applied {wish} ({why})"))
        }
    }
}
