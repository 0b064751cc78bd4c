//! The text that ends a run or a merge.

use console::{Style, style};

use super::{merge, names::Names, review::Review};
use crate::corpus::{chain::Skip, entry::LeftOut};
use crate::run::{event::Outcome, evidence};
use crate::util::{exit::Exit, text::one_line};

/// The most names shown of each list, unless it is asked for whole.
pub const MAX_SHOWN: usize = 20;
static NO_NAMES: Names = Names::keeping(0);

/// One statement of the summary, and the names that it is about.
pub struct Section<'a> {
    pub title: String,
    pub names: &'a Names,
    style: Style,
}

impl<'a> Section<'a> {
    fn list(title: impl std::fmt::Display, names: &'a Names) -> Section<'a> {
        Section { names, ..Section::line(format!("{title}: {}", names.count)) }
    }

    fn line(title: String) -> Section<'a> {
        Section { title: one_line(&title).into(), names: &NO_NAMES, style: Style::new() }
    }

    fn styled(self, style: Style) -> Section<'a> {
        Section { style, ..self }
    }
}

/// All that the totals do not say, but for the counts of `--repeat`.
pub fn sections(review: &Review) -> Vec<Section<'_>> {
    let (tally, red, yellow) = (&review.tally, Style::new().red(), Style::new().yellow());
    let mut sections = Vec::new();
    for ((outcome, reason), names) in &tally.red {
        let kind = if *outcome == Outcome::Error { "Error" } else { "Failed" };
        sections.push(Section::list(format!("{kind}, {reason}"), names).styled(red.clone()));
    }
    if tally.unexpected_passes.count > 0 {
        let passes = Section::list("UNEXPECTED_PASS", &tally.unexpected_passes);
        sections.push(passes.styled(yellow.clone()));
    }
    for warning in &review.gate.warnings {
        sections.push(Section::line(format!("Warning: {warning}")).styled(yellow.clone()));
    }
    sections.extend(review.entries.iter().map(|(title, names)| Section::list(title, names)));
    if let Some(changes) = &review.changes {
        sections.extend(renaming(review).map(Section::line));
        for (change, names) in &changes.lists {
            sections.push(Section::list(format!("Since the baseline, {}", change.label()), names));
        }
        if changes.lists.is_empty() {
            sections.push(Section::line("Since the baseline, nothing changed.".into()));
        }
    }
    sections.extend(exercised(review).into_iter().chain(not_covered(review)).map(Section::line));
    if tally.without_evidence > 0 {
        let (count, bounds) = (tally.without_evidence, evidence::bounds());
        sections.push(Section::line(format!("Failures without evidence: {count}; {bounds}.")));
    }
    for gap in &review.gaps {
        sections.push(Section::line(format!("Incomplete: {gap}")).styled(red.clone()));
    }
    sections
}

/// The counts of `--repeat` and the sections, as lines for a terminal.
pub fn details(review: &Review) -> Vec<String> {
    let limit = if review.is_verbose { usize::MAX } else { MAX_SHOWN };
    let mut lines = Vec::new();
    let mut list = |title: String, shown: Vec<String>, hidden: usize| {
        lines.push(title);
        lines.extend(shown.iter().map(|line| format!("  {}", one_line(line))));
        if hidden > 0 && !shown.is_empty() {
            lines.push(format!("  {}", more(hidden)));
        }
    };
    if let Some((title, counts)) = passes(review) {
        let shown = counts.iter().take(limit).map(|(count, name)| format!("{count}: {name}"));
        list(title, shown.collect(), counts.len().saturating_sub(limit));
    }
    for Section { title, names, style } in sections(review) {
        let (shown, hidden) = names.first(limit);
        let shown = shown.iter().map(|(name, remark, _)| format!("{name}{remark}"));
        list(style.apply_to(title).to_string(), shown.collect(), hidden);
    }
    lines
}

/// Ends a list that was cut.
pub fn more(hidden: usize) -> String {
    format!("… and {hidden} more; wirex report -v lists them all")
}

/// Under `--repeat`, a title and each test's count: first those that vary, then those that fail.
pub fn passes(review: &Review) -> Option<(String, Vec<(String, &str)>)> {
    let mut tests = Vec::from_iter(&review.tally.repeated);
    tests.sort_by_key(|&(_, &(passes, runs))| (passes == runs, passes == 0));
    let varying = tests.iter().filter(|&&(_, &(passes, runs))| 0 < passes && passes < runs);
    let title = format!("Repeated tests: {}, of which {} flaky", tests.len(), varying.count());
    let counts =
        tests.iter().map(|(name, (passes, runs))| (format!("{passes}/{runs} passed"), &***name));
    (!tests.is_empty()).then(|| (title, counts.collect()))
}

/// Says so if a client is compared with one of another name.
pub fn renaming(review: &Review) -> Option<String> {
    let (before, now) = review.changes.as_ref()?.renamed.as_ref()?;
    Some(format!("{now} is compared with the baseline's {before}."))
}

/// For each client, what it was seen to do and what no test made it do.
pub fn exercised(review: &Review) -> Vec<String> {
    review.tally.coverage.iter().flat_map(|(client, coverage)| coverage.lines(client)).collect()
}

/// What was skipped or left out, a line for each reason.
pub fn not_covered(review: &Review) -> Vec<String> {
    let line = |what: &str, (reason, count): (&String, &usize)| {
        let hint = match reason == Skip::ONE_BLOCK {
            true => " (--wirex-announce hash runs these over devp2p)",
            false => "",
        };
        format!("{what}, {}: {count}{hint}", one_line(reason))
    };
    let skips = review.tally.skips.iter().map(|skips| line("Skipped", skips));
    let paths = review.tally.omitted_paths.iter();
    let paths = paths.map(|paths| line("Paths left out of tests that ran", paths));
    skips.chain(paths).chain(left_out(&merge::left_out(&review.records))).collect()
}

pub fn left_out(left_out: &LeftOut) -> impl Iterator<Item = String> {
    left_out.iter().map(|(reason, count)| format!("Left out, {}: {count}", one_line(reason)))
}

/// The headline of a page.
pub fn verdict(review: &Review) -> &'static str {
    match review.exit() {
        Exit::Green => "Green",
        Exit::NothingRan => "Not green: no test ran",
        _ if review.gaps.is_empty() => "Red",
        _ => "Red: incomplete",
    }
}

/// When the runs began, and each client with its version and build.
pub fn origin(review: &Review) -> Vec<String> {
    let started = review.records.iter().map(|record| record.header.started).min();
    let mut lines = Vec::from_iter(started.map(|at| format!("Started {}", at.format("%F %R UTC"))));
    for name in review.clients() {
        let version = review.records.iter().find_map(|record| record.versions.get(name));
        let mut clients = review.records.iter().flat_map(|record| &record.header.clients);
        let build = clients.find(|client| client.name == name).map_or("", |client| &client.build);
        let version = version.map_or("no version", String::as_str);
        lines.push(one_line(&format!("{name}: {version:.200} ({build:.200})")).into());
    }
    lines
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
