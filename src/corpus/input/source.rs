//! Which kind of input a value names.

use anyhow::{Context, Result, bail};
use reqwest::Url;
use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use super::{content, release::Spec};
use crate::corpus::files::{is_json, is_yaml};
use crate::util::{http::without_secrets, text::shell_command};

#[derive(Debug)]
pub enum Source {
    Bundled,
    Folder(PathBuf),
    /// One file of fixtures.
    File(PathBuf),
    Archive(PathBuf),
    Url(Url),
    Release(Spec),
}

impl Source {
    pub fn of(input: &str) -> Result<Source> {
        match std::fs::metadata(input) {
            _ if input == "bundled" => Ok(Source::Bundled),
            Ok(found) if found.is_dir() => Ok(Source::Folder(input.into())),
            Ok(found) if found.is_file() => Source::of_file(input.as_ref()),
            Ok(_) => bail!("{input} is neither a folder nor a regular file"),
            // The value may hold a password, so these messages leave it out.
            Err(_) if input.contains("://") => {
                let url: Url = input.parse().context("the input is not a valid URL")?;
                match url.scheme() {
                    "http" | "https" => Ok(Source::Url(url)),
                    // Without a scheme of its own, a URL seems to have its user's name for one.
                    other if url.has_host() => {
                        bail!("an input URL must begin with https or http, not {other}")
                    }
                    _ => bail!("an input URL must begin with https:// or http://"),
                }
            }
            Err(error) => match Spec::parse(input) {
                Some(spec) => Ok(Source::Release(spec)),
                None if error.kind() == ErrorKind::NotFound => bail!(
                    "there is no file or folder {:?}; an input is a folder, a .json or .tar.gz file, \
                     a URL that begins with https://, a release such as tests@latest, or bundled",
                    without_secrets(input)
                ),
                None => {
                    Err(error).with_context(|| format!("cannot read {}", without_secrets(input)))
                }
            },
        }
    }

    fn of_file(path: &Path) -> Result<Source> {
        let mut start = Vec::new();
        File::open(path)
            .and_then(|file| file.take(content::START_BYTES).read_to_end(&mut start))
            .with_context(|| format!("cannot read {}", path.display()))?;
        if content::is_gzip(&start) {
            Ok(Source::Archive(path.into()))
        } else if is_yaml(path) {
            bail!("{} is YAML; {}", path.display(), fill_first(path))
        } else if is_json(path) || content::is_json_object(&start) {
            Ok(Source::File(path.into()))
        } else {
            bail!("cannot unpack {}: {}", path.display(), content::refusal(&start))
        }
    }
}

/// What to do with scenarios that were given in place of fixtures.
pub fn fill_first(scenarios: &Path) -> String {
    let command =
        shell_command(&["wirex", "fill", &scenarios.to_string_lossy(), "--output", "filled"]);
    format!("make fixtures of scenarios with `{command}`, and give that folder")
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
