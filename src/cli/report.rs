//! `wirex report`.

use anyhow::{Result, ensure};
use std::path::PathBuf;
use walkdir::WalkDir;

use super::{args::ReportArgs, gate, output};
use crate::report::{changes, html, junit, record, review::Review, summary, write_file};
use crate::util::{
    console::print,
    exit::{Exit, usage},
};

pub fn report(args: &ReportArgs) -> Result<Exit> {
    let gate = gate::load(&args.gate)?;
    output::prepare_reports(args.junitxml.as_deref(), args.html.as_deref())?;
    let read = || {
        let mut review = Review::of(&records_in(&args.results_dir)?, gate)?;
        review.demand_every_shard()?;
        let changes = (!args.baseline.is_empty())
            .then(|| changes::since(&records_in(&args.baseline)?, &review));
        anyhow::Ok((review, changes.transpose()?))
    };
    let (review, changes) = read().map_err(usage)?;
    if let Some(path) = &args.junitxml {
        write_file(path, |out| junit::write(out, &review))?;
    }
    if let Some(path) = &args.html {
        write_file(path, |out| html::write(out, &review, changes.as_ref(), path))?;
    }
    summary::details(&review, changes.as_ref()).iter().try_for_each(|line| print(line))?;
    print(&summary::totals(&review, review.exit()))?;
    Ok(review.exit())
}

/// Each folder if it holds a record, or else those of its own folders that do.
fn records_in(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut records = Vec::new();
    for folder in folders {
        let depth = usize::from(!folder.join(record::FILE).exists());
        let candidates = WalkDir::new(folder)
            .min_depth(depth)
            .max_depth(depth)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        let before = records.len();
        records.extend(
            candidates
                .map(|entry| entry.into_path())
                .filter(|path| path.join(record::FILE).exists()),
        );
        ensure!(records.len() > before, "{} holds no {}", folder.display(), record::FILE);
    }
    Ok(records)
}
