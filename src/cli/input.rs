//! The options that name fixtures.

use anyhow::Result;
use clap::Args;
use std::path::PathBuf;
use tokio_util::sync::CancellationToken;

use crate::corpus::{fixture::Format, input};
use crate::util::exit::{unless_interrupted, usage};

#[derive(Debug, Args)]
#[command(next_help_heading = "Fixtures")]
pub struct InputArgs {
    /// A folder, a .json or .tar.gz file, a URL, a release such as tests@v21.0.2 or latest, or `bundled`
    #[arg(long, default_value = "./fixtures")]
    pub input: String,
    /// A format to use; repeatable [default: the first of these that the input has]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    pub format: Vec<Format>,
    /// Where downloads are kept [default: the user's cache folder]
    #[arg(long, value_name = "DIR")]
    pub cache_folder: Option<PathBuf>,
}

pub async fn resolve(args: &InputArgs, interrupt: &CancellationToken) -> Result<input::Fixtures> {
    let resolving = input::resolve(&args.input, args.cache_folder.as_deref(), &args.format);
    unless_interrupted(interrupt, async {
        resolving.await.map_err(|why| usage(why.context("--input")))
    })
    .await
}
