//! Choosing where clients come from.

use anyhow::Result;
use clap::Args;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::hive::{HIVE_VARIABLE, Hive};
use crate::client::{
    launch::{
        Client, Launcher, docker,
        hive::{HiveLauncher, offered},
        local::{Local, attach::Attach},
    },
    profile::geth,
};
use crate::report::hive::HiveReport;
use crate::run::{event::Sink, rerun::Rerun};
use crate::sync::options::Options;
use crate::util::{environment::variable, exit::usage};

const DEFAULT_NAME: &str = "client";
const NO_SOURCE: &str = "no source of clients. Give one of:
  --client geth [--client-bin PATH]  a local geth
  --client-cmd COMMAND               any local client
  --client-image IMAGE               a Hive client image, on Docker
  --hive-simulator URL               Hive's clients; HIVE_SIMULATOR does the same
  --attach                           a client that you start (wirex repro only)";

#[derive(Debug, Args)]
#[command(next_help_heading = "Clients", group = clap::ArgGroup::new("source"))]
pub struct SourceArgs {
    /// Every eth1 client of this Hive [default: HIVE_SIMULATOR]
    #[arg(long, value_name = "URL", group = "source")]
    pub hive_simulator: Option<String>,
    /// A local geth process
    #[arg(long, value_name = "geth", value_parser = geth, group = "source")]
    pub client: Option<String>,
    /// The binary for --client [default: geth on PATH]
    #[arg(long, value_name = "PATH", requires = "client")]
    pub client_bin: Option<PathBuf>,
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

/// Hive's `--client` takes any name, and a tip to run geth instead would test the wrong client.
fn geth(name: &str) -> Result<String, &'static str> {
    let is_geth = geth::PROFILE.names.iter().any(|known| known.eq_ignore_ascii_case(name));
    is_geth.then(|| "geth".into()).ok_or(
        "only geth is started by name; run another client with --client-image IMAGE, --client-cmd COMMAND or --hive-simulator URL",
    )
}

/// A source of clients, with the command-line words that choose it.
pub enum Source {
    Hive(Box<Hive>),
    Direct(Arc<dyn Launcher>, Vec<String>),
}

impl Source {
    /// An option wins over the variable. With neither, a job must not go green on some other client.
    pub async fn choose(
        args: &SourceArgs,
        attach_in: Option<&Path>,
        needs_binary: bool,
    ) -> Result<Source> {
        let name = args.client_name.as_deref();
        let binary = args.client_bin.as_deref();
        let launcher: Arc<dyn Launcher> = if let Some(folder) = attach_in {
            Arc::new(Attach::new(name.unwrap_or(DEFAULT_NAME), folder)?)
        } else if args.client.is_some() && needs_binary {
            Arc::new(Local::geth(binary, name).map_err(usage)?)
        } else if args.client.is_some() {
            Arc::new(Local::command("", name.unwrap_or(geth::NAME)))
        } else if let Some(command) = &args.client_cmd {
            Arc::new(Local::command(command, name.unwrap_or(DEFAULT_NAME)))
        } else if let Some(image) = &args.client_image {
            Arc::new(docker::launcher(image, name).await.map_err(usage)?)
        } else {
            let url = args.hive_simulator.clone().or_else(|| variable(HIVE_VARIABLE));
            return Source::hive(&url.ok_or_else(|| usage(NO_SOURCE))?).await;
        };
        let options = [
            ("--client", args.client.clone()),
            ("--client-bin", binary.map(callable_anywhere).transpose()?),
            ("--client-cmd", args.client_cmd.clone()),
            ("--client-image", args.client_image.clone()),
            ("--client-name", args.client_name.clone()),
        ];
        let given = options.into_iter().filter_map(|(option, value)| Some([option.into(), value?]));
        let words = attach_in.map(|_| "--attach".into()).into_iter().chain(given.flatten());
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

/// A program that was found on `PATH` can be named as it was; any other needs its whole path.
fn callable_anywhere(program: &Path) -> Result<String> {
    let is_bare = program.components().count() <= 1;
    Ok(if is_bare { program.into() } else { std::path::absolute(program)? }
        .to_string_lossy()
        .into())
}
