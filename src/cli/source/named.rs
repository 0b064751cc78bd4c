//! `--client`, and the options that go with it: local clients that WireX starts by name.

use anyhow::{Context, Result, ensure};
use clap::{ArgMatches, Args, FromArgMatches, error::ErrorKind};
use std::path::{Path, PathBuf};

use super::callable_anywhere;
use crate::client::{
    launch::{
        Client,
        local::{Program, binary::Binary},
    },
    profile::{LocalStart, Profile},
};

// The options as they were typed. clap would show a doc comment as the help of the command.
#[derive(Args)]
struct Given {
    #[arg(long, value_name = "NAME[=PATH]", value_parser = Named::parse, group = "source",
        help = format!("A local process of {}; repeatable [default PATH: NAME on PATH]", known()))]
    client: Vec<Named>,
    /// The binary for a single --client
    #[arg(long, value_name = "PATH", requires = "client")]
    client_bin: Option<PathBuf>,
    /// One more argument for the --client before it, or for every one if it comes first; repeatable
    #[arg(long, value_name = "ARG", requires = "client", allow_hyphen_values = true,
        conflicts_with_all = ["hive_simulator", "client_cmd", "client_image"])]
    client_arg: Vec<String>,
}

/// One `--client`.
#[derive(Debug, Clone)]
struct Named {
    /// Hive's name for it.
    name: &'static str,
    start: &'static LocalStart,
    /// Its binary, and the option that gave it.
    path: Option<(PathBuf, &'static str)>,
    arguments: Vec<String>,
}

fn known() -> String {
    Profile::local().map(|(_, start)| start.program).collect::<Vec<_>>().join(", ")
}

impl Named {
    fn parse(text: &str) -> Result<Named, String> {
        let (name, path) = text.split_once('=').map_or((text, None), |it| (it.0, Some(it.1)));
        let found = Profile::local()
            .find(|(profile, _)| profile.names.iter().any(|it| it.eq_ignore_ascii_case(name)));
        // Hive's `--client` takes any name, so its users expect more here.
        let (profile, start) = found.ok_or_else(|| {
            format!(
                "only {} are started by name; run another client with --client-image IMAGE, \
                 --client-cmd COMMAND or --hive-simulator URL",
                known()
            )
        })?;
        let path = path.map(|path| (path.into(), "--client"));
        Ok(Named { name: profile.names[0], start, path, arguments: Vec::new() })
    }

    fn locate(&self) -> Result<PathBuf> {
        let LocalStart { program, install, .. } = self.start;
        match &self.path {
            Some((path, option)) => which::which(with_home(path)).ok().with_context(|| {
                format!("{option}: {program} at {path:?} is not an executable file")
            }),
            None => which::which(program).ok().with_context(|| {
                format!(
                    "{program} is not on PATH. Name it with --client {program}=PATH, run its Hive \
                     image with --client-image IMAGE, or install it:\n  {install}"
                )
            }),
        }
    }
}

/// A shell leaves the `~` of `reth=~/bin/reth` as it is, unless the shell is bash.
fn with_home(path: &Path) -> PathBuf {
    let below_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    below_home.map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// Every `--client`, each with its binary and its arguments.
#[derive(Debug)]
pub struct NamedClients(Vec<Named>);

impl NamedClients {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `rename` turns Hive's name for a client into the one for this run.
    pub fn programs(
        &self,
        rename: impl Fn(&str) -> String,
        needs_binary: bool,
    ) -> Result<Vec<(Client, Program)>> {
        let mut programs: Vec<(Client, Program)> = Vec::new();
        for named in &self.0 {
            let name = rename(named.name);
            ensure!(
                programs.iter().all(|(client, _)| client.name != name),
                "two of the --client options would run under the name {name}. --client-name is for \
                 a single client; to compare two builds of one, make two runs and use --baseline"
            );
            let path = if needs_binary { named.locate()? } else { named.start.program.into() };
            let binary = Binary::new(named.start, &path, &named.arguments)?;
            let mut build = String::new();
            if needs_binary {
                binary.check_isolation()?;
                build = binary.describe()?;
            }
            programs.push((Client { name, build }, Program::Binary(binary)));
        }
        Ok(programs)
    }

    /// The command-line words that give these clients from any folder.
    pub fn words(&self) -> Result<Vec<String>> {
        let mut words = Vec::new();
        for Named { start, path, arguments, .. } in &self.0 {
            let value = match path {
                Some((path, _)) => {
                    format!("{}={}", start.program, callable_anywhere(&with_home(path))?)
                }
                None => start.program.into(),
            };
            words.extend(["--client".into(), value]);
            words.extend(arguments.iter().map(|argument| format!("--client-arg={argument}")));
        }
        Ok(words)
    }
}

/// Written by hand, because only the matches know in which order the options came.
impl FromArgMatches for NamedClients {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let Given { client: mut clients, client_bin, client_arg } =
            Given::from_arg_matches(matches)?;
        let positions = |option| matches.indices_of(option).into_iter().flatten();
        for (position, argument) in positions("client_arg").zip(client_arg) {
            let before = positions("client").filter(|&client| client < position).count();
            let owners = if before == 0 { 0..clients.len() } else { before - 1..before };
            clients[owners].iter_mut().for_each(|client| client.arguments.push(argument.clone()));
        }
        // A wrapper script and its caller may both name the client.
        clients.dedup_by(|a, b| (a.name, &a.path, &a.arguments) == (b.name, &b.path, &b.arguments));
        match (client_bin, &mut clients[..]) {
            (None, _) => {}
            (Some(binary), [Named { path: path @ None, .. }]) => {
                *path = Some((binary, "--client-bin"));
            }
            (Some(_), _) => {
                let why = "--client-bin is for a single --client NAME; use --client NAME=PATH";
                return Err(clap::Error::raw(ErrorKind::ArgumentConflict, why));
            }
        }
        Ok(NamedClients(clients))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|clients| *self = clients)
    }
}

impl Args for NamedClients {
    fn augment_args(command: clap::Command) -> clap::Command {
        Given::augment_args(command)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Given::augment_args_for_update(command)
    }
}
