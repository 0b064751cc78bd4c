//! What the fixtures say is invalid, as lines of text. Everything else is valid.

use alloy_primitives::B256;
use anyhow::{Result, bail};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
};
use wirex::corpus::{Listing, fixture::Format, load};
use wirex::sync::options::Options;
use xxhash_rust::xxh3::xxh3_64;

/// The verdicts of one fork. Forks share blocks, and may judge them differently.
#[derive(Default)]
pub struct Verdicts {
    pub invalid: HashSet<B256>,
    pub parents_of_invalid: HashSet<B256>,
    /// Payloads that are refused for what their block's hash does not cover, and their error code.
    refused_payloads: HashMap<u64, Option<i64>>,
}

impl Verdicts {
    pub fn on_fork(prepared: &str, fork: &str) -> Result<Verdicts> {
        let mut verdicts = Verdicts::default();
        for line in prepared.lines().filter_map(|line| line.strip_prefix(fork)?.strip_prefix(' ')) {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["block", hash, parent] => {
                    verdicts.invalid.insert(hash.parse()?);
                    verdicts.parents_of_invalid.insert(parent.parse()?);
                }
                ["payload", digest, code] => {
                    verdicts.refused_payloads.insert(digest.parse()?, code.parse().ok());
                }
                _ => bail!("not a verdict: {line}"),
            }
        }
        Ok(verdicts)
    }

    /// `Some(None)` is a refusal with `INVALID`.
    pub fn refusal_of(&self, version: &str, params: &str) -> Option<Option<i64>> {
        self.refused_payloads.get(&digest(version, params.as_bytes())).copied()
    }
}

fn digest(version: &str, params: &[u8]) -> u64 {
    xxh3_64(params) ^ xxh3_64(version.as_bytes())
}

/// Reads every fixture below `folder`.
pub fn prepare(folder: &Path) -> Result<String> {
    let rules = Options::default().path_rules();
    let mut listing = Listing::of(folder, &Format::ALL, rules)?;
    listing.scan(rules)?;
    let (mut valid, mut invalid, mut lines) = (HashSet::new(), Vec::new(), BTreeSet::new());
    for entry in &listing.entries {
        // WireX gives a client nothing of a broken fixture.
        let (Some(fork), Ok(fixture)) = (entry.network(), load::fixture(entry)) else { continue };
        for block in fixture.blocks {
            let key = (fork.to_string(), block.wire.hash);
            let payload =
                block.payload.as_ref().map(|it| digest(&it.version.to_string(), &it.params));
            if let (Some(payload), Some(code)) = (payload, block.error_code) {
                lines.insert(format!("{fork} payload {payload} {code}\n"));
            }
            if block.is_invalid() {
                invalid.push((
                    key,
                    block.wire.parent,
                    payload.filter(|_| block.error_code.is_none()),
                ));
            } else {
                valid.insert(key);
            }
        }
    }
    for (key, parent, payload) in invalid {
        let (fork, hash) = &key;
        lines.extend(match valid.contains(&key) {
            true => payload.map(|payload| format!("{fork} payload {payload} INVALID\n")),
            false => Some(format!("{fork} block {hash} {parent}\n")),
        });
    }
    Ok(lines.into_iter().collect())
}
