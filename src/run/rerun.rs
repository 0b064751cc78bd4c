//! Commands that run one test again, ready to paste into a shell.

use serde_json::Value;
use std::path::Path;

use crate::client::hive::SUITE;
use crate::corpus::fixture::Format;
use crate::run::plan::Test;
use crate::util::text::{is_unprintable, shell_command};

const CLIENT_FILE: &str = "wirex-client.yaml";

/// How this run was started, as far as one of its tests needs it.
#[derive(Debug, Clone, Default)]
pub struct Rerun {
    pub program: String,
    /// The words that choose the source of clients.
    pub source: Vec<String>,
    /// An `--input` that gives the same fixtures.
    pub input: String,
    /// The words that say how they are judged.
    pub options: Vec<String>,
    pub hive: Option<HiveJob>,
}

/// How Hive was started.
#[derive(Debug, Clone, Default)]
pub struct HiveJob {
    /// The entries of Hive's client file.
    pub client_file: Vec<Value>,
    /// Under `hive --sim`, the `--sim.buildarg` words of the image, quoted for a shell already.
    pub build_args: Option<String>,
}

impl Rerun {
    /// The command for a test that did not pass. Evidence dies with a simulator's container.
    pub fn after_failure(&self, test: &Test, evidence: Option<&Path>) -> String {
        match (self.as_hive_simulator(test), evidence) {
            (Some(command), _) => command,
            (None, Some(folder)) => shell_command(
                &[
                    &[self.program.clone(), "repro".into(), folder.display().to_string()],
                    &self.source[..],
                ]
                .concat(),
            ),
            (None, None) => self.by_name(test),
        }
    }

    /// `wirex run`, narrowed to the test.
    pub fn by_name(&self, test: &Test) -> String {
        let own = [
            "--format".into(),
            test.entry.format.to_string(),
            "--sim.limit".into(),
            limit_to(test),
        ];
        shell_command(
            &[
                &[self.program.clone(), "run".into()],
                &self.source[..],
                &["--input".into(), self.input.clone()],
                &self.options,
                &own,
            ]
            .concat(),
        )
    }

    /// `hive --sim`, narrowed to the test, if that is how this run was started.
    pub fn as_hive_simulator(&self, test: &Test) -> Option<String> {
        let build_args = self.hive.as_ref()?.build_args.as_ref()?;
        let format = (test.entry.format != Format::EngineX)
            .then(|| ["--format".into(), test.entry.format.to_string()]);
        let options: Vec<String> =
            self.options.iter().cloned().chain(format.into_iter().flatten()).collect();
        let (limit, build_arg) = (limit_to(test), format!("wirex_options={}", options.join(" ")));
        let mut args = vec!["--sim", SUITE, "--sim.limit", &limit];
        if !options.is_empty() {
            args.extend(["--sim.buildarg", &build_arg]);
        }
        let hive = self.hive_command(test, &args);
        Some(format!("{hive} {build_args}").trim_end().into())
    }

    /// Hive in dev mode, with the test's client alone.
    pub fn hive_dev_mode(&self, test: &Test) -> String {
        self.hive_command(test, &["--dev"])
    }

    fn hive_command(&self, test: &Test, args: &[&str]) -> String {
        let name = |entry: &Value| {
            let parts = [&entry["client"], &entry["nametag"]].into_iter().filter_map(Value::as_str);
            parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
        };
        let entry = self
            .hive
            .iter()
            .flat_map(|hive| &hive.client_file)
            .find(|entry| name(entry) == *test.client);
        // JSON is YAML too.
        let write = entry.map(|entry| {
            format!(
                "{} > {CLIENT_FILE} && ",
                shell_command(&["printf", "%s", &format!("[{entry}]")])
            )
        });
        let client = if write.is_some() {
            ["--client-file", CLIENT_FILE]
        } else {
            ["--client", &test.client]
        };
        write.unwrap_or_default() + &shell_command(&[&["./hive"], args, &client].concat())
    }
}

/// The `--sim.limit` that selects the test. Only a regex can name a NUL or a last line break.
fn limit_to(test: &Test) -> String {
    let name = test.name();
    if !name.contains(is_unprintable) {
        return format!("id:{name}");
    }
    let escape = |c: char| match c.is_ascii_alphanumeric() {
        true => c.to_string(),
        false => format!(r"\x{{{:x}}}", u32::from(c)),
    };
    name.chars().map(escape).chain(["$".into()]).collect()
}
