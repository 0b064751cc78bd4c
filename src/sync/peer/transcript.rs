//! What passed between the client and the peer during one test, one line for each event.

use std::fmt;

use crate::eth::{
    block::BlockId,
    devp2p::{
        eth::{HeaderRange, Origin, Query},
        p2p::DisconnectReason,
    },
};
use crate::sync::store::Reply;
use crate::util::{
    journal::{Journal, Line},
    text::Excerpt,
};

/// One event. Text is made only when a transcript is shown, which few are.
#[derive(Debug, Clone)]
pub enum Event {
    Serving { head: BlockId, version: Option<u8> },
    Connected { version: u8, client: Excerpt },
    DialFailed(Excerpt),
    Status { mismatches: Vec<String> },
    Headers { range: HeaderRange, served: usize },
    Items { request: &'static str, asked: usize, served: usize, unavailable: usize, bytes: usize },
    Ping,
    Ignored { id: u64, bytes: usize },
    Disconnected(DisconnectReason),
    Closed(Excerpt),
}

impl Event {
    /// A request together with its response.
    pub fn answered(query: &Query, reply: &Reply) -> Event {
        let served = reply.blocks.len();
        let (request, hashes) = match query {
            Query::Headers(range) => return Event::Headers { range: *range, served },
            Query::Bodies(hashes) => ("GetBlockBodies", hashes),
            Query::Bals(hashes) => ("GetBlockAccessLists", hashes),
            Query::Receipts(hashes) => ("GetReceipts", hashes),
            Query::PooledTransactions(hashes) => ("GetPooledTransactions", hashes),
            Query::Cells(hashes) => ("GetCells", hashes),
        };
        Event::Items {
            request,
            asked: hashes.len(),
            served,
            unavailable: reply.items.len() - served,
            bytes: reply.bytes(),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Event::Serving { head, version: Some(version) } => {
                write!(f, "serving the head {head} over eth/{version}")
            }
            Event::Serving { head, version: None } => {
                write!(f, "serving the head {head}, not connected")
            }
            Event::Connected { version, client } => {
                write!(f, "connected over eth/{version} to {client}")
            }
            Event::DialFailed(why) => write!(f, "dial failed: {why}"),
            Event::Status { mismatches } if mismatches.is_empty() => f.write_str("Status matches"),
            Event::Status { mismatches } => write!(f, "Status mismatch: {}", mismatches.join("; ")),
            Event::Headers { range: HeaderRange { origin, amount, skip, reverse }, served } => {
                let origin: &dyn fmt::Display = match origin {
                    Origin::Hash(hash) => hash,
                    Origin::Number(number) => number,
                };
                write!(
                    f,
                    "GetBlockHeaders origin={origin} amount={amount} skip={skip} reverse={reverse} -> {served} served"
                )
            }
            Event::Items { request, asked, served, unavailable: 0, bytes } => {
                write!(f, "{request} hashes={asked} -> {served} served, {bytes} bytes")
            }
            Event::Items { request, asked, served, unavailable, bytes } => {
                write!(
                    f,
                    "{request} hashes={asked} -> {served} served, {unavailable} unavailable, {bytes} bytes"
                )
            }
            Event::Ping => f.write_str("Ping -> Pong"),
            Event::Ignored { id, bytes } => {
                write!(f, "message {id:#04x} of {bytes} bytes needs no answer")
            }
            Event::Disconnected(reason) => write!(f, "the client disconnected: {reason}"),
            Event::Closed(why) => write!(f, "connection closed: {why}"),
        }
    }
}

/// A test's events, timed from its start.
#[derive(Debug, Clone, Default)]
pub struct Transcript(pub Journal<Event>);

impl fmt::Display for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Peer transcript:")?;
        self.0.lines().try_for_each(|line| match line {
            Line::Entry(at, event) => write!(f, "\n  {:8.4}s {event}", at.as_secs_f64()),
            Line::LeftOut(count) => write!(f, "\n  … {count} events left out"),
        })
    }
}
