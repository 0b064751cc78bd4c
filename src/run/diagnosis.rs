//! What fresh clients say about a failure. The verdict is fixed before, and stays as it is.

use anyhow::Result;

use super::{
    Config, Run, attempt::attempt, calls::Calls, clients::Clients, health::DIAGNOSES, node::Node,
    trace::Trace, trouble::Trouble,
};
use crate::{
    client::rpc::types::Status,
    corpus::chain::{Expect, Path},
    run::{event::Recurrence, evidence::Scene, plan::Test},
    sync::verdict::{Answer, Call, divergence::differing_field, failure::Cause},
    util::text::one_line,
};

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
pub async fn diagnose(
    cause: Cause,
    scene: &Scene,
    run: &Run,
    clients: &mut Clients,
) -> Result<Diagnosis> {
    let Scene { test, path, earlier, setup, .. } = scene;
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
        let mut node = match clients.fresh(test, &setup.genesis).await? {
            Ok(node) => node,
            Err(failure) => {
                diagnosis.findings.push(format!("Not diagnosed further. {}", failure.message));
                break;
            }
        };
        let finding;
        (diagnosis.recurrence, finding) = match probe {
            Probe::Retry => retry(&mut node, test, path, earlier, &run.config).await,
            Probe::Divergence => {
                (diagnosis.recurrence, divergence(&mut node, path, &run.config).await)
            }
        };
        diagnosis.findings.push(finding);
        clients.stop(node);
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
    test: &Test,
    path: &Path,
    earlier: &[Test],
    config: &Config,
) -> (Option<Recurrence>, String) {
    match attempt(node, path, config, false, &mut Trace::muted(test)).await.0 {
        Err(Trouble::Failed(again)) => (
            Some(Recurrence::Reproducible),
            format!("It is reproducible: it also fails on a fresh client ({}).", again.cause),
        ),
        Err(Trouble::Unjudged { message, .. }) => {
            (None, format!("A second try on a fresh client could not be judged: {message}"))
        }
        Err(Trouble::Fatal(why)) => {
            (None, format!("A second try on a fresh client could not be judged: {why:#}"))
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

/// Hands the path's valid blocks to a `node` that has run nothing, one by one over the Engine API.
async fn divergence(node: &mut Node, path: &Path, config: &Config) -> String {
    let valid = match path.expect {
        Expect::Reject { first_invalid } => first_invalid,
        _ => path.blocks().len(),
    };
    let mut calls = Calls::new(path, &node.setup.genesis.block, config.is_attached);
    for (index, block) in path.blocks()[..valid].iter().map(|block| &block.wire).enumerate() {
        for call in [Call::NewPayload(index), Call::Forkchoice(index)] {
            let (id, method) = (block.id(), call.method());
            match calls.make(&mut node.link, call).await {
                Ok(Answer::Status(status)) if status.is_refusal() => {
                    let field = status
                        .validation_error
                        .as_ref()
                        .and_then(|reason| differing_field(block, reason.as_str()));
                    let field =
                        field.map_or(String::new(), |field| format!("\nDiffering field: {field}"));
                    return format!(
                        "Divergence: the first block that the client refuses is {id}. It refuses it over the Engine API too, so this is an execution bug: {status}{field}"
                    );
                }
                Ok(Answer::Status(status)) if status.status != Status::Valid => {
                    return format!(
                        "Divergence: not found, since {method} answered {status} for {id}."
                    );
                }
                Err(why) => {
                    return format!("Divergence: not found, since {method} failed for {id}: {why}");
                }
                Ok(_) => {}
            }
        }
    }
    "Divergence: a fresh client accepts every valid block over the Engine API, so it refuses the chain only on the sync path.".into()
}
