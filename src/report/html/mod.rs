//! `report.html`: one file that needs no network. It holds the results as compact JSON, and its
//! script draws only as many as are looked at.

mod details;
mod embed;
mod overview;
mod table;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};
use std::{io::Write, path::Path};

use self::{details::Details, overview::Overview, table::Table};
use super::{links::Links, review::Review, summary};
use crate::util::exit::Exit;

/// The files share one scope, and each uses only those before it.
const SCRIPT: &str = concat!(
    include_str!("script/data.js"),
    include_str!("script/address.js"),
    include_str!("script/widgets.js"),
    include_str!("script/test.js"),
    include_str!("script/search.js"),
    include_str!("script/sections.js"),
);

/// Writes the report that will lie at `location`.
pub fn write(out: &mut dyn Write, review: &Review, location: &Path) -> Result<()> {
    write!(
        out,
        include_str!("page.html"),
        script_hash = BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
        style = include_str!("page.css"),
        tone = if review.exit() == Exit::Green { "good" } else { "bad" },
        verdict = summary::verdict(review),
        totals = console::strip_ansi_codes(&summary::totals(review, review.exit())),
    )?;

    let (mut table, mut details) = (Table::default(), Details::default());
    review.each_result(|record, result| {
        let (row, kind) = table.add(&result, review);
        details.offer(row, kind, result, &record.folder);
        Ok(())
    })?;
    let overview = Overview::of(review, &table, details.note());
    let places = table.sort();
    let links = Links::from_report_at(location);
    embed::element(out, "overview", &overview)?;
    embed::element(out, "kinds", &table.kinds.values)?;
    embed::element(out, "cases", &table)?;
    embed::element(out, "details", &details.by_place(&places, &links))?;
    Ok(writeln!(out, r#"<script type="module">{SCRIPT}</script></body></html>"#)?)
}
