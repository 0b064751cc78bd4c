//! From the options that filter tests to the selected tests, or to a hint if there are none.

use anyhow::{Context, Result};
use std::{
    collections::{BTreeSet, HashSet},
    fmt::Display,
    path::Path,
    sync::Arc,
};

use super::{args::SelectArgs, failed::Failed};
use crate::client::launch::Client;
use crate::corpus::{Listing, entry::LeftOut, fixture::Format};
use crate::eth::fork::Network;
use crate::report::summary;
use crate::run::plan::{
    Test,
    schedule::Shard,
    select::{Expression, Limit, Pattern, Selection},
};
use crate::sync::options::Options;
use crate::util::{
    environment::variable,
    exit::{Exit, usage},
    text::{Excerpt, one_line},
};

/// All that narrows a run.
pub struct Filters {
    selection: Selection,
    /// Each filter, as the user gave it.
    pub given: Vec<String>,
    pub shard: Shard,
    pub collect_only: bool,
    /// What each filter matches, for a user whose filters match nothing.
    hints: Vec<&'static str>,
    /// Names that the filters use as forks, and that are none.
    unknown_forks: Vec<String>,
    /// Those of the tests that `--failed` names.
    failed_formats: Vec<Format>,
}

impl Filters {
    pub fn read(args: &SelectArgs, clients: &[Client], options: &Options) -> Result<Filters> {
        let (mut given, mut hints) = (Vec::new(), Vec::new());
        let limit = limit(args, &mut given)?;
        let mut expression = |option: &str, values: &[String]| {
            let Some(text) = single(option, values, "join them with `and` or `or`")? else {
                return anyhow::Ok(None);
            };
            given.push(format!("{option} {text}"));
            let parsed = text.parse::<Expression>();
            parsed.map(Some).map_err(|why| usage(format!("{option} {text}: {why}")))
        };
        let (keywords, markers) =
            (expression("-k", &args.keywords)?, expression("-m", &args.markers)?);
        let unknown_forks = unknown_forks(&given, &args.markers);

        hints.extend(match limit.pattern {
            Pattern::Any => None,
            Pattern::Substring(_) => Some("`id:` takes a part of a test name, in its letter case."),
            Pattern::FromStart(_) if given[0].contains(" .*") => None,
            Pattern::FromStart(_) => Some(
                "A pattern must match from the start of the test name, so most begin with `.*`.",
            ),
        });
        hints.extend(keywords.iter().map(|_| "-k takes plain parts of a test name, not a regex."));
        hints.extend(markers.iter().map(|_| "-m takes whole names of forks and formats."));

        let clients: Vec<Arc<str>> = clients.iter().map(|it| it.name.as_str().into()).collect();
        let (mut names, mut failed_formats, mut options) = (None, Vec::new(), options.clone());
        if !args.failed.is_empty() {
            let failed = Failed::read(&args.failed, &clients)?;
            (names, failed_formats) = (Some(failed.names), failed.formats);
            if options.condition.is_empty() {
                options.condition = failed.conditions;
            }
            let folders: Vec<_> = args.failed.iter().map(|it| it.to_string_lossy()).collect();
            given.push(format!("--failed {}", folders.join(" --failed ")));
            hints.push("--failed needs the input and the options that gave those tests.");
        }
        let pattern = limit.pattern;
        Ok(Filters {
            selection: Selection { clients, options, pattern, keywords, markers, names },
            given,
            shard: *single("--shard", &args.shard, "a run is one shard")?.unwrap_or(&Shard::WHOLE),
            collect_only: limit.collect_only || args.collect_only,
            hints,
            unknown_forks,
            failed_formats,
        })
    }

    /// The run's options, with the conditions that `--failed` calls for.
    pub fn options(&self) -> Options {
        self.selection.options.clone()
    }

    /// The tests of all shards, which are never none, and what was left out.
    pub fn select(&self, root: &Path, formats: &[Format]) -> Result<(Vec<Test>, LeftOut)> {
        let formats = if formats.is_empty() { &self.failed_formats } else { formats };
        let (tests, mut left_out, forks) = self.list(root, formats).map_err(usage)?;
        // The input may have networks that are newer than this WireX.
        let unknown = self.unknown_forks.iter().filter(|name| {
            !forks.iter().any(|fork| fork.to_lowercase().starts_with(&name.to_lowercase()))
        });
        if tests.is_empty() {
            let by = if self.given.is_empty() { "" } else { " by " };
            let mut lines = vec![format!(
                "no tests were selected in {}{by}{}",
                root.display(),
                self.given.join(", ")
            )];
            lines.extend(unknown.map(|name| format!("There is no fork named {name}.")));
            lines.extend(self.hints.iter().map(|&hint| hint.into()));
            let forks = Vec::from_iter(forks.iter().map(|fork| &**fork)).join(", ");
            lines.extend(
                (!forks.is_empty()).then(|| format!("The input's forks: {}", Excerpt::of(forks))),
            );
            lines.extend(summary::left_out(&left_out));
            let lines: Vec<_> = lines.iter().map(|line| one_line(line)).collect();
            return Err(Exit::NothingRan.because(lines.join("\n")));
        }
        left_out.extend(unknown.map(|name| (format!("{name}, which is no fork"), 0)));
        if let Some(failed) = &self.selection.names {
            let found: HashSet<_> = tests.iter().map(Test::name).collect();
            let reason = "tests of --failed that this input and these options do not give";
            let missing = failed.difference(&found).count();
            left_out.extend((missing > 0).then(|| (reason.into(), missing)));
        }
        Ok((tests, left_out))
    }

    /// Also gives every fork of the input.
    fn list(
        &self,
        root: &Path,
        formats: &[Format],
    ) -> Result<(Vec<Test>, LeftOut, BTreeSet<Arc<str>>)> {
        let (selection, rules) = (&self.selection, self.selection.options.path_rules());
        let mut listing = Listing::of(root, formats, rules)?;
        let forks = listing.entries.iter().map(|entry| entry.fork.clone()).collect();
        if !self.given.is_empty() {
            let unwanted = listing.entries.iter().map(|entry| selection.count_unwanted(entry));
            let unwanted: usize = unwanted.sum::<Result<_>>()?;
            let reason = format!("not selected by {}", Excerpt::of(self.given.join(", ")));
            listing.left_out.extend((unwanted > 0).then_some((reason, unwanted)));
        }
        // Names alone need no fixture file, unless shards must be weighed.
        if !self.collect_only || self.shard != Shard::WHOLE {
            listing.retain(|entry| selection.wants(entry))?;
            listing.scan(rules)?;
        }
        let Listing { entries, mut left_out, .. } = listing;
        Ok((selection.tests(entries, &mut left_out)?, left_out, forks))
    }
}

/// Two values of a filter could mean both or either, so they are refused.
fn single<'a, T: PartialEq + Display>(
    option: &str,
    values: &'a [T],
    remedy: &str,
) -> Result<Option<&'a T>> {
    match values.iter().find(|&value| *value != values[0]) {
        Some(other) => Err(usage(format!(
            "{option} is given twice, as {} and as {other}; {remedy}",
            values[0]
        ))),
        None => Ok(values.first()),
    }
}

/// The pattern in force. Adds it to `given`.
fn limit(args: &SelectArgs, given: &mut Vec<String>) -> Result<Limit> {
    let remedy = "join them with `|` in one regex";
    let (regex, limit) =
        (single("--regex", &args.regex, remedy)?, single("--sim.limit", &args.limit, remedy)?);
    let (words, limit) = match (regex, limit, variable("HIVE_TEST_PATTERN")) {
        (Some(regex), ..) => (
            format!("--regex {regex}"),
            Pattern::regex(regex).map(|pattern| Limit { pattern, collect_only: false }),
        ),
        (_, Some(limit), _) => (format!("--sim.limit {limit}"), limit.parse()),
        (.., Some(limit)) => (format!("--sim.limit {limit} (HIVE_TEST_PATTERN)"), limit.parse()),
        _ => return Ok(Limit::default()),
    };
    given.push(words.clone());
    limit.context(words).map_err(usage)
}

/// The words after `fork_` in any filter, and those of `-m`, that name no network or format.
fn unknown_forks(filters: &[String], markers: &[String]) -> Vec<String> {
    let after_prefix = filters.iter().flat_map(|filter| filter.split("fork_").skip(1));
    let in_names = after_prefix
        .filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric()).next())
        .filter(|word| word.starts_with(char::is_uppercase));
    let marked = markers.iter().flat_map(|text| text.split([' ', '(', ')']));
    let is_known = |word: &str| {
        ["", "and", "or", "not"].contains(&word)
            || word.parse::<Network>().is_ok()
            || Format::named(&word.to_lowercase()).is_some()
    };
    in_names.chain(marked).filter(|word| !is_known(word)).map(Into::into).collect()
}
