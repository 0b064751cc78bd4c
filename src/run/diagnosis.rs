//! What fresh clients say about a failure. The verdict is fixed before, and stays as it is.

use anyhow::Result;

use super::{
    Run, clients::Clients, event::Recurrence, evidence::FailedPath, health::DIAGNOSES, plan::Test,
};
use crate::corpus::chain::ChainPath;
use crate::sync::{divergence::divergence, node::Node, trace::Trace, verdict::failure::Cause};
use crate::util::text::one_line;

/// The most earlier tests that a message names; evidence has them all.
const MAX_NAMED: usize = 50;

/// What was learned about a failure.
#[derive(Default)]
pub struct Diagnosis {
    pub recurrence: Option<Recurrence>,
    /// Paragraphs for its message.
    pub findings: Vec<String>,
}

/// Tries a failure of a used client again, and looks for the first valid block that was refused.
pub async fn diagnose(failed: &FailedPath, run: &Run, clients: &mut Clients) -> Result<Diagnosis> {
    let FailedPath { test, path, earlier, setup, .. } = failed;
    let cause = failed.failure.cause;
    let refuses_valid_block =
        matches!(cause, Cause::ValidChainRejected | Cause::ValidParentRejected);
    let probes: Vec<_> = [
        (!earlier.is_empty()).then_some(Probe::Retry),
        (refuses_valid_block && path.head().payload.is_some()).then_some(Probe::Divergence),
    ]
    .into_iter()
    .flatten()
    .collect();
    let mut diagnosis = Diagnosis::default();
    if earlier.is_empty() {
        diagnosis.recurrence = Some(Recurrence::Reproducible);
        diagnosis.findings.push("It is reproducible: it failed on a fresh client.".into());
    }
    if refuses_valid_block && path.head().payload.is_none() {
        diagnosis
            .findings
            .push("Divergence: not sought, since an RLP fixture has no payloads.".into());
    }
    if !probes.is_empty() && !run.health(test, |health| health.may_diagnose(cause)) {
        diagnosis.findings.push(format!(
            "Not diagnosed: a run tries at most {DIAGNOSES} failures of a client on fresh ones."
        ));
        return Ok(diagnosis);
    }
    for probe in probes {
        let mut client = match clients.fresh(test, &setup.genesis).await? {
            Ok(client) => client,
            Err(failure) => {
                diagnosis.findings.push(format!("Not diagnosed further. {}", failure.message));
                break;
            }
        };
        let finding;
        (diagnosis.recurrence, finding) = match probe {
            Probe::Retry => retry(&mut client.node, path, earlier).await,
            Probe::Divergence => (diagnosis.recurrence, divergence(&mut client.node, path).await),
        };
        diagnosis.findings.push(finding);
        clients.stop(client);
    }
    Ok(diagnosis)
}

/// A use of one fresh client.
enum Probe {
    Retry,
    Divergence,
}

/// Tries the path once more, on a `node` that has run nothing.
async fn retry(
    node: &mut Node,
    path: &ChainPath,
    earlier: &[Test],
) -> (Option<Recurrence>, String) {
    match node.run(path, &mut Trace::muted()).await {
        Err((again, _)) if again.cause.blames_client() => (
            Some(Recurrence::Reproducible),
            format!("It is reproducible: it also fails on a fresh client ({}).", again.cause),
        ),
        Err((error, _)) => {
            (None, format!("A second try on a fresh client could not be judged: {}", error.message))
        }
        Ok(()) => {
            let hidden = earlier.len().saturating_sub(MAX_NAMED);
            let more = (hidden > 0).then(|| format!("\n  … {hidden} tests, and then"));
            let names: String = more
                .into_iter()
                .chain(
                    earlier[hidden..].iter().map(|test| format!("\n  {}", one_line(&test.name()))),
                )
                .collect();
            (
                Some(Recurrence::OrderDependent),
                format!(
                    "It is order-dependent: it passes on a fresh client. These ran before it on its client:{names}"
                ),
            )
        }
    }
}
