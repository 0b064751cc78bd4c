//! What the peer and the client's log show of why a client gave no verdict.

use super::peer::state::State;
use crate::util::text::{counted, one_line};

/// A body that is fetched this often was thrown away, since a retry or two is ordinary.
const MANY_FETCHES: u32 = 3;
const ERROR_LINES_SHOWN: usize = 5;
/// Words of a log line that reports trouble, in lower case.
const ERROR_WORDS: [&str; 8] = ["err", "eror", "warn", "crit", "fatal", "panic", "fail", "invalid"];

/// One sentence for each sign of trouble on the wire.
pub fn seen_by_peer(state: &State) -> Vec<String> {
    let traffic = &state.test;
    let mut signs = Vec::new();
    if !state.status_mismatches.is_empty() {
        signs.push(format!(
            "The client's Status differs from the peer's: {}.",
            state.status_mismatches.join("; ")
        ));
    }
    let most_fetched = traffic.body_fetches.iter().max_by_key(|&(hash, count)| (count, hash));
    if let Some((hash, count @ MANY_FETCHES..)) = most_fetched
        && let Some(block) = state.store.block(hash)
    {
        signs.push(format!("The client fetched the body of {} {count} times.", block.id()));
    }
    if let Some((how, count)) = &traffic.lost_connections {
        signs.push(format!(
            "The peer lost its connection {}. The last time, {how}.",
            counted(*count, "time")
        ));
    }
    if !traffic.has_asked {
        signs.push("The client fetched nothing of this chain.".into());
    }
    signs
}

/// The last lines of a log that look like errors, under a heading. A loop's repeats count once.
pub fn log_errors(log: &[u8]) -> Option<String> {
    let log = String::from_utf8_lossy(log);
    let letters = |line: &str| line.replace(|c: char| !c.is_alphabetic(), "");
    let mut lines: Vec<String> = Vec::new();
    for line in log.lines().rev().map(console::strip_ansi_codes) {
        let lower = line.to_lowercase();
        if ERROR_WORDS.iter().any(|word| lower.contains(word)) {
            let line = format!("\n  {:.300}", one_line(line.trim()));
            if lines.iter().all(|shown| letters(shown) != letters(&line)) {
                lines.insert(0, line);
            }
        }
        if lines.len() == ERROR_LINES_SHOWN {
            break;
        }
    }
    (!lines.is_empty()).then(|| format!("The last errors in the client's log:{}", lines.concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_in_the_log_hides_no_earlier_error() {
        let looping: String =
            (0..99).map(|n| format!("10:{n} \x1b[33mWARN\x1b[0m bad body\nok\n")).collect();
        let shown = log_errors(format!("INFO up\nERROR cannot decode\n{looping}").as_bytes());
        assert_eq!(
            shown.unwrap(),
            "The last errors in the client's log:\n  ERROR cannot decode\n  10:98 WARN bad body"
        );
        assert_eq!(log_errors(b"INFO up"), None);
    }
}
