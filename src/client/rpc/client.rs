//! One JSON-RPC endpoint over HTTP, with retries and limits.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use sha2::Sha256;
use std::{net::SocketAddr, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::{
    connection::Connection,
    types::{ErrorObject, RpcError},
};
use crate::util::{http::BodyError, text::Excerpt};

/// Above the receipts of the fullest block.
pub const MAX_REPLY_BYTES: usize = 128 << 20;
/// Enough for every other answer: a block's header and its transaction hashes.
pub const MAX_SMALL_REPLY_BYTES: usize = 16 << 20;
/// Pauses before a broken connection is tried again. Short, so that a crash is noticed at once.
const RETRY_PAUSES_MS: [u64; 4] = [0, 50, 250, 1000];
/// A client that was reported ready may refuse connections for a while before its first answer.
const FIRST_CONTACT_PAUSES_MS: [u64; 8] = [10, 50, 250, 500, 1000, 2000, 2000, 2000];
const MIN_PORT_PAUSE: Duration = Duration::from_millis(8);
const MAX_PORT_PAUSE: Duration = Duration::from_millis(100);

/// The Engine or the RPC port of one client.
pub struct Endpoint {
    address: SocketAddr,
    jwt_secret: Option<[u8; 32]>,
    timeout: Duration,
    connection: Option<Connection>,
    has_answered: bool,
}

/// A response body, not yet parsed.
#[derive(Debug, PartialEq, Eq)]
pub struct RawReply(pub Vec<u8>);

#[derive(Deserialize)]
struct Envelope<'a> {
    /// Not an `Option`: a null result differs from none.
    #[serde(borrow, default, deserialize_with = "present")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<WireError<'a>>,
}

#[derive(Deserialize)]
struct WireError<'a> {
    code: i64,
    #[serde(default)]
    message: String,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

fn present<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl RawReply {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, RpcError> {
        let malformed = |why: &dyn std::fmt::Display| {
            RpcError::Malformed(Excerpt::of(format!("{why} in {}", self.start())))
        };
        let envelope: Envelope = serde_json::from_slice(&self.0).map_err(|why| malformed(&why))?;
        if let Some(WireError { code, message, data }) = envelope.error {
            let text = Excerpt::of(format!("{message} {}", data.map_or("", RawValue::get)));
            return Err(ErrorObject { code, text }.into());
        }
        let result = envelope.result.ok_or_else(|| malformed(&"neither `result` nor `error`"))?;
        serde_json::from_str(result.get()).map_err(|why| malformed(&why))
    }

    fn is_error(&self) -> bool {
        serde_json::from_slice::<Envelope>(&self.0).is_ok_and(|envelope| envelope.error.is_some())
    }

    fn start(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0[..self.0.len().min(200)])
    }
}

impl Endpoint {
    pub fn new(address: SocketAddr, jwt_secret: Option<[u8; 32]>, timeout: Duration) -> Endpoint {
        Endpoint { address, jwt_secret, timeout, connection: None, has_answered: false }
    }

    /// Waits until the port accepts a connection, looking the less often the longer it takes.
    pub async fn opened(&mut self, since: Instant) {
        while self.connection.is_none() {
            match Connection::open(self.address).await {
                Ok(connection) => self.connection = Some(connection),
                Err(_) => sleep((since.elapsed() / 16).clamp(MIN_PORT_PAUSE, MAX_PORT_PAUSE)).await,
            }
        }
    }

    /// Calls `method` with `params`, a JSON array that is sent byte for byte.
    pub async fn call<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: &[u8],
    ) -> Result<T, RpcError> {
        self.send(method, params, MAX_SMALL_REPLY_BYTES).await?.parse()
    }

    /// Like [`Endpoint::call`], but leaves a reply of at most `limit` bytes unparsed.
    pub async fn send(
        &mut self,
        method: &str,
        params: &[u8],
        limit: usize,
    ) -> Result<RawReply, RpcError> {
        let parts = [
            br#"{"jsonrpc":"2.0","id":1,"method":""#,
            method.as_bytes(),
            br#"","params":"#,
            params,
            b"}",
        ];
        let body = Bytes::from(parts.concat());
        let mut pauses =
            if self.has_answered { RETRY_PAUSES_MS.iter() } else { FIRST_CONTACT_PAUSES_MS.iter() };
        loop {
            let attempt = timeout(self.timeout, self.post(body.clone(), limit)).await;
            match (attempt.unwrap_or(Err(RpcError::Hung(self.timeout))), pauses.next()) {
                (Err(RpcError::Gone(_)), Some(&pause)) => sleep(Duration::from_millis(pause)).await,
                (result, _) => {
                    self.has_answered |= result.is_ok();
                    return result;
                }
            }
        }
    }

    /// The connection is put back only after a whole reply, so a failed or cancelled call closes it.
    async fn post(&mut self, body: Bytes, limit: usize) -> Result<RawReply, RpcError> {
        let gone = |why: anyhow::Error| RpcError::Gone(Excerpt::of(why.root_cause().to_string()));
        let malformed = |why: String| RpcError::Malformed(Excerpt::of(why));
        let mut connection = if let Some(mut open) = self.connection.take()
            && open.is_usable().await
        {
            open
        } else {
            Connection::open(self.address).await.map_err(gone)?
        };
        let token = self.jwt_secret.map(|secret| token(&secret, chrono::Utc::now().timestamp()));
        let (status, body) = connection.post(body, token, limit).await.map_err(gone)?;
        let reply =
            RawReply(body.ok_or_else(|| malformed(BodyError::TooLarge(limit).to_string()))?);
        self.connection = Some(connection);
        // Some clients send a JSON-RPC error, such as a timeout, with an HTTP error status.
        if status.is_success() || reply.is_error() {
            Ok(reply)
        } else {
            Err(malformed(format!("HTTP {status}: {}", reply.start())))
        }
    }
}

/// An HS256 JSON Web Token whose only claim is `iat`.
fn token(secret: &[u8], issued_at: i64) -> String {
    let encode = |part: &[u8]| URL_SAFE_NO_PAD.encode(part);
    let claims = format!(r#"{{"iat":{issued_at}}}"#);
    let signed =
        format!("{}.{}", encode(br#"{"alg":"HS256","typ":"JWT"}"#), encode(claims.as_bytes()));
    let mac =
        Hmac::<Sha256>::new_from_slice(secret).expect("HMAC takes any key").chain_update(&signed);
    format!("{signed}.{}", encode(&mac.finalize().into_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(body: &str) -> Result<Option<u8>, RpcError> {
        RawReply(body.into()).parse()
    }

    #[test]
    fn a_null_result_differs_from_none() {
        assert_eq!(parse(r#"{"result": null, "error": null}"#), Ok(None));
        for body in ["{}", "<html>", r#"{"result": "x"}"#, &"[".repeat(100_000)] {
            assert!(matches!(parse(body), Err(RpcError::Malformed(_))));
        }
    }

    #[test]
    fn geths_busy_syncer_is_recognised_in_message_or_data() {
        for error in [
            r#""message": "beacon syncer reorging""#,
            r#""data": {"err": "beacon syncer reorging"}"#,
        ] {
            assert!(
                parse(&format!(r#"{{"error": {{"code": -32000, {error}}}}}"#))
                    .unwrap_err()
                    .is_busy()
            );
        }
        assert!(
            !parse(r#"{"error": {"code": -32000, "message": "other"}}"#).unwrap_err().is_busy()
        );
    }
}
