//! What a run says of itself before its first test.

use std::path::{Path, PathBuf};

use super::{hive::Hive, job::Job, output::OutputPaths, source::Source};
use crate::corpus::files::is_yaml;
use crate::report::record::Header;
use crate::run::plan::schedule::Shard;
use crate::util::{
    environment::variable,
    text::{counted, one_line},
};

/// `done` is how many of its tests a resumed record has already.
pub fn text(
    job: &Job,
    header: &Header,
    source: &Source,
    paths: &OutputPaths,
    done: usize,
) -> String {
    let options = &header.options;
    let mut lines = vec![format!("WireX {}", header.wirex), format!("Fixtures: {}", job.input)];
    lines.extend(header.fixtures.release.iter().map(|release| format!("Release: {release}")));
    let is_unpacked = |root: &&PathBuf| {
        let input = Path::new(&job.input);
        !input.is_dir() && *root != input && !is_yaml(input)
    };
    let root = job.fixtures.as_ref().map(|fixtures| &fixtures.root).filter(is_unpacked);
    lines.extend(root.map(|root| format!("Unpacked in: {}", root.display())));
    lines.extend(source.as_hive().map(Hive::describe));
    lines.push(format!("Clients: {}", header.client_names().collect::<Vec<_>>().join(", ")));
    lines.extend(header.selection.filters.iter().map(|filter| format!("Filter: {filter}")));
    lines.extend(job.gate.warnings.iter().map(|warning| format!("Warning: {warning}")));
    lines.push(format!("BAL mode: {}", format!("{:?}", options.wirex_bals).to_lowercase()));
    lines.push(format!(
        "Sync loop interval: {}",
        options.describe_sync_loop().unwrap_or("none requested".into())
    ));
    lines.extend(
        ["HIVE_LOGLEVEL", "HIVE_RANDOM_SEED"]
            .iter()
            .filter(|name| variable(name).is_some())
            .map(|name| format!("{name} is set, and has no effect on WireX")),
    );
    lines.extend([
        format!("Log file: {}", paths.log.display()),
        format!("Results: {}", paths.results.display()),
    ]);
    let shard = if header.shard == Shard::WHOLE {
        String::new()
    } else {
        format!(" (shard {} of {} tests)", header.shard, header.selection.tests / header.repeat)
    };
    let resumed =
        if job.resume { format!(", {done} of them recorded already") } else { String::new() };
    let times = if header.repeat > 1 { format!(" {} times", header.repeat) } else { String::new() };
    lines.push(format!(
        "Running {}{times}{shard}{resumed}, with {}",
        counted(header.planned / header.repeat, "test"),
        counted(job.config.workers, "worker")
    ));
    lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
}
