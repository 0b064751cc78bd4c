//! Looks a release up through GitHub's REST API.

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::join_all;
use reqwest::{Client, Response, StatusCode, Url, header};
use std::time::Duration;

use super::{
    download,
    release::{Listed, Release, Spec},
};
use crate::util::{environment::variable, http};

const REPOSITORIES: [&str; 4] = ["execution-specs", "execution-spec-tests", "tests", "legacytests"];
/// GitHub refuses to list more than 1,000 releases.
const MAX_PAGES: usize = 10;
const MAX_PAGE_BYTES: usize = 32 << 20;
const PAGE_TIMEOUT: Duration = Duration::from_secs(120);

/// Where GitHub's API is, and the token for it. Has no `Debug`, which would show the token.
pub struct GitHub {
    pub api: String,
    pub token: Option<String>,
}

impl GitHub {
    pub fn from_environment() -> GitHub {
        GitHub {
            api: variable("GITHUB_API_URL").unwrap_or_else(|| "https://api.github.com".into()),
            token: variable("GITHUB_TOKEN").or_else(|| variable("GH_TOKEN")),
        }
    }

    pub(super) async fn find(&self, spec: &Spec) -> Result<Release> {
        let client = download::client()?;
        let searches = REPOSITORIES.map(|repository| self.search(&client, repository, spec));
        let (mut found, mut failure) = (Vec::new(), None);
        for (repository, result) in REPOSITORIES.iter().zip(join_all(searches).await) {
            match result.with_context(|| format!("cannot list releases of ethereum/{repository}")) {
                Ok(release) => found.extend(release),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        match (found.into_iter().max_by_key(Release::rank), failure) {
            (Some(release), None) => Ok(release),
            // A list that is missing could hold a later release, but no other of this version.
            (Some(release), Some(_)) if spec.version.is_some() => Ok(release),
            (_, Some(error)) => Err(error),
            (None, None) => bail!(
                "no such release with the file {} in ethereum/{{{}}}",
                spec.asset(),
                REPOSITORIES.join(",")
            ),
        }
    }

    async fn search(
        &self,
        client: &Client,
        repository: &str,
        spec: &Spec,
    ) -> Result<Option<Release>> {
        let api = self.api.trim().trim_end_matches('/');
        let mut url: Url = format!("{api}/repos/ethereum/{repository}/releases?per_page=100")
            .parse()
            .context("GITHUB_API_URL is not a valid URL")?;
        let origin = url.origin();
        let mut best = None;
        for page in 0..MAX_PAGES {
            let mut request = client
                .get(url.clone())
                .header(header::ACCEPT, "application/vnd.github+json")
                .timeout(PAGE_TIMEOUT);
            // reqwest itself drops the token at a redirect to another origin.
            if let Some(token) = self.token.as_ref().filter(|_| url.origin() == origin) {
                request = request.bearer_auth(token.trim());
            }
            let response = request.send().await.map_err(reqwest::Error::without_url)?;
            if response.status() == StatusCode::NOT_FOUND && page == 0 {
                break;
            }
            self.check(response.status())?;
            let next = next_page(&response);
            let listed: Vec<Listed> =
                serde_json::from_slice(&http::body(response, MAX_PAGE_BYTES).await?)
                    .context("the reply is not a list of releases")?;
            // It has done so in an outage, and `latest` would then go back to an older release.
            ensure!(!listed.is_empty() || next.is_none(), "GitHub sent an empty page");
            let matching = listed.into_iter().filter_map(|listed| spec.matching(listed));
            best = matching.chain(best).max_by_key(Release::rank);
            let is_settled = spec.version.is_some() && best.is_some();
            let Some(next) = next.filter(|_| !is_settled) else { break };
            url = next;
        }
        Ok(best)
    }

    fn check(&self, status: StatusCode) -> Result<()> {
        let hint = match (status.as_u16(), &self.token) {
            (200, _) => return Ok(()),
            (401, Some(_)) => ": it refused the token in GITHUB_TOKEN or GH_TOKEN",
            (403 | 429, Some(_)) => ": the token's rate limit is probably used up",
            (403 | 429, None) => ": the rate limit is probably used up; GITHUB_TOKEN raises it",
            _ => "",
        };
        bail!("GitHub answered {status}{hint}")
    }
}

fn next_page(response: &Response) -> Option<Url> {
    let links = response.headers().get(header::LINK)?.to_str().ok()?;
    let next = links.split(',').find(|link| link.contains(r#"rel="next""#))?;
    response.url().join(next.split_once('<')?.1.split_once('>')?.0).ok()
}
