//! Which kind of input a value names.

use anyhow::{Context, Result, bail};
use reqwest::Url;
use std::{io::ErrorKind, path::PathBuf};

use super::release::Spec;

#[derive(Debug)]
pub enum Source {
    Bundled,
    Folder(PathBuf),
    Archive(PathBuf),
    Url(Url),
    Release(Spec),
}

impl Source {
    pub fn of(input: &str) -> Result<Source> {
        match std::fs::metadata(input) {
            _ if input == "bundled" => Ok(Source::Bundled),
            Ok(found) if found.is_dir() => Ok(Source::Folder(input.into())),
            Ok(found) if found.is_file() => Ok(Source::Archive(input.into())),
            Ok(_) => bail!("{input} is neither a folder nor a regular file"),
            // The value may hold a password, so these messages leave it out.
            Err(_) if input.contains("://") => {
                let url: Url = input.parse().context("the input is not a valid URL")?;
                match url.scheme() {
                    "http" | "https" => Ok(Source::Url(url)),
                    other => bail!("an input URL must begin with https or http, not {other}"),
                }
            }
            Err(error) => match Spec::parse(input) {
                Some(spec) => Ok(Source::Release(spec)),
                None if error.kind() == ErrorKind::NotFound => bail!(
                    "there is no file or folder {input:?}; an input is a folder, a .tar.gz file, \
                     a URL, a release such as tests@latest, or bundled"
                ),
                None => Err(error).with_context(|| format!("cannot read {input}")),
            },
        }
    }
}

/// What identifies a download: the same file is the same for every user.
pub fn without_credentials(url: &Url) -> Url {
    let mut url = url.clone();
    // These fail only for URLs that cannot have credentials.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    url
}

/// What may be shown of a URL. The query of a signed one is a secret too.
pub fn public_url(url: &Url) -> String {
    let mut url = without_credentials(url);
    url.set_query(None);
    url.into()
}
