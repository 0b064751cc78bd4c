//! `wirex report`.

use anyhow::{Context, Result};
use std::path::Path;

use super::{args::ReportArgs, gate};
use crate::report::{
    known_failures,
    record::{Record, records_below},
    replace_file,
    review::Review,
    summary,
};
use crate::util::{
    console::print_all,
    exit::{Exit, usage},
};

pub fn report(args: &ReportArgs) -> Result<Exit> {
    args.files.prepare(args.gate.files().chain(&args.update_known_failures))?;
    let gate = gate::load(&args.gate)?;
    let read = || {
        let mut review = Review::of(&records_below(&args.results_dir)?, gate, args.verbose)?;
        review.demand_every_shard();
        let baseline = records_below(&args.baseline).context("--baseline")?;
        let baseline: Result<Vec<_>> = baseline.iter().map(|it| Record::open(it)).collect();
        review.compare_with(&baseline?)?;
        anyhow::Ok(review)
    };
    let review = read().map_err(usage)?;
    let mut lines = summary::details(&review);
    if let Some(file) = &args.update_known_failures {
        let updated = update_list(file, &review);
        lines.push(updated.context("--update-known-failures").map_err(usage)?);
    }
    args.files.write(&review)?;
    lines.push(summary::totals(&review, review.exit()));
    print_all(lines)?;
    Ok(review.exit())
}

/// Returns a line for the summary.
fn update_list(file: &Path, review: &Review) -> Result<String> {
    let old = if file.exists() { gate::read(file) } else { Ok(String::new()) };
    let update = old.and_then(|old| known_failures::update(&old, review));
    let update = update.with_context(|| file.display().to_string())?;
    replace_file(file, |out| Ok(writeln!(out, "{:#}", update.list)?))?;
    Ok(format!("Updated {}: {update}", file.display()))
}
