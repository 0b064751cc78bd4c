//! Progress and failures, as they happen.

use anyhow::Result;
use async_trait::async_trait;
use console::style;
use indicatif::{HumanDuration, ProgressDrawTarget, ProgressStyle};
use std::{
    io::IsTerminal,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use crate::run::{
    event::{Event, Outcome, Sink, TestResult},
    gate::{Gate, GateStatus},
};
use crate::util::{
    console::{print, update_bar, wait_for_reader},
    lock::lock,
    logging::{self, FILE_ONLY},
    text::{one_line, printable},
};

/// Without a bar, a progress line comes after each tenth of the tests, or after this long.
const LINE_INTERVAL: Duration = Duration::from_secs(30);
/// A longer message is cut in the middle; the log file has it whole.
const MAX_SHOWN_LINES: usize = 80;

/// How much the terminal shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

/// Whether a person is watching, so that there is a bar.
pub fn is_interactive() -> bool {
    std::io::stdout().is_terminal() && std::io::stderr().is_terminal()
}

/// Prints a line, and puts it into the log file.
pub fn say(line: &str) -> Result<()> {
    tracing::info!(target: FILE_ONLY, "{}", console::strip_ansi_codes(line));
    print(line)
}

struct Progress {
    done: usize,
    red: usize,
    last_line: Instant,
}

/// The sink for standard output and the log file.
pub struct Terminal {
    gate: Arc<Gate>,
    verbosity: Verbosity,
    is_under_hive: bool,
    has_bar: bool,
    total: usize,
    began: Instant,
    progress: Mutex<Progress>,
}

impl Terminal {
    pub fn new(
        total: usize,
        gate: Arc<Gate>,
        verbosity: Verbosity,
        is_under_hive: bool,
    ) -> Result<Terminal> {
        let has_bar = is_interactive()
            && verbosity != Verbosity::Quiet
            && !ProgressDrawTarget::stderr().is_hidden();
        if has_bar {
            let style = ProgressStyle::with_template("{wide_bar:.cyan/blue} {msg}")?;
            update_bar(move |bar| {
                bar.set_style(style);
                bar.set_length(total as u64);
                bar.set_draw_target(ProgressDrawTarget::stderr());
            });
        }
        let began = Instant::now();
        Ok(Terminal {
            gate,
            verbosity,
            is_under_hive,
            has_bar,
            total,
            began,
            progress: Mutex::new(Progress { done: 0, red: 0, last_line: began }),
        })
    }

    fn show(&self, result: &TestResult) -> Result<()> {
        let name = one_line(&result.name);
        match (self.gate.status(result), result.outcome) {
            (GateStatus::Unlisted, Outcome::Passed | Outcome::Skipped) => {
                let line = if result.outcome == Outcome::Passed {
                    format!("PASSED {name}")
                } else {
                    format!("SKIPPED {name} - {}", one_line(&result.message))
                };
                tracing::info!(target: FILE_ONLY, "{line}");
                if self.verbosity == Verbosity::Verbose {
                    print(&line)?;
                }
            }
            (status, outcome) if outcome.is_red() && !status.is_excused() => {
                self.show_red(result, status)?
            }
            (status, _) => say(&format!("{} {name}", style(status).yellow()))?,
        }
        result.timing_data.iter().try_for_each(|tree| say(&format!("Timing of {name}\n{tree}")))
    }

    fn show_red(&self, result: &TestResult, status: GateStatus) -> Result<()> {
        let (word, kind) = match result.outcome {
            // Scripts take the word after `FAILED ` for a test that Hive failed, as it does errors.
            Outcome::Error if self.is_under_hive => ("FAILED", "ERROR: "),
            Outcome::Error => ("ERROR", ""),
            _ => ("FAILED", ""),
        };
        let headline = format!("{} - {kind}{} {status}", result.name, result.reason);
        let (headline, message) = (one_line(headline.trim_end()), printable(&result.message));
        tracing::error!(target: FILE_ONLY, "{word} {headline}\n{message}");
        let details =
            if self.verbosity == Verbosity::Quiet { String::new() } else { indented(&message) };
        print(&format!("{} {headline}{details}", style(word).red().bold()))
    }

    fn advance(&self, is_red: bool) -> Result<()> {
        let mut progress = lock(&self.progress);
        progress.done += 1;
        progress.red += usize::from(is_red);
        let Progress { done, red, last_line } = *progress;
        let ends_a_tenth = done * 10 / self.total.max(1) > (done - 1) * 10 / self.total.max(1);
        if self.verbosity == Verbosity::Quiet
            || !(self.has_bar || ends_a_tenth || last_line.elapsed() >= LINE_INTERVAL)
        {
            return Ok(());
        }
        let rate = done as f64 / self.began.elapsed().as_secs_f64();
        let left = Duration::try_from_secs_f64(self.total.saturating_sub(done) as f64 / rate)
            .unwrap_or_default();
        let text = format!(
            "{done}/{} tests, {red} red, {rate:.1}/s, {:#} left",
            self.total,
            HumanDuration(left)
        );
        if self.has_bar {
            update_bar(move |bar| {
                bar.set_position(done as u64);
                bar.set_message(text);
            });
            return Ok(());
        }
        progress.last_line = Instant::now();
        print(&format!("Progress: {text}"))
    }
}

fn indented(message: &str) -> String {
    let mut lines: Vec<String> = message.lines().map(|line| format!("\n  {line}")).collect();
    if lines.len() > MAX_SHOWN_LINES {
        let cut = MAX_SHOWN_LINES * 3 / 4..lines.len() - MAX_SHOWN_LINES / 4;
        let note = format!("\n  … {} more lines are in the log file", cut.len());
        lines.splice(cut, [note]);
    }
    lines.concat()
}

#[async_trait]
impl Sink for Terminal {
    async fn on(&self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Finished { result, .. } => {
                self.show(result)?;
                self.advance(self.gate.is_red(result))?;
                // The worker is between two tests here, so none of its deadlines is running.
                wait_for_reader().await;
            }
            Event::Identified { client, version } => tracing::info!("{client} is {version}"),
            Event::Started { .. } | Event::UsesClient { .. } => {}
        }
        logging::check()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        update_bar(|bar| bar.finish_and_clear());
    }
}
