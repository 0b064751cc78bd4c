//! Runs the `wirex` binary in a folder of its own, and reads what it wrote.
#![allow(dead_code, reason = "each test binary uses its own part")]

use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};
use tempfile::TempDir;
use walkdir::WalkDir;
use wirex::{
    event::{Outcome, TestResult},
    record::Record,
};

/// The repository's filled fixtures.
pub fn bundled() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/filled")
}

/// A working folder that is also the home, cache and temporary folder of what runs in it.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Sandbox {
        let sandbox = Sandbox(TempDir::new().unwrap());
        fs::create_dir(sandbox.path("tmp")).unwrap();
        sandbox
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    /// `program`, with nothing of the caller's environment but `PATH`.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_clear().stdin(Stdio::null());
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.0.path()).env("TMPDIR", self.path("tmp"));
        command
    }

    pub fn wirex(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_wirex"));
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.wirex(args))
    }

    /// The results in the record at `folder`, by test name.
    pub fn results(&self, folder: &str) -> BTreeMap<String, TestResult> {
        let mut results = BTreeMap::new();
        let read = Record::read(&self.path(folder), |result| {
            assert!(
                results.insert(result.name.clone(), result).is_none(),
                "a test has two results"
            );
            Ok(())
        });
        read.unwrap();
        results
    }

    /// Copies the bundled fixtures to `folder`, to be edited.
    pub fn copy_bundled(&self, folder: &str) -> PathBuf {
        let root = self.path(folder);
        for entry in WalkDir::new(bundled()).into_iter().map(Result::unwrap) {
            let to = root.join(entry.path().strip_prefix(bundled()).unwrap());
            if entry.file_type().is_dir() {
                fs::create_dir_all(to).unwrap();
            } else {
                fs::copy(entry.path(), to).unwrap();
            }
        }
        root
    }
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Ran {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that `text` is on standard output or standard error.
    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

/// The names of the results with this outcome.
pub fn named(results: &BTreeMap<String, TestResult>, outcome: Outcome) -> Vec<&str> {
    results
        .values()
        .filter(|result| result.outcome == outcome)
        .map(|result| &*result.name)
        .collect()
}

pub fn read_json(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

pub fn edit_json(file: &Path, edit: impl FnOnce(&mut Value)) {
    let mut value = read_json(file);
    edit(&mut value);
    fs::write(file, value.to_string()).unwrap();
}
