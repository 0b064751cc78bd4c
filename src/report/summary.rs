//! The text that ends a run or a merge.

use console::style;

use super::{
    changes::Changes,
    review::{MAX_LISTED, Review},
};
use crate::corpus::chain::Skip;
use crate::run::{event::Outcome, evidence};
use crate::util::{exit::Exit, text::one_line};

fn list(lines: &mut Vec<String>, title: impl std::fmt::Display, count: usize, names: &[String]) {
    if count > 0 {
        lines.push(title.to_string());
        lines.extend(names.iter().take(MAX_LISTED).map(|name| format!("  {}", one_line(name))));
        lines.extend((count > MAX_LISTED).then(|| format!("  … and {} more", count - MAX_LISTED)));
    }
}

/// All that the totals do not say.
pub fn details(review: &Review, changes: Option<&Changes>) -> Vec<String> {
    let tally = &review.tally;
    let mut lines = Vec::new();
    for ((outcome, reason), bucket) in &tally.red {
        let kind = if *outcome == Outcome::Error { "Error" } else { "Failed" };
        list(
            &mut lines,
            style(format!("{kind}, {}: {}", one_line(reason), bucket.count)).red(),
            bucket.count,
            &bucket.names,
        );
    }
    let (passes, unmatched) = (&tally.unexpected_passes, &review.unmatched);
    list(
        &mut lines,
        style(format!("UNEXPECTED_PASS: {}", passes.count)).yellow(),
        passes.count,
        &passes.names,
    );
    list(
        &mut lines,
        format!(
            "Entries of --known-failures and --ignored that match nothing: {}",
            unmatched.count
        ),
        unmatched.count,
        &unmatched.names,
    );
    for (change, names) in changes.into_iter().flatten() {
        list(
            &mut lines,
            format!("Since the baseline, {}: {}", change.label(), names.len()),
            names.len(),
            names,
        );
    }
    if changes.is_some_and(Changes::is_empty) {
        lines.push("Since the baseline, nothing changed.".into());
    }
    lines.extend(not_covered(review));
    if tally.without_evidence > 0 {
        let count = tally.without_evidence;
        lines.push(format!("Failures without evidence: {count}; {}.", evidence::bounds()));
    }
    for gap in &review.gaps {
        lines.push(style(format!("Incomplete: {}", one_line(gap))).red().to_string());
    }
    lines
}

/// What was skipped or left out, a line for each reason.
pub fn not_covered(review: &Review) -> Vec<String> {
    let skips = review.tally.skips.iter().map(|(reason, count)| {
        let hint = if reason == Skip::ONE_BLOCK {
            " (--wirex-announce hash runs these over devp2p)"
        } else {
            ""
        };
        format!("Skipped, {}: {count}{hint}", one_line(reason))
    });
    let left_out = review.left_out().into_iter();
    skips
        .chain(left_out.map(|(reason, count)| format!("Left out, {}: {count}", one_line(&reason))))
        .collect()
}

/// The counts, on one line, in the colour of `exit`.
pub fn totals(review: &Review, exit: Exit) -> String {
    let tally = &review.tally;
    let count = |outcome| tally.count(outcome);
    let mut line = format!(
        "{} passed, {} failed, {} skipped",
        count(Outcome::Passed),
        count(Outcome::Failed),
        count(Outcome::Skipped)
    );
    let extras = [
        (count(Outcome::Error), if count(Outcome::Error) == 1 { "error" } else { "errors" }),
        (tally.known_failures, "of the failures known"),
        (tally.ignored_failures, "of the failures ignored"),
        (tally.unexpected_passes.count, "of the passes unexpected"),
    ];
    extras
        .iter()
        .filter(|(count, _)| *count > 0)
        .for_each(|(count, what)| line += &format!(", {count} {what}"));
    if exit == Exit::Green { style(line).green().bold() } else { style(line).red().bold() }
        .to_string()
}
