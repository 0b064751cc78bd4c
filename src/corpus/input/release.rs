//! Release names, and which published release each one means.

use reqwest::Url;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The releases for mainnet's forks, which a bare version names.
const MAIN_SERIES: &str = "tests";
/// Series whose tags are bare versions.
const LEGACY_SERIES: [&str; 2] = ["stable", "develop"];

/// A release name such as `tests@v21.0.2`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spec {
    /// The series, without the `tests-` that some tags have in front.
    pub name: String,
    /// `None` is the latest.
    pub version: Option<String>,
}

/// An element of GitHub's list of releases.
#[derive(Debug, Deserialize)]
pub struct Listed {
    tag_name: String,
    #[serde(default)]
    draft: bool,
    published_at: Option<String>,
    #[serde(default)]
    assets: Vec<Asset>,
}

#[derive(Debug, Deserialize)]
struct Asset {
    name: String,
    browser_download_url: String,
}

/// A published archive of fixtures.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Release {
    pub tag: String,
    pub url: String,
    published_at: Option<String>,
}

impl Release {
    pub fn version(&self) -> &str {
        self.tag.rsplit_once('@').map_or(&self.tag, |(_, version)| version)
    }

    /// Orders by version, with `v1.0.0-rc1` before `v1.0.0`, and then by publication.
    pub fn rank(&self) -> impl Ord + use<> {
        let numbers = version_numbers(self.version());
        (numbers.map(|(numbers, suffix)| (numbers, suffix.is_empty())), self.published_at.clone())
    }
}

impl Spec {
    /// `None` for what cannot be a release name, such as a mistyped path with an `@` in it.
    pub fn parse(input: &str) -> Option<Spec> {
        let (name, version) = match input.split_once('@') {
            Some(parts) => parts,
            None if is_latest(input) || is_plain_version(input) => (MAIN_SERIES, input),
            None => return None,
        };
        let name = name.strip_prefix("tests-").unwrap_or(name);
        let version = if version.is_empty() || is_latest(version) {
            None
        } else {
            Some(version_numbers(version).map(|_| version.to_owned())?)
        };
        is_word(name).then(|| Spec { name: name.to_owned(), version })
    }

    pub fn asset(&self) -> String {
        match self.name.as_str() {
            MAIN_SERIES => "fixtures.tar.gz".into(),
            name => format!("fixtures_{name}.tar.gz"),
        }
    }

    /// The archive of a listed release, if this name can mean it.
    pub fn matching(&self, listed: Listed) -> Option<Release> {
        let (in_series, version) = match listed.tag_name.split_once('@') {
            Some((name, version)) => {
                (name.strip_prefix("tests-").unwrap_or(name) == self.name, version)
            }
            None => (LEGACY_SERIES.contains(&self.name.as_str()), listed.tag_name.as_str()),
        };
        let wanted = self.version.as_ref().is_none_or(|wanted| wanted == version);
        if listed.draft || !in_series || !wanted || version_numbers(version).is_none() {
            return None;
        }
        let name = self.asset();
        let asset = listed.assets.into_iter().find(|asset| asset.name == name)?;
        Some(Release {
            tag: listed.tag_name,
            url: asset.browser_download_url,
            published_at: listed.published_at,
        })
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.version.as_deref().unwrap_or("latest"))
    }
}

/// The tag in the URL of a release's asset.
pub fn tag_in_url(url: &Url) -> Option<String> {
    match url.path_segments()?.collect::<Vec<_>>()[..] {
        [_, _, "releases", "download", tag, _] => Some(tag.replace("%40", "@")),
        _ => None,
    }
}

/// Whether a tag has a whole version. One such as `nightly` or `v2` moves from file to file.
pub fn is_fixed(tag: &str) -> bool {
    let version = tag.rsplit('@').next().and_then(version_numbers);
    version.is_some_and(|(numbers, _)| numbers.len() >= 3)
}

/// Whether `text` is safe as a part of a file name.
fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.len() <= 100
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
}

fn is_latest(text: &str) -> bool {
    text.eq_ignore_ascii_case("latest")
}

fn is_plain_version(text: &str) -> bool {
    version_numbers(text).is_some_and(|(numbers, suffix)| numbers.len() == 3 && suffix.is_empty())
}

/// Splits `v1.2.3-rc1` into its numbers and `-rc1`.
fn version_numbers(version: &str) -> Option<(Vec<u64>, &str)> {
    let rest = version.strip_prefix('v').filter(|_| is_word(version))?;
    let end = rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len());
    let (numbers, suffix) = rest.split_at(end);
    Some((numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?, suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_release_parses() {
        for (input, meaning) in [
            ("tests@v21.0.2", "tests@v21.0.2"),
            ("v21.0.2", "tests@v21.0.2"),
            ("latest", "tests@latest"),
            ("tests@", "tests@latest"),
            ("tests@Latest", "tests@latest"),
            ("tests-bal-devnet@v8.1.4", "bal-devnet@v8.1.4"),
            ("verkle@v0.0.9-alpha-1", "verkle@v0.0.9-alpha-1"),
            ("develop@latest", "develop@latest"),
        ] {
            assert_eq!(Spec::parse(input).unwrap().to_string(), meaning);
        }
    }

    #[test]
    fn a_mistyped_path_is_no_release() {
        for input in [
            "",
            "v2",
            "fixtures",
            "@v1.0.0",
            "../x@v1.0.0",
            "me@work/fixtures",
            "tests@v1.0.0/..",
            "tests@v1.0.0.tar.gz",
            "tests@v99999999999999999999",
        ] {
            assert_eq!(Spec::parse(input), None, "{input}");
        }
    }
}
