//! `wirex fill`: YAML scenarios to fixtures. `docs/scenarios.md` describes the scenarios.
//!
//! `source` and `parse` read them, `builder` has the `executor` run their blocks,
//! `render` and `layout` make JSON files of those, and `output` puts the files in place.

mod accounts;
mod bal;
mod builder;
mod draft;
mod exception;
mod executor;
mod expect;
mod genesis;
mod geth;
mod header_change;
mod invalid;
mod job;
mod layout;
mod mistake;
mod output;
mod parse;
mod process;
mod render;
mod scalar;
mod scenario;
mod sender;
mod signer;
mod source;
mod steps;
mod system_contracts;
mod t8n;
mod target;
mod transaction;
mod tree;
mod yaml;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::prelude::*;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering},
};

use crate::corpus::fixture::Format;
use crate::util::text::counted;
use {job::Job, layout::Test, t8n::Tool};

#[derive(Debug, Clone, clap::Args)]
pub struct FillArgs {
    /// Scenario files, or folders of .yaml and .yml files
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// Where the fixtures go. An earlier fill there is replaced
    #[arg(long, value_name = "DIR")]
    pub output: PathBuf,
    /// The transition tool that executes the blocks
    #[arg(long, value_name = "PATH", default_value = "evm")]
    pub t8n: PathBuf,
    /// A fixture format to write; repeatable [default: blockchain_test_engine_x]
    #[arg(long = "format", value_name = "NAME", ignore_case = true)]
    pub formats: Vec<Format>,
}

/// What a fill wrote.
#[derive(Debug)]
pub struct Filled {
    pub output: PathBuf,
    pub tests: BTreeMap<Format, usize>,
    pub groups: usize,
    pub left_out: LeftOut,
    /// About things that may be mistakes, each with its file and line.
    pub warnings: BTreeSet<String>,
}

/// Scenarios, counted once for each fork, that none of the chosen formats suits.
#[derive(Debug)]
pub struct LeftOut {
    pub count: usize,
    pub pre_merge: usize,
}

/// Fills the scenarios. After an error, the output folder is as it was.
pub fn fill(args: &FillArgs) -> Result<Filled> {
    let sources = source::read_all(&args.paths)?;
    let wanted = if args.formats.is_empty() { &[Format::EngineX][..] } else { &args.formats };
    let (unsuited, jobs): (Vec<_>, Vec<_>) =
        job::plan(&sources, wanted)?.into_iter().partition(|job| job.formats.is_empty());
    let pre_merge = unsuited.iter().filter(|job| job.network.is_pre_merge()).count();
    let left_out = LeftOut { count: unsuited.len(), pre_merge };
    ensure!(!jobs.is_empty(), "there is nothing to fill: {left_out}");
    output::check_replaceable(&args.output)?;

    let tests = fill_all(&jobs, &Tool::find(&args.t8n)?)?;
    let groups: BTreeSet<_> =
        tests.iter().filter_map(|test| Some(test.group.as_ref()?.0)).collect();
    let warnings = tests.iter().flat_map(|test| test.warnings.clone()).collect();
    let mut counts = BTreeMap::new();
    tests.iter().for_each(|test| *counts.entry(test.format).or_default() += 1);
    output::replace(&args.output, &layout::files(tests))?;
    Ok(Filled {
        output: args.output.clone(),
        tests: counts,
        groups: groups.len(),
        left_out,
        warnings,
    })
}

/// Gives the error of the first job that fails, whatever the timing, and starts no later one.
fn fill_all(jobs: &[Job], tool: &Tool) -> Result<Vec<Test>> {
    // It draws only on a terminal.
    let bar = ProgressBar::new(jobs.iter().map(Job::block_count).sum())
        .with_finish(ProgressFinish::AndClear);
    bar.set_style(ProgressStyle::with_template(
        "{wide_bar:.cyan/blue} {pos}/{len} blocks, {eta} left",
    )?);
    let first_failure = AtomicUsize::new(usize::MAX);
    let fill_one = |(index, job): (usize, &Job)| {
        if index > first_failure.load(Ordering::Relaxed) {
            return Ok(Vec::new());
        }
        job.fill(tool, &bar).inspect_err(|_| {
            first_failure.fetch_min(index, Ordering::Relaxed);
        })
    };
    let mut longest_first: Vec<_> = jobs.iter().enumerate().collect();
    longest_first.sort_by_key(|(_, job)| Reverse(job.block_count()));
    let results: BTreeMap<_, _> =
        longest_first.into_iter().par_bridge().map(|job| (job.0, fill_one(job))).collect();
    Ok(results.into_values().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

impl fmt::Display for Filled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {warning}"))?;
        let tests: Vec<_> =
            self.tests.iter().map(|(format, count)| format!("{count} {format}")).collect();
        let (output, groups) = (self.output.display(), counted(self.groups, "group"));
        write!(f, "Filled {output}: {}; {groups}", tests.join(", "))?;
        if self.left_out.count > 0 {
            write!(f, "; {}", self.left_out)?;
        }
        Ok(())
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} left out for want of a format", self.count)?;
        match self.pre_merge {
            0 => f.write_str(" (see --format, and `formats` in the scenarios)"),
            count => write!(f, " ({count} pre-merge: add --format {})", Format::GroupedRlp),
        }
    }
}
