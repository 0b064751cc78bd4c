//! For tests: runs `wirex` on the mutant client.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use wirex::corpus::{Listing, load};
use wirex::run::event::{Outcome, TestResult};
use wirex::sync::options::Options;

use crate::support::{Ran, Sandbox, bundled};

// Tests are named `title/fork`, then each suffix, such as `/bal_served`. These share a genesis, and
// run in this order.
pub const LOGS: &str = "storage_and_logs/Paris";
pub const VALID: &str = "transfers/Paris";
pub const INVALID_BLOCK_1: &str = "wrong_state_root_in_block_1/Paris";
pub const INVALID: &str = "wrong_gas_used/Paris";

/// What a test must end in.
#[derive(Debug, Clone, Copy)]
pub enum Ends {
    Passes,
    /// Its message holds these pieces in order; `*` stands between them.
    Fails(&'static str),
    Errs(&'static str),
    Skipped(&'static str),
}

/// `name: client flags, wirex options => {test: how it ends} and what the run prints;`
#[allow(unused_macros, reason = "each test binary uses its own part")]
macro_rules! mutants {
    ($($name:ident: $flags:literal $(, $options:expr)* => {$($test:ident: $ends:expr),+ $(,)?}
        $(and $printed:literal)?;)+) => {$(
        #[test]
        fn $name() {
            let options = ["" $(, $options)*].join(" ");
            let _ran = Trial::new().expect($flags, &options, &[$(($test, $ends)),+]);
            $(assert_holds(&_ran.stdout, $printed);)?
        }
    )+};
}

pub struct Trial {
    pub sandbox: Sandbox,
    input: PathBuf,
}

fn mutant_client() -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_wirex")).with_file_name("examples/mutant-client");
    assert!(path.exists(), "build the client first: cargo build --example mutant-client");
    path
}

fn short_name(result: &TestResult) -> String {
    let title = result.name.split("::").last().unwrap().split('[').next().unwrap();
    let variant = result.variant.to_string().replace('-', "/");
    format!("{title}/{}{variant}", result.fork)
}

fn pattern(test: &&str) -> String {
    let parts: Vec<_> = test.split('/').collect();
    format!(r".*::{}\[fork_{}-.*{}", parts[0], parts[1], parts[2..].join("-"))
}

#[track_caller]
pub fn assert_holds(text: &str, pieces: &str) {
    let rest = pieces.split('*').try_fold(text, |rest, piece| Some(rest.split_once(piece)?.1));
    assert!(rest.is_some(), "no {pieces:?} in\n{text}");
}

impl Trial {
    pub fn new() -> Trial {
        Trial::on(Sandbox::new(), bundled())
    }

    pub fn on(sandbox: Sandbox, input: PathBuf) -> Trial {
        let prepared = Ran::of(Command::new(mutant_client()).arg("--prepare").arg(&input)).exits(0);
        fs::write(sandbox.path("verdicts"), prepared.stdout).unwrap();
        Trial { sandbox, input }
    }

    /// The shell command for a mutant client with these flags.
    pub fn client(&self, flags: &str) -> String {
        let program = mutant_client();
        let program = shlex::try_quote(program.to_str().unwrap()).unwrap();
        format!("exec {program} --verdicts verdicts --starts starts {flags}")
    }

    /// The arguments that run `tests`, or all if there are none, into the folder `results`.
    pub fn args(&self, client: &str, tests: &[&str], options: &str) -> Vec<String> {
        let limit = tests.iter().map(pattern).collect::<Vec<_>>().join("|");
        let input = self.input.to_str().unwrap();
        let fixed = ["run", "--results", "results", "--input", input, "--client-cmd", client];
        let limit = (!tests.is_empty()).then_some(["--sim.limit", &limit]).into_iter().flatten();
        // Tests read the log from the output.
        let verbose = (!options.split(' ').any(|word| word == "-q")).then_some("-v");
        let options = options.split_whitespace().chain(verbose);
        fixed.into_iter().chain(limit).chain(options).map(Into::into).collect()
    }

    pub fn command(&self, client: &str, tests: &[&str], options: &str) -> Command {
        let mut command = self.sandbox.wirex(&[]);
        command.args(self.args(client, tests, options));
        command
    }

    pub fn run(&self, flags: &str, tests: &[&str], options: &str) -> Ran {
        Ran::of(&mut self.command(&self.client(flags), tests, options))
    }

    /// Runs exactly these tests, and checks how each ends, and the exit code.
    #[track_caller]
    pub fn expect(&self, flags: &str, options: &str, expected: &[(&str, Ends)]) -> Ran {
        let tests: Vec<_> = expected.iter().map(|&(test, _)| test).collect();
        let ran = self.run(flags, &tests, options);
        self.assert_ends("results", expected, &ran);
        ran.exits(
            expected.iter().any(|(_, ends)| matches!(ends, Ends::Fails(_) | Ends::Errs(_))).into(),
        )
    }

    #[track_caller]
    pub fn assert_ends(&self, folder: &str, expected: &[(&str, Ends)], ran: &Ran) {
        let outcome = |ends| match ends {
            Ends::Passes => Outcome::Passed,
            Ends::Fails(_) => Outcome::Failed,
            Ends::Errs(_) => Outcome::Error,
            Ends::Skipped(_) => Outcome::Skipped,
        };
        let results = self.results_in(folder);
        let got: BTreeMap<_, _> = results.iter().map(|(test, it)| (&**test, it.outcome)).collect();
        let wanted = expected.iter().map(|&(test, ends)| (test, outcome(ends))).collect();
        assert_eq!(got, wanted, "\n{}\n{}", ran.stdout, ran.stderr);
        for &(test, ends) in expected {
            if let Ends::Fails(pieces) | Ends::Errs(pieces) | Ends::Skipped(pieces) = ends {
                assert_holds(&results[test].message, pieces);
            }
        }
    }

    /// By short name.
    pub fn results(&self) -> BTreeMap<String, TestResult> {
        self.results_in("results")
    }

    fn results_in(&self, folder: &str) -> BTreeMap<String, TestResult> {
        self.sandbox.results(folder).into_values().map(|it| (short_name(&it), it)).collect()
    }

    /// The hash of the test's sync target.
    pub fn head_of(&self, test: &str) -> String {
        let rules = Options::default().path_rules();
        let mut listing = Listing::of(&self.input, &[], rules).unwrap();
        let pattern = fancy_regex::Regex::new(&pattern(&test)).unwrap();
        listing.entries.retain(|entry| pattern.is_match(&*entry.id).unwrap());
        listing.scan(rules).unwrap();
        load::fixture(&listing.entries[0]).unwrap().targets[0].wire.hash.to_string()
    }

    /// For each client that started, its process ID and how many were alive then.
    pub fn starts(&self) -> Vec<(u32, usize)> {
        let text = fs::read_to_string(self.sandbox.path("starts")).unwrap_or_default();
        let start = |line: &str| {
            let (pid, alive) = line.split_once(' ').unwrap();
            (pid.parse().unwrap(), alive.parse().unwrap())
        };
        text.lines().map(start).collect()
    }
}
