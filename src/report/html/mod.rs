//! `report.html`: one file that needs no network. The results stream into it as JSON, and
//! `page.js` draws only as many as are looked at.

mod embed;
mod links;
mod messages;
mod overview;
mod row;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};
use std::{collections::BTreeSet, io::Write, path::Path};

use super::{changes::Changes, review::Review, summary};
use crate::util::exit::Exit;
use overview::Overview;
use row::Rows;

const SCRIPT: &str = include_str!("page.js");

/// Writes the report that will lie at `location`.
pub fn write(
    out: &mut dyn Write,
    review: &Review,
    changes: Option<&Changes>,
    location: &Path,
) -> Result<()> {
    let (tone, verdict) = verdict(review);
    write!(
        out,
        include_str!("page.html"),
        script_hash = BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
        style = include_str!("page.css"),
        tone = tone,
        verdict = verdict,
        totals = console::strip_ansi_codes(&summary::totals(review, review.exit())),
    )?;

    let (mut rows, mut forks, mut separator) =
        (Rows::new(&review.gate, location), BTreeSet::new(), "");
    write!(out, r#"<script type="application/json" id="rows">["#)?;
    review.each_result(|record, result| {
        out.write_all(std::mem::replace(&mut separator, ",\n").as_bytes())?;
        embed::json(out, &rows.of(&result, &record.folder))?;
        forks.insert(result.fork);
        Ok(())
    })?;
    write!(out, r#"]</script><script type="application/json" id="overview">"#)?;
    embed::json(out, &Overview::of(review, changes, forks, rows.messages.note()))?;
    Ok(writeln!(out, r#"</script><script type="module">{SCRIPT}</script></body></html>"#)?)
}

/// A class of `page.css`, and the headline.
fn verdict(review: &Review) -> (&'static str, &'static str) {
    match review.exit() {
        Exit::Green => ("good", "Green"),
        Exit::NothingRan => ("bad", "Not green: no test ran"),
        _ if review.gaps.is_empty() => ("bad", "Red"),
        _ => ("bad", "Red: incomplete"),
    }
}
