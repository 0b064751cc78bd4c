//! Executes blocks: with the transition tool, or with geth where that is much quicker.

use alloy_primitives::{Address, B256};
use anyhow::{Context, Result, ensure};
use std::sync::Arc;

use super::{
    draft::{Draft, Executed},
    geth::Geth,
    t8n::Tool,
    tree::{Tip, Tree},
};
use crate::corpus::fixture::{
    alloc::{Account, Alloc, state_root},
    genesis::Genesis,
};
use crate::eth::fork::Feature;

/// From this many blocks on, starting geth pays.
const LONG_SCENARIO: u64 = 50;
/// From Cancun on, every block adds to the state that the tool reads and writes whole.
const MAX_TOOL_RUNS: usize = 1200;

/// For one scenario on one network.
pub struct Executor<'a> {
    tool: &'a Tool,
    tool_runs: usize,
    geth: Option<Geth>,
    /// The state that was last read from geth, and its block.
    last_read: Option<(B256, Arc<Alloc>)>,
}

impl<'a> Executor<'a> {
    pub fn new(tool: &'a Tool, genesis: &Arc<Genesis>, blocks: u64) -> Executor<'a> {
        let pays = blocks >= LONG_SCENARIO && !genesis.network.is_pre_merge();
        // The tool makes the same blocks, so a geth that lacks the fork only costs time.
        let geth = pays.then(|| Geth::start(tool.geth()?, genesis).ok()).flatten();
        Executor { tool, tool_runs: 0, geth, last_read: None }
    }

    pub fn execute(&mut self, draft: Draft, parent: &Tip, tree: &Tree) -> Result<Executed> {
        // geth builds only with the blobs themselves, and scenarios make up their hashes.
        let has_blobs =
            draft.body.transactions.iter().any(|it| !it.unsigned.blob_hashes.is_empty());
        // If geth refuses a block, the tool says why, and names the transaction.
        if let Some(geth) = self.geth.as_mut().filter(|_| parent.is_valid && !has_blobs)
            && let Ok(executed) = geth.execute(&draft, parent.hash, tree)
        {
            return Ok(executed);
        }
        self.tool_runs += usize::from(draft.fork.has(Feature::BeaconRoot));
        ensure!(
            self.tool_runs <= MAX_TOOL_RUNS,
            "the transition tool can execute at most {MAX_TOOL_RUNS} blocks of a scenario; put the \
             geth of the same release beside it, which builds all but those with blobs or on an invalid one"
        );
        draft.execute(&*self.state(parent)?, &tree.visible_hashes(parent), self.tool)
    }

    fn geth(&mut self) -> Result<&mut Geth> {
        self.geth.as_mut().context("no geth holds the state")
    }

    /// The whole state after a block.
    pub fn state(&mut self, tip: &Tip) -> Result<Arc<Alloc>> {
        let last_read = self.last_read.as_ref().filter(|(block, _)| *block == tip.hash);
        if let Some(state) = tip.state.as_ref().or(last_read.map(|(_, state)| state)) {
            return Ok(state.clone());
        }
        let state = self.read_state(tip.hash, tip.header.state_root)?;
        Ok(self.last_read.insert((tip.hash, state)).1.clone())
    }

    /// The state after a block that geth has built.
    pub fn read_state(&mut self, block: B256, root: B256) -> Result<Arc<Alloc>> {
        let state = self.geth()?.state(block)?;
        ensure!(state_root(&state) == root, "the state that geth gave does not have its root");
        Ok(Arc::new(state))
    }

    /// A state that has at least the nonces of these accounts.
    pub fn nonces(&mut self, tip: &Tip, accounts: Vec<Address>) -> Result<Arc<Alloc>> {
        if let Some(state) = &tip.state {
            return Ok(state.clone());
        }
        let geth = self.geth()?;
        let account = |address| {
            Ok((address, Account { nonce: geth.nonce(tip.hash, address)?, ..Account::default() }))
        };
        accounts.into_iter().map(account).collect::<Result<_>>().map(Arc::new)
    }
}
