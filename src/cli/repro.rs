//! `wirex repro`: the tests of one evidence folder, in their order, on one client.

use anyhow::{Result, bail, ensure};
use clap::Parser;
use std::{ffi::OsString, sync::Arc};
use tokio_util::sync::CancellationToken;

use super::{
    args::{Cli, Command, ReproArgs},
    execute::{self, Finished},
    job::Job,
    source::{Repro, Source},
};
use crate::client::launch::Client;
use crate::corpus::{Listing, entry::LeftOut};
use crate::run::{
    Config,
    evidence::{self, Manifest},
    plan::{Test, schedule::Shard},
};
use crate::sync::{node::Settings, options::Seconds};
use crate::util::exit::{Exit, unless_interrupted, usage};

/// `words` is the whole command line, which gave `args`.
pub async fn repro(
    args: &ReproArgs,
    words: &[OsString],
    interrupt: &CancellationToken,
) -> Result<Exit> {
    let manifest = Manifest::read(&args.evidence_dir).map_err(usage)?;
    // The failed run's options go first, so that every option that the user gives wins.
    let (command, given) = words.split_at(2);
    let stored: Vec<OsString> = manifest.options.to_args().into_iter().map(Into::into).collect();
    let Command::Repro(args) = Cli::try_parse_from([command, &stored, given].concat())?.command
    else {
        bail!("the command line no longer says `repro`")
    };
    let attach_in = args.attach.then_some(&*args.output.log_to);
    let repro = Repro { client: &manifest.client, attach_in };
    let source =
        unless_interrupted(interrupt, Source::choose(&args.source, Some(repro), true)).await?;
    execute::with_suite_ended(&source, repro_on(&source, &args, manifest, interrupt)).await
}

async fn repro_on(
    source: &Source,
    args: &ReproArgs,
    manifest: Manifest,
    interrupt: &CancellationToken,
) -> Result<Finished> {
    let mut options = args.options.clone();
    if args.attach {
        (options.wirex_sync_timeout, options.wirex_verdict_grace) =
            (Seconds::FOREVER, Seconds::ZERO);
    }
    // Of several clients, the one that failed; if it is not there, all of them.
    let mut clients = source.clients().await?;
    if clients.iter().any(|client| client.name == manifest.client) {
        clients.retain(|client| client.name == manifest.client);
    }
    let root = std::path::absolute(args.evidence_dir.join(evidence::FIXTURES))?;
    let mut entries =
        Listing::of(&root, &[manifest.format], options.path_rules()).map_err(usage)?.entries;
    ensure!(!entries.is_empty(), usage(format!("{} holds no fixture", root.display())));
    entries.sort_by_key(|entry| entry.found().map(|found| found.bytes.start));
    let entries: Vec<_> = entries.into_iter().map(Arc::new).collect();
    let pairs = clients.iter().flat_map(|client| entries.iter().map(move |entry| (client, entry)));
    let test = |(index, (client, entry)): (_, (&Client, &Arc<_>))| Test {
        entry: Arc::clone(entry),
        client: client.name.as_str().into(),
        variant: manifest.variant,
        index,
    };
    let job = Job {
        tests: pairs.enumerate().map(test).collect(),
        keeps_order: true,
        shard: Shard::WHOLE,
        left_out: LeftOut::new(),
        filters: Vec::new(),
        clients,
        input: root.to_string_lossy().into(),
        fixtures: None,
        config: Config {
            sync: Arc::new(Settings { options, is_attached: args.attach }),
            workers: 1,
            start_ahead: false,
            timing_data: args.output.timing_data,
            max_red: None,
        },
        gate: Arc::default(),
        resume: false,
    };
    execute::execute(job, source, &args.output, interrupt).await
}
