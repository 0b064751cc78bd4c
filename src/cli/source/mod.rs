//! Choosing where clients come from.

mod named;

use anyhow::Result;
use clap::Args;
use std::{path::Path, sync::Arc};

use self::named::NamedClients;
use super::hive::{HIVE_VARIABLE, Hive};
use crate::client::{
    launch::{
        Client, Launcher, docker,
        hive::{HiveLauncher, offered},
        local::{Local, Program, attach::Attach},
    },
    profile::Profile,
};
use crate::report::hive::HiveReport;
use crate::run::{event::Sink, rerun::Rerun};
use crate::sync::options::Options;
use crate::util::{environment::variable, exit::usage};

const DEFAULT_NAME: &str = "client";
const NO_SOURCE: &str = "no source of clients. Give one of:
  --client NAME[=PATH]  a local client that WireX knows, such as geth
  --client-cmd COMMAND  any local client
  --client-image IMAGE  a Hive client image, on Docker
  --hive-simulator URL  Hive's clients; HIVE_SIMULATOR does the same
  --attach              a client that you start (wirex repro only)";

#[derive(Debug, Args)]
#[command(next_help_heading = "Clients", group = clap::ArgGroup::new("source"))]
pub struct SourceArgs {
    /// Every eth1 client of this Hive [default: HIVE_SIMULATOR]
    #[arg(long, value_name = "URL", group = "source")]
    pub hive_simulator: Option<String>,
    #[command(flatten)]
    named: NamedClients,
    /// Any local client, started by `sh -c` with the WIREX_* and HIVE_* variables
    #[arg(long, value_name = "COMMAND", group = "source")]
    pub client_cmd: Option<String>,
    /// A Hive client image, run straight on Docker
    #[arg(long, value_name = "IMAGE", group = "source")]
    pub client_image: Option<String>,
    /// The client's name in test names
    #[arg(long, value_name = "NAME", conflicts_with = "hive_simulator", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub client_name: Option<String>,
}

/// What `wirex repro` adds to the choice of a source.
#[derive(Clone, Copy)]
pub struct Repro<'a> {
    /// The name of the client that failed.
    pub client: &'a str,
    /// With `--attach`, the folder for the client's files.
    pub attach_in: Option<&'a Path>,
}

/// A source of clients, with the command-line words that choose it.
pub enum Source {
    Hive(Box<Hive>),
    Direct(Arc<dyn Launcher>, Vec<String>),
}

impl Source {
    /// An option wins over the variable. With neither, a job must not go green on some other client.
    /// Without `needs_binary`, only the clients' names are of use.
    pub async fn choose(
        args: &SourceArgs,
        repro: Option<Repro<'_>>,
        needs_binary: bool,
    ) -> Result<Source> {
        let attach_in = repro.and_then(|repro| repro.attach_in);
        let failed = repro.map(|repro| repro.client);
        let name = |own: Option<&str>| client_name(args.client_name.as_deref(), failed, own);
        let launcher: Arc<dyn Launcher> = if let Some(folder) = attach_in {
            Arc::new(Attach::new(&name(None), folder)?)
        } else if !args.named.is_empty() {
            let programs = args.named.programs(|own| name(Some(own)), needs_binary);
            Arc::new(Local::new(programs.map_err(usage)?))
        } else if let Some(command) = &args.client_cmd {
            let client = Client { name: name(None), build: command.clone() };
            Arc::new(Local::new(vec![(client, Program::Shell(command.clone()))]))
        } else if let Some(image) = &args.client_image {
            let launcher = docker::launcher(image).await.map_err(usage)?;
            Arc::new(launcher.renamed(|own| name(Some(own))))
        } else {
            let url = args.hive_simulator.clone().or_else(|| variable(HIVE_VARIABLE));
            return Source::hive(&url.ok_or_else(|| usage(NO_SOURCE))?).await;
        };
        let options = [
            ("--client-cmd", args.client_cmd.clone()),
            ("--client-image", args.client_image.clone()),
            ("--client-name", args.client_name.clone()),
        ];
        let given = options.into_iter().filter_map(|(option, value)| Some([option.into(), value?]));
        let words = attach_in
            .map(|_| "--attach".into())
            .into_iter()
            .chain(args.named.words()?)
            .chain(given.flatten());
        Ok(Source::Direct(launcher, words.collect()))
    }

    pub async fn hive(url: &str) -> Result<Source> {
        Ok(Source::Hive(Box::new(Hive::reach(url).await?)))
    }

    pub fn as_hive(&self) -> Option<&Hive> {
        if let Source::Hive(hive) = self { Some(hive) } else { None }
    }

    pub async fn clients(&self) -> Result<Vec<Client>> {
        match self {
            Source::Hive(hive) => offered(&hive.api).await.map_err(usage),
            Source::Direct(launcher, _) => Ok(launcher.clients()),
        }
    }

    /// How to run a test of `input` again.
    pub fn rerun(&self, input: &str, options: &Options) -> Result<Rerun> {
        Ok(Rerun {
            program: callable_anywhere(std::env::args_os().next().unwrap_or_default().as_ref())?,
            source: match self {
                Source::Hive(hive) => vec!["--hive-simulator".into(), hive.api.origin()],
                Source::Direct(_, words) => words.clone(),
            },
            input: input.into(),
            options: options.to_args(),
            hive: self.as_hive().map(Hive::job),
        })
    }

    /// The launcher, and the report that goes with it.
    pub async fn open(
        &self,
        clients: &[Client],
        rerun: &Rerun,
        options: &Options,
    ) -> Result<(Arc<dyn Launcher>, Option<Arc<dyn Sink>>)> {
        match self {
            Source::Direct(launcher, _) => Ok((launcher.clone(), None)),
            Source::Hive(hive) => {
                let suite = hive.suite(options).await?;
                let report = HiveReport::new(suite.clone(), rerun.clone(), options);
                let launcher = HiveLauncher::new(suite.clone(), clients.to_vec());
                Ok((Arc::new(launcher), Some(Arc::new(report))))
            }
        }
    }
}

/// The name that the user has `given`, or that of the client that `failed`, or the source's `own`.
/// A source that names another kind of client keeps its own, so that no client is mislabelled.
fn client_name(given: Option<&str>, failed: Option<&str>, own: Option<&str>) -> String {
    let kind = |name| Profile::of(name).names.first();
    let own_kind = own.and_then(kind);
    let failed = failed.filter(|failed| own_kind.is_none() || own_kind == kind(failed));
    given.or(failed).or(own).unwrap_or(DEFAULT_NAME).into()
}

/// A program that was found on `PATH` can be named as it was; any other needs its whole path.
fn callable_anywhere(program: &Path) -> Result<String> {
    let is_bare = program.components().count() <= 1;
    Ok(if is_bare { program.into() } else { std::path::absolute(program)? }
        .to_string_lossy()
        .into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repro_keeps_the_failed_name_unless_the_source_is_another_client() {
        for (given, failed, own, expected) in [
            (None, None, None, "client"),
            (None, None, Some("reth"), "reth"),
            (None, Some("besu_next"), None, "besu_next"),
            (None, Some("besu_next"), Some("besu"), "besu_next"),
            (None, Some("besu_next"), Some("my-image"), "besu_next"),
            (None, Some("besu_next"), Some("reth"), "reth"),
            (None, Some("mine"), Some("reth"), "reth"),
            (Some("client"), Some("besu"), None, "client"),
        ] {
            assert_eq!(client_name(given, failed, own), expected);
        }
    }
}
