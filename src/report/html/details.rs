//! The messages and links that the report holds. It must stay small when thousands of tests fail.

use serde::Serialize;
use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use super::table::Kind;
use crate::report::{
    links::{Folder, Links},
    record,
};
use crate::run::event::TestResult;
use crate::util::text::printable;

const MAX_MESSAGE_BYTES: usize = 6000;
const MAX_BYTES: usize = 4 << 20;
/// About what the links of one test take.
const LINK_BYTES: usize = 300;
/// So many of each kind come before the rest, so that a flood cannot hide a rare cause.
const FIRST_FEW: usize = 5;

/// When the room is used up, the greatest goes. Kinds, and so clients, take turns.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    leaves_run_green: bool,
    has_no_message: bool,
    is_one_of_many: bool,
    is_as_in_baseline: bool,
    earlier_of_its_kind: usize,
    row: u32,
}

struct Kept<'a> {
    message: String,
    results: &'a Path,
    evidence: Option<PathBuf>,
    client_log: Option<PathBuf>,
}

/// What the page shows of one test beside its row.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    message: String,
    /// The command that ended the message.
    command: Option<String>,
    /// If that is a `wirex repro`, its words after the evidence folder.
    repro_options: Option<String>,
    evidence: Option<Folder>,
    client_log: Option<String>,
}

#[derive(Default)]
pub struct Details<'a> {
    kept: BTreeMap<Rank, Kept<'a>>,
    bytes: usize,
    seen_by_kind: HashMap<u32, usize>,
    dropped: usize,
}

impl<'a> Details<'a> {
    /// `results` is the folder of the result's record.
    pub fn offer(&mut self, row: u32, kind: (u32, &Kind), result: TestResult, results: &'a Path) {
        let (is_failure, client_log) = (result.outcome.is_red(), result.client_log);
        if !is_failure && client_log.is_none() {
            return;
        }
        let seen = self.seen_by_kind.entry(kind.0).or_default();
        let rank = Rank {
            leaves_run_green: !kind.1.is_red,
            has_no_message: !is_failure,
            is_one_of_many: *seen >= FIRST_FEW,
            is_as_in_baseline: kind.1.change.is_none(),
            earlier_of_its_kind: *seen,
            row,
        };
        *seen += 1;
        let message = printable(&shortened(&result.message)).into_owned();
        self.bytes += message.len() + LINK_BYTES;
        self.kept.insert(rank, Kept { message, results, evidence: result.evidence, client_log });
        while self.bytes > MAX_BYTES
            && let Some((_, last)) = self.kept.pop_last()
        {
            self.bytes -= last.message.len() + LINK_BYTES;
            self.dropped += 1;
        }
    }

    /// What the reader must know of the details that are not there.
    pub fn note(&self) -> Option<String> {
        (self.dropped > 0).then(|| {
            format!(
                "To stay small, this page leaves out the messages and links of {} tests, and search does not see those messages. {} has them all.",
                self.dropped,
                record::FILE
            )
        })
    }

    /// `places` tells where each row is in the page.
    pub fn by_place(self, places: &[u32], links: &Links) -> BTreeMap<u32, Shown> {
        let shown = |(rank, kept): (Rank, Kept)| {
            let (message, command) = without_command(&kept.message);
            let shown = Shown {
                message: message.into(),
                command: command.map(Into::into),
                repro_options: command.zip(kept.evidence.as_deref()).and_then(repro_options),
                evidence: kept.evidence.and_then(|folder| links.to(kept.results, &folder)),
                client_log: kept.client_log.and_then(|file| links.to_file(kept.results, &file)),
            };
            (places[rank.row as usize], shown)
        };
        self.kept.into_iter().map(shown).collect()
    }
}

/// Splits off the command that ends a message, and the line that introduces it.
fn without_command(message: &str) -> (&str, Option<&str>) {
    match message.rsplit_once(" with:\n  ") {
        Some((before, command)) if !command.contains("\n[… ") => {
            (before.rsplit_once('\n').map_or("", |(message, _)| message), Some(command))
        }
        _ => (message, None),
    }
}

fn repro_options((command, evidence): (&str, &Path)) -> Option<String> {
    let after_folder = command.split_once(" repro ")?.1.split_once(evidence.to_str()?)?.1;
    Some(after_folder.split_once(' ').map_or("", |(_, options)| options).into())
}

/// Cuts the middle: the start says what happened, and the end is the command that repeats it.
fn shortened(message: &str) -> String {
    if message.len() <= MAX_MESSAGE_BYTES {
        return message.into();
    }
    let head = message.floor_char_boundary(MAX_MESSAGE_BYTES / 2);
    let tail = message.ceil_char_boundary(message.len() - MAX_MESSAGE_BYTES / 2);
    let (start, end) = (&message[..head], &message[tail..]);
    format!("{start}\n[… {} more bytes in {} …]\n{end}", tail - head, record::FILE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_keeps_its_start_and_its_command() {
        let command = "/bin/wirex repro '/a b/evidence/00001-x' --client geth";
        let long = format!("why\n{}\nReproduce it with:\n  {command}", "€".repeat(100_000));
        let short = shortened(&long);
        let (message, found) = without_command(&short);
        assert!(message.starts_with("why\n€") && message.ends_with('€'));
        assert!(message.len() < MAX_MESSAGE_BYTES && message.contains("more bytes"));
        assert_eq!(found, Some(command));
        assert_eq!(repro_options((command, "evidence/00001-x".as_ref())).unwrap(), "--client geth");
    }
}
