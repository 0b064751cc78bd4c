//! `--verify-serving`: after a valid sync, the peer asks the client for that chain.

mod items;

use alloy_primitives::B256;
use alloy_rlp::{EMPTY_STRING_CODE, Encodable, encode};
use futures_util::future::try_join_all;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};

use self::items::Compared;
use super::{
    exercised::Exercised,
    peer::Peer,
    verdict::failure::{Cause, Failure},
};
use crate::corpus::chain::ChainPath;
use crate::eth::{
    block::Block,
    devp2p::eth::{GET_BALS, GET_BODIES, GET_HEADERS, GET_RECEIPTS},
    rlp,
};

/// Within what every client answers at once.
const BLOCKS_PER_REQUEST: usize = 128;
/// A client may tell its network code of a new head a little later than its Engine API.
const HEADER_PATIENCE: Duration = Duration::from_secs(2);
const HEADER_PAUSE: Duration = Duration::from_millis(20);
const FIRST_VERSION_WITH_PAGES: u8 = 70;
const FIRST_VERSION_WITH_BALS: u8 = 71;

/// What is asked for by the hashes of blocks. A node may withhold any of it.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Body,
    Receipts,
    Bal,
}

struct Asker<'a> {
    peer: &'a Peer,
    version: u8,
    timeout: Duration,
}

/// The items of a response, and whether the last one lacks its end.
struct Page {
    items: Vec<Vec<u8>>,
    is_incomplete: bool,
}

fn wrong(what: &str, block: &Block, how: impl std::fmt::Display) -> Failure {
    Failure::new(
        Cause::WrongServing,
        format!("Client does not serve the right {what} of {}: {how}", block.id()),
    )
}

/// Checks all that the client serves of `path`, and counts it. `timeout` is for each response.
pub async fn verify(
    peer: &Peer,
    path: &ChainPath,
    timeout: Duration,
) -> Result<Exercised, Failure> {
    let version = peer.state().version.unwrap_or_default();
    let asker = Asker { peer, version, timeout };
    let blocks: Vec<&Block> = path.blocks().iter().map(|block| &*block.wire).collect();
    let has_bal =
        |block: &&Block| version >= FIRST_VERSION_WITH_BALS && items::bal_hash(block).is_some();
    let with_bals: Vec<&Block> = blocks.iter().copied().filter(has_bal).collect();
    let walks = [(false, false), (false, true), (true, false), (true, true)];
    let (_, bodies, receipts, bals) = tokio::try_join!(
        biased;
        try_join_all(walks.map(|(by_hash, reverse)| asker.headers(&blocks, by_hash, reverse))),
        asker.by_hashes(Kind::Body, &blocks),
        asker.by_hashes(Kind::Receipts, &blocks),
        asker.by_hashes(Kind::Bal, &with_bals),
    )?;
    let mut counts = Exercised::default();
    let (all, Exercised { served, withheld, .. }) = (blocks.len() as u64, &mut counts);
    served.headers = all;
    (served.bodies, withheld.bodies) = (bodies, all - bodies);
    (served.receipts, withheld.receipts) = (receipts, all - receipts);
    (served.bals, withheld.bals) = (bals, with_bals.len() as u64 - bals);
    Ok(counts)
}

impl Asker<'_> {
    async fn ask(&self, id: u64, fields: &[Vec<u8>]) -> Result<Page, String> {
        let response = timeout(self.timeout, self.peer.ask(id, fields)).await;
        let response = response.map_err(|_| {
            format!(
                "no response came within {:?}. --wirex-sync-timeout sets the limit",
                self.timeout
            )
        })?;
        let response = response.ok_or("the connection ended before its response")?;
        let malformed = |why| format!("its response is not one of eth/{}: {why}", self.version);
        let has_flag = id == GET_RECEIPTS && self.version >= FIRST_VERSION_WITH_PAGES;
        let (is_incomplete, list) = match rlp::items(&response).map_err(malformed)?[..] {
            [_, list] if !has_flag => (false, list),
            [_, flag, list] if has_flag => {
                (alloy_rlp::decode_exact(flag).map_err(malformed)?, list)
            }
            _ => return Err(malformed(alloy_rlp::Error::UnexpectedLength)),
        };
        let items = rlp::items(list).map_err(malformed)?.into_iter().map(<[u8]>::to_vec).collect();
        Ok(Page { items, is_incomplete })
    }

    /// Walks the whole chain. No node may withhold the headers of its own chain.
    async fn headers(
        &self,
        blocks: &[&Block],
        by_hash: bool,
        reverse: bool,
    ) -> Result<(), Failure> {
        let mut walk = blocks.to_vec();
        if reverse {
            walk.reverse();
        }
        let way = format!(
            "asked by {}, {}wards",
            if by_hash { "hash" } else { "number" },
            if reverse { "down" } else { "up" }
        );
        let fail = |block, how| wrong("header", block, format!("{how} ({way})"));
        let (mut rest, began) = (&walk[..], Instant::now());
        while let [first, ..] = rest {
            let amount = rest.len().min(BLOCKS_PER_REQUEST);
            let origin: &dyn Encodable = if by_hash { &first.hash } else { &first.number };
            let range = rlp::list(&[encode(origin), encode(amount), encode(0u8), encode(reverse)]);
            let items =
                self.ask(GET_HEADERS, &[range]).await.map_err(|how| fail(first, how))?.items;
            if items.is_empty() && began.elapsed() < HEADER_PATIENCE {
                sleep(HEADER_PAUSE).await;
            } else if !(1..=amount).contains(&items.len()) {
                return Err(fail(
                    first,
                    format!("it sent {} headers for a request of {amount}", items.len()),
                ));
            }
            for (block, item) in rest.iter().zip(&items) {
                items::same_bytes(&block.header, item).map_err(|how| fail(block, how))?;
            }
            rest = &rest[items.len()..];
        }
        Ok(())
    }

    /// Returns of how many blocks the client served the item.
    async fn by_hashes(&self, kind: Kind, blocks: &[&Block]) -> Result<u64, Failure> {
        let what = match kind {
            Kind::Body => "body",
            Kind::Receipts => "receipts",
            Kind::Bal => "access list",
        };
        let (mut rest, mut served, mut has_tried_offset) = (blocks, 0, false);
        while let [first, ..] = rest {
            let asked = &rest[..rest.len().min(BLOCKS_PER_REQUEST)];
            let items =
                self.whole_items(kind, asked).await.map_err(|how| wrong(what, first, how))?;
            let mut answered = if items.is_empty() { asked.len() } else { 0 };
            for item in &items {
                let next = asked
                    .get(answered)
                    .ok_or_else(|| wrong(what, first, "it sent more than was asked for"))?;
                if kind == Kind::Bal && item[..] == [EMPTY_STRING_CODE] {
                    answered += 1;
                    continue;
                }
                // A node may pass over a body that it lacks. For all else, the position counts.
                let candidates = if kind == Kind::Body {
                    &asked[answered..]
                } else {
                    &asked[answered..=answered]
                };
                match candidates.iter().position(|block| self.compare(kind, block, item).is_ok()) {
                    Some(passed_over) => answered += passed_over + 1,
                    None => self.compare(kind, next, item).map_err(|how| wrong(what, next, how))?,
                }
                served += 1;
                if kind == Kind::Receipts && !has_tried_offset && items::transaction_count(next) > 1
                {
                    has_tried_offset = true;
                    self.check_later_page(next, item)
                        .await
                        .map_err(|how| wrong(what, next, how))?;
                }
            }
            rest = &rest[answered..];
        }
        Ok(served)
    }

    fn compare(&self, kind: Kind, block: &Block, item: &[u8]) -> Compared {
        match kind {
            Kind::Body => items::same_bytes(&block.body, item),
            Kind::Receipts => items::receipts(block, item, self.version),
            Kind::Bal => items::bal(block, item),
        }
    }

    /// One response's items. A list of receipts that it cuts off is completed from further pages.
    async fn whole_items(&self, kind: Kind, asked: &[&Block]) -> Result<Vec<Vec<u8>>, String> {
        let hashes = encode(asked.iter().map(|block| block.hash).collect::<Vec<_>>());
        let Page { mut items, is_incomplete } = match kind {
            Kind::Body => self.ask(GET_BODIES, &[hashes]).await?,
            Kind::Bal => self.ask(GET_BALS, &[hashes]).await?,
            Kind::Receipts if self.version < FIRST_VERSION_WITH_PAGES => {
                self.ask(GET_RECEIPTS, &[hashes]).await?
            }
            Kind::Receipts => self.ask(GET_RECEIPTS, &[encode(0u8), hashes]).await?,
        };
        if is_incomplete && let Some(start) = items.pop() {
            let block = asked.get(items.len()).ok_or("it sent more than was asked for")?;
            let start = receipts_in(&start)?;
            let end = self.receipts_from(block, start.len()).await?;
            items.push(rlp::list(&[start, end].concat()));
        }
        Ok(items)
    }

    /// Few blocks have enough receipts for a node to cut them off, so the peer asks for a later page itself.
    async fn check_later_page(&self, block: &Block, all: &[u8]) -> Compared {
        if self.version < FIRST_VERSION_WITH_PAGES
            || self.receipts_from(block, 1).await? == receipts_in(all)?[1..]
        {
            return Ok(());
        }
        Err("asked for those from index 1 on, it sent others".into())
    }

    /// The block's receipts from the index `first` on, through as many pages as it takes.
    async fn receipts_from(&self, block: &Block, first: usize) -> Result<Vec<Vec<u8>>, String> {
        let mut receipts = Vec::new();
        loop {
            let index = first + receipts.len();
            let page = self
                .ask(GET_RECEIPTS, &[encode(index), encode::<Vec<B256>>(vec![block.hash])])
                .await?;
            let more = page.items.first().map_or(Ok(Vec::new()), |list| receipts_in(list))?;
            if more.is_empty() || index + more.len() > items::transaction_count(block) {
                return Err(format!(
                    "asked for those from index {index} on, it sent {}",
                    more.len()
                ));
            }
            receipts.extend(more);
            if !page.is_incomplete {
                return Ok(receipts);
            }
        }
    }
}

fn receipts_in(list: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    let receipts = rlp::items(list).map_err(|why| format!("they are no list: {why}"))?;
    Ok(receipts.into_iter().map(<[u8]>::to_vec).collect())
}
