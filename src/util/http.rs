//! HTTP clients, and reading replies of bounded size.

use reqwest::{ClientBuilder, Response};

/// A builder for clients that may need TLS.
pub fn builder() -> ClientBuilder {
    // It fails only if a provider is installed already.
    #[expect(
        deprecated,
        reason = "public downloads need no post-quantum TLS, and aws-lc is slow to build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().user_agent(concat!("wirex/", env!("CARGO_PKG_VERSION")))
}

/// A builder for plain HTTP to Hive, which no proxy can reach and nothing may redirect.
pub fn direct_builder() -> ClientBuilder {
    builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none())
}

/// Why a reply's body was not read to its end.
#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("the reply is over the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error(transparent)]
    Transport(#[from] reqwest::Error),
}

/// Reads a body of at most `limit` bytes.
pub async fn body(mut response: Response, limit: usize) -> Result<Vec<u8>, BodyError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Err(BodyError::TooLarge(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// What may be shown of text that was meant as a URL, however it is mistyped: neither what may be
/// its user and password, nor its query.
pub fn without_secrets(text: &str) -> String {
    let (lead, rest) = match text.rsplit_once('@') {
        Some((before, _)) if before.contains('?') => return "…".into(),
        Some((before, rest)) if before.contains(':') || before.contains("//") => ("…@", rest),
        _ => ("", text),
    };
    let (rest, tail) = rest.split_once('?').map_or((rest, ""), |(rest, _)| (rest, "?…"));
    format!("{lead}{rest}{tail}")
}
