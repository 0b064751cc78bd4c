//! How a condition makes the peer a worse one, though never a dishonest one.

use alloy_primitives::B256;
use std::collections::HashSet;

use crate::corpus::chain::ChainPath;
use crate::eth::devp2p::eth::Query;
use crate::sync::{
    condition::{Condition, interruptible},
    store::{Reply, Served, Store},
};

/// What is still to happen in one test.
#[derive(Debug, Default)]
pub enum Hindrance {
    #[default]
    None,
    OneItem,
    /// Hang up at the first request for one of these bodies or, if the verdict needs none, headers.
    HangUp {
        blocks: HashSet<B256>,
        at_bodies: bool,
    },
}

/// What the peer does with a request.
pub enum Response {
    Whole(Reply),
    /// It lacks items of the current chain that would have fitted.
    Cut(Reply),
    HangUp,
}

impl Hindrance {
    pub fn of(condition: Condition, path: &ChainPath, served: &Served) -> Hindrance {
        match condition {
            Condition::Trickle => Hindrance::OneItem,
            Condition::Dropout => {
                let missing = || interruptible(path).filter(|needed| !served.covers(needed));
                let at_bodies = missing().any(|needed| needed.with_body);
                let blocks = missing().filter(|needed| needed.with_body == at_bodies);
                Hindrance::HangUp { blocks: blocks.map(|it| it.block.hash).collect(), at_bodies }
            }
            Condition::Plain | Condition::CatchUp | Condition::NewHead => Hindrance::None,
        }
    }

    pub fn respond(&mut self, store: &Store, query: &Query) -> Response {
        let whole = store.answer(query);
        let first = |hashes: &[B256]| hashes.iter().take(1).copied().collect();
        let short = match (&*self, query) {
            (Hindrance::OneItem, Query::Bodies(hashes)) => {
                store.answer(&Query::Bodies(first(hashes)))
            }
            (Hindrance::OneItem, Query::Bals(hashes)) => store.answer(&Query::Bals(first(hashes))),
            (Hindrance::HangUp { blocks, at_bodies: true }, Query::Bodies(_))
            | (Hindrance::HangUp { blocks, at_bodies: false }, Query::Headers(_))
                if whole.blocks.iter().any(|hash| blocks.contains(hash)) =>
            {
                *self = Hindrance::None;
                return Response::HangUp;
            }
            _ => return Response::Whole(whole),
        };
        let mut left_out = whole.blocks.iter().skip(short.blocks.len());
        if left_out.any(|hash| store.is_current(hash)) {
            Response::Cut(short)
        } else {
            Response::Whole(short)
        }
    }
}
