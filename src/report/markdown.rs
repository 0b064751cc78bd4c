//! `--markdown`: the summary, for the page of a CI job.

use anyhow::Result;
use reqwest::Url;
use std::{io::Write, path::Path};

use super::{
    links::Links,
    review::Review,
    summary::{self, MAX_SHOWN},
};
use crate::util::text::one_line;

/// GitHub drops a job summary of more than 1 MiB. The last section may go on beyond this.
const MAX_BYTES: usize = 500_000;
/// Of one name or remark.
const MAX_CHARS: usize = 300;

/// Writes the summary that will lie at `location`. Its links lead to evidence, and to `page`.
pub fn write(
    out: &mut dyn Write,
    review: &Review,
    location: &Path,
    page: Option<&Path>,
) -> Result<()> {
    let links = Links::from_report_at(location);
    let page = page.and_then(|page| links.to_file("/".as_ref(), &page.canonicalize().ok()?));
    let totals = summary::totals(review, review.exit());
    let mut text = format!(
        "## WireX: {}\n\n**{}**\n\n",
        summary::verdict(review),
        console::strip_ansi_codes(&totals)
    );
    text.extend(summary::origin(review).iter().map(|line| format!("- {}\n", code(line))));
    text.extend(page.iter().map(|page| format!("- {}\n", link("The whole report", page))));

    if let Some((title, counts)) = summary::passes(review) {
        text += &format!("\n**{title}**\n\n");
        for (count, name) in counts.iter().take(MAX_SHOWN) {
            text += &format!("- {count}: {}\n", code(&short_name(name)));
        }
        text += &more(counts.len().saturating_sub(MAX_SHOWN));
    }
    for section in summary::sections(review) {
        if text.len() > MAX_BYTES {
            text += "\nThe rest does not fit here; `wirex report` prints it.\n";
            break;
        }
        let (shown, hidden) = section.names.first(MAX_SHOWN);
        if shown.is_empty() {
            text += &format!("\n{}\n", escaped(&section.title));
            continue;
        }
        text += &format!("\n**{}**\n\n", escaped(&section.title));
        for (name, remark, item) in shown {
            let mut label = code(&short_name(name));
            if let Some(page) = page.as_ref().filter(|_| !item.headline.is_empty()) {
                label = link(&label, &format!("{page}#{}", address_of(name)?));
            }
            text += &format!("- {label}{}", escaped(&remark));
            if !item.headline.is_empty() {
                text += &format!(": {}", code(&item.headline));
            }
            let evidence = item.evidence.as_ref().and_then(|(results, it)| links.to(results, it));
            text.extend(evidence.map(|folder| format!(" ({})", link("evidence", &folder.href))));
            text += "\n";
        }
        text += &more(hidden);
    }
    Ok(out.write_all(text.as_bytes())?)
}

fn more(hidden: usize) -> String {
    if hidden > 0 { format!("- {}\n", summary::more(hidden)) } else { String::new() }
}

/// The name without its file and its format.
fn short_name(name: &str) -> String {
    let name = name.split_once("::").map_or(name, |(_, rest)| rest);
    let Some((before, format)) = name.split_once("-blockchain_test") else { return name.into() };
    let after = format.find(['-', ']']).map_or("", |end| &format[end..]);
    format!("{}{after}", before.replacen("[fork_", "[", 1))
}

/// What follows the `#` in the address that shows one test in `report.html`.
fn address_of(name: &str) -> Result<String> {
    let url = Url::parse_with_params("file:///", [("test", format!("{:.1000}", one_line(name)))])?;
    Ok(url.query().unwrap_or_default().into())
}

fn link(label: &str, href: &str) -> String {
    format!("[{label}]({})", href.replace('(', "%28").replace(')', "%29"))
}

fn shortened(text: &str) -> String {
    let dots = if text.chars().nth(MAX_CHARS).is_some() { "…" } else { "" };
    one_line(&format!("{text:.MAX_CHARS$}{dots}")).into()
}

/// In a code span, no text is markup, a link or a mention.
fn code(text: &str) -> String {
    let text = shortened(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) =
        ("`".repeat(longest + 1), if longest > 0 || text.is_empty() { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".into(),
        '&' => "&amp;".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' | '@' => format!("\\{c}"),
        _ => c.to_string(),
    };
    shortened(text).chars().map(escape).collect()
}
