//! Finds the client containers whose run is dead.

use anyhow::{Result, bail};
use bollard::models::{ContainerSummary, ContainerSummaryStateEnum as State};
use std::io::Write;

use super::{
    OWNER_LABEL, RUN_LABEL,
    engine::{Engine, short},
    name_prefix,
    owner::{Life, Owner, process_name},
};

const HIVE_INSTANCE: &str = "hive.instance";
const HIVE_TYPE: &str = "hive.type";

/// [`clean`](super::clean) on the given engine.
pub async fn clean_on(engine: &Engine, force: bool, out: &mut dyn Write) -> Result<()> {
    // One list is one moment: it cannot show a live Hive's client without that Hive's proxy.
    let all = engine.list(None).await?;
    let observer = Owner::this_process()?;
    let (mut leftovers, mut failures) = (0, 0);
    for container in &all {
        let (Some(id), Some(life)) = (&container.id, life_of_run(container, &all, &observer))
        else {
            continue;
        };
        leftovers += usize::from(life == Life::Dead);
        let outcome = match life {
            Life::Alive => "kept: its run is alive".into(),
            Life::Unknown(doubt) => format!("kept: {doubt}"),
            Life::Dead if !force => "left by a dead run".into(),
            Life::Dead => match engine.remove(id).await {
                Ok(()) => "removed".into(),
                Err(error) => {
                    failures += 1;
                    format!("{error:#}")
                }
            },
        };
        writeln!(out, "{}  {}  {outcome}", short(id), name(container))?;
    }
    let count = format!("{leftovers} leftover container{}", if leftovers == 1 { "" } else { "s" });
    match (leftovers, force, failures) {
        (0, ..) => writeln!(out, "No leftover containers.")?,
        (_, false, _) => writeln!(out, "Found {count}. `wirex clean --force` removes leftovers.")?,
        (_, true, 0) => writeln!(out, "Removed {count}.")?,
        _ => bail!("could not remove {failures} of {count}"),
    }
    Ok(())
}

/// `None` for a container that is no test client. The name counts too, because an image that was
/// committed from a client hands its labels on.
fn life_of_run(
    container: &ContainerSummary,
    all: &[ContainerSummary],
    observer: &Owner,
) -> Option<Life> {
    let named = |prefix: &str| name(container).starts_with(prefix);
    if label(container, RUN_LABEL).is_some_and(|run| named(&name_prefix(run))) {
        return Some(match serde_json::from_str::<Owner>(label(container, OWNER_LABEL)?) {
            Ok(owner) => owner.life(observer, stopped(container)),
            Err(_) => Life::Unknown("another version of WireX started it".into()),
        });
    }
    let instance = label(container, HIVE_INSTANCE)?;
    (label(container, HIVE_TYPE)? == "client" && named("hive-"))
        .then(|| life_of_hive(instance, container, all))
}

/// Hive starts a proxy container before any client. The proxy reads from Hive and exits with it,
/// on whichever host Hive runs. In dev mode the proxy's instance label is empty.
fn life_of_hive(instance: &str, client: &ContainerSummary, all: &[ContainerSummary]) -> Life {
    let proxies = |instance| {
        all.iter().filter(move |container| {
            label(container, HIVE_TYPE) == Some("proxy")
                && label(container, HIVE_INSTANCE) == Some(instance)
        })
    };
    // An instance is named `hive-<pid>-<time>`.
    let pid = instance.split('-').nth(1).and_then(|pid| pid.parse().ok());
    let hive_runs = pid.and_then(process_name).is_some_and(|name| name.contains("hive"));
    if hive_runs || proxies(instance).any(|proxy| !stopped(proxy)) {
        Life::Alive
    } else if proxies(instance).next().is_none()
        && proxies("").any(|proxy| !stopped(proxy) && proxy.created <= client.created)
    {
        Life::Unknown("it may belong to a Hive that runs in dev mode".into())
    } else {
        Life::Dead
    }
}

fn label<'a>(container: &'a ContainerSummary, label: &str) -> Option<&'a str> {
    container.labels.as_ref()?.get(label).map(String::as_str)
}

fn name(container: &ContainerSummary) -> &str {
    container.names.iter().flatten().next().map_or("", |name| name.trim_start_matches('/'))
}

fn stopped(container: &ContainerSummary) -> bool {
    matches!(container.state, Some(State::EXITED | State::DEAD))
}
