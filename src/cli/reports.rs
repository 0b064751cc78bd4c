//! The report files that `run`, `repro` and `report` write, and the records that they read.

use anyhow::{Context, Result, ensure};
use clap::Args;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::args::unparsed_value;
use crate::report::{
    html, junit, markdown,
    record::{Record, is_record, records_below},
    review::Review,
    write_file,
};
use crate::run::event::TestResult;
use crate::util::exit::usage;

const UNFINISHED: &str =
    "the command that was to write this report is still running, or ended early";

#[derive(Debug, Clone, Args)]
pub struct ReportFiles {
    /// Write JUnit XML
    #[arg(long, alias = "junit-xml", value_name = "PATH")]
    pub junitxml: Option<PathBuf>,
    /// Write the HTML report here [default for a run: report.html in its results]
    #[arg(long, value_name = "PATH")]
    pub html: Option<PathBuf>,
    /// Write a summary for a CI job's page
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
}

impl ReportFiles {
    /// Those of a command line that does not parse.
    pub fn named_in(args: &[OsString]) -> ReportFiles {
        let path = |names| unparsed_value(args, names).map(PathBuf::from);
        ReportFiles {
            junitxml: path(&["--junitxml", "--junit-xml"]),
            html: path(&["--html"]),
            markdown: path(&["--markdown"]),
        }
    }

    fn paths(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        [("--junitxml", &self.junitxml), ("--html", &self.html), ("--markdown", &self.markdown)]
            .into_iter()
            .filter_map(|(option, path)| Some((option, path.as_deref()?)))
    }

    /// Outdates older reports, makes the folders, and refuses paths that cannot take a report, so
    /// that none is found out after hours. `lists` are files that must not be overwritten.
    pub fn prepare<'a>(&self, lists: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        let resolved =
            |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let mut taken: Vec<_> = lists.into_iter().map(|list| resolved(list)).collect();
        for (option, path) in self.paths().filter(|(_, path)| path.is_file() || !path.exists()) {
            ensure!(
                !taken.contains(&resolved(path)),
                usage(format!("{option}: another option names {} too", path.display()))
            );
            taken.push(resolved(path));
        }
        self.outdate()?;
        for (option, path) in self.paths() {
            let refusal = |what| usage(format!("{option}: {} is {what}", path.display()));
            ensure!(!path.is_dir(), refusal("a folder"));
            ensure!(!is_record(path), refusal("the record of a run"));
            path.parent().map(|folder| make_folder(option, folder)).transpose()?;
        }
        Ok(())
    }

    /// Replaces each report that exists with one that says "incomplete". However the command
    /// ends, an older green report cannot then pass for its result.
    pub fn outdate(&self) -> Result<()> {
        let old = |path: &Option<PathBuf>| path.clone().filter(|it| it.is_file() && !is_record(it));
        let (junitxml, html, markdown) =
            (old(&self.junitxml), old(&self.html), old(&self.markdown));
        ReportFiles { junitxml, html, markdown }
            .write(&Review::unfinished(UNFINISHED))
            .map_err(usage)
    }

    /// Writes every report, even if one of them fails.
    pub fn write(&self, review: &Review) -> Result<()> {
        let junit = (self.junitxml.iter())
            .try_for_each(|path| write_file(path, |out| junit::write(out, review)));
        let html = (self.html.iter())
            .try_for_each(|path| write_file(path, |out| html::write(out, review, path)));
        let markdown = self.markdown.iter().try_for_each(|path| {
            write_file(path, |out| markdown::write(out, review, path, self.html.as_deref()))
        });
        junit.and(html).and(markdown)
    }
}

pub fn make_folder(option: &str, folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .map_err(|why| usage(format!("{option}: cannot create {}: {why}", folder.display())))
}

/// Reads every record below the `folders` that `option` names.
pub fn read_records(
    option: &'static str,
    folders: &[PathBuf],
    mut each: impl FnMut(TestResult) -> Result<()>,
) -> Result<Vec<Record>> {
    let read = records_below(folders)
        .and_then(|found| found.iter().map(|folder| Record::read(folder, &mut each)).collect());
    read.context(option).map_err(usage)
}
