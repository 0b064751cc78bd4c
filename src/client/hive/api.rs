//! HTTP requests to Hive.

use anyhow::{Context, Result};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde::{Deserialize, de::DeserializeOwned};
use std::time::Duration;

use crate::util::{http, text::Excerpt};

const MAX_REPLY_BYTES: usize = 16 << 20;
/// Hive holds one lock while Docker removes a container, and every request waits for it.
const TIMEOUT: Duration = Duration::from_secs(120);
const RETRY_PAUSES_MS: [u64; 6] = [20, 100, 400, 1000, 2000, 4000];

/// Why a request has no result.
#[derive(Debug, thiserror::Error)]
pub enum HiveError {
    /// Hive answered with an error, so the request had no effect.
    #[error("Hive answered {0}: {1}")]
    Refused(StatusCode, Excerpt),
    /// The request may or may not have had its effect.
    #[error("no usable answer from Hive: {0}")]
    Lost(Excerpt),
}

impl HiveError {
    pub fn is_transient(&self) -> bool {
        match self {
            HiveError::Refused(status, _) => {
                status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS
            }
            HiveError::Lost(_) => true,
        }
    }
}

/// The pauses between the attempts at one request.
pub struct Retries(std::slice::Iter<'static, u64>);

impl Retries {
    /// Waits for the next attempt, or gives the error back if there is to be none.
    pub async fn after(&mut self, error: HiveError) -> Result<(), HiveError> {
        let pause = self.0.next().filter(|_| error.is_transient()).ok_or(error)?;
        tokio::time::sleep(Duration::from_millis(*pause)).await;
        Ok(())
    }
}

impl Default for Retries {
    fn default() -> Self {
        Retries(RETRY_PAUSES_MS.iter())
    }
}

/// One Hive, over pooled connections.
#[derive(Debug, Clone)]
pub struct Api {
    http: reqwest::Client,
    base: Url,
}

#[derive(Deserialize)]
struct ErrorBody {
    error: String,
}

impl Api {
    pub fn new(url: &str) -> Result<Api> {
        let base = Url::parse(url.trim()).ok().filter(|url| url.scheme() == "http");
        // The value may hold a password, so the message leaves it out.
        let base = base.context("the value is not a URL such as http://127.0.0.1:3000")?;
        Ok(Api {
            http: http::direct_builder()
                .connect_timeout(Duration::from_secs(5))
                .timeout(TIMEOUT)
                .build()?,
            base,
        })
    }

    /// The URL without credentials, for people to read.
    pub fn origin(&self) -> String {
        self.base.origin().ascii_serialization()
    }

    /// Each part of `path` is one segment, whatever it holds.
    pub fn request(&self, method: Method, path: &[&dyn ToString]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path.iter().map(|part| part.to_string()));
        }
        self.http.request(method, url)
    }
}

/// Sends a request once.
pub async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, HiveError> {
    let lost = |why: anyhow::Error| HiveError::Lost(Excerpt::of(why.root_cause().to_string()));
    let response = request.send().await.map_err(|why| lost(why.into()))?;
    let status = response.status();
    let body = http::body(response, MAX_REPLY_BYTES).await.map_err(|why| lost(why.into()))?;
    if status.is_success() {
        return serde_json::from_slice(if body.is_empty() { b"null" } else { &body })
            .map_err(|why| lost(why.into()));
    }
    Err(match serde_json::from_slice::<ErrorBody>(&body) {
        Ok(body) if status <= StatusCode::INTERNAL_SERVER_ERROR => {
            HiveError::Refused(status, Excerpt::of(body.error))
        }
        _ if status.is_client_error() => {
            HiveError::Refused(status, Excerpt::of(String::from_utf8_lossy(&body)))
        }
        // Not Hive's own answer but a proxy's, which cannot know what became of the request.
        _ => HiveError::Lost(Excerpt::of(format!("{status} {}", String::from_utf8_lossy(&body)))),
    })
}

/// Sends a request that does no harm twice, and repeats it after a transient error.
pub async fn send_with_retries<T: DeserializeOwned>(
    request: impl Fn() -> RequestBuilder,
) -> Result<T, HiveError> {
    let mut retries = Retries::default();
    loop {
        match send(request()).await {
            Err(error) => retries.after(error).await?,
            result => return result,
        }
    }
}

/// Sends a request that ends something. If a reply was lost, "not running" means that it worked.
pub async fn send_ending(request: impl Fn() -> RequestBuilder) -> Result<(), HiveError> {
    let mut retries = Retries::default();
    let mut may_have_worked = false;
    loop {
        match send::<serde::de::IgnoredAny>(request()).await {
            Ok(_) => return Ok(()),
            Err(error) if may_have_worked && !error.is_transient() => return Ok(()),
            Err(error) => {
                may_have_worked |= matches!(error, HiveError::Lost(_));
                retries.after(error).await?;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_address_is_not_echoed_with_its_password() {
        for start in ["htp://", "https://", "http//", "://", ""] {
            let error = Api::new(&format!("{start}me:secret@127.0.0.1:3000")).unwrap_err();
            let message = format!("{error:#}");
            assert!(message.contains("is not a URL") && !message.contains("secret"), "{message}");
        }
    }
}
