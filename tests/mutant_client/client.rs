//! A client for `--client-cmd` that commits faults on request: geth behind a proxy, or a scripted
//! client without an EVM. Without `--fault`, both are correct.

mod call;
mod chain;
mod fault;
mod front;
mod geth;
mod relay;
mod scripted;
mod serving;
mod tamper;
mod verdicts;
mod wire;

use anyhow::{Context, Result};
use clap::Parser;
use std::{
    fs::File,
    io::{Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};

use self::{
    fault::{Faults, Script},
    front::{Backend, Front},
    verdicts::Verdicts,
};

#[derive(Parser)]
struct Args {
    /// Print the file for --verdicts that stands in for this fixture folder, and exit
    #[arg(long, value_name = "DIR", exclusive = true)]
    prepare: Option<PathBuf>,
    /// Answer as the fixtures say, in place of running geth from PATH
    #[arg(long, requires = "knowledge")]
    scripted: bool,
    /// The fixture folder, which is read whole at each start
    #[arg(long, value_name = "DIR", group = "knowledge")]
    fixtures: Option<PathBuf>,
    /// What --prepare printed
    #[arg(long, value_name = "FILE", group = "knowledge")]
    verdicts: Option<PathBuf>,
    /// Sleep this long before opening any port
    #[arg(long, value_name = "SECONDS", default_value_t = 0.0)]
    boot_seconds: f64,
    /// Append a line: the process ID, and how many of the clients in this file are alive
    #[arg(long, value_name = "FILE")]
    starts: Option<PathBuf>,
    /// Report this sync loop interval, as nethermind does
    #[arg(long, value_name = "MS")]
    sync_loop_interval: Option<u64>,
    #[command(flatten)]
    script: Script,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    if let Some(folder) = &args.prepare {
        return Ok(std::io::stdout().write_all(verdicts::prepare(folder)?.as_bytes())?);
    }
    args.starts.as_deref().map(note_start).transpose()?;
    let prepared = match (&args.fixtures, &args.verdicts) {
        (Some(folder), _) => verdicts::prepare(folder)?,
        (_, Some(file)) => std::fs::read_to_string(file).context("--verdicts")?,
        _ => String::new(),
    };
    let verdicts = Arc::new(Verdicts::on_fork(&prepared, &variable::<String>("HIVE_FORK")?)?);
    tokio::time::sleep(Duration::from_secs_f64(args.boot_seconds)).await;
    let faults = Arc::new(Faults::new(args.script, verdicts.clone()));
    let backend: Box<dyn Backend> = match args.scripted {
        true => Box::new(scripted::Scripted::start(verdicts, faults.clone())?),
        false => Box::new(geth::Geth::start(faults.clone()).await?),
    };
    let peer_port = variable("WIREX_P2P_PORT")?;
    Front { backend, faults, peer_port, sync_loop_interval: args.sync_loop_interval }.serve().await
}

/// One of the variables that WireX gives a client.
fn variable<T: std::str::FromStr>(name: &str) -> Result<T> {
    let value = std::env::var(name).ok().and_then(|text| text.parse().ok());
    value.with_context(|| format!("{name} is not set: start this through `wirex run --client-cmd`"))
}

fn note_start(file: &Path) -> Result<()> {
    let mut file = File::options().create(true).read(true).append(true).open(file)?;
    file.lock()?;
    let mut earlier = String::new();
    file.read_to_string(&mut earlier)?;
    let pids: Vec<Pid> =
        earlier.lines().filter_map(|line| line.split(' ').next()?.parse().ok()).collect();
    let mut system = System::new()?;
    system.refresh_processes(ProcessesToUpdate::Some(&pids), true);
    let is_alive = |pid: &&Pid| {
        system.process(**pid).is_some_and(|process| process.status() != ProcessStatus::Zombie)
    };
    let alive = 1 + pids.iter().filter(is_alive).count();
    Ok(file.write_all(format!("{} {alive}\n", std::process::id()).as_bytes())?)
}
