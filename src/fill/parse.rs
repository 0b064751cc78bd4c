//! From YAML text to scenarios that are small enough to fill.

use icu_normalizer::ComposingNormalizerBorrowed;
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};
use std::borrow::Cow;

use super::{
    mistake::{Mistake, require},
    scenario::Scenario,
};
use crate::corpus::chain::MAX_STEPS;

pub const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_DOCUMENTS: usize = 1000;
const MAX_DEPTH: usize = 16;
const MAX_ALIASES: usize = 1000;
const MAX_NODES: usize = 100_000;
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_TITLE_BYTES: usize = 200;
const MAX_BLOCKS: u64 = 20_000;
const MAX_TRANSACTIONS: u64 = 20_000;

/// Reads every scenario of a file.
pub fn parse(yaml: &[u8]) -> Result<Vec<Scenario>, Mistake> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        coerce_quoted_scalars: true,
        budget: serde_saphyr::budget! {
            max_documents: MAX_DOCUMENTS,
            max_depth: MAX_DEPTH,
            max_aliases: MAX_ALIASES,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: MAX_TEXT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let text = str::from_utf8(yaml).map_err(|error| Mistake {
        line: yaml[..error.valid_up_to()].split(|&byte| byte == b'\n').count() as u64,
        message: "this is not UTF-8 text; save the file as UTF-8".into(),
    })?;
    let scenarios: Vec<Scenario> =
        serde_saphyr::from_str_multiple_with_options(&composed(text), options)
            .map_err(|error| explain(&error, text))?;
    if scenarios.is_empty() {
        let message = "there is no scenario; one needs `title`, `forks` and `blocks`".into();
        return Err(Mistake { line: 1, message });
    }
    scenarios.iter().try_for_each(check)?;
    Ok(scenarios)
}

/// Names become keys and hashes, and macOS stores an accent apart from its letter.
pub fn composed(text: &str) -> Cow<'_, str> {
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

fn explain(error: &Error, text: &str) -> Mistake {
    let line = error.location().map_or(1, |location| location.line().max(1));
    let what = UserMessageFormatter.format_message(error.original_error());
    let on_line = text.lines().nth(line as usize - 1).unwrap_or_default();
    let message = match error.original_error() {
        _ if error.budget_breach().is_some() => format!(
            "the file is too complex; keep it to {MAX_DOCUMENTS} scenarios, {MAX_DEPTH} levels, \
     {MAX_ALIASES} aliases and, with those expanded, {MAX_NODES} values and {} MiB of text",
            MAX_TEXT_BYTES >> 20
        ),
        _ if on_line.contains('\u{a0}') => {
            format!("{what}; the line has a no-break space, which YAML does not take for a space")
        }
        // These come with their own hint.
        Error::Message { .. }
        | Error::SerdeUnknownField { .. }
        | Error::SerdeUnknownVariant { .. } => what.into_owned(),
        Error::Unexpected { .. } => format!(
            "{what}; write `key: value`, `{{}}` for none, or `[a, b]`, as docs/scenarios.md shows"
        ),
        _ => format!("{what}; check the indentation and the keys against docs/scenarios.md"),
    };
    Mistake { line, message }
}

fn check(scenario: &Scenario) -> Result<(), Mistake> {
    let Scenario { title, forks, blocks, .. } = scenario;
    require!(
        !scenario.name().is_empty() && title.value.len() <= MAX_TITLE_BYTES,
        title,
        "the title names the test; give it some letters, and at most {MAX_TITLE_BYTES} bytes"
    );
    require!(!forks.value.0.is_empty(), forks, "there is no fork; write one, like [Prague]");
    require!(!blocks.value.is_empty(), blocks, "there is no block; an empty one is `- {{}}`");
    if let Some(excess) = scenario.steps.get(MAX_STEPS) {
        return Err(Mistake::at(excess, format!("there are too many steps; keep to {MAX_STEPS}")));
    }
    let (mut block_count, mut transaction_count) = (0u64, 0);
    for block in &blocks.value {
        let count = block.value.count();
        if let Some(repeat) = &block.value.repeat {
            require!(
                (1..=MAX_BLOCKS).contains(&count),
                repeat,
                "cannot repeat a block {count} times; use 1 to {MAX_BLOCKS}"
            );
            require!(
                count == 1 || block.value.invalid.is_none(),
                repeat,
                "an invalid block cannot repeat; give it a `name`, and make that the `parent` of blocks that do"
            );
        }
        block_count += count;
        transaction_count += count * block.value.transactions.len() as u64;
        require!(
            block_count <= MAX_BLOCKS && transaction_count <= MAX_TRANSACTIONS,
            block,
            "the scenario is too large; keep it to {MAX_BLOCKS} blocks and {MAX_TRANSACTIONS} \
             transactions, repeats included"
        );
    }
    Ok(())
}
