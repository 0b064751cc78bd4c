//! `report.html`.

use anyhow::Result;
use std::{io::Write, path::Path};

use super::{changes::Changes, review::Review};

/// Writes the report that will lie at `location`.
pub fn write(
    out: &mut dyn Write,
    review: &Review,
    _changes: Option<&Changes>,
    _location: &Path,
) -> Result<()> {
    let totals =
        console::strip_ansi_codes(&super::summary::totals(review, review.exit())).into_owned();
    Ok(writeln!(out, "<!doctype html><title>WireX</title><p>{totals}</p>")?)
}
