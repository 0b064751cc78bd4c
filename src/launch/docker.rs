//! Hive client images, run straight on Docker.

use anyhow::{Result, bail};
use async_trait::async_trait;

use super::{Client, Instance, Launcher};
use crate::setup::Setup;

enum ImageLauncher {}

/// A launcher of the Hive client image `image`.
pub async fn launcher(image: &str, _name: Option<&str>) -> Result<impl Launcher + use<>> {
    Err::<ImageLauncher, _>(anyhow::anyhow!("cannot run {image}: this build has no Docker support"))
}

/// Lists, and with `force` removes, the client containers that dead runs left.
pub async fn clean(_force: bool, _out: &mut dyn std::io::Write) -> Result<()> {
    bail!("this build has no Docker support")
}

#[async_trait]
impl Launcher for ImageLauncher {
    fn clients(&self) -> Vec<Client> {
        match *self {}
    }

    async fn start(&self, _: &str, _: &Setup) -> Result<Box<dyn Instance>> {
        match *self {}
    }

    async fn shutdown(&self) -> Result<()> {
        match *self {}
    }
}
