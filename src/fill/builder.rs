//! Builds the blocks of a scenario, one after the other.

use alloy_primitives::{Bytes, U256, keccak256};
use indicatif::ProgressBar;
use serde_saphyr::Spanned;
use std::{collections::BTreeMap, sync::Arc};

use super::{
    accounts::{Accounts, MINER},
    bal,
    draft::{BLOCK_TIME, Body, Built, Draft, Executed},
    executor::Executor,
    expect,
    genesis::{MAX_GAS_LIMIT, MIN_GAS_LIMIT, genesis},
    invalid::spoil,
    mistake::{Mistake, require},
    scalar::Name,
    scenario::{BlockSpec, Scenario, UncleSpec},
    sender::{self, Sender},
    steps::{self, NO_BLOCK},
    t8n::{Rejection, Tool},
    target,
    tree::{Leaf, Node, Tip, Tree},
};
use crate::corpus::fixture::engine::Withdrawal;
use crate::eth::{
    fork::{Feature, Fork, Network},
    header::Header,
};

const MAX_CHAIN_BYTES: usize = 32 << 20;
const MAX_EXTRA_DATA_BYTES: usize = 32;
const DAO_BLOCKS: u64 = 10;
const DAO_EXTRA_DATA: &[u8] = b"dao-hard-fork";
const MAX_UNCLES: usize = 2;
const MAX_UNCLE_DEPTH: u64 = 6;

struct Builder<'a, 'e> {
    scenario: &'a Scenario,
    executor: &'e mut Executor<'a>,
    bar: &'e ProgressBar,
    accounts: Accounts,
    tree: Tree<'a>,
    named: BTreeMap<Name, Tip>,
    chain_bytes: usize,
}

/// Executes every block and checks the expected results. The executor can go on from the tree.
pub fn build<'a>(
    scenario: &'a Scenario,
    network: Network,
    tool: &'a Tool,
    bar: &ProgressBar,
) -> Result<(Tree<'a>, Executor<'a>), Mistake> {
    let (accounts, alloc) = Accounts::declare(scenario, network)?;
    let tree = Tree::new(Arc::new(genesis(&scenario.genesis, network, alloc)?));
    let mut executor = Executor::new(tool, &tree.genesis, scenario.block_count());
    let named = [(Name("genesis".into()), tree.last_valid.clone())].into();
    let mut builder =
        Builder { scenario, executor: &mut executor, bar, accounts, tree, named, chain_bytes: 0 };
    scenario.blocks.value.iter().try_for_each(|spec| builder.add_entry(spec))?;
    let Builder { accounts, mut tree, named, .. } = builder;
    let state =
        executor.state(&tree.last_valid).map_err(|why| Mistake::at(&scenario.blocks, why))?;
    expect::check(&scenario.expect, &accounts, &state)?;
    tree.steps = steps::resolve(&scenario.steps, &named, &tree)?;
    Ok((tree, executor))
}

impl<'a> Builder<'a, '_> {
    fn add_entry(&mut self, place: &'a Spanned<BlockSpec>) -> Result<(), Mistake> {
        let spec = &place.value;
        let mut tip = match &spec.parent {
            None => self.tree.last_valid.clone(),
            Some(name) => self.named.get(&name.value).cloned().ok_or_else(|| {
                let hint = "use `genesis`, or the `name` of an earlier block";
                Mistake::at(name, format!("unknown parent `{:.80}`; {hint}", name.value.0))
            })?,
        };
        require!(
            tip.is_valid || target::can_follow(&self.tree, &tip),
            place,
            "no well-formed header can follow the invalid parent; make its change smaller"
        );
        for round in 0..spec.count() {
            tip = self.add_block(place, &tip, round == 0)?;
        }
        if let Some(name) = &spec.name {
            require!(
                self.scenario.steps.is_empty() || name.value.0 != NO_BLOCK,
                name,
                "in `steps`, `none` means no block; choose another name"
            );
            let earlier = self.named.insert(name.value.clone(), tip);
            require!(earlier.is_none(), name, "an earlier block has this name; choose another");
        }
        Ok(())
    }

    fn add_block(
        &mut self,
        place: &'a Spanned<BlockSpec>,
        parent: &Tip,
        is_first_round: bool,
    ) -> Result<Tip, Mistake> {
        let spec = &place.value;
        let draft = self.draft(place, parent, is_first_round)?;
        let Executed { mut block, mut state, receipts } =
            self.executor.execute(draft, parent, &self.tree).map_err(|why| blame(place, &why))?;
        self.bar.inc(1);
        self.check_size(place, &block)?;
        for (transaction, receipt) in
            spec.transactions.iter().zip(receipts.iter().map(Some).chain(std::iter::repeat(None)))
        {
            let warning = expect::receipt(transaction, receipt, &self.accounts)?;
            self.tree
                .warnings
                .extend(warning.map(|text| (transaction.referenced.line(), text.into())));
        }
        if let Some(invalid) = &spec.invalid {
            // What builds on it goes on as a client would that wrongly accepted it.
            if state.is_none() {
                let read = self.executor.read_state(block.hash(), block.header.state_root);
                state = Some(read.map_err(|why| Mistake::at(place, why))?);
            }
            spoil(&mut block, invalid, &self.accounts)?;
        }
        let tip = Tip {
            hash: block.hash(),
            header: block.header.clone(),
            is_valid: parent.is_valid && spec.invalid.is_none(),
            state,
            withdrawals: parent.withdrawals + spec.withdrawals.len() as u64,
        };
        require!(
            !self.tree.contains(tip.hash),
            place,
            "this block is the same as an earlier one; change its `extra_data`"
        );
        let node = Node {
            block,
            invalid: spec.invalid.as_ref().map(|invalid| &invalid.value),
            has_valid_parent: parent.is_valid,
        };
        let leaf = Leaf { tip: tip.clone(), line: place.referenced.line() };
        self.tree.add(node, leaf, spec.sync_target.or(self.scenario.sync_targets).unwrap_or(true));
        Ok(tip)
    }

    fn check_size(&mut self, place: &Spanned<BlockSpec>, block: &Built) -> Result<(), Mistake> {
        let at = |why| Mistake::at(place, why);
        let bal = block.bal.as_deref();
        self.chain_bytes += block.wire().map_err(at)?.body.len() + bal.map_or(0, |bal| bal.len());
        require!(
            self.chain_bytes <= MAX_CHAIN_BYTES,
            place,
            "the scenario is too large; keep its blocks to {} MiB in all",
            MAX_CHAIN_BYTES >> 20
        );
        let needed = bal.map_or(Ok(0), |bal| bal::min_gas_limit(bal)).map_err(at)?;
        require!(
            block.header.gas_limit.saturated() >= needed,
            place,
            "the block's access list is too long for its gas limit; raise that to {needed}"
        );
        Ok(())
    }

    /// The tool checks no header rules, so those that a scenario can break are checked here.
    fn draft<'p>(
        &mut self,
        place: &Spanned<BlockSpec>,
        parent: &'p Tip,
        is_first_round: bool,
    ) -> Result<Draft<'p>, Mistake> {
        let spec = &place.value;
        let number = parent.header.number.saturated().saturating_add(1);
        let timestamp = timestamp(place, &parent.header, is_first_round)?;
        let fork = self.tree.genesis.network.fork_at(number, timestamp);
        let coinbase = spec.coinbase.as_ref().map(|name| self.accounts.address(name));
        Ok(Draft {
            fork,
            chain_id: self.tree.genesis.network.chain_id,
            blobs: self.tree.genesis.config.blobs(fork),
            parent: &parent.header,

            number,
            timestamp,
            gas_limit: gas_limit(spec, &parent.header, fork)?,
            coinbase: coinbase.unwrap_or(Ok(MINER))?,
            extra_data: self.extra_data(spec, fork, number)?,
            prev_randao: spec.prev_randao.0.into(),
            beacon_root: spec.beacon_root.0.into(),
            body: self.body(place, parent, fork)?,
        })
    }

    fn extra_data(&self, spec: &BlockSpec, fork: Fork, number: u64) -> Result<Bytes, Mistake> {
        if fork == Fork::Dao && number < self.tree.genesis.network.transition_at + DAO_BLOCKS {
            if let Some(given) = &spec.extra_data {
                let message = format!(
                    "the first {DAO_BLOCKS} DAO blocks have fixed extra data; put other data under `invalid`"
                );
                return Err(Mistake::at(given, message));
            }
            return Ok(Bytes::from_static(DAO_EXTRA_DATA));
        }
        let Some(given) = &spec.extra_data else {
            // A reused client would not fetch a block that it has from another test.
            let salt = keccak256(format!("{}/{}", self.scenario.name(), self.tree.nodes.len()));
            return Ok(Bytes::copy_from_slice(&salt[..8]));
        };
        require!(
            given.value.0.len() <= MAX_EXTRA_DATA_BYTES,
            given,
            "a valid block has at most {MAX_EXTRA_DATA_BYTES} bytes here; put more under `invalid`"
        );
        Ok(given.value.0.clone())
    }

    fn body(
        &mut self,
        place: &Spanned<BlockSpec>,
        parent: &Tip,
        fork: Fork,
    ) -> Result<Body, Mistake> {
        let chain_id = self.tree.genesis.network.chain_id;
        let spec = &place.value;
        let nonces = self.executor.nonces(parent, sender::signers(spec, &self.accounts));
        let nonces = nonces.map_err(|why| Mistake::at(place, why))?;
        let mut sender = Sender::new(&mut self.accounts, &nonces, fork, chain_id);
        let transactions = spec.transactions.iter().map(|spec| sender.sign(spec));
        let transactions = transactions.collect::<Result<_, _>>()?;
        let has_withdrawals = fork.has(Feature::Withdrawals);
        let withdrawals = spec.withdrawals.iter().zip(parent.withdrawals..).map(|(spec, index)| {
            require!(has_withdrawals, spec, "{} has no withdrawals; use Shanghai", fork.name());
            Ok(Withdrawal {
                index: U256::from(index),
                validator_index: U256::from(spec.value.validator.0),
                address: self.accounts.address(&spec.value.to)?,
                amount: U256::from(spec.value.gwei.0),
            })
        });
        let withdrawals = withdrawals.collect::<Result<_, _>>()?;
        let uncles = spec.uncles.iter().enumerate().map(|(at, spec)| self.uncle(spec, at, parent));
        Ok(Body {
            transactions,
            uncles: uncles.collect::<Result<_, _>>()?,
            withdrawals: has_withdrawals.then_some(withdrawals),
        })
    }

    /// An uncle is a twin of an ancestor, and so passes every check against its own parent.
    fn uncle(
        &self,
        place: &Spanned<UncleSpec>,
        position: usize,
        parent: &Tip,
    ) -> Result<Header, Mistake> {
        let is_pre_merge = self.tree.genesis.network.is_pre_merge();
        require!(is_pre_merge, place, "uncles ended with the merge; use London or an earlier fork");
        require!(position < MAX_UNCLES, place, "this uncle is one too many; keep to {MAX_UNCLES}");
        let depth = place.value.depth.map_or(1, |depth| depth.0);
        let mut ancestors = (1..=MAX_UNCLE_DEPTH).zip(self.tree.ancestry(parent.hash));
        let (_, twin) = ancestors.find(|&(at, _)| at == depth).ok_or_else(|| {
            let hint = format!("`depth` is 1 to {MAX_UNCLE_DEPTH}, and below the block's number");
            Mistake::at(place, format!("there is no room for an uncle at depth {depth}; {hint}"))
        })?;
        Ok(Header {
            coinbase: self.accounts.address(&place.value.coinbase)?,
            extra_data: format!("uncle {position} at depth {depth}").into_bytes().into(),
            ..twin.header.clone()
        })
    }
}

fn timestamp(
    place: &Spanned<BlockSpec>,
    parent: &Header,
    is_first_round: bool,
) -> Result<u64, Mistake> {
    let earlier = parent.timestamp.saturated();
    let Some(given) = place.value.timestamp.as_ref().filter(|_| is_first_round) else {
        let next = earlier.checked_add(BLOCK_TIME);
        return next.ok_or_else(|| Mistake::at(place, "the timestamp passes 2^64; start earlier"));
    };
    require!(
        given.value.0 > earlier,
        given,
        "the timestamp is not after the parent's, {earlier}; raise it, or put it under `invalid`"
    );
    Ok(given.value.0)
}

fn gas_limit(spec: &BlockSpec, parent: &Header, fork: Fork) -> Result<u64, Mistake> {
    // EIP-1559 doubles the limit at its first block.
    let elasticity =
        if fork.has(Feature::BaseFee) && parent.base_fee_per_gas.is_none() { 2 } else { 1 };
    let inherited = parent.gas_limit.saturated().saturating_mul(elasticity).min(MAX_GAS_LIMIT);
    let Some(given) = &spec.gas_limit else { return Ok(inherited) };
    let step = inherited / 1024 - 1;
    let allowed = (inherited - step).max(MIN_GAS_LIMIT)..=(inherited + step).min(MAX_GAS_LIMIT);
    require!(
        allowed.contains(&given.value.0),
        given,
        "the gas limit is too far from the parent's; use {} to {}, or put it under `invalid`",
        allowed.start(),
        allowed.end()
    );
    Ok(given.value.0)
}

/// Points at the transaction that the tool rejected, or else at the block.
fn blame(block: &Spanned<BlockSpec>, why: &anyhow::Error) -> Mistake {
    let rejection = why.downcast_ref::<Rejection>();
    match rejection.and_then(|rejection| block.value.transactions.get(rejection.index)) {
        Some(transaction) => {
            let hint = "write a valid one here, and state its change under `invalid`";
            Mistake::at(transaction, format!("the transaction is invalid ({why}); {hint}"))
        }
        None => Mistake::at(block, why),
    }
}
