//! `wirex run`: from options to the tests that it runs.

use anyhow::{Context, Result};
use std::{
    io::{BufWriter, Write},
    path::Path,
    sync::Arc,
};
use tokio_util::sync::CancellationToken;

use super::{
    args::{self, RunArgs, SelectArgs},
    execute::{self, Finished},
    gate,
    input::resolve,
    job::Job,
    source::Source,
};
use crate::client::setup::SYNC_LOOP_VARIABLE;
use crate::corpus::{Listing, entry::LeftOut, fixture::Format, input::Fixtures};
use crate::run::{
    Config,
    plan::{
        Test,
        schedule::Shard,
        select::{Limit, Pattern, Selection},
    },
};
use crate::sync::{node::Settings, options::Options};
use crate::util::{
    environment::variable,
    exit::{Exit, unless_interrupted, usage},
    text::one_line,
};

pub async fn run(args: RunArgs, interrupt: &CancellationToken) -> Result<Exit> {
    let source = unless_interrupted(
        interrupt,
        Source::choose(&args.source, None, !args.select.collect_only),
    )
    .await?;
    execute::with_suite_ended(&source, run_on(&source, &args, interrupt)).await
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
    let (limit, filters) = limit(&args.select)?;
    let gate = gate::load(&args.gate)?;
    let clients = source.clients().await?;
    let fixtures = resolve(&args.input, interrupt).await?;

    let shard = args.select.shard.unwrap_or(Shard::WHOLE);
    let collect_only = limit.collect_only || args.select.collect_only;
    let selection = Selection {
        clients: clients.iter().map(|client| client.name.as_str().into()).collect(),
        options: options.clone(),
        pattern: limit.pattern,
        keywords: args.select.keywords.clone().map(|(_, expression)| expression),
        markers: args.select.markers.clone().map(|(_, expression)| expression),
    };
    // Names alone need no fixture file, unless shards must be weighed.
    let scans = !collect_only || shard != Shard::WHOLE;
    let (root, formats, rules) =
        (fixtures.root.clone(), args.input.format.clone(), options.clone());
    let selecting =
        tokio::task::spawn_blocking(move || select(&root, &formats, &rules, &selection, scans));
    let (tests, left_out) =
        unless_interrupted(interrupt, async { selecting.await?.map_err(usage) }).await?;
    if tests.is_empty() {
        return Err(nothing_selected(&fixtures, &filters, &left_out));
    }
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
        filters,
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

/// The pattern in force, and all filters as they were given.
fn limit(args: &SelectArgs) -> Result<(Limit, Vec<String>)> {
    let (given, limit) = match (&args.regex, &args.limit, variable("HIVE_TEST_PATTERN")) {
        (Some(regex), ..) => (
            format!("--regex {regex}"),
            Pattern::regex(regex).map(|pattern| Limit { pattern, collect_only: false }),
        ),
        (_, Some(limit), _) => (format!("--sim.limit {limit}"), limit.parse()),
        (.., Some(limit)) => (format!("--sim.limit {limit} (HIVE_TEST_PATTERN)"), limit.parse()),
        _ => (String::new(), Ok(Limit::default())),
    };
    let limit = limit.context(given.clone()).map_err(usage)?;
    let expressions = [("-k", &args.keywords), ("-m", &args.markers)]
        .into_iter()
        .filter_map(|(flag, it)| Some(format!("{flag} {}", it.as_ref()?.0)));
    Ok((limit, [given].into_iter().filter(|given| !given.is_empty()).chain(expressions).collect()))
}

fn select(
    root: &Path,
    formats: &[Format],
    options: &Options,
    selection: &Selection,
    scans: bool,
) -> Result<(Vec<Test>, LeftOut)> {
    let mut listing = Listing::of(root, formats, options.path_rules())?;
    if scans {
        listing.retain(|entry| selection.wants(entry))?;
        listing.scan(options.path_rules())?;
    }
    let Listing { entries, mut left_out, .. } = listing;
    Ok((selection.tests(entries, &mut left_out)?, left_out))
}

fn nothing_selected(fixtures: &Fixtures, filters: &[String], left_out: &LeftOut) -> anyhow::Error {
    let mut why = format!("no tests were selected in {}", fixtures.root.display());
    if !filters.is_empty() {
        why += &format!(
            " by {}. A pattern must match from the start of the test name, so most begin with `.*`",
            filters.join(", ")
        );
    }
    left_out.iter().for_each(|(reason, count)| why += &format!("\nLeft out, {reason}: {count}"));
    Exit::NothingRan.because(why)
}

fn list(tests: &[Test]) -> Result<Finished> {
    let mut out = BufWriter::new(std::io::stdout().lock());
    let written = tests.iter().try_for_each(|test| writeln!(out, "{}", one_line(&test.name())));
    written.and_then(|()| out.flush()).context("cannot write to standard output")?;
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
