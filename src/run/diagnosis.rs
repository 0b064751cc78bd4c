//! What fresh clients say about a failure. The verdict is fixed before, and stays as it is.

use anyhow::Result;

use super::{
    Run, clients::Clients, event::Recurrence, evidence::FailedPath, feed, health::DIAGNOSES,
    plan::Test,
};
use crate::sync::{
    divergence::divergence,
    node::Node,
    trace::Trace,
    verdict::failure::{Cause, Failure},
};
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

/// Tries a failure again, and looks for the first valid block that was refused.
pub async fn diagnose(failed: &FailedPath, run: &Run, clients: &mut Clients) -> Result<Diagnosis> {
    let FailedPath { test, path, earlier, setup, failure, .. } = failed;
    if !run.health(test, |health| health.may_diagnose(failure.cause, earlier.len())) {
        let finding = format!(
            "Not diagnosed: a run tries at most {DIAGNOSES} failures of a client on fresh ones."
        );
        return Ok(Diagnosis { recurrence: None, findings: vec![finding] });
    }
    let (recurrence, finding) = match recurrence(failed, run, clients).await? {
        Ok((recurrence, finding)) => (Some(recurrence), finding),
        Err(error) => (None, format!("A second try could not be judged: {}", error.message)),
    };
    let mut findings = vec![finding];
    if matches!(failure.cause, Cause::ValidChainRejected | Cause::ValidParentRejected) {
        findings.push(match path.blocks().iter().all(|block| block.payload.is_some()) {
            false => "Divergence: not sought, since an RLP fixture has no payloads.".into(),
            true => match clients.fresh(test, &setup.genesis).await? {
                Ok(mut client) => {
                    let finding = divergence(&mut client.node, path).await;
                    clients.stop(client);
                    finding
                }
                Err(no_client) => format!("Divergence: not sought. {}", no_client.message),
            },
        });
    }
    Ok(Diagnosis { recurrence, findings })
}

/// The label and its sentence, or the error that kept a try from being judged.
async fn recurrence(
    failed: &FailedPath,
    run: &Run,
    clients: &mut Clients,
) -> Result<Result<(Recurrence, String), Failure>> {
    let (cause, earlier) = (failed.failure.cause, &failed.earlier[..]);
    let alone = match try_again(failed, &[], run, clients).await? {
        Some(error) if !error.cause.blames_client() => return Ok(Err(error)),
        Some(again) if again.cause == cause => {
            let finding = format!("It is reproducible: it also fails on a fresh client ({cause}).");
            return Ok(Ok((Recurrence::Reproducible, finding)));
        }
        other => describe(other),
    };
    if earlier.is_empty() {
        return Ok(Ok((
            Recurrence::Flaky,
            format!("It is flaky: on a second fresh client it {alone}."),
        )));
    }
    let (recurrence, finding) = match try_again(failed, earlier, run, clients).await? {
        Some(error) if !error.cause.blames_client() => return Ok(Err(error)),
        Some(again) if again.cause == cause => (
            Recurrence::OrderDependent,
            format!(
                "It is order-dependent: on a fresh client it {alone}, and after the same tests it fails again."
            ),
        ),
        other => (
            Recurrence::Flaky,
            format!(
                "It is flaky: on a fresh client it {alone}, and after the same tests it {}.",
                describe(other)
            ),
        ),
    };
    Ok(Ok((recurrence, format!("{finding} These ran before it on its client:{}", names(earlier)))))
}

fn describe(other: Option<Failure>) -> String {
    other.map_or("passes".into(), |other| format!("fails in another way ({})", other.cause))
}

fn names(tests: &[Test]) -> String {
    let hidden = tests.len().saturating_sub(MAX_NAMED);
    let more = (hidden > 0).then(|| format!("\n  … {hidden} tests, and then"));
    let named = tests[hidden..].iter().map(|test| format!("\n  {}", one_line(&test.name())));
    more.into_iter().chain(named).collect()
}

/// Runs `earlier`, and then the failed path, on a fresh client. Returns the path's failure.
async fn try_again(
    failed: &FailedPath,
    earlier: &[Test],
    run: &Run,
    clients: &mut Clients,
) -> Result<Option<Failure>> {
    let suspensions = run.suspensions.count();
    let mut client = match clients.fresh(&failed.test, &failed.setup.genesis).await? {
        Ok(client) => client,
        Err(no_client) => return Ok(Some(Failure::new(Cause::NoClient, no_client.message))),
    };
    let failure = replay(&mut client.node, failed, earlier).await;
    clients.stop(client);
    let was_suspended = run.suspensions.count() != suspensions;
    Ok(failure.map(|failure| match was_suspended && failure.cause.depends_on_time() {
        true => Failure::new(Cause::Suspended, "The run was suspended meanwhile."),
        false => failure,
    }))
}

/// The earlier tests need not pass, as they need not have the first time.
async fn replay(node: &mut Node, failed: &FailedPath, earlier: &[Test]) -> Option<Failure> {
    let mut trace = Trace::muted();
    for test in earlier {
        let case = match feed::read_again(test, &failed.setup.genesis, &failed.options).await {
            Ok(case) => case,
            Err(why) => return Some(Failure::new(Cause::BrokenFixture, format!("{why:#}"))),
        };
        for (_, path) in case.paths() {
            let _ = node.run(path, &mut trace).await;
        }
    }
    node.run(&failed.path, &mut trace).await.err().map(|(failure, _)| failure)
}
