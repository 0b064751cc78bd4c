//! Fetches an archive, and hands its bytes to a blocking reader as they arrive.

use anyhow::{Result, ensure};
use bytes::{Buf, Bytes};
use reqwest::{Client, Response, StatusCode, Url, header};
use serde::{Deserialize, Serialize};
use std::{
    io::{self, Read},
    time::Duration,
};
use tokio::sync::mpsc;

use crate::util::http;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Ends a download that trickles without ever stalling.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(6 * 3600);
const QUEUED_CHUNKS: usize = 64;

pub fn client() -> reqwest::Result<Client> {
    // A `Referer` would carry a signed query to the next server.
    http::builder()
        .referer(false)
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(STALL_TIMEOUT)
        .build()
}

/// What tells one version of a server's file from the next.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stamp {
    Etag(String),
    LastModified(String),
}

impl Stamp {
    pub fn of(response: &Response) -> Option<Stamp> {
        let value = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        value(header::ETAG)
            .map(Stamp::Etag)
            .or(value(header::LAST_MODIFIED).map(Stamp::LastModified))
    }
}

async fn get(url: &Url, unless: Option<&Stamp>) -> Result<Response> {
    let request = client()?.get(url.clone()).timeout(DOWNLOAD_TIMEOUT);
    let request = match unless {
        Some(Stamp::Etag(tag)) => request.header(header::IF_NONE_MATCH, tag),
        Some(Stamp::LastModified(date)) => request.header(header::IF_MODIFIED_SINCE, date),
        None => request,
    };
    let response = request.send().await.map_err(reqwest::Error::without_url)?;
    let status = response.status();
    let is_unchanged = unless.is_some() && status == StatusCode::NOT_MODIFIED;
    ensure!(status == StatusCode::OK || is_unchanged, "the server answered {status}");
    Ok(response)
}

pub async fn request(url: &Url) -> Result<Response> {
    get(url, None).await
}

/// The stamp of the file that the server has now. It is not downloaded.
pub async fn current_stamp(url: &Url, known: &Stamp) -> Result<Option<Stamp>> {
    let response = get(url, Some(known)).await?;
    Ok(if response.status() == StatusCode::OK { Stamp::of(&response) } else { Some(known.clone()) })
}

/// A response's body, for another thread. Only an explicit `None` is its end.
pub struct Body {
    chunks: mpsc::Receiver<reqwest::Result<Option<Bytes>>>,
    current: Option<Bytes>,
}

/// The future feeds the reader, which fails once the future is dropped.
pub fn body(mut response: Response) -> (impl Future<Output = ()>, Body) {
    let (sender, chunks) = mpsc::channel(QUEUED_CHUNKS);
    let pump = async move {
        loop {
            let chunk = tokio::select! {
                chunk = response.chunk() => chunk.map_err(reqwest::Error::without_url),
                () = sender.closed() => return,
            };
            let more = matches!(chunk, Ok(Some(_)));
            if sender.send(chunk).await.is_err() || !more {
                return;
            }
        }
    };
    (pump, Body { chunks, current: Some(Bytes::new()) })
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(current) = &mut self.current {
            if current.has_remaining() {
                return current.reader().read(buffer);
            }
            let chunk = self.chunks.blocking_recv().ok_or_else(super::stream::interrupted)?;
            self.current = chunk.map_err(|error| {
                let cause = anyhow::Error::new(error).root_cause().to_string();
                io::Error::other(format!("the download was cut short: {cause}"))
            })?;
        }
        Ok(0)
    }
}
