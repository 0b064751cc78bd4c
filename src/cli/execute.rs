//! What `run` and `repro` share: from selected tests, through the runner, to reports and an exit code.

use anyhow::{Context, Result, anyhow};
use futures_util::FutureExt;
use std::{collections::HashSet, panic::AssertUnwindSafe, sync::Arc, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    job::Job,
    opening,
    output::{OutputArgs, OutputPaths, report, start_logging},
    reports,
    source::Source,
};
use crate::report::{
    record::{self, Recorder},
    summary,
    terminal::{Terminal, Verbosity, say},
};
use crate::run::{
    self, Parts,
    event::{Outcome, Sink},
    evidence::Evidence,
};
use crate::util::{
    console::{print_error, update_bar},
    exit::Exit,
    logging,
};

/// How a job ended, if nothing cut it short.
pub struct Finished {
    pub exit: Exit,
    /// Why it is not green, if no test that failed in this run shows that.
    pub unexplained: Option<String>,
}

impl Finished {
    pub fn nothing_ran(why: &str) -> Finished {
        Finished { exit: Exit::NothingRan, unexplained: Some(why.into()) }
    }
}

/// Runs `job`, and ends Hive's suite however it ends, a panic included.
pub async fn with_suite_ended(
    source: &Source,
    job: impl Future<Output = Result<Finished>>,
) -> Result<Exit> {
    let finished = AssertUnwindSafe(job)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(anyhow!("WireX panicked")));
    let unexplained = finished
        .as_ref()
        .map_or_else(|why| Some(format!("{why:#}")), |finished| finished.unexplained.clone());
    let concluded = match source.as_hive() {
        Some(hive) => hive.conclude(unexplained.as_deref()).await,
        None => Ok(()),
    };
    if let (Err(_), Err(also)) = (&finished, &concluded) {
        print_error(&format!("wirex: {also:#}"));
    }
    let exit = finished?.exit;
    concluded.map(|()| exit)
}

pub async fn execute(
    mut job: Job,
    source: &Source,
    output: &OutputArgs,
    interrupt: &CancellationToken,
) -> Result<Finished> {
    let began = Instant::now();
    let (header, tests) = job.take_shard(output.repeat.get())?;
    // A baseline that cannot be read is not to be found out after hours.
    let baseline = reports::read_records("--baseline", &output.baseline, |_| Ok(()))?;
    let paths = OutputPaths::create(output, &header)?;
    let is_under_hive = source.as_hive().is_some();
    let verbosity = start_logging(output, &paths.log, is_under_hive)?;

    let (mut done, mut old_red) = (HashSet::new(), 0);
    let recorder = if job.resume && paths.results.join(record::FILE).exists() {
        Recorder::resume(&paths.results, &header, |result| {
            done.insert(result.index);
            old_red += usize::from(result.outcome.is_red());
            Ok(())
        })
    } else {
        Recorder::create(&paths.results, &header)
    };
    let recorder: Arc<dyn Sink> = Arc::new(recorder?);
    paths.reports.outdate()?;
    let units = job.units(tests, header.repeat, &done);
    let total = units.iter().map(Vec::len).sum();

    let Job { config, gate, clients, .. } = &job;
    if verbosity != Verbosity::Quiet {
        say(&opening::text(&job, &header, source, &paths, done.len()))?;
    }
    let rerun = source.rerun(&job.input, &config.sync.options)?;
    if let Some(hive) = source.as_hive() {
        hive.open_suite(&config.sync.options, &header.left_out).await?;
    }
    let (launcher, hive) = source.open(clients, &rerun, &config.sync.options).await?;
    let terminal: Arc<dyn Sink> =
        Arc::new(Terminal::new(total, gate.clone(), verbosity, is_under_hive)?);
    // A result that Hive never got stays out of the record, so that `--resume` runs it again.
    let sinks = hive.into_iter().chain([recorder, terminal]).collect();
    let evidence = Evidence::in_results(&paths.results);
    let parts = Parts {
        config: config.clone(),
        launcher: launcher.clone(),
        sinks,
        gate: gate.clone(),
        evidence,
        keeps_client_logs: output.client_logs,
        rerun,
    };
    let ended = run::run(parts, units, interrupt).await;
    update_bar(|bar| bar.finish_and_clear());
    let ended = ended.and_then(|ending| logging::check().map(|()| ending));
    let shut_down = launcher.shutdown().await.context("cannot stop every client");
    let ended = ended.and_then(|ending| shut_down.map(|()| ending));
    let reviewed = report(&ended, gate, &baseline, output, &paths, began);
    ended?;
    let review = reviewed?;
    let new_red =
        review.tally.count(Outcome::Failed) + review.tally.count(Outcome::Error) - old_red;
    Ok(match review.exit() {
        Exit::NothingRan if header.planned == 0 => Finished::nothing_ran("this shard has no tests"),
        Exit::NothingRan => Finished::nothing_ran("every selected test was skipped"),
        exit => {
            let why = format!(
                "the run is red, though no test failed in it: {}",
                console::strip_ansi_codes(&summary::totals(&review, exit))
            );
            Finished { exit, unexplained: (exit != Exit::Green && new_red == 0).then_some(why) }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use axum::{
        Router,
        http::{Method, Uri},
    };
    use std::sync::Mutex;

    #[tokio::test]
    async fn a_panic_fails_a_test_in_hive_and_ends_the_suite() {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let hive = Router::new().fallback(async move |method: Method, path: Uri, body: String| {
            seen.lock().unwrap().push(format!("{method} {path} {body}"));
            if method == Method::GET { "{}" } else { "1" }
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, hive).into_future());

        let source = Source::hive(&url).await.unwrap();
        let error = with_suite_ended(&source, async { panic!("on purpose") }).await.unwrap_err();
        assert_eq!(Exit::of(&error), Exit::Internal);
        let requests = requests.lock().unwrap();
        let [.., opened, ended, closed] = &requests[..] else { panic!("{requests:?}") };
        assert!(opened.contains(crate::util::exit::INCOMPLETE), "{opened}");
        assert!(ended.contains(r#""pass":false"#) && ended.contains("panicked"), "{ended}");
        assert_eq!(closed, "DELETE /testsuite/1 ");
    }
}
