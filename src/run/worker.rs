//! One worker: it takes units, and gives each of their tests exactly one result.

use anyhow::Result;
use std::{path::PathBuf, sync::Arc};

use super::{
    Run, client_logs,
    clients::Clients,
    event::{Event, Outcome, TestResult},
    failure,
    feed::Case,
    path::{NotPassed, PathRunner},
    plan::{Test, queue::Taken},
};
use crate::corpus::fixture::Info;
use crate::eth::fork::UnknownNetwork;
use crate::sync::{condition::Condition, trace::Trace, verdict::failure::Cause};
use crate::util::text::one_line;

struct Worker {
    run: Arc<Run>,
    clients: Clients,
    is_last_of_unit: bool,
}

/// Works until no unit is left, beginning with `first`.
pub async fn work(run: Arc<Run>, first: Taken) -> Result<()> {
    let mut worker = Worker { clients: Clients::new(run.clone()), run, is_last_of_unit: false };
    let mut assigned = Some(first);
    while let Some(mut feed) = worker.clients.next_unit(assigned.take()).await? {
        while let Some((test, case)) = feed.next().await? {
            if worker.run.is_stopping_early() {
                worker.clients.stop_shared();
                return Ok(());
            }
            // A test under catch-up needs both of the worker's clients.
            if test.variant.condition != Condition::CatchUp {
                worker.clients.look_ahead(feed.remaining());
            }
            worker.is_last_of_unit = feed.remaining() == 0;
            let mut trace = Trace::new(&test.name());
            let mut result = worker.result_of(&test, case, &mut trace).await?;
            let kept = worker.keep_client_log(&test).await;
            result.client_log = kept.as_ref().ok().cloned().flatten();
            if worker.is_last_of_unit {
                worker.clients.stop_shared();
            }
            worker.run.finish(result, &trace).await?;
            // A log that cannot be written ends the run, but not before the result is recorded.
            kept?;
        }
    }
    Ok(())
}

impl Worker {
    async fn result_of(
        &mut self,
        test: &Test,
        case: Result<Case>,
        trace: &mut Trace,
    ) -> Result<TestResult> {
        let case = match case {
            Ok(case) => case,
            Err(why) => {
                self.run.emit(Event::Started { test, info: &Info::default() }).await?;
                if let Some(unknown) = why.downcast_ref::<UnknownNetwork>() {
                    let reason = Cause::UnknownNetwork.to_string();
                    return Ok(TestResult::new(test, Outcome::Error, reason, unknown.to_string()));
                }
                return Ok(self.error(test, Cause::BrokenFixture, &one_line(&format!("{why:#}"))));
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
        let omitted_paths = skips.iter().map(|skip| skip.reason().into()).collect();
        for skip in skips {
            trace.info(format!("Omitting one of this fixture's {targets} sync targets: {skip}"));
        }
        Ok(TestResult { omitted_paths, ..self.run_paths(test, &case, trace).await? })
    }

    /// Runs the paths in order, up to the first that does not pass.
    async fn run_paths(
        &mut self,
        test: &Test,
        case: &Case,
        trace: &mut Trace,
    ) -> Result<TestResult> {
        let (targets, running) = (case.targets.len(), case.paths().count());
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
            let mut runner = PathRunner {
                run: &self.run,
                clients: &mut self.clients,
                test,
                case,
                trace,
                is_last_of_unit: self.is_last_of_unit,
            };
            match runner.run(path).await? {
                Ok(()) => {}
                Err(NotPassed::Error(error)) => {
                    return Ok(self.error(test, error.cause, &(prefix + &error.message)));
                }
                Err(NotPassed::Failed(mut failed)) => {
                    failed.failure.message.insert_str(0, &prefix);
                    return failure::examine(*failed, &self.run, &mut self.clients, trace).await;
                }
            }
        }
        if !trace.met_condition {
            let skip = test.variant.condition.not_met();
            return Ok(TestResult::new(test, Outcome::Skipped, skip.reason(), skip.to_string()));
        }
        Ok(TestResult::new(test, Outcome::Passed, "", ""))
    }

    async fn keep_client_log(&mut self, test: &Test) -> Result<Option<PathBuf>> {
        let Some(log) = self.clients.log.take() else { return Ok(None) };
        client_logs::keep(self.run.parts.evidence.results.clone(), test, log).await.map(Some)
    }

    fn error(&self, test: &Test, cause: Cause, message: &str) -> TestResult {
        let command = self.run.parts.rerun.after_failure(test, None);
        let message = format!("{message}\nRun it again with:\n  {command}");
        TestResult::new(test, Outcome::Error, cause.to_string(), message)
    }
}
