//! One worker: it takes units, and gives each of their tests exactly one result.

use anyhow::Result;
use std::sync::Arc;
use tokio::time::Instant;

use super::{
    Run,
    attempt::attempt,
    clients::Clients,
    diagnosis,
    feed::Case,
    health::DIAGNOSES,
    node::log_ending,
    trace::{DIAGNOSE, Trace},
    trouble::{BROKEN_FIXTURE, Trouble},
};
use crate::{
    chain::{Expect, Path},
    event::{Event, Outcome, Recurrence, TestResult},
    evidence::{self, Scene},
    fixture::Info,
    plan::{Test, schedule::Unit},
    text::one_line,
    verdict::failure::{Cause, Failure},
};

struct Worker {
    run: Arc<Run>,
    clients: Clients,
}

/// Works until no unit is left, beginning with `first`.
pub async fn work(run: Arc<Run>, first: Unit) -> Result<()> {
    let mut worker = Worker { clients: Clients::new(run.clone()), run };
    let mut assigned = Some(first);
    while let Some(mut feed) = worker.clients.next_unit(assigned.take()).await? {
        while let Some((test, case)) = feed.next().await? {
            if worker.run.is_winding_down() {
                worker.clients.stop_shared();
                return Ok(());
            }
            worker.clients.look_ahead(feed.remaining());
            let mut trace = Trace::new(&test);
            let result = worker.result_of(case, &mut trace).await?;
            if feed.remaining() == 0 {
                worker.clients.stop_shared();
            }
            worker.run.finish(result, &trace).await?;
        }
    }
    Ok(())
}

impl Worker {
    async fn result_of(&mut self, case: Result<Case>, trace: &mut Trace<'_>) -> Result<TestResult> {
        let test = trace.test;
        let case = match case {
            Ok(case) => case,
            Err(why) => {
                self.run.emit(Event::Started { test, info: &Info::default() }).await?;
                return Ok(self.error(test, BROKEN_FIXTURE, &one_line(&format!("{why:#}"))));
            }
        };
        let (targets, running) = (case.targets.len(), case.paths().count());
        let skips: Vec<_> =
            case.targets.iter().filter_map(|target| target.as_ref().err()).collect();
        if let (0, Some(first)) = (running, skips.first()) {
            let reasons: Vec<_> = skips.iter().map(ToString::to_string).collect();
            return Ok(TestResult::new(test, Outcome::Skipped, first.reason(), reasons.join("; ")));
        }
        self.run.emit(Event::Started { test, info: &case.info }).await?;
        for skip in skips {
            trace.info(format!("Omitting one of this fixture's {targets} sync targets: {skip}"));
        }
        for (index, path) in case.paths() {
            let prefix = if targets > 1 {
                format!("target {}/{targets}: ", index + 1)
            } else {
                String::new()
            };
            if running > 1 {
                trace.info(format!(
                    "{prefix}running the head {} on an isolated client",
                    path.head().wire.id()
                ));
            }
            match self.run_path(&case, path, running > 1, &prefix, trace).await {
                Ok(None) => {}
                Ok(Some(failed)) => return Ok(failed),
                Err(Trouble::Fatal(error)) => return Err(error),
                Err(Trouble::Unjudged { reason, message }) => {
                    return Ok(self.error(test, reason, &(prefix + &message)));
                }
                Err(Trouble::Failed(failure)) => {
                    anyhow::bail!("a failure went unexamined: {}", failure.message)
                }
            }
        }
        Ok(TestResult::new(test, Outcome::Passed, "", ""))
    }

    fn error(&self, test: &Test, reason: &str, message: &str) -> TestResult {
        let command = self.run.rerun.after_failure(test, None);
        TestResult::new(
            test,
            Outcome::Error,
            reason,
            format!("{message}\nRun it again with:\n  {command}"),
        )
    }

    /// Runs one path, and returns the test's result if the client failed it.
    async fn run_path(
        &mut self,
        case: &Case,
        path: &Path,
        is_isolated: bool,
        prefix: &str,
        trace: &mut Trace<'_>,
    ) -> Result<Option<TestResult>, Trouble> {
        let test = trace.test;
        self.run.health(test, |health| health.allows(path))?;
        let mut node = self.clients.for_path(path, &case.genesis, is_isolated, trace).await?;
        let (verdict, calls) = attempt(&mut node, path, &self.run.config, trace).await;
        self.run.health(test, |health| {
            health.judged(path, &verdict, calls.began.elapsed(), node.has_fetched_a_head)
        });

        let mut scene = None;
        if let Err(Trouble::Failed(failure)) = &verdict {
            let log_ending = if failure.cause == Cause::Crashed {
                log_ending(&*node.instance).await
            } else {
                String::new()
            };
            let transcript = node.link.peer.state().test.transcript.to_string();
            scene = Some(Scene {
                test: test.clone(),
                earlier: node.history.clone(),
                path: path.clone(),
                setup: node.setup.clone(),
                options: self.run.config.options.clone(),
                message: format!("{prefix}{}{log_ending}", failure.message),
                calls: calls.journal(),
                transcript,
                client_log: node.instance.log().await,
            });
        }
        let spoiled_by = match &verdict {
            Ok(()) => None,
            Err(Trouble::Failed(failure)) => {
                failure.cause.spoils_client().then(|| failure.cause.to_string())
            }
            Err(_) => Some("no verdict".into()),
        };
        node.history.push(test.clone());
        match spoiled_by.filter(|_| !is_isolated) {
            None if !is_isolated => self.clients.keep(node),
            cause => {
                cause.into_iter().for_each(|cause| {
                    trace.warn(format!("The test ended with {cause:?}; replacing the client"))
                });
                self.clients.stop(node);
            }
        }
        match (verdict, scene) {
            (Err(Trouble::Failed(failure)), Some(scene)) => {
                Ok(Some(self.failed(&failure, scene, trace).await?))
            }
            (verdict, _) => verdict.map(|()| None),
        }
    }

    /// Diagnoses a failure, keeps its evidence, and puts its message together.
    async fn failed(
        &mut self,
        failure: &Failure,
        mut scene: Scene,
        trace: &mut Trace<'_>,
    ) -> Result<TestResult> {
        let test = trace.test;
        let mut result = TestResult::new(test, Outcome::Failed, failure.cause.to_string(), "");
        let began = Instant::now();
        if !self.run.gate.standing(&result).is_excused()
            && !self.run.config.is_attached
            && failure.cause != Cause::WrongGenesis
        {
            let findings;
            (result.recurrence, findings) = self.diagnose(failure, &scene).await?;
            findings.iter().for_each(|finding| scene.message += &format!("\n{finding}"));
            trace.book(DIAGNOSE, began);
        }
        if result.recurrence != Some(Recurrence::OrderDependent) {
            scene.earlier.clear();
        }
        result.message = scene.message.clone();
        if failure.cause != Cause::WrongGenesis
            && !matches!(scene.path.expect, Expect::ErrorCode(_))
        {
            result.message += &format!("\n{}", scene.transcript);
        }
        let run = self.run.clone();
        result.evidence = tokio::task::spawn_blocking(move || run.evidence.keep(&scene)).await??;
        if result.evidence.is_none() {
            let (folders, gibibytes) = (evidence::MAX_FOLDERS, evidence::MAX_BYTES >> 30);
            result.message += &format!(
                "\nNo evidence was kept: a run keeps at most {folders} folders and {gibibytes} GiB."
            );
        }
        let folder = result.evidence.as_ref().map(|folder| self.run.evidence.results.join(folder));
        result.message += &format!(
            "\nReproduce it with:\n  {}",
            self.run.rerun.after_failure(test, folder.as_deref())
        );
        Ok(result)
    }

    async fn diagnose(
        &mut self,
        failure: &Failure,
        scene: &Scene,
    ) -> Result<(Option<Recurrence>, Vec<String>)> {
        let Scene { test, path, earlier, setup, .. } = scene;
        let run = self.run.clone();
        let refuses_valid_block =
            matches!(failure.cause, Cause::ValidChainRejected | Cause::ValidParentRejected);
        let seeks_divergence = refuses_valid_block && path.head().payload.is_some();
        // On a client that had run nothing else, the first try was the fresh one.
        let mut recurrence = earlier.is_empty().then_some(Recurrence::Reproducible);
        let mut findings = Vec::new();
        if (recurrence.is_none() || seeks_divergence)
            && !run.health(test, |health| health.may_diagnose(failure))
        {
            return Ok((
                recurrence,
                vec![format!(
                    "Not diagnosed: a run tries at most {DIAGNOSES} failures of a client on fresh ones."
                )],
            ));
        }
        if recurrence.is_some() {
            findings.push("It is reproducible: it failed on a fresh client.".into());
        }
        for is_retry in [recurrence.is_none().then_some(true), seeks_divergence.then_some(false)]
            .into_iter()
            .flatten()
        {
            let mut node = match self.clients.fresh(test, &setup.genesis).await? {
                Ok(node) => node,
                Err(failure) => {
                    findings.push(format!("Not diagnosed further. {}", failure.message));
                    break;
                }
            };
            let finding;
            (recurrence, finding) = match is_retry {
                true => diagnosis::retry(&mut node, test, path, earlier, &run.config).await,
                false => (recurrence, diagnosis::divergence(&mut node, path, &run.config).await),
            };
            findings.push(finding);
            self.clients.stop(node);
        }
        Ok((recurrence, findings))
    }
}
