//! One path of a test, from choosing its client to its verdict.

use anyhow::Result;
use std::{sync::Arc, time::Instant};

use super::{Run, clients::Clients, evidence::FailedPath, feed::Case, plan::Test};
use crate::corpus::{chain::ChainPath, fixture::TestBlock};
use crate::sync::{
    catch_up,
    condition::Condition,
    reuse,
    trace::Trace,
    verdict::failure::{Cause, Failure},
};

/// How often a path is tried while suspensions keep spoiling it.
const MAX_TRIES: usize = 3;

/// Why a path did not pass.
pub enum NotPassed {
    /// The client did the wrong thing.
    Failed(Box<FailedPath>),
    /// The path could not be judged.
    Error(Failure),
}

impl NotPassed {
    pub fn failure(&self) -> &Failure {
        match self {
            NotPassed::Failed(failed) => &failed.failure,
            NotPassed::Error(error) => error,
        }
    }
}

/// What it takes to run the paths of one test.
pub struct PathRunner<'a> {
    pub run: &'a Run,
    pub clients: &'a mut Clients,
    pub test: &'a Test,
    pub case: &'a Case,
    pub trace: &'a mut Trace,
    pub is_last_of_unit: bool,
}

impl PathRunner<'_> {
    /// The outer error ends the whole run.
    pub async fn run(&mut self, path: &ChainPath) -> Result<Result<(), NotPassed>> {
        for _ in 0..MAX_TRIES {
            let suspensions = self.run.suspensions.count();
            let Err(not_passed) = self.try_once(path).await? else { return Ok(Ok(())) };
            self.run.parts.launcher.check_machine()?;
            let cause = not_passed.failure().cause;
            if !cause.depends_on_time() || self.run.suspensions.count() == suspensions {
                return Ok(Err(not_passed));
            }
            self.trace.warn(format!(
                "The run was suspended, so \"{cause}\" does not count; trying again"
            ));
        }
        let message =
            format!("The machine slept, or WireX was stopped, in each of {MAX_TRIES} tries.");
        Ok(Err(NotPassed::Error(Failure::new(Cause::Suspended, message))))
    }

    async fn try_once(&mut self, path: &ChainPath) -> Result<Result<(), NotPassed>> {
        if self.test.variant.condition != Condition::CatchUp {
            return Ok(self.on_client(path, 0).await?.map(drop));
        }
        let stored = &self.case.built;
        let built = match catch_up::missing_blocks(path) {
            0 => Vec::new(),
            _ if stored.first().is_some_and(|it| it.wire.parent == path.head().wire.hash) => {
                stored.clone()
            }
            missing => match self.build(path, missing).await? {
                Ok(built) => built,
                Err(not_passed) => return Ok(Err(not_passed)),
            },
        };
        Ok(self.on_client(&catch_up::path(path, built), 0).await?.map(drop))
    }

    /// Empty blocks on top of the path. A used client only saves a start: whatever goes wrong on
    /// it, a fresh one decides.
    async fn build(
        &mut self,
        path: &ChainPath,
        count: usize,
    ) -> Result<Result<Vec<Arc<TestBlock>>, NotPassed>> {
        if let Some(built) = self.clients.build_on_used(self.test, path, count, self.trace).await? {
            return Ok(Ok(built));
        }
        let mut built = self.on_client(path, count).await?;
        if let Err(NotPassed::Failed(failed)) = &mut built {
            failed.failure.message.insert_str(0, "On the plain chain: ");
        }
        Ok(built)
    }

    /// Runs the path on one client. If that passes, it then builds `to_build` blocks on top.
    async fn on_client(
        &mut self,
        path: &ChainPath,
        to_build: usize,
    ) -> Result<Result<Vec<Arc<TestBlock>>, NotPassed>> {
        let PathRunner { run, clients, test, case, trace, is_last_of_unit } = self;
        let is_isolated = reuse::isolates(&case.targets, test.variant.condition);
        let mut client =
            match clients.client_for(test, path, &case.genesis, is_isolated, trace).await? {
                Ok(client) => client,
                Err(error) => return Ok(Err(NotPassed::Error(error))),
            };
        let began = Instant::now();
        let verdict = client.node.run(path, trace).await;
        let failure = verdict.as_ref().err().map(|(failure, _)| failure);
        if failure.is_none_or(|failure| !run.excuses(test, failure.cause)) {
            let fetches_heads = client.node.fetches_heads;
            run.health(test, |health| health.judged(path, failure, began.elapsed(), fetches_heads));
        }
        let verdict = match verdict {
            Ok(()) if to_build == 0 => Ok(Vec::new()),
            Ok(()) => {
                let built = trace
                    .timed("Build empty blocks", client.node.build_on(&path.head().wire, to_build))
                    .await;
                built.map_err(|why| {
                    NotPassed::Error(Failure::new(
                        Cause::NotBuilt,
                        format!(
                            "The client passed the plain chain, but built no empty block {why:#}"
                        ),
                    ))
                })
            }
            Err((error, _)) if !error.cause.blames_client() => Err(NotPassed::Error(error)),
            Err((failure, traffic)) => Err(NotPassed::Failed(Box::new(FailedPath {
                test: test.clone(),
                earlier: client.history.clone(),
                path: path.up_to_step(traffic.step),
                setup: client.node.setup.clone(),
                options: run.parts.config.sync.options.clone(),
                failure,
                traffic,
            }))),
        };
        let cause = verdict.as_ref().err().map(|not_passed| not_passed.failure().cause);
        let builds_again = verdict.as_ref().is_ok_and(|built| !built.is_empty())
            && !*is_last_of_unit
            && path.head().payload.is_some()
            && run.health(test, |health| health.may_build_when_used(&test.entry.fork));
        clients.give_back(client, test, cause, is_isolated && !builds_again, trace).await;
        Ok(verdict)
    }
}
