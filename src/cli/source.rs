//! Choosing where clients come from, and telling Hive how a run ended.

use anyhow::{Context, Result};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;
use std::{ffi::OsString, sync::Arc};
use tokio::sync::OnceCell;

use super::{args::SourceArgs, variable};
use crate::{
    console::{complain, print},
    event::Sink,
    exit::{INCOMPLETE, usage},
    hive::{
        api::{self, Api},
        suite::Suite,
    },
    launch::{
        self, Client, Launcher, docker,
        hive::HiveLauncher,
        local::{Local, attach::Attach},
    },
    options::Options,
    report::hive::{HiveReport, suite_description},
    rerun::{HiveJob, Rerun},
    text::{Excerpt, shell_command},
};

const HIVE_VARIABLE: &str = "HIVE_SIMULATOR";
const DEFAULT_NAME: &str = "client";
const NO_SOURCE: &str = "no source of clients. Give one of:
  --client geth [--client-bin PATH]  a local geth
  --client-cmd COMMAND               any local client
  --client-image IMAGE               a Hive client image, on Docker
  --hive-simulator URL               Hive's clients; HIVE_SIMULATOR does the same
  --attach                           a client that you start (wirex repro only)";

/// What `GET /hive` tells.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HiveInfo {
    command: Option<Vec<String>>,
    client_file: Option<Vec<Value>>,
    commit: Option<Excerpt>,
    date: Option<Excerpt>,
}

/// A Hive that has answered. Its suite opens when there is something to report.
pub struct Hive {
    api: Api,
    info: HiveInfo,
    suite: OnceCell<Arc<Suite>>,
}

/// A source of clients, with the command-line words that choose it.
pub enum Source {
    Hive(Box<Hive>),
    Direct(Arc<dyn Launcher>, Vec<String>),
}

/// The Hive that a run's command line means, read without parsing it.
pub fn hive_named_in(args: &[OsString]) -> Option<String> {
    let words: Vec<_> =
        args.iter().filter_map(|arg| arg.to_str()).flat_map(|arg| arg.splitn(2, '=')).collect();
    let is_local =
        words.iter().any(|word| ["--client", "--client-cmd", "--client-image"].contains(word));
    let option =
        words.windows(2).find(|pair| pair[0] == "--hive-simulator").map(|pair| pair[1].to_owned());
    option.or_else(|| variable(HIVE_VARIABLE)).filter(|_| words.get(1) == Some(&"run") && !is_local)
}

impl Source {
    /// An option wins over the variable. With neither, a job must not go green on some other client.
    pub async fn choose(args: &SourceArgs, attach: bool, needs_binary: bool) -> Result<Source> {
        let name = args.client_name.as_deref();
        let option = |name: &str, value: &str| vec![format!("--{name}"), value.to_owned()];
        let (launcher, mut words): (Arc<dyn Launcher>, _) = if attach {
            (Arc::new(Attach::new(name.unwrap_or(DEFAULT_NAME))), vec!["--attach".into()])
        } else if args.client.is_some() {
            let binary = args.client_bin.as_deref();
            let geth = if needs_binary {
                Local::geth(binary, name).map_err(usage)?
            } else {
                Local::command("", name.unwrap_or(launch::local::GETH))
            };
            let binary = binary
                .map(|path| {
                    if path.components().count() > 1 {
                        std::path::absolute(path)
                    } else {
                        Ok(path.into())
                    }
                })
                .transpose()?;
            (
                Arc::new(geth),
                [
                    option("client", "geth"),
                    binary
                        .map(|path| option("client-bin", &path.to_string_lossy()))
                        .unwrap_or_default(),
                ]
                .concat(),
            )
        } else if let Some(command) = &args.client_cmd {
            (
                Arc::new(Local::command(command, name.unwrap_or(DEFAULT_NAME))),
                option("client-cmd", command),
            )
        } else if let Some(image) = &args.client_image {
            (
                Arc::new(docker::launcher(image, name).await.map_err(usage)?),
                option("client-image", image),
            )
        } else {
            let url = args.hive_simulator.clone().or_else(|| variable(HIVE_VARIABLE));
            return Source::hive(&url.ok_or_else(|| usage(NO_SOURCE))?).await;
        };
        words.extend(name.into_iter().flat_map(|name| option("client-name", name)));
        Ok(Source::Direct(launcher, words))
    }

    pub async fn hive(url: &str) -> Result<Source> {
        let api = Api::new(url).context("--hive-simulator or HIVE_SIMULATOR").map_err(usage)?;
        let info = match api::send_patiently(|| api.request(Method::GET, &[&"hive"])).await {
            // Older versions of Hive lack this request.
            Err(refused) if !refused.may_pass() => HiveInfo::default(),
            info => info.map_err(|why| {
                usage(format!("cannot reach Hive at {}: {why}\nStart it in dev mode with: ./hive --dev --client go-ethereum", api.origin()))
            })?,
        };
        Ok(Source::Hive(Box::new(Hive { api, info, suite: OnceCell::new() })))
    }

    pub async fn clients(&self) -> Result<Vec<Client>> {
        match self {
            Source::Hive(hive) => launch::hive::offered(&hive.api).await.map_err(usage),
            Source::Direct(launcher, _) => Ok(launcher.clients()),
        }
    }

    /// A line for the run's header.
    pub fn describe(&self) -> Option<String> {
        let Source::Hive(hive) = self else { return None };
        let Hive { api, info, .. } = &**hive;
        let known = [("commit", &info.commit), ("date", &info.date)].into_iter();
        let known: String = known
            .filter_map(|(what, value)| {
                value
                    .as_ref()
                    .filter(|it| !it.as_str().is_empty())
                    .map(|value| format!(", {what} {value}"))
            })
            .collect();
        Some(format!(
            "Hive: {}{known}, started as: {}",
            api.origin(),
            Excerpt::of(shell_command(info.command.as_deref().unwrap_or_default()))
        ))
    }

    /// How to run a test of `input` again.
    pub fn rerun(&self, input: &str, options: &Options) -> Result<Rerun> {
        let (input, options) = (input.to_owned(), options.to_args());
        // A program that was found on PATH can be named as it was; any other needs its path.
        let called = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
        let program =
            if called.components().count() > 1 { std::path::absolute(called)? } else { called }
                .to_string_lossy()
                .into();
        Ok(match self {
            Source::Direct(_, words) => {
                Rerun { program, source: words.clone(), input, options, hive: None }
            }
            Source::Hive(hive) => {
                let Hive { api, info, .. } = &**hive;
                let is_sim_flag = |word: &String| {
                    word.split('=').next().is_some_and(|flag| ["-sim", "--sim"].contains(&flag))
                };
                let is_simulator = info.command.iter().flatten().any(is_sim_flag)
                    && !info
                        .command
                        .iter()
                        .flatten()
                        .any(|word| word.trim_start_matches('-') == "dev");
                let build_args =
                    std::env::var("WIREX_HIVE_BUILD_ARGS").ok().or(is_simulator.then(String::new));
                let hive = HiveJob {
                    client_file: info.client_file.clone().unwrap_or_default(),
                    build_args,
                };
                Rerun {
                    program,
                    source: vec!["--hive-simulator".into(), api.origin()],
                    input,
                    options,
                    hive: Some(hive),
                }
            }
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
                Ok((
                    Arc::new(HiveLauncher { suite: suite.clone(), clients: clients.to_vec() }),
                    Some(Arc::new(report)),
                ))
            }
        }
    }

    /// Ends Hive's suite. `unexplained` says why the run is not green, if no failed test does.
    pub async fn conclude(&self, unexplained: Option<&str>) -> Result<()> {
        let Source::Hive(hive) = self else { return Ok(()) };
        let mut reported = Ok(());
        if let Some(why) = unexplained {
            let line = format!("FAILED {INCOMPLETE} - {}", why.lines().next().unwrap_or_default());
            print(&line).unwrap_or_else(|_| complain(&line));
            let suite = hive.suite(&Options::default()).await?;
            let description = "Stands for a run that is not green for a reason that no test shows.";
            reported = async {
                suite.end_test(suite.open_test(INCOMPLETE, description).await?, false, why).await
            }
            .await;
        }
        match hive.suite.get() {
            Some(suite) => suite.close().await.and(reported),
            None => reported,
        }
    }
}

impl Hive {
    async fn suite(&self, options: &Options) -> Result<&Arc<Suite>> {
        let description = suite_description(options);
        let open = || async { Suite::open(self.api.clone(), &description).await.map(Arc::new) };
        self.suite.get_or_try_init(open).await.context("cannot open a suite in Hive")
    }
}
