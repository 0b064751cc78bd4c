//! One worker: it takes units, and gives each of their tests exactly one result.

use anyhow::Result;
use std::sync::Arc;

use super::{
    Run,
    attempt::attempt,
    clients::Clients,
    failure,
    feed::Case,
    trace::Trace,
    trouble::{BROKEN_FIXTURE, Trouble},
};
use crate::{
    corpus::{chain::Path, fixture::Info},
    run::{
        event::{Event, Outcome, TestResult},
        evidence::Scene,
        plan::{Test, queue::Taken},
    },
    sync::verdict::failure::Cause,
    util::text::one_line,
};

struct Worker {
    run: Arc<Run>,
    clients: Clients,
}

/// Works until no unit is left, beginning with `first`.
pub async fn work(run: Arc<Run>, first: Taken) -> Result<()> {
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
            match self.run_path(&case, path, running > 1, trace).await {
                Ok(()) => {}
                Err(Trouble::Fatal(error)) => return Err(error),
                Err(Trouble::Unjudged { reason, message }) => {
                    return Ok(self.error(test, reason, &(prefix + &message)));
                }
                Err(Trouble::Failed((cause, mut scene))) => {
                    scene.message.insert_str(0, &prefix);
                    return failure::examine(cause, *scene, &self.run, &mut self.clients, trace)
                        .await;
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

    /// Runs one path. A failure comes with all that its client and the peer can tell of it.
    async fn run_path(
        &mut self,
        case: &Case,
        path: &Path,
        is_isolated: bool,
        trace: &mut Trace<'_>,
    ) -> Result<(), Trouble<(Cause, Box<Scene>)>> {
        let (test, config) = (trace.test, &self.run.config);
        self.run.health(test, |health| health.allows(path)).map_err(Trouble::widen)?;
        let mut node = self
            .clients
            .for_path(path, &case.genesis, is_isolated, trace)
            .await
            .map_err(Trouble::widen)?;
        let is_excused = self.run.excuses(test);
        let (verdict, calls) = attempt(&mut node, path, config, is_excused, trace).await;
        if verdict.is_ok() || !is_excused {
            let took = calls.began.elapsed();
            self.run.health(test, |health| {
                health.judged(path, &verdict, took, node.habits.fetches_heads)
            });
        }
        let (spoiled_by, verdict) = match verdict {
            Ok(()) => (None, Ok(())),
            Err(Trouble::Failed(failure)) => {
                let cause = failure.cause;
                let scene = failure::capture(failure, test, path, &node, &calls, config).await;
                (
                    cause.spoils_client().then(|| cause.to_string()),
                    Err(Trouble::Failed((cause, Box::new(scene)))),
                )
            }
            Err(Trouble::Unjudged { reason, message }) => {
                (Some(reason.into()), Err(Trouble::Unjudged { reason, message }))
            }
            Err(Trouble::Fatal(error)) => return Err(error.into()),
        };
        node.history.push(test.clone());
        match spoiled_by {
            _ if is_isolated => self.clients.stop(node),
            Some(cause) => {
                trace.warn(format!("The test ended with {cause:?}; replacing the client"));
                self.clients.stop(node);
            }
            None => self.clients.keep(node),
        }
        verdict
    }
}
