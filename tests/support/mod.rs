//! Runs the `wirex` binary in a folder of its own, and reads what it wrote.
#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod records;

use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    time::{Duration, Instant},
};
use tempfile::TempDir;
use walkdir::WalkDir;
use wirex::report::record::Record;
use wirex::run::event::{Outcome, TestResult};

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

    #[track_caller]
    pub fn never_says(self, text: &str) -> Ran {
        let printed = format!("{}\n{}", self.stdout, self.stderr);
        assert!(!printed.contains(text), "{text:?} is in\n{printed}");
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

/// A command that is running, with its output in files. Dropping it kills it.
pub struct Running {
    child: Child,
    output: TempDir,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let output = TempDir::new().unwrap();
        let file = |name| fs::File::create(output.path().join(name)).unwrap();
        let child = command.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap();
        Running { child, output }
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.printed("stdout")
    }

    fn printed(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path().join(stream)).unwrap()).into()
    }

    /// Waits for something that the command brings about before it ends.
    #[track_caller]
    pub fn wait_until(&mut self, condition: impl Fn(&Running) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(300);
        loop {
            let goes_on = self.child.try_wait().unwrap().is_none() && Instant::now() < deadline;
            if condition(self) {
                return;
            }
            assert!(goes_on, "it never happened:\n{}\n{}", self.stdout(), self.printed("stderr"));
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        Ran::of(Command::new("sh").args(["-c", &kill])).exits(0);
    }

    pub fn finish(mut self) -> Ran {
        let code = self.child.wait().unwrap().code();
        Ran { code, stdout: self.stdout(), stderr: self.printed("stderr") }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Sandbox {
    /// `wirex` with a command line, split as a shell splits it.
    pub fn line(&self, line: &str) -> Command {
        let mut command = self.wirex(&[]);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run_line(&self, line: &str) -> Ran {
        Ran::of(&mut self.line(line))
    }

    /// Runs a command that WireX printed, as a person who pastes it does.
    pub fn paste(&self, command: &str) -> Ran {
        Ran::of(self.command("sh").args(["-c", command]))
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(file), content).unwrap();
    }
}

/// One of the bundled Engine X fixtures, in any copy of them.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub scenario: &'static str,
    pub title: &'static str,
    pub fork: &'static str,
}

impl Sample {
    pub const fn new(scenario: &'static str, title: &'static str, fork: &'static str) -> Sample {
        Sample { scenario, title, fork }
    }

    pub fn id(self) -> String {
        let Sample { scenario, title, fork } = self;
        format!("tests/{scenario}.yaml::{title}[fork_{fork}-blockchain_test_engine_x]")
    }

    /// Its test's name on a local geth, without a BAL suffix.
    pub fn name(self) -> String {
        format!("{}-go-ethereum", self.id())
    }

    pub fn file(self, root: &Path) -> PathBuf {
        let (fork, scenario) = (self.fork.to_lowercase(), self.scenario);
        root.join(format!("blockchain_tests_engine_x/for_{fork}/{scenario}.json"))
    }

    pub fn json(self, root: &Path) -> Value {
        read_json(&self.file(root))[self.id()].take()
    }

    pub fn group_file(self, root: &Path) -> PathBuf {
        let group = self.json(root)["preHash"].as_str().unwrap().to_owned();
        root.join(format!("blockchain_tests_engine_x/pre_alloc/{group}.json"))
    }

    pub fn edit(self, root: &Path, edit: impl FnOnce(&mut Value)) {
        edit_json(&self.file(root), |fixtures| edit(fixtures.get_mut(self.id()).unwrap()));
    }

    /// Labels one block invalid, or valid, whatever it is.
    pub fn label(self, root: &Path, block: usize, is_valid: bool) {
        self.edit(root, |fixture| {
            let block = fixture["engineNewPayloads"][block].as_object_mut().unwrap();
            match is_valid {
                true => block.remove("validationError"),
                false => block
                    .insert("validationError".into(), "BlockException.INVALID_STATE_ROOT".into()),
            };
        });
    }
}

/// The option that selects exactly these fixtures, quoted for [`Sandbox::line`].
pub fn only(samples: &[Sample]) -> String {
    let ids: Vec<_> = samples.iter().map(|it| fancy_regex::escape(&it.id()).into_owned()).collect();
    format!("--sim.limit '{}'", ids.join("|"))
}

pub const TRANSFERS: Sample = Sample::new("valid", "transfers", "Paris");
pub const EMPTY_BLOCK: Sample = Sample::new("valid", "empty_block", "Paris");
pub const CANCUN_TRANSFERS: Sample = Sample::new("valid", "transfers", "Cancun");
pub const AMSTERDAM_TRANSFERS: Sample = Sample::new("valid", "transfers", "Amsterdam");
/// Two valid blocks, then an invalid one.
pub const BAD_THIRD_BLOCK: Sample =
    Sample::new("invalid_headers", "wrong_state_root_after_valid_blocks", "Paris");
/// Skipped by default.
pub const ONE_BLOCK: Sample = Sample::new("skipped", "one_block_without_a_target", "Cancun");

/// A `--client-cmd` that starts geth from the `WIREX_*` variables alone.
pub const GETH_COMMAND: &str = r#"cd "$WIREX_DATADIR" &&
printf '[Node]\nDataDir = ""\n[Node.P2P]\nListenAddr = "127.0.0.1:%s"\n' $WIREX_P2P_PORT > geth.toml &&
exec geth --config geth.toml --override.genesis "$WIREX_GENESIS" --networkid $HIVE_NETWORK_ID \
  --syncmode full --nodiscover --bootnodes= --nat none --ipcdisable --cache 64 --keystore keys \
  --http --http.api admin,eth,web3 --http.port $WIREX_RPC_PORT \
  --authrpc.port $WIREX_ENGINE_PORT --authrpc.jwtsecret "$WIREX_JWT_FILE"
"#;

/// The names in a folder, sorted.
pub fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().map(|it| name(it).unwrap()).collect();
    names.sort();
    names
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in\n{text}"));
}
