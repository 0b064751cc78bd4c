//! The options that shape verdicts. Records and evidence store them under their own names.

use clap::{
    Args, FromArgMatches, ValueEnum,
    builder::{PossibleValue, PossibleValuesParser},
};
use serde::{Deserialize, Serialize};
use std::{str::FromStr, time::Duration};

use crate::client::setup::SYNC_LOOP_VARIABLE;
use crate::corpus::chain::{Announce, PathRules};
use crate::eth::{devp2p::eth, fork::Network};
use crate::sync::{condition::Condition, verdict::Timing};

const DEFAULT_SYNC_LOOP_INTERVAL_MS: u64 = 10;
const ALL_CONDITIONS: &str = "all";

/// The values of `--wirex-bals`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Bals {
    Withhold,
    Serve,
    Both,
}

/// A duration in fractional seconds, of at most [`Seconds::FOREVER`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(f64);

impl Seconds {
    /// A year: longer than any wait, and safe to add to a clock.
    pub const FOREVER: Seconds = Seconds(365.0 * 86_400.0);
    pub const ZERO: Seconds = Seconds(0.0);

    pub fn duration(self) -> Duration {
        Duration::from_secs_f64(self.0)
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        if seconds >= 0.0 {
            Ok(Seconds(seconds.min(Seconds::FOREVER.0)))
        } else {
            Err("expected 0 or more seconds")
        }
    }
}

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse::<f64>().map_err(|_| "expected a number of seconds")?.try_into()
    }
}

/// The values of `--wirex-eth-version`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct EthVersion(String);

impl FromStr for EthVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let version = EthVersion(text.to_ascii_lowercase());
        let known = version.0 == "auto" || version.pinned().is_some();
        known
            .then_some(version)
            .ok_or_else(|| format!("expected auto or one of {:?}", eth::ALL_VERSIONS))
    }
}

impl EthVersion {
    fn pinned(&self) -> Option<u8> {
        self.0.parse().ok().filter(|version| eth::ALL_VERSIONS.contains(version))
    }

    /// The versions that the peer offers on a network.
    pub fn offer(&self, network: Network) -> Vec<u8> {
        match self.pinned() {
            Some(version) => vec![version],
            None if network.is_pre_merge() => eth::ALL_VERSIONS.into(),
            None => eth::POST_MERGE_VERSIONS.into(),
        }
    }
}

/// How tests are run and judged.
#[derive(Debug, Clone, PartialEq, Args, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[command(next_help_heading = "Syncing and judging")]
pub struct Options {
    /// How the peer answers for block access lists; `both` runs each Amsterdam test twice
    #[arg(long, value_name = "MODE", default_value = "both", ignore_case = true)]
    pub wirex_bals: Bals,

    /// Skip a path with fewer blocks, its sync target included
    #[arg(long, value_name = "N", default_value_t = 2)]
    pub wirex_min_blocks: usize,

    /// How a path without a sync target is announced
    #[arg(long, value_name = "HOW", default_value = "payload", ignore_case = true)]
    pub wirex_announce: Announce,

    /// Fail a test that has no verdict this long after its announcement
    #[arg(long, value_name = "SECONDS", default_value = "60", allow_negative_numbers = true)]
    pub wirex_sync_timeout: Seconds,

    /// Fail a test that has no verdict this long after the peer served its blocks; 0 turns it off
    #[arg(long, value_name = "SECONDS", default_value = "15", allow_negative_numbers = true)]
    pub wirex_verdict_grace: Seconds,

    /// How often a head is announced again, and a lost connection redialed
    #[arg(long, value_name = "SECONDS", default_value = "3", allow_negative_numbers = true)]
    pub wirex_announce_interval: Seconds,

    /// The same before the merge
    #[arg(long, value_name = "SECONDS", default_value = "1", allow_negative_numbers = true)]
    pub wirex_pre_merge_announce_interval: Seconds,

    /// The longest pause between two reads of the client
    #[arg(long, value_name = "SECONDS", default_value = "0.005", allow_negative_numbers = true)]
    pub wirex_poll_interval: Seconds,

    /// The sync loop interval asked of clients; 0 asks for none [default: HIVE_SYNC_LOOP_INTERVAL_MS, else 10]
    #[arg(long, value_name = "MS", allow_negative_numbers = true)]
    pub wirex_sync_loop_interval: Option<u64>,

    /// Offer only this eth version: 68 to 72, or auto
    #[arg(long, value_name = "VERSION", default_value = "auto")]
    pub wirex_eth_version: EthVersion,

    /// Run a group's tests by name, not valid before invalid and short before long
    #[arg(long)]
    pub wirex_no_sort_by_chain_length: bool,

    /// After a valid sync, also check the receipts that the client stored
    #[arg(long)]
    pub verify_receipts: bool,

    /// After a valid sync, also check what the client serves of that chain over devp2p
    #[arg(long)]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub verify_serving: bool,

    /// The circumstances of each sync; repeatable, and each makes a test of its own [default: plain]
    #[arg(long, value_name = "NAME", ignore_case = true, value_delimiter = ',', value_parser = condition_names())]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub condition: Vec<String>,
}

fn condition_names() -> PossibleValuesParser {
    PossibleValuesParser::new(
        Condition::ALL.map(Condition::name).into_iter().chain([ALL_CONDITIONS]),
    )
}

impl Default for Options {
    fn default() -> Options {
        let matches = Options::augment_args(clap::Command::new("")).get_matches_from([""]);
        Options::from_arg_matches(&matches).expect("every option has a default")
    }
}

impl Options {
    pub fn path_rules(&self) -> PathRules {
        PathRules { min_blocks: self.wirex_min_blocks, announce: self.wirex_announce }
    }

    /// Each condition that was chosen, once.
    pub fn conditions(&self) -> impl Iterator<Item = Condition> {
        let is_given = |name: &str| self.condition.iter().any(|it| it.eq_ignore_ascii_case(name));
        Condition::ALL.into_iter().filter(move |it| {
            is_given(it.name())
                || is_given(ALL_CONDITIONS)
                || (self.condition.is_empty() && it.is_plain())
        })
    }

    pub fn timing(&self) -> Timing {
        Timing {
            sync_timeout: self.wirex_sync_timeout.duration(),
            verdict_grace: self.wirex_verdict_grace.duration(),
            announce_interval: self.wirex_announce_interval.duration(),
            pre_merge_announce_interval: self.wirex_pre_merge_announce_interval.duration(),
            poll_interval: self.wirex_poll_interval.duration(),
        }
    }

    pub fn sync_loop_interval_ms(&self) -> u64 {
        self.wirex_sync_loop_interval.unwrap_or(DEFAULT_SYNC_LOOP_INTERVAL_MS)
    }

    /// The sync loop interval with its source, for report headers.
    pub fn describe_sync_loop(&self) -> Option<String> {
        let source =
            if self.wirex_sync_loop_interval.is_some() { "set by the user" } else { "the default" };
        let interval = self.sync_loop_interval_ms();
        (interval != 0)
            .then(|| format!("{interval} ms ({source}), requested through {SYNC_LOOP_VARIABLE}"))
    }

    /// Whether a result under these options means the same as one under `other`. Patience may differ.
    pub fn tests_the_same_as(&self, other: &Options) -> bool {
        let what = |it: &Options| {
            (
                it.wirex_bals,
                it.path_rules(),
                it.wirex_eth_version.clone(),
                [it.verify_receipts, it.verify_serving],
            )
        };
        what(self) == what(other)
    }

    /// The command-line words that give these options. Defaults are left out.
    pub fn to_args(&self) -> Vec<String> {
        let defaults = Options::default().arguments();
        let changed = self.arguments().into_iter().filter(|argument| !defaults.contains(argument));
        changed.flat_map(|(name, value)| [name.into(), value]).filter(|it| !it.is_empty()).collect()
    }

    /// Each option that has a value or is switched on. A switch has an empty value.
    fn arguments(&self) -> Vec<(&'static str, String)> {
        let name = |value: Option<PossibleValue>| value.map(|value| value.get_name().to_owned());
        let seconds = |seconds: Seconds| Some(seconds.0.to_string());
        let all = [
            ("--condition", (!self.condition.is_empty()).then(|| self.condition.join(","))),
            ("--verify-serving", self.verify_serving.then(String::new)),
            ("--verify-receipts", self.verify_receipts.then(String::new)),
            ("--wirex-announce", name(self.wirex_announce.to_possible_value())),
            ("--wirex-announce-interval", seconds(self.wirex_announce_interval)),
            ("--wirex-bals", name(self.wirex_bals.to_possible_value())),
            ("--wirex-eth-version", Some(self.wirex_eth_version.0.clone())),
            ("--wirex-min-blocks", Some(self.wirex_min_blocks.to_string())),
            (
                "--wirex-no-sort-by-chain-length",
                self.wirex_no_sort_by_chain_length.then(String::new),
            ),
            ("--wirex-poll-interval", seconds(self.wirex_poll_interval)),
            (
                "--wirex-pre-merge-announce-interval",
                seconds(self.wirex_pre_merge_announce_interval),
            ),
            ("--wirex-sync-loop-interval", self.wirex_sync_loop_interval.map(|it| it.to_string())),
            ("--wirex-sync-timeout", seconds(self.wirex_sync_timeout)),
            ("--wirex-verdict-grace", seconds(self.wirex_verdict_grace)),
        ];
        all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(args: &[&str]) -> Result<Options, clap::Error> {
        let command = Options::augment_args(clap::Command::new("").no_binary_name(true));
        Options::from_arg_matches(&command.try_get_matches_from(args)?)
    }

    #[test]
    fn defaults_are_the_specified_ones() {
        let options = Options::default();
        let Timing {
            sync_timeout,
            verdict_grace,
            announce_interval,
            pre_merge_announce_interval,
            poll_interval,
        } = options.timing();
        let millis = [
            sync_timeout,
            verdict_grace,
            announce_interval,
            pre_merge_announce_interval,
            poll_interval,
        ]
        .map(|it| it.as_millis());
        assert_eq!(millis, [60_000, 15_000, 3000, 1000, 5]);
        assert_eq!(
            (options.wirex_bals, options.wirex_min_blocks, options.sync_loop_interval_ms()),
            (Bals::Both, 2, 10)
        );
        assert_eq!(options.wirex_eth_version.offer("Paris".parse().unwrap()), [69, 70, 71, 72]);
        assert_eq!(
            options.wirex_eth_version.offer("London".parse().unwrap()),
            [68, 69, 70, 71, 72]
        );
        assert_eq!(options.to_args(), [""; 0]);
    }

    #[test]
    fn options_give_back_their_command_line() {
        let args = [
            "--verify-receipts",
            "--wirex-announce",
            "hash",
            "--wirex-eth-version",
            "70",
            "--wirex-sync-timeout",
            "1.5",
        ];
        let options = parse(&args).unwrap();
        assert_eq!(options.to_args(), args);
    }

    #[test]
    fn no_option_is_missing_from_the_command_line() {
        let switches = [
            "--verify-receipts",
            "--wirex-no-sort-by-chain-length",
            "--wirex-sync-loop-interval=1",
            "--verify-serving",
            "--condition=all",
        ];
        let written: Vec<_> =
            parse(&switches).unwrap().arguments().iter().map(|it| &it.0[2..]).collect();
        for option in Options::augment_args(clap::Command::new("")).get_arguments() {
            assert!(written.contains(&option.get_long().unwrap()), "{option}");
        }
    }

    #[test]
    fn conditions_add_up_and_each_counts_once() {
        let chosen = |args: &[&str]| parse(args).unwrap().conditions().collect::<Vec<_>>();
        assert_eq!(chosen(&[]), [Condition::Plain]);
        assert_eq!(
            chosen(&["--condition=Dropout", "--condition=trickle,dropout"]),
            [Condition::Trickle, Condition::Dropout]
        );
        assert_eq!(chosen(&["--condition=all"]), Condition::ALL);
    }

    #[test]
    fn odd_values_are_refused_or_clamped() {
        for bad in [
            "--wirex-sync-timeout=-1",
            "--wirex-poll-interval=nan",
            "--wirex-eth-version=67",
            "--wirex-sync-loop-interval=1.5",
        ] {
            assert!(parse(&[bad]).is_err(), "{bad}");
        }
        assert_eq!(
            parse(&["--wirex-sync-timeout=inf"]).unwrap().wirex_sync_timeout,
            Seconds::FOREVER
        );
    }
}
