//! However a run ends, it leaves nothing behind and is not green without cause.

use std::{
    fs::{self, File},
    io::Write,
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};
use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};

use crate::{
    support::Ran,
    trial::{Ends::*, LOGS, Trial, VALID, assert_holds},
};

/// Only a broken run takes this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn read(trial: &Trial, file: &str) -> String {
    fs::read_to_string(trial.sandbox.path(file)).unwrap_or_default()
}

/// A client with a child of its own, which is listed with the starts.
fn client_with_child(trial: &Trial, flags: &str) -> String {
    format!("sleep 600 & echo $! 0 >> starts; {}", trial.client(flags))
}

#[track_caller]
fn assert_nothing_is_left(trial: &Trial) {
    let pids: Vec<_> = trial.starts().into_iter().map(|(pid, _)| Pid::from_u32(pid)).collect();
    assert!(pids.len() >= 2, "no client started");
    let mut system = System::new().unwrap();
    eventually("every process ended", || {
        system.refresh_processes(ProcessesToUpdate::Some(&pids), true);
        let mut processes = pids.iter().filter_map(|&pid| system.process(pid));
        processes.all(|process| process.status() == ProcessStatus::Zombie)
    });
    let is_empty = || fs::read_dir(trial.sandbox.path("tmp")).unwrap().next().is_none();
    eventually("every temporary folder went", is_empty);
}

/// A run that has passed its first test, and hangs in its second.
struct Stuck(Child);

impl Stuck {
    fn start(trial: &Trial, stdout: impl Into<Stdio>) -> Stuck {
        let client = client_with_child(trial, "--scripted --fault hangs --on-test 2");
        let mut command = trial.command(&client, &[LOGS, VALID], "-q --junitxml junit.xml");
        command.stdout(stdout).stderr(File::create(trial.sandbox.path("stderr")).unwrap());
        let run = Stuck(command.spawn().unwrap());
        eventually("a test passed", || read(trial, "results/results.jsonl").contains("\"passed\""));
        run
    }

    fn signal(&self, name: &str) {
        Ran::of(Command::new("sh").arg("-c").arg(format!("kill -s {name} {}", self.0.id())))
            .exits(0);
    }

    fn exit_code(&mut self) -> Option<i32> {
        eventually("the run ended", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Stuck {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn nothing_outlives_a_normal_end() {
    let trial = Trial::new();
    Ran::of(&mut trial.command(&client_with_child(&trial, "--scripted"), &[VALID], "")).exits(0);
    assert_nothing_is_left(&trial);
}

#[test]
fn no_port_of_a_stopped_client_stays_taken() {
    let trial = Trial::new();
    let ports = "printf ':%04X \\n' $WIREX_RPC_PORT $WIREX_ENGINE_PORT $WIREX_P2P_PORT > ports";
    let client = format!("{ports}; {}", trial.client("--scripted"));
    Ran::of(&mut trial.command(&client, &[VALID], "")).exits(0);
    let (ports, sockets) = (read(&trial, "ports"), fs::read_to_string("/proc/net/tcp").unwrap());
    assert_eq!(ports.lines().count(), 3);
    let is_time_wait = |socket: &&str| socket.split_whitespace().nth(3) == Some("06");
    for socket in sockets.lines().filter(is_time_wait) {
        assert!(!ports.lines().any(|port| socket.contains(port)), "{socket}");
    }
}

#[test]
fn nothing_outlives_a_kill() {
    let trial = Trial::new();
    let mut run = Stuck::start(&trial, Stdio::null());
    run.signal("KILL");
    assert_eq!(run.exit_code(), None);
    assert_nothing_is_left(&trial);
    assert_eq!(trial.results().keys().collect::<Vec<_>>(), [LOGS]);
}

#[test]
fn a_first_signal_stops_clients_and_writes_every_report() {
    for signal in ["INT", "TERM"] {
        let trial = Trial::new();
        let mut run = Stuck::start(&trial, File::create(trial.sandbox.path("stdout")).unwrap());
        run.signal(signal);
        let (code, stdout, stderr) = (run.exit_code(), read(&trial, "stdout"), String::new());
        let ran = Ran { code, stdout, stderr }.exits(2).says("1 of its 2 tests have a result");
        trial.assert_ends("results", &[(LOGS, Passes)], &ran);
        assert_holds(&read(&trial, "junit.xml"), "storage_and_logs*wirex-run[incomplete]*<error");
        let page = read(&trial, "results/report.html");
        for part in ["1 passed, 0 failed", "1 of its 2 tests have a result", "storage_and_logs"] {
            assert_holds(&page, part);
        }
        assert_nothing_is_left(&trial);
    }
}

#[test]
fn a_hangup_leaves_no_older_green_report() {
    let trial = Trial::new();
    trial.sandbox.write("junit.xml", "<testsuites errors=\"0\"/>");
    let mut run = Stuck::start(&trial, Stdio::null());
    run.signal("HUP");
    assert_eq!(run.exit_code(), None);
    assert_holds(&read(&trial, "junit.xml"), "wirex-run[incomplete]*<error");
    assert_nothing_is_left(&trial);
}

/// The two ends of a pipe in which no further byte fits.
fn full_pipe() -> (UnixStream, OwnedFd) {
    let (reader, mut full) = UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while full.write(&[0; 4096]).is_ok() {}
    full.set_nonblocking(false).unwrap();
    (reader, full.into())
}

#[test]
fn output_that_nobody_reads_holds_up_no_test_and_is_not_lost() {
    let (trial, (mut reader, full)) = (Trial::new(), full_pipe());
    let mut command = trial.command(&trial.client("--scripted"), &[LOGS, VALID], "");
    let mut run = Stuck(command.stdout(full).spawn().unwrap());
    drop(command);
    eventually("both passed", || read(&trial, "results/report.html").contains("2 passed"));
    assert_holds(&std::io::read_to_string(&mut reader).unwrap(), "WireX*PASSED*PASSED*2 passed");
    assert_eq!(run.exit_code(), Some(0));
}

#[test]
fn a_second_signal_ends_a_run_that_cannot_wind_down() {
    // Nobody reads the output, so the summary blocks for ever.
    let (trial, (_reader, full)) = (Trial::new(), full_pipe());
    let mut run = Stuck::start(&trial, full);
    run.signal("INT");
    eventually("it wound down", || read(&trial, "stderr").contains("a second signal ends at once"));
    assert_eq!(run.0.try_wait().unwrap(), None);
    run.signal("INT");
    assert_eq!(run.exit_code(), Some(2));
    assert_nothing_is_left(&trial);
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let full = || File::options().write(true).open("/dev/full").unwrap();
    let closed = || std::io::pipe().unwrap().1;
    // A quiet run writes nothing until its tests have passed.
    for options in ["", "-q"] {
        for (stdout, why) in
            [(Stdio::from(full()), "No space left"), (closed().into(), "Broken pipe")]
        {
            let trial = Trial::new();
            let mut command = trial.command(&trial.client("--scripted"), &[VALID], options);
            Ran::of(command.stdout(stdout)).exits(3).says(why);
        }
    }
}

#[test]
fn a_full_disk_is_an_error_that_names_the_file() {
    // Without its signal, a limit on the size of files acts as a full disk does.
    const LIMITED: &str = r#"trap '' XFSZ; ulimit -f 8; exec "$@""#;
    for (level, file) in [("ERROR", "results.jsonl"), ("DEBUG", "-main.log")] {
        let trial = Trial::new();
        let mut command = trial.sandbox.command("sh");
        command.args(["-c", LIMITED, "sh", env!("CARGO_BIN_EXE_wirex")]);
        let options = format!("-k fork_Paris --no-html --eest-log-level {level}");
        command.args(trial.args(&trial.client("--scripted"), &[], &options));
        assert_holds(&Ran::of(&mut command).exits(3).stderr, &format!("{file}*File too large"));
    }
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    for option in ["--junitxml", "--html"] {
        let trial = Trial::new();
        // The path is free when the run begins, and taken when it ends.
        let client = format!("mkdir -p report/taken; {}", trial.client("--scripted"));
        let ran = Ran::of(&mut trial.command(&client, &[VALID], &format!("{option} report")));
        assert_holds(&ran.exits(3).stderr, "report*Is a directory");
    }
}
