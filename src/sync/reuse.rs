//! Every rule that gives a test a fresh client in place of one that has run others.

use alloy_primitives::B256;
use std::collections::HashSet;

use crate::client::profile::Profile;
use crate::corpus::{
    chain::{self, ChainPath, Expect, Skip},
    entry::Entry,
};
use crate::eth::block::BlockId;
use crate::sync::{
    condition::Condition,
    store::{Served, Store},
    verdict::failure::Cause,
};

/// Clients keep state only for their recent blocks.
const MAX_REORG_DEPTH: u64 = 64;
/// Clients ban a peer that keeps hanging up, which is no fault of theirs.
const MAX_HANG_UPS: u32 = 8;
/// A peer keeps every chain until its client stops.
const MAX_STORE_BYTES: usize = 32 << 20;

/// Whether the fixture's test never shares a client.
pub fn runs_alone(entry: &Entry, client: &str) -> bool {
    let is_pre_merge = entry.network().is_some_and(|network| network.is_pre_merge());
    entry.found().is_some_and(|found| found.own_clients > 0)
        || (is_pre_merge && Profile::of(client).syncs_once_before_merge)
}

/// Whether each of a test's paths gets a client that runs nothing else.
pub fn isolates(paths: &[Result<ChainPath, Skip>], condition: Condition) -> bool {
    condition == Condition::CatchUp || chain::own_clients(paths) > 0
}

/// Whether a test that ended this way may have left its client stuck or dead.
pub fn needs_fresh_client_after(cause: Cause) -> bool {
    use Cause::*;
    !cause.blames_client()
        || matches!(cause, NoVerdict | HeadNotConfirmed | RpcError | BadAnswer | Hung | Crashed)
}

/// Why a test needs a fresh client.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Replace {
    #[error("Head lookup failure: {0}")]
    HeadLookup(String),
    #[error(
        "Rejection below the head: the invalid chain ends at block {target}, the client is at block {head}"
    )]
    RejectionBelowHead { target: u64, head: u64 },
    #[error("Engine-only ancestor: the client may hold {0} without having fetched it")]
    EngineOnlyAncestor(BlockId),
    #[error(
        "Deep reorg: the chain would reorg the client by {0} blocks, more than {MAX_REORG_DEPTH}"
    )]
    DeepReorg(u64),
    /// nethermind drops idle peers, and outside Hive then refuses their address for minutes.
    #[error("The client has dropped the peer, and a redial failed: {0}")]
    PeerRefused(String),
    #[error("The peer holds more than {} MiB of earlier chains", MAX_STORE_BYTES >> 20)]
    StoreFull,
    #[error("The peer has hung up on this client {MAX_HANG_UPS} times")]
    ManyHangUps,
}

/// What a used client has been given.
#[derive(Debug, Clone, Copy)]
pub struct History<'a> {
    pub store: &'a Store,
    pub served: &'a Served,
    /// The blocks sent to it by `engine_newPayload`.
    pub handed: &'a HashSet<B256>,
    pub hang_ups: u32,
}

/// The first reason not to run `path` on a client whose latest block is `head`.
pub fn objection(path: &ChainPath, head: BlockId, history: History) -> Option<Replace> {
    let History { store, served, handed, hang_ups } = history;
    let target = path.head().wire.number;
    if path.expect != Expect::Import && target < head.number {
        return Some(Replace::RejectionBelowHead { target, head: head.number });
    }
    let unfetched = path.needed().find(|needed| {
        let hash = &needed.block.hash;
        store.block(hash).is_some()
            && !served.covers(needed)
            && (handed.contains(hash) || !served.headers.contains(hash))
    });
    if let Some(needed) = unfetched.filter(|_| path.asserts_coverage()) {
        return Some(Replace::EngineOnlyAncestor(needed.block.id()));
    }
    match reorg_depth(path, head, store) {
        depth if depth > MAX_REORG_DEPTH => Some(Replace::DeepReorg(depth)),
        _ if hang_ups >= MAX_HANG_UPS => Some(Replace::ManyHangUps),
        _ => (store.bytes() > MAX_STORE_BYTES).then_some(Replace::StoreFull),
    }
}

/// How many blocks a client whose latest is `head` gives up to follow `path`.
pub fn reorg_depth(path: &ChainPath, head: BlockId, store: &Store) -> u64 {
    let on_path: HashSet<B256> = path.blocks().iter().map(|block| block.wire.hash).collect();
    let mut ancestry =
        std::iter::successors(store.block(&head.hash), |block| store.block(&block.parent));
    let shared = ancestry.find(|block| on_path.contains(&block.hash));
    head.number.saturating_sub(shared.unwrap_or(store.genesis()).number)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        corpus::chain::{
            paths,
            sample::{BY_HASH, DEFAULT_RULES, fixture, genesis, hash, path},
        },
        eth::block::Block,
        sync::variant::BalMode,
    };
    use std::sync::Arc;

    /// A client that has synced chain 1, and was handed its head.
    struct Used {
        store: Store,
        served: Served,
        handed: HashSet<B256>,
        head: BlockId,
    }

    fn synced(shape: &str) -> Used {
        let path = path(1, shape, DEFAULT_RULES);
        let mut store = Store::new("Osaka".parse().unwrap(), genesis(), BalMode::Withheld);
        store.switch_to(&path);
        let fetched: HashSet<_> = path.needed().map(|needed| needed.block.hash).collect();
        let head = path.head().wire.id();
        Used {
            store,
            served: Served { headers: fetched.clone(), bodies: fetched },
            handed: [head.hash].into(),
            head,
        }
    }

    impl Used {
        fn objection(&self, path: &ChainPath) -> Option<Replace> {
            objection(
                path,
                self.head,
                History {
                    store: &self.store,
                    served: &self.served,
                    handed: &self.handed,
                    hang_ups: 0,
                },
            )
        }

        fn to(&self, tag: u8, shape: &str) -> Option<Replace> {
            self.objection(&path(tag, shape, DEFAULT_RULES))
        }
    }

    #[test]
    fn only_a_rejection_strictly_below_the_head() {
        let used = synced("vvS");
        let below = Some(Replace::RejectionBelowHead { target: 2, head: 3 });
        assert_eq!(used.to(2, "iS"), below);
        assert_eq!(used.to(2, "vc"), below);
        assert_eq!(used.to(2, "viS"), None);
        assert_eq!(used.to(2, "vS"), None);
    }

    #[test]
    fn an_ancestor_that_came_over_the_engine_api() {
        let mut used = synced("vv");
        let objection = Some(Replace::EngineOnlyAncestor(used.head));
        assert_eq!(used.to(1, "vvv"), objection);
        assert_eq!(used.objection(&path(1, "vv", BY_HASH)), objection);
        assert_eq!(used.to(1, "vv"), None);
        assert_eq!(used.to(1, "vvi"), None, "its coverage is not asserted");
        used.served.headers.insert(used.head.hash);
        assert_eq!(used.to(1, "vvv"), objection, "the body was handed over, not fetched");
        used.handed.clear();
        assert_eq!(used.to(1, "vvv"), None);
        used.served.headers.remove(&used.head.hash);
        assert_eq!(used.to(1, "vvv"), objection);
    }

    #[test]
    fn a_reorg_deeper_than_64() {
        let chain = |length: usize| "v".repeat(length - 1) + "S";
        assert_eq!(synced(&chain(64)).to(2, "vS"), None);
        assert_eq!(synced(&chain(65)).to(2, "vS"), Some(Replace::DeepReorg(65)));
        assert_eq!(synced(&chain(70)).to(1, &chain(6)), None, "it forks off at block 6");
        assert_eq!(synced(&chain(70)).to(1, &chain(5)), Some(Replace::DeepReorg(65)));
        let mut astray = synced("vS");
        astray.head = BlockId { number: 65, hash: hash(9, 65) };
        assert_eq!(astray.to(1, "vS"), Some(Replace::DeepReorg(65)));
    }

    #[test]
    fn a_full_store() {
        let mut used = synced("vS");
        let mut add = |tag, bytes| {
            let mut large = fixture(tag, "v");
            let block = Arc::make_mut(&mut large.blocks[0]);
            block.wire = Arc::new(Block {
                header: Default::default(),
                body: vec![0; bytes].into(),
                ..Block::clone(&block.wire)
            });
            used.store.switch_to(paths(&large, BY_HASH).unwrap()[0].as_ref().unwrap());
            used.to(9, "vS")
        };
        assert_eq!(add(2, (32 << 20) - 14), None);
        assert_eq!(add(3, 1), Some(Replace::StoreFull));
    }
}
