//! The options that name fixtures.

use anyhow::Result;
use clap::Args;
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::corpus::{files::is_yaml, fixture::Format, input};
use crate::fill::{self, FillArgs};
use crate::util::{
    console::print_error,
    exit::{unless_interrupted, usage},
};

#[derive(Debug, Args)]
#[command(next_help_heading = "Fixtures")]
pub struct InputArgs {
    /// A folder, a .json or .tar.gz file, a .yaml scenario, a URL, a release such as tests@v21.0.2 or latest, or `bundled`
    #[arg(long, default_value = "./fixtures")]
    pub input: String,
    /// A format to use; repeatable [default: the first of these that the input has]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    pub format: Vec<Format>,
    /// Where downloads are kept [default: the user's cache folder]
    #[arg(long, value_name = "DIR")]
    pub cache_folder: Option<PathBuf>,
    /// The transition tool that fills a .yaml scenario
    #[arg(long, value_name = "PATH", default_value = "evm")]
    pub t8n: PathBuf,
}

pub async fn resolve(args: &InputArgs, interrupt: &CancellationToken) -> Result<input::Fixtures> {
    let resolving = input::resolve(&args.input, args.cache_folder.as_deref(), &args.format);
    unless_interrupted(interrupt, async {
        resolving.await.map_err(|why| usage(why.context("--input")))
    })
    .await
}

/// Like [`resolve`], but it fills a scenario first, into a folder that lasts until it is dropped.
pub async fn resolve_or_fill(
    args: &InputArgs,
    interrupt: &CancellationToken,
) -> Result<(input::Fixtures, Option<TempDir>)> {
    let scenario = Path::new(&args.input);
    if !(is_yaml(scenario) && scenario.is_file()) {
        return Ok((resolve(args, interrupt).await?, None));
    }
    let folder = tempfile::Builder::new().prefix("wirex-fill-").tempdir()?;
    let root = folder.path().join("fixtures");
    // No network has both, so each scenario is filled once.
    let grouped = vec![Format::EngineX, Format::GroupedRlp];
    let formats = if args.format.is_empty() { grouped } else { args.format.clone() };
    let job = FillArgs {
        paths: vec![scenario.into()],
        output: root.clone(),
        t8n: args.t8n.clone(),
        formats,
    };
    let filling = tokio::task::spawn_blocking(move || fill::fill(&job));
    let filled = unless_interrupted(interrupt, async { filling.await?.map_err(usage) }).await?;
    filled.warnings.iter().for_each(|warning| print_error(&format!("Warning: {warning}")));
    Ok((input::Fixtures { root, release: None, url: None }, Some(folder)))
}
