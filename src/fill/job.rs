//! One scenario on one network: the unit that is filled in parallel.

use anyhow::Result;
use indicatif::ProgressBar;
use serde_json::json;
use std::collections::HashMap;

use super::{
    builder::build, layout::Test, mistake::Mistake, render, scenario::Scenario, source::Source,
    t8n::Tool, target::targets,
};
use crate::corpus::fixture::Format;
use crate::eth::fork::Network;

pub struct Job<'a> {
    source: &'a Source,
    scenario: &'a Scenario,
    pub network: Network,
    /// Empty if none of the wanted formats suits the scenario and the network.
    pub formats: Vec<Format>,
}

/// The jobs of all sources. No two give the same test ID.
pub fn plan<'a>(sources: &'a [Source], wanted: &[Format]) -> Result<Vec<Job<'a>>> {
    let mut jobs = Vec::new();
    let mut taken = HashMap::new();
    for source in sources {
        for scenario in &source.scenarios {
            for network in scenario.forks.value.0.iter().map(|fork| fork.0) {
                let formats = Format::ALL.into_iter().filter(|format| {
                    wanted.contains(format)
                        && render::holds(*format, network)
                        && scenario.formats.as_ref().is_none_or(|only| only.0.contains(format))
                });
                let job = Job { source, scenario, network, formats: formats.collect() };
                let place = (source.path.display(), scenario.title.referenced.line());
                if let Some((file, line)) = taken.insert(job.id(Format::EngineX), place) {
                    let message = format!(
                        "{file}:{line} has `{}` on {network} already; change the title, or list \
                         the fork once",
                        scenario.name()
                    );
                    return Err(Mistake::at(&scenario.title, message).in_file(&source.path));
                }
                jobs.push(job);
            }
        }
    }
    Ok(jobs)
}

impl Job<'_> {
    fn id(&self, format: Format) -> String {
        let (stem, name) = (&self.source.stem, self.scenario.name());
        format!("tests/{stem}.yaml::{name}[fork_{}-{format}]", self.network)
    }

    pub fn block_count(&self) -> u64 {
        self.scenario.block_count()
    }

    /// Executes the blocks once, and gives a test in each format.
    pub fn fill(&self, tool: &Tool, bar: &ProgressBar) -> Result<Vec<Test>> {
        let locate = |mistake: Mistake| {
            let message = format!("on {}, {}", self.network, mistake.message);
            Mistake { message, ..mistake }.in_file(&self.source.path)
        };
        let (tree, mut executor) = build(self.scenario, self.network, tool, bar).map_err(locate)?;
        let post_state = executor.state(&tree.last_valid)?;
        let file = self.source.path.display();
        let warnings: Vec<_> =
            tree.warnings.iter().map(|(line, text)| format!("{file}:{line}: {text}")).collect();
        let tests = self.formats.iter().map(|&format| {
            let id = self.id(format);
            let targets = match format {
                Format::EngineX => targets(&tree, &id, &mut executor).map_err(locate)?,
                _ => Vec::new(),
            };
            let mut fixture = render::fixture(format, &tree, &post_state, &targets)?;
            let hash = render::fixture_hash(&mut fixture);
            let description = self.scenario.description.as_ref();
            fixture["_info"] = json!({
                "hash": hash,
                "fixture-format": format,
                "comment": "Filled by `wirex fill`",
                "filling-transition-tool": tool.version,
                "description": description.unwrap_or(&self.scenario.title.value).trim(),
            });
            if !tree.steps.is_empty() {
                fixture["_info"]["sync-steps"] = json!(tree.steps);
            }
            let group = format
                .is_grouped()
                .then(|| (render::group_hash(&tree.genesis), render::group(&tree.genesis)));
            let stem = self.source.stem.clone();
            Ok(Test {
                id,
                format,
                network: self.network,
                stem,
                hash,
                fixture,
                group,
                warnings: warnings.clone(),
            })
        });
        tests.collect()
    }
}
