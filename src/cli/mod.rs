//! From the command line to an exit code.

mod args;
mod execute;
mod failed;
mod gate;
mod hive;
mod input;
mod job;
mod opening;
mod output;
mod report;
mod reports;
mod repro;
mod run;
mod select;
mod signals;
mod source;

use anyhow::Result;
use clap::{CommandFactory, Parser, error::ErrorKind};
use std::ffi::OsString;

use self::{
    args::{Cli, Command},
    reports::ReportFiles,
};
use crate::client::launch::docker;
use crate::fill;
use crate::util::{
    console::{flush, print, print_all, print_error},
    exit::{Exit, usage},
};

/// Runs the command that `args` give, the program's name first.
pub fn main(args: impl Iterator<Item = OsString>) -> Exit {
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(why) => return fail(&why.into()),
    };
    let ended = runtime.block_on(dispatch(with_default_command(args.collect())));
    // A cancelled download or scan may still occupy a thread.
    runtime.shutdown_background();
    let written = flush();
    ended.and_then(|exit| written.map(|()| exit)).unwrap_or_else(|why| fail(&why))
}

fn fail(why: &anyhow::Error) -> Exit {
    print_error(&format!("wirex: {why:#}"));
    Exit::of(why)
}

/// Hive gives a simulator no arguments, and upstream's jobs give it only options.
fn with_default_command(mut args: Vec<OsString>) -> Vec<OsString> {
    let names_command = |arg: &OsString| {
        !arg.as_encoded_bytes().starts_with(b"-")
            || ["-h", "--help", "-V", "--version"].iter().any(|flag| arg == flag)
    };
    if !args.get(1).is_some_and(names_command) {
        args.insert(args.len().min(1), "run".into());
    }
    args
}

async fn dispatch(args: Vec<OsString>) -> Result<Exit> {
    let command = match Cli::try_parse_from(&args) {
        Ok(cli) => cli.command,
        Err(error) => return refuse(&error, &args).await,
    };
    match command {
        Command::Run(args) => return run::run(*args, &signals::watch()?).await,
        Command::Repro(given) => {
            given.output.prepare([])?;
            return repro::repro(&given, &args, &signals::watch()?).await;
        }
        Command::Report(args) => return report::report(&args),
        Command::Fill(args) => print(&fill::fill(&args).map_err(usage)?.to_string())?,
        Command::Cache(args) => {
            print(&input::resolve(&args, &signals::watch()?).await?.root.to_string_lossy())?
        }
        Command::Clean { force } => {
            docker::clean(force, &mut std::io::stdout()).await.map_err(usage)?
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "wirex", &mut script);
            print_all([String::from_utf8_lossy(&script)])?;
        }
    }
    Ok(Exit::Green)
}

/// Shows help, or a usage error. Hive ignores exit codes, so it is told of a run's too.
async fn refuse(error: &clap::Error, args: &[OsString]) -> Result<Exit> {
    error.print()?;
    if matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
        return Ok(Exit::Green);
    }
    if let Err(also) = ReportFiles::named_in(args).outdate() {
        print_error(&format!("wirex: {also:#}"));
    }
    if let Some(url) = hive::named_in(args) {
        hive::Hive::reach(&url).await?.conclude(Some(error.to_string().trim())).await?;
    }
    Ok(Exit::Usage)
}
