//! The circumstances under which a chain is synced. They never change whether it is valid.

use serde::{Deserialize, Serialize};
use std::fmt;

use super::{
    catch_up,
    variant::{BalMode, Variant},
};
use crate::corpus::chain::{ChainPath, Expect, Needed, Skip};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    #[default]
    Plain,
    /// A new node is far behind, and the finalized block is near the head.
    CatchUp,
    /// Each response holds one body or access list.
    Trickle,
    /// The peer hangs up once in the middle of the download, and comes back.
    Dropout,
    /// The client is first told of a head that is never served.
    NewHead,
}

impl Condition {
    pub const ALL: [Condition; 5] = [
        Condition::Plain,
        Condition::CatchUp,
        Condition::Trickle,
        Condition::Dropout,
        Condition::NewHead,
    ];

    /// The value of `--condition`.
    pub fn name(self) -> &'static str {
        match self {
            Condition::Plain => "plain",
            Condition::CatchUp => "catch-up",
            Condition::Trickle => "trickle",
            Condition::Dropout => "dropout",
            Condition::NewHead => "new-head",
        }
    }

    pub fn is_plain(&self) -> bool {
        *self == Condition::Plain
    }

    /// Why a test that ran without a fault still does not count as a pass, if the condition did not come about.
    pub fn not_met(self) -> Skip {
        let why = match self {
            Condition::Trickle => "the client never asked for two items at once",
            Condition::Dropout => "the client had every block already",
            _ => "it did not come about",
        };
        Skip::Condition(format!("{self}: {why}"))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The blocks at whose request the peer may hang up. That of the head's header is spared: a client
/// may make it inside the forkchoice update, which would then last until the request times out.
pub(super) fn interruptible(path: &ChainPath) -> impl Iterator<Item = Needed<'_>> {
    let head = path.head().wire.hash;
    path.needed().filter(move |needed| needed.with_body || needed.block.hash != head)
}

/// Passes a path on, unless the variant's condition cannot apply to it.
pub fn admit(variant: Variant, path: ChainPath) -> Result<ChainPath, Skip> {
    let has_several_items = path.steps().any(|step| {
        let bodies = step.needed().filter(|needed| needed.with_body).count();
        let lists = step.blocks().iter().filter(|block| block.wire.bal.is_some()).count();
        bodies > 1 || (variant.bal == Some(BalMode::Served) && lists > 1)
    });
    let obstacle = match variant.condition {
        Condition::Plain => None,
        _ if matches!(path.expect, Expect::ErrorCode(_)) => {
            Some("an Engine API error needs no sync")
        }
        Condition::CatchUp => catch_up::obstacle(&path),
        Condition::Trickle => {
            (!has_several_items).then_some("there are no two bodies or access lists to fetch")
        }
        Condition::Dropout => path
            .steps()
            .all(|step| interruptible(step).next().is_none())
            .then_some("there is no download to interrupt"),
        Condition::NewHead => None,
    };
    obstacle.map_or(Ok(path), |why| Err(Skip::Condition(format!("{}: {why}", variant.condition))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::corpus::chain::sample::{DEFAULT_RULES, path, rlp_path};

    #[test]
    fn each_condition_runs_only_where_it_can_come_about() {
        let admitting = |path: ChainPath| {
            let admits =
                |&condition: &_| admit(Variant { bal: None, condition }, path.clone()).is_ok();
            Condition::ALL
                .into_iter()
                .filter(admits)
                .map(Condition::name)
                .collect::<Vec<_>>()
                .join(" ")
        };
        let long_invalid = "e".repeat(38) + "iS";
        let table = [
            ("vvS", "plain catch-up trickle dropout new-head"),
            ("veS", "plain catch-up dropout new-head"),
            ("v", "plain catch-up new-head"),
            ("viS", "plain trickle dropout new-head"),
            (&long_invalid, "plain catch-up dropout new-head"),
            (&long_invalid[1..], "plain dropout new-head"),
            ("vc", "plain"),
        ];
        for (shape, expected) in table {
            assert_eq!(admitting(path(1, shape, DEFAULT_RULES)), expected, "{shape}");
        }
        assert_eq!(admitting(rlp_path("v", true)), "plain dropout new-head");
    }
}
