//! `wirex run`: from options to the tests that it runs.

use anyhow::Result;
use std::{path::Path, sync::Arc};
use tokio_util::sync::CancellationToken;

use super::{
    args::{self, RunArgs},
    execute::{self, Finished},
    gate,
    input::resolve_or_fill,
    job::Job,
    select::Filters,
    source::Source,
};
use crate::client::setup::SYNC_LOOP_VARIABLE;
use crate::corpus::input::Fixtures;
use crate::run::{Config, plan::Test};
use crate::sync::{node::Settings, options::Options};
use crate::util::{
    console::print_all,
    environment::variable,
    exit::{Exit, unless_interrupted, usage},
    text::one_line,
};

pub async fn run(args: RunArgs, interrupt: &CancellationToken) -> Result<Exit> {
    // A path that is refused must reach Hive too, so the refusal waits for the source.
    let prepared = match args.select.collect_only {
        true => Ok(()),
        false => args.output.prepare(args.gate.files()),
    };
    let source = unless_interrupted(
        interrupt,
        Source::choose(&args.source, None, !args.select.collect_only),
    )
    .await?;
    let job = async {
        prepared?;
        run_on(&source, &args, interrupt).await
    };
    execute::with_suite_ended(&source, job).await
}

async fn run_on(
    source: &Source,
    args: &RunArgs,
    interrupt: &CancellationToken,
) -> Result<Finished> {
    let options = with_environment(&args.options)?;
    let workers = match (args.schedule.workers, variable("HIVE_PARALLELISM")) {
        (None, Some(text)) => {
            args::workers(&text).map_err(|why| usage(format!("HIVE_PARALLELISM={text}: {why}")))?
        }
        (given, _) => given.unwrap_or(1),
    };
    let gate = gate::load(&args.gate)?;
    let clients = source.clients().await?;
    let filters = Filters::read(&args.select, &clients, &options)?;
    let options = filters.options();
    let (fixtures, _filled) = resolve_or_fill(&args.input, interrupt).await?;

    let (shard, collect_only, given) = (filters.shard, filters.collect_only, filters.given.clone());
    let (root, formats) = (fixtures.root.clone(), args.input.format.clone());
    let selecting = tokio::task::spawn_blocking(move || filters.select(&root, &formats));
    let (tests, left_out) = unless_interrupted(interrupt, async { selecting.await? }).await?;
    if collect_only {
        return list(&shard.take(tests));
    }

    let input = input_name(&args.input.input, &fixtures)?;
    let schedule = &args.schedule;
    let config = Config {
        workers,
        start_ahead: !schedule.no_pipeline_client_start,
        timing_data: args.output.timing_data,
        max_red: if schedule.exitfirst {
            Some(1)
        } else {
            Some(schedule.maxfail).filter(|&count| count > 0)
        },
        sync: Arc::new(Settings { options, is_attached: false }),
    };
    let job = Job {
        tests,
        keeps_order: false,
        shard,
        left_out,
        filters: given,
        clients,
        input,
        fixtures: Some(fixtures),
        config,
        gate,
        resume: args.resume,
    };
    execute::execute(job, source, &args.output, interrupt).await
}

/// Fills in the sync loop interval from its variable.
fn with_environment(options: &Options) -> Result<Options> {
    let mut options = options.clone();
    if let (None, Some(text)) = (options.wirex_sync_loop_interval, variable(SYNC_LOOP_VARIABLE)) {
        let interval = text.trim().parse().map_err(|_| {
            usage(format!("{SYNC_LOOP_VARIABLE}={text}: expected 0 or more whole milliseconds"))
        })?;
        options.wirex_sync_loop_interval = Some(interval);
    }
    Ok(options)
}

fn list(tests: &[Test]) -> Result<Finished> {
    print_all(tests.iter().map(|test| one_line(&test.name()).into_owned()))?;
    Ok(if tests.is_empty() {
        Finished::nothing_ran("this shard has no tests")
    } else {
        Finished { exit: Exit::Green, unexplained: None }
    })
}

/// An `--input` that gives the same fixtures from any folder, and holds no credentials.
fn input_name(given: &str, fixtures: &Fixtures) -> Result<String> {
    Ok(match &fixtures.url {
        Some(url) => url.clone(),
        None if Path::new(given).exists() && given != "bundled" => {
            std::path::absolute(given)?.to_string_lossy().into()
        }
        None => given.into(),
    })
}
