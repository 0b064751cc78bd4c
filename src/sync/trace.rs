//! What one test logs, and how long its phases take.

use std::{fmt::Write, time::Duration};
use tokio::time::Instant;

use crate::sync::exercised::Exercised;
use crate::util::text::one_line;

pub const START_CLIENT: &str = "Start client";
pub const CONNECT: &str = "Connect mock peer";
pub const RECONNECT: &str = "Reconnect mock peer";
pub const DIAGNOSE: &str = "Diagnose failure";
/// Every other phase is part of this one.
const EXECUTION: &str = "Test case execution";

/// The log lines and timings of one test.
pub struct Trace {
    /// The test's name, on one line.
    pub name: String,
    pub lines: Vec<String>,
    pub exercised: Exercised,
    /// Whether the test's condition has come about on any of its paths.
    pub met_condition: bool,
    began: Instant,
    phases: Vec<(&'static str, Duration)>,
    /// A diagnosis repeats what the test did, and must not say it all again.
    is_muted: bool,
}

impl Trace {
    pub fn new(name: &str) -> Trace {
        Trace {
            name: one_line(name).into(),
            lines: Vec::new(),
            exercised: Exercised::default(),
            met_condition: false,
            began: Instant::now(),
            phases: Vec::new(),
            is_muted: false,
        }
    }

    pub fn muted() -> Trace {
        Trace { is_muted: true, ..Trace::new("") }
    }

    pub fn info(&mut self, line: String) {
        if !self.is_muted {
            tracing::info!("[{}] {line}", self.name);
            self.lines.push(line);
        }
    }

    pub fn warn(&mut self, line: String) {
        if !self.is_muted {
            tracing::warn!("[{}] {line}", self.name);
            self.lines.push(format!("WARNING: {line}"));
        }
    }

    /// Books the time since `began` to a phase.
    pub fn book(&mut self, phase: &'static str, began: Instant) {
        match self.phases.iter_mut().find(|(name, _)| *name == phase) {
            Some((_, total)) => *total += began.elapsed(),
            None => self.phases.push((phase, began.elapsed())),
        }
    }

    pub async fn timed<T>(&mut self, phase: &'static str, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let output = work.await;
        self.book(phase, began);
        output
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// The tree that `--timing-data` shows.
    pub fn timing_data(&self) -> String {
        let (outer, inner): (Vec<_>, Vec<_>) = self
            .phases
            .iter()
            .partition(|(name, _)| [START_CLIENT, CONNECT, RECONNECT, DIAGNOSE].contains(name));
        let execution = (EXECUTION, inner.iter().map(|(_, time)| time).sum());
        let mut tree = format!("Total (seconds): {:.4}", self.elapsed().as_secs_f64());
        for (indent, phases) in [("  ", outer), ("  ", vec![execution]), ("    ", inner)] {
            for (name, time) in phases {
                let _ = write!(tree, "\n{indent}{name}: {:.4}", time.as_secs_f64());
            }
        }
        tree
    }
}
