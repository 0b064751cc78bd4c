//! A unit's fixtures, read and rebuilt on another thread beside the running test.

use anyhow::{Context, Result, anyhow, ensure};
use std::{collections::VecDeque, sync::Arc};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::corpus::{
    chain::{self, ChainPath, PathRules, Skip},
    fixture::{Info, TestBlock, built, genesis::Genesis},
    load,
};
use crate::run::plan::{Test, queue::Taken};
use crate::sync::{
    condition::{self, Condition},
    options::Options,
};

/// Fixture bytes read at once. Nothing is read ahead of a large fixture.
const BATCH_BYTES: u64 = 256 << 10;

/// A fixture, ready to run.
pub struct Case {
    pub genesis: Arc<Genesis>,
    pub targets: Vec<Result<ChainPath, Skip>>,
    /// The blocks that a client built for `catch-up`, if the fixture is from evidence.
    pub built: Vec<Arc<TestBlock>>,
    pub info: Info,
}

impl Case {
    /// The paths that run, each with its place among all targets.
    pub fn paths(&self) -> impl Iterator<Item = (usize, &ChainPath)> {
        self.targets
            .iter()
            .enumerate()
            .filter_map(|(index, target)| Some((index, target.as_ref().ok()?)))
    }
}

type Batch = VecDeque<(Test, Result<Case>)>;

/// Hands out a unit's tests in order.
pub struct Feed {
    /// An error belongs to each test of the unit.
    genesis: Result<Arc<Genesis>, Arc<str>>,
    rules: PathRules,
    unit: Taken,
    reading: Option<JoinHandle<Batch>>,
    ready: Batch,
    remaining: usize,
}

impl Feed {
    pub async fn open(unit: Taken, rules: PathRules) -> Result<Feed> {
        let first = unit.unread.front().context("a unit is never empty")?.entry.clone();
        let genesis = spawn_blocking(move || load::genesis(&first)).await?;
        let genesis = genesis.map(Arc::new).map_err(|why| format!("{why:#}").into());
        Ok(Feed {
            genesis,
            rules,
            remaining: unit.unread.len(),
            unit,
            reading: None,
            ready: Batch::new(),
        })
    }

    /// The tests not yet handed out.
    pub fn remaining(&self) -> usize {
        self.remaining
    }

    pub async fn next(&mut self) -> Result<Option<(Test, Result<Case>)>> {
        self.fill().await?;
        self.remaining = self.remaining.saturating_sub(1);
        Ok(self.ready.pop_front())
    }

    /// The first test of the next batch that will need a client, with its genesis.
    pub async fn first_to_run(&mut self) -> Result<Option<(Test, Arc<Genesis>)>> {
        self.fill().await?;
        let mut cases =
            self.ready.iter().filter_map(|(test, case)| Some((test, case.as_ref().ok()?)));
        Ok(cases
            .find(|(_, case)| case.paths().next().is_some())
            .map(|(test, case)| (test.clone(), case.genesis.clone())))
    }

    async fn fill(&mut self) -> Result<()> {
        if self.ready.is_empty()
            && let Some(reading) = self.reading.take().or_else(|| self.read_batch())
        {
            self.ready = reading.await?;
            if self.ready.iter().all(|(test, _)| !test.entry.is_large()) {
                self.reading = self.read_batch();
            }
        }
        Ok(())
    }

    fn read_batch(&mut self) -> Option<JoinHandle<Batch>> {
        let mut batch = vec![self.unit.unread.pop_front()?];
        let mut bytes = batch[0].entry.size();
        while let Some(test) =
            self.unit.unread.pop_front_if(|test| bytes + test.entry.size() <= BATCH_BYTES)
        {
            bytes += test.entry.size();
            batch.push(test);
        }
        let (genesis, rules) = (self.genesis.clone(), self.rules);
        let with_case = move |test: Test| {
            let case = read(&test, &genesis, rules);
            (test, case)
        };
        Some(spawn_blocking(move || batch.into_iter().map(with_case).collect()))
    }
}

/// Reads a test that has run before.
pub async fn read_again(test: &Test, genesis: &Arc<Genesis>, options: &Options) -> Result<Case> {
    let (test, genesis, rules) = (test.clone(), Ok(genesis.clone()), options.path_rules());
    spawn_blocking(move || read(&test, &genesis, rules)).await?
}

fn read(test: &Test, genesis: &Result<Arc<Genesis>, Arc<str>>, rules: PathRules) -> Result<Case> {
    let broken = || format!("Broken fixture in {}", test.entry.file.display());
    let fixture = load::fixture(&test.entry).with_context(broken)?;
    let genesis = genesis.clone().map_err(|why| anyhow!("{why}"))?;
    let resolve = || {
        let (root, expected) = (fixture.root, genesis.block.hash);
        ensure!(
            fixture.blocks.is_empty() || root == expected,
            "the parent {root} is neither genesis ({expected}) nor a payload"
        );
        chain::paths(&fixture, rules)
    };
    let admitted = |path| condition::admit(test.variant, path);
    let targets =
        resolve().with_context(broken)?.into_iter().map(|it| it.and_then(admitted)).collect();
    let built = match test.variant.condition {
        Condition::CatchUp => built::stored_in(&load::text(&test.entry)?).with_context(broken)?,
        _ => Vec::new(),
    };
    Ok(Case { targets, built, genesis, info: fixture.info })
}
