//! A run's log, folders and final reports.

use anyhow::{Context, Result};
use clap::{ArgAction, Args};
use std::{
    cmp::Ordering,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};
use tracing::level_filters::LevelFilter;

use super::reports::{ReportFiles, make_folder};
use crate::report::{
    record::{self, Header, Record},
    review::Review,
    summary,
    terminal::{self, Verbosity, say},
};
use crate::run::{Ending, gate::Gate};
use crate::util::{
    console::flush,
    exit::{Exit, usage},
    logging,
    text::counted,
};

const PAGE: &str = "report.html";

#[derive(Debug, Args)]
#[command(next_help_heading = "Results")]
pub struct OutputArgs {
    /// The folder for results.jsonl, evidence and report.html [default: a new one under --log-to]
    #[arg(long, value_name = "DIR")]
    pub results: Option<PathBuf>,
    #[command(flatten)]
    pub files: ReportFiles,
    /// Show what changed since this run, or this folder of shards
    #[arg(long, value_name = "RESULTS_DIR")]
    pub baseline: Vec<PathBuf>,
    /// Run the tests N times, and count each one's passes
    #[arg(long, value_name = "N", default_value = "1")]
    pub repeat: NonZeroUsize,
    /// Keep each test's client log in the results, also when it passes; Hive keeps its own
    #[arg(long)]
    pub client_logs: bool,
    /// Write no HTML report
    #[arg(long)]
    pub no_html: bool,
    /// Print and record the time of each test's phases
    #[arg(long)]
    pub timing_data: bool,
    /// The folder for the log file
    #[arg(long, value_name = "DIR", default_value = "./logs")]
    pub log_to: PathBuf,
    /// DEBUG (with every peer transcript), INFO, WARNING, ERROR, CRITICAL or 0 to 50
    #[arg(long, alias = "eestloglevel", value_name = "LEVEL", default_value = "INFO", value_parser = logging::parse_level)]
    pub eest_log_level: LevelFilter,
    /// Print every test, the log, and every list whole
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    /// Print only failing names and the summary
    #[arg(short, long, action = ArgAction::Count)]
    pub quiet: u8,
}

impl OutputArgs {
    /// Like [`ReportFiles::prepare`]. The page in the results is outdated only if it has lost its
    /// record, since it is true of that record whatever becomes of this run.
    pub fn prepare<'a>(&self, lists: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        let unused = self.results.as_ref().filter(|folder| !folder.join(record::FILE).exists());
        let html = unused.map(|folder| folder.join(PAGE));
        self.files
            .prepare(lists)
            .and(ReportFiles { html, junitxml: None, markdown: None }.outdate())
    }
}

/// Where a run writes.
pub struct OutputPaths {
    pub log: PathBuf,
    pub results: PathBuf,
    pub reports: ReportFiles,
}

impl OutputPaths {
    /// Makes the folders now, so that a bad path is not found out after hours.
    pub fn create(output: &OutputArgs, header: &Header) -> Result<OutputPaths> {
        make_folder("--log-to", &output.log_to)?;
        let stem = format!("consume-wirex-{}", header.started.format("%Y%m%d-%H%M%S"));
        let results = std::path::absolute(match &output.results {
            Some(folder) => make_folder("--results", folder).map(|()| folder.clone())?,
            None => tempfile::Builder::new()
                .prefix(&format!("{stem}-"))
                .tempdir_in(&output.log_to)
                .context("--log-to")
                .map_err(usage)?
                .keep(),
        })?;
        let html = output.files.html.clone().unwrap_or_else(|| results.join(PAGE));
        let reports =
            ReportFiles { html: (!output.no_html).then_some(html), ..output.files.clone() };
        Ok(OutputPaths { log: output.log_to.join(format!("{stem}-main.log")), results, reports })
    }
}

/// Of the log, a run prints only warnings. But under Hive the output is all that is kept, so there
/// a pipe gets the whole log, as it does if the user has asked for debugging lines.
pub fn start_logging(output: &OutputArgs, file: &Path, is_under_hive: bool) -> Result<Verbosity> {
    let shows_all = !terminal::is_interactive()
        && (is_under_hive || output.eest_log_level == LevelFilter::DEBUG);
    let (verbosity, shown) = match output.verbose.cmp(&output.quiet) {
        Ordering::Less => (Verbosity::Quiet, LevelFilter::OFF),
        Ordering::Greater => (Verbosity::Verbose, LevelFilter::DEBUG),
        Ordering::Equal if shows_all => (Verbosity::Normal, LevelFilter::DEBUG),
        Ordering::Equal => (Verbosity::Normal, LevelFilter::WARN),
    };
    logging::start(file, output.eest_log_level, shown).map_err(usage)?;
    Ok(verbosity)
}

/// Writes every report that can be written, from the record.
pub fn report(
    ended: &Result<Ending>,
    gate: &Arc<Gate>,
    baseline: &[Record],
    output: &OutputArgs,
    paths: &OutputPaths,
    began: Instant,
) -> Result<Review> {
    let is_verbose = output.verbose > output.quiet;
    let mut review = Review::of(std::slice::from_ref(&paths.results), gate.clone(), is_verbose)?;
    review.was_told_to_stop = ended.as_ref().is_ok_and(|ending| ending.stopped_early.is_some());
    let has_gaps = !review.gaps.is_empty();
    review.gaps.extend(ended.as_ref().map_or_else(
        |why| Some(format!("{why:#}")),
        |ending| ending.stopped_early.clone().filter(|_| has_gaps),
    ));
    let compared = review.compare_with(baseline);
    let written = paths.reports.write(&review).and(compared);

    let mut lines = summary::details(&review);
    lines.extend((review.exit() == Exit::NothingRan).then(|| "Nothing was tested.".into()));
    lines.push(format!("Log file: {}", paths.log.display()));
    lines.push(paths.reports.html.as_ref().map_or_else(
        || format!("Results: {}", paths.results.display()),
        |path| format!("Report: {}", path.display()),
    ));
    let starts = ended.as_ref().map_or(String::new(), |ending| {
        format!(" ({})", counted(ending.clients_started, "client start"))
    });
    let totals =
        summary::totals(&review, if written.is_ok() { review.exit() } else { Exit::Internal });
    lines.push(format!("{totals} in {:.1}s{starts}", began.elapsed().as_secs_f64()));
    let said = say(&format!("\n{}", lines.join("\n"))).and_then(|()| flush());
    written.and(said).and(logging::check()).map(|()| review)
}
