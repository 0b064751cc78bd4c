//! From a failed verdict to the test's result: its diagnosis, its evidence and its message.

use anyhow::Result;
use std::sync::Arc;

use super::{
    Config, Run,
    calls::Calls,
    clients::Clients,
    diagnosis::diagnose,
    node::{Node, log_ending},
    trace::{DIAGNOSE, Trace},
};
use crate::{
    corpus::chain::{Expect, Path},
    run::{
        event::{Outcome, Recurrence, TestResult},
        evidence::{self, Scene},
        plan::Test,
    },
    sync::verdict::failure::{Cause, Failure},
};

/// Takes down what the client and the peer know, before the client stops or goes on.
pub async fn capture(
    failure: Failure,
    test: &Test,
    path: &Path,
    node: &Node,
    calls: &Calls<'_>,
    config: &Config,
) -> Scene {
    let Failure { cause, mut message } = failure;
    let transcript = node.link.peer.state().test.transcript.to_string();
    if cause == Cause::Crashed {
        message += &log_ending(&*node.instance).await;
    }
    Scene {
        test: test.clone(),
        earlier: node.history.clone(),
        path: path.clone(),
        setup: node.setup.clone(),
        options: config.options.clone(),
        message,
        calls: calls.journal(),
        transcript,
        client_log: node.instance.log().await,
    }
}

/// Diagnoses a failure unless the gate excuses it, and keeps its evidence.
pub async fn examine(
    cause: Cause,
    mut scene: Scene,
    run: &Arc<Run>,
    clients: &mut Clients,
    trace: &mut Trace<'_>,
) -> Result<TestResult> {
    let test = trace.test;
    let mut result = TestResult::new(test, Outcome::Failed, cause.to_string(), "");
    let has_synced = cause != Cause::WrongGenesis;
    let is_excused = run.excuses(test);
    if has_synced && !run.config.is_attached && !is_excused {
        let diagnosis = trace.timed(DIAGNOSE, diagnose(cause, &scene, run, clients)).await?;
        result.recurrence = diagnosis.recurrence;
        scene.message.extend(diagnosis.findings.iter().map(|finding| format!("\n{finding}")));
    }
    if result.recurrence != Some(Recurrence::OrderDependent) {
        scene.earlier.clear();
    }
    let mut parts = vec![scene.message.clone()];
    if has_synced && !matches!(scene.path.expect, Expect::ErrorCode(_)) {
        parts.push(scene.transcript.clone());
    }
    let keeper = run.clone();
    result.evidence =
        tokio::task::spawn_blocking(move || keeper.evidence.keep(&scene, is_excused)).await??;
    if result.evidence.is_none() {
        parts.push(format!("No evidence was kept: {}.", evidence::bounds()));
    }
    let folder = result.evidence.as_ref().map(|folder| run.evidence.results.join(folder));
    parts.push(format!(
        "Reproduce it with:\n  {}",
        run.rerun.after_failure(test, folder.as_deref())
    ));
    Ok(TestResult { message: parts.join("\n"), ..result })
}
