//! A run's dealings with Hive as a whole: how it was started, the suite, and how the run ended.

use anyhow::{Context, Result};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;
use std::{ffi::OsString, sync::Arc};
use tokio::sync::OnceCell;

use super::args::unparsed_value;
use crate::client::hive::{
    api::{self, Api},
    suite::Suite,
};
use crate::corpus::entry::LeftOut;
use crate::report::hive::suite_description;
use crate::run::rerun::HiveJob;
use crate::sync::options::Options;
use crate::util::{
    console::{flush, print, print_error},
    environment::variable,
    exit::{INCOMPLETE, usage},
    text::{Excerpt, one_line, shell_command},
};

pub const HIVE_VARIABLE: &str = "HIVE_SIMULATOR";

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
    pub api: Api,
    info: HiveInfo,
    suite: OnceCell<Arc<Suite>>,
}

/// The Hive that a run's command line means, read without parsing it.
pub fn named_in(args: &[OsString]) -> Option<String> {
    let is_local = unparsed_value(args, &["--client", "--client-cmd", "--client-image"]).is_some();
    let option = unparsed_value(args, &["--hive-simulator"]).map(String::from);
    let is_run = args.get(1).is_some_and(|command| command == "run");
    option.or_else(|| variable(HIVE_VARIABLE)).filter(|_| is_run && !is_local)
}

impl Hive {
    pub async fn reach(url: &str) -> Result<Hive> {
        let api = Api::new(url).context("--hive-simulator or HIVE_SIMULATOR").map_err(usage)?;
        let info = match api::send_with_retries(|| api.request(Method::GET, &[&"hive"])).await {
            // Older versions of Hive lack this request.
            Err(refused) if !refused.is_transient() => HiveInfo::default(),
            info => info.map_err(|why| {
                usage(format!("cannot reach Hive at {}: {why}\nStart it in dev mode with: ./hive --dev --client go-ethereum", api.origin()))
            })?,
        };
        Ok(Hive { api, info, suite: OnceCell::new() })
    }

    fn command(&self) -> &[String] {
        self.info.command.as_deref().unwrap_or_default()
    }

    /// A line for the run's header.
    pub fn describe(&self) -> String {
        let mut line = format!("Hive: {}", self.api.origin());
        for (what, value) in [("commit", &self.info.commit), ("date", &self.info.date)] {
            let known = value.iter().filter(|value| !value.as_str().is_empty());
            line.extend(known.map(|value| format!(", {what} {value}")));
        }
        format!("{line}, started as: {}", Excerpt::of(shell_command(self.command())))
    }

    /// How Hive was started, for commands that start it again.
    pub fn job(&self) -> HiveJob {
        let has_flag = |name| {
            let mut flags = self.command().iter().filter(|word| word.starts_with('-'));
            flags.any(|flag| flag.trim_start_matches('-').split('=').next() == Some(name))
        };
        let is_simulator = has_flag("sim") && !has_flag("dev");
        HiveJob {
            client_file: self.info.client_file.clone().unwrap_or_default(),
            build_args: variable("WIREX_HIVE_BUILD_ARGS").or(is_simulator.then(String::new)),
        }
    }

    pub async fn suite(&self, options: &Options) -> Result<&Arc<Suite>> {
        self.open_suite(options, &LeftOut::new()).await
    }

    /// Only the first call opens the suite, and describes it.
    pub async fn open_suite(&self, options: &Options, left_out: &LeftOut) -> Result<&Arc<Suite>> {
        let description = suite_description(options, left_out);
        let open = || async { Suite::open(self.api.clone(), &description).await.map(Arc::new) };
        self.suite.get_or_try_init(open).await.context("cannot open a suite in Hive")
    }

    /// Ends the suite. `unexplained` says why the run is not green, if no failed test does.
    pub async fn conclude(&self, unexplained: Option<&str>) -> Result<()> {
        let reported = match unexplained {
            Some(why) => self.report_incomplete(why).await,
            None => Ok(()),
        };
        match self.suite.get() {
            Some(suite) => suite.close().await.and(reported),
            None => reported,
        }
    }

    async fn report_incomplete(&self, why: &str) -> Result<()> {
        let line =
            format!("FAILED {INCOMPLETE} - {}", one_line(why.lines().next().unwrap_or_default()));
        print(&line).and_then(|()| flush()).unwrap_or_else(|_| print_error(&line));
        let suite = self.suite(&Options::default()).await?;
        let description = "Stands for a run that is not green for a reason that no test shows.";
        suite.end_test(suite.open_test(INCOMPLETE, description).await?, false, why).await
    }
}
