//! The process that a container belongs to, and whether it still lives.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::fs;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// Start times are whole seconds, rounded in more than one place.
const START_TOLERANCE_SECONDS: u64 = 2;

/// Enough of a process to tell it from a later one with its ID, and from one somewhere else.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub host: String,
    /// Linux's boot ID.
    pub boot: Option<String>,
    pub pid_namespace: Option<String>,
    pub pid: u32,
    /// Unix time.
    pub started: u64,
    /// Setting the clock moves one of the two start times, and which depends on the system.
    pub started_after_boot: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Life {
    Alive,
    Dead,
    /// With the reason for the doubt.
    Unknown(String),
}

impl Owner {
    pub fn this_process() -> Result<Owner> {
        Owner::of(std::process::id()).context("cannot see this process in the process table")
    }

    /// A live process here.
    pub fn of(pid: u32) -> Option<Owner> {
        let started = look_at(pid, Process::start_time)?;
        let namespace = fs::read_link("/proc/self/ns/pid").ok();
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok();
        Some(Owner {
            host: System::host_name().ok()?,
            boot: boot.map(|id| id.trim().to_owned()),
            pid_namespace: namespace.map(|link| link.display().to_string()),
            pid,
            started,
            started_after_boot: started.saturating_sub(System::boot_time().ok()?),
        })
    }

    /// As far as the process `observer` can tell, given whether the owner's container has stopped.
    pub(super) fn life(&self, observer: &Owner, container_stopped: bool) -> Life {
        if self.host != observer.host {
            return Life::Unknown(format!("its run is on the host {:?}", self.host));
        }
        if self.boot != observer.boot {
            // Two machines can have one name, so the rest must look like a restart as well.
            let booted = observer.started.saturating_sub(observer.started_after_boot);
            return match container_stopped && self.started < booted {
                true => Life::Dead,
                false => Life::Unknown("its run may be on another host of this name".into()),
            };
        }
        if self.pid_namespace != observer.pid_namespace {
            return Life::Unknown("its run is in another PID namespace".into());
        }
        let near = |a: u64, b: u64| a.abs_diff(b) <= START_TOLERANCE_SECONDS;
        match Owner::of(self.pid) {
            Some(now) if near(now.started, self.started) => Life::Alive,
            Some(now) if near(now.started_after_boot, self.started_after_boot) => Life::Alive,
            None if Owner::of(1).is_none() && cfg!(target_os = "linux") => {
                Life::Unknown("other users' processes are hidden here".into())
            }
            _ => Life::Dead,
        }
    }
}

/// The name of a live process here.
pub(super) fn process_name(pid: u32) -> Option<String> {
    look_at(pid, |process| process.name().to_string_lossy().into_owned())
}

fn look_at<T>(pid: u32, read: impl FnOnce(&Process) -> T) -> Option<T> {
    let (pid, mut system) = (Pid::from_u32(pid), System::new().ok()?);
    let only = ProcessesToUpdate::Some(&[pid]);
    system.refresh_processes_specifics(only, true, ProcessRefreshKind::nothing());
    system.process(pid).filter(|process| process.status() != ProcessStatus::Zombie).map(read)
}
