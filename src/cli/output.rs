//! A run's log, folders and final reports.

use anyhow::{Context, Result};
use clap::{ArgAction, Args};
use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};
use tracing::level_filters::LevelFilter;

use crate::report::{
    html, junit,
    record::Header,
    review::Review,
    summary,
    terminal::{self, Verbosity, say},
    write_file,
};
use crate::run::{Ending, gate::Gate};
use crate::util::{
    exit::{Exit, usage},
    logging,
    text::counted,
};

#[derive(Debug, Args)]
#[command(next_help_heading = "Results")]
pub struct OutputArgs {
    /// The folder for results.jsonl, evidence and report.html [default: a new one under --log-to]
    #[arg(long, value_name = "DIR")]
    pub results: Option<PathBuf>,
    /// Write JUnit XML
    #[arg(long, alias = "junit-xml", value_name = "PATH")]
    pub junitxml: Option<PathBuf>,
    /// Write the HTML report here, not into the results
    #[arg(long, value_name = "PATH")]
    pub html: Option<PathBuf>,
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
    /// Print every test, and the log
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    /// Print only failing names and the summary
    #[arg(short, long, action = ArgAction::Count)]
    pub quiet: u8,
}

/// Where a run writes.
pub struct OutputPaths {
    pub log: PathBuf,
    pub results: PathBuf,
    pub html: Option<PathBuf>,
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
        prepare_reports(output.junitxml.as_deref(), output.html.as_deref())?;
        let html = (!output.no_html)
            .then(|| output.html.clone().unwrap_or_else(|| results.join("report.html")));
        Ok(OutputPaths { log: output.log_to.join(format!("{stem}-main.log")), results, html })
    }
}

/// Makes the folders of the reports, and refuses paths that cannot be files.
pub fn prepare_reports(junitxml: Option<&Path>, html: Option<&Path>) -> Result<()> {
    for (option, file) in [("--junitxml", junitxml), ("--html", html)] {
        let Some(file) = file else { continue };
        anyhow::ensure!(!file.is_dir(), usage(format!("{option}: {} is a folder", file.display())));
        file.parent().map(|folder| make_folder(option, folder)).transpose()?;
    }
    Ok(())
}

fn make_folder(option: &str, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .map_err(|why| usage(format!("{option}: cannot create {}: {why}", folder.display())))
}

/// A terminal shows only warnings beside its bar; a pipe gets the whole log.
pub fn start_logging(output: &OutputArgs, file: &Path) -> Result<Verbosity> {
    let (verbosity, shown) = match output.verbose.cmp(&output.quiet) {
        std::cmp::Ordering::Less => (Verbosity::Quiet, LevelFilter::OFF),
        std::cmp::Ordering::Greater => (Verbosity::Verbose, LevelFilter::DEBUG),
        std::cmp::Ordering::Equal if terminal::is_interactive() => {
            (Verbosity::Normal, LevelFilter::WARN)
        }
        std::cmp::Ordering::Equal => (Verbosity::Normal, LevelFilter::DEBUG),
    };
    logging::start(file, output.eest_log_level, shown).map_err(usage)?;
    Ok(verbosity)
}

/// Writes every report that can be written, from the record.
pub fn report(
    ended: &Result<Ending>,
    gate: &Arc<Gate>,
    output: &OutputArgs,
    paths: &OutputPaths,
    began: Instant,
) -> Result<Review> {
    let mut review = Review::of(std::slice::from_ref(&paths.results), gate.clone())?;
    review.was_told_to_stop = ended.as_ref().is_ok_and(|ending| ending.stopped_early.is_some());
    let has_gaps = !review.gaps.is_empty();
    review.gaps.extend(ended.as_ref().map_or_else(
        |why| Some(format!("{why:#}")),
        |ending| ending.stopped_early.clone().filter(|_| has_gaps),
    ));
    let junit = output
        .junitxml
        .iter()
        .try_for_each(|path| write_file(path, |out| junit::write(out, &review)));
    let html = paths
        .html
        .iter()
        .try_for_each(|path| write_file(path, |out| html::write(out, &review, None, path)));
    let written = junit.and(html);

    let mut lines = summary::details(&review, None);
    lines.extend((review.exit() == Exit::NothingRan).then(|| "Nothing was tested.".into()));
    lines.push(format!("Log file: {}", paths.log.display()));
    lines.push(paths.html.as_ref().map_or_else(
        || format!("Results: {}", paths.results.display()),
        |path| format!("Report: {}", path.display()),
    ));
    let starts = ended.as_ref().map_or(String::new(), |ending| {
        format!(" ({})", counted(ending.clients_started, "client start"))
    });
    let totals =
        summary::totals(&review, if written.is_ok() { review.exit() } else { Exit::Internal });
    lines.push(format!("{totals} in {:.1}s{starts}", began.elapsed().as_secs_f64()));
    written.and(say(&format!("\n{}", lines.join("\n")))).and(logging::check()).map(|()| review)
}
