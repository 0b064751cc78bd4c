//! What the peer knows of its client, and how it decides on a reply.

use alloy_primitives::B256;
use std::collections::HashMap;
use tokio::time::Instant;

use super::{
    hindrance::{Hindrance, Response},
    transcript::{Event, Transcript},
};
use crate::eth::devp2p::eth::{HeaderRange, Origin, Query};
use crate::sync::store::{Reply, Served, Store};

/// What the peer knows, across tests and connections.
#[derive(Debug)]
pub struct State {
    pub store: Store,
    pub served: Served,
    /// The eth version of the connection, while there is one.
    pub version: Option<u8>,
    /// How the client's last Status departed from the peer's.
    pub status_mismatches: Vec<String>,
    /// How often the peer has hung up on this client.
    pub hang_ups: u32,
    pub test: TestTraffic,
}

/// What the client has done on the wire during the current test.
#[derive(Debug, Default)]
pub struct TestTraffic {
    /// When the first event was noted.
    began: Option<Instant>,
    pub transcript: Transcript,
    /// Whether it has fetched anything of the current chain.
    pub has_asked: bool,
    /// Whether it has asked for a header by a hash that the peer does not know.
    pub has_asked_in_vain: bool,
    pub hindrance: Hindrance,
    /// Whether the peer has cut a response short, or hung up, as its condition demands.
    pub was_hindered: bool,
    pub asked_for_bals: bool,
    /// The most bodies in one response.
    pub largest_batch: usize,
    pub receipt_requests: u64,
    pub body_fetches: HashMap<B256, u32>,
    /// How the connection last ended, and how often one has.
    pub lost_connections: Option<(String, usize)>,
}

impl TestTraffic {
    pub fn note(&mut self, event: Event) {
        self.transcript.0.push(self.began.get_or_insert_with(Instant::now).elapsed(), event);
    }
}

impl State {
    /// The reply to a request, which is noted. `None` means that the peer hangs up instead.
    pub(super) fn respond(&mut self, query: &Query) -> Option<Reply> {
        let State { store, test, hang_ups, .. } = self;
        let response = test.hindrance.respond(store, query);
        test.was_hindered |= !matches!(response, Response::Whole(_));
        let (Response::Whole(reply) | Response::Cut(reply)) = response else {
            *hang_ups += 1;
            return None;
        };
        test.note(Event::answered(query, &reply));
        test.has_asked |= reply.blocks.iter().any(|hash| store.is_current(hash));
        match query {
            Query::Headers(HeaderRange { origin: Origin::Hash(_), .. }) => {
                test.has_asked_in_vain |= reply.blocks.is_empty()
            }
            Query::Bodies(_) => {
                test.largest_batch = test.largest_batch.max(reply.blocks.len());
                reply
                    .blocks
                    .iter()
                    .for_each(|hash| *test.body_fetches.entry(*hash).or_default() += 1);
            }
            Query::Bals(_) => test.asked_for_bals = true,
            Query::Receipts(_) => test.receipt_requests += 1,
            _ => {}
        }
        Some(reply)
    }
}
