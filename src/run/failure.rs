//! From a failed verdict to the test's result: its diagnosis, its evidence and its message.

use anyhow::Result;
use std::sync::Arc;

use super::{
    Run,
    clients::Clients,
    diagnosis::diagnose,
    event::{Outcome, Recurrence, TestResult},
    evidence::{self, FailedPath},
};
use crate::corpus::chain::Expect;
use crate::sync::{
    trace::{DIAGNOSE, Trace},
    verdict::failure::Cause,
};
use crate::util::text::one_line;

/// Diagnoses a failure unless the gate excuses it, and keeps its evidence.
pub async fn examine(
    mut failed: FailedPath,
    run: &Arc<Run>,
    clients: &mut Clients,
    trace: &mut Trace,
) -> Result<TestResult> {
    let (test, cause) = (&failed.test.clone(), failed.failure.cause);
    let mut result = TestResult::new(test, Outcome::Failed, cause.to_string(), "");
    let has_synced = cause != Cause::WrongGenesis;
    let is_excused = run.excuses(test, cause);
    if has_synced && !run.parts.config.sync.is_attached && !is_excused {
        let diagnosis = trace.timed(DIAGNOSE, diagnose(&failed, run, clients)).await?;
        result.recurrence = diagnosis.recurrence;
        failed
            .failure
            .message
            .extend(diagnosis.findings.iter().map(|finding| format!("\n{finding}")));
    }
    if !matches!(result.recurrence, Some(Recurrence::OrderDependent | Recurrence::Flaky)) {
        failed.earlier.clear();
    }
    let mut parts = vec![failed.failure.message.clone()];
    if has_synced && !matches!(failed.path.expect, Expect::ErrorCode(_)) {
        parts.push(failed.traffic.transcript.clone());
    }
    let shared = run.clone();
    match tokio::task::spawn_blocking(move || shared.parts.evidence.keep(&failed, is_excused))
        .await?
    {
        Ok(Some(folder)) => result.evidence = Some(folder),
        Ok(None) => parts.push(format!("No evidence was kept: {}.", evidence::bounds())),
        // The failure itself must still reach the record.
        Err(why) => {
            let line = format!("No evidence was kept: {}.", one_line(&format!("{why:#}")));
            trace.warn(line.clone());
            parts.push(line);
        }
    }
    let folder = result.evidence.as_ref().map(|folder| run.parts.evidence.results.join(folder));
    parts.push(format!(
        "Reproduce it with:\n  {}",
        run.parts.rerun.after_failure(test, folder.as_deref())
    ));
    Ok(TestResult { message: parts.join("\n"), ..result })
}
