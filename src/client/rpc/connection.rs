//! One HTTP connection to a client. A test makes about seven calls, and a pool, a URL parser and a
//! redirect layer under each would be a good part of the simulator's CPU time.

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{
    Request, StatusCode,
    client::conn::http1::{self, SendRequest},
    header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue},
};
use hyper_util::rt::TokioIo;
use std::{net::SocketAddr, time::Duration};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    host: HeaderValue,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

impl Connection {
    pub async fn open(address: SocketAddr) -> Result<Connection> {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address));
        let stream = connecting.await.ok().context("connecting timed out")??;
        stream.set_nodelay(true)?;
        // Otherwise a stopped client's port stays taken for a minute, and quick starts use them all up.
        stream.set_zero_linger()?;
        let (sender, driver) = http1::handshake(TokioIo::new(stream)).await?;
        Ok(Connection {
            sender,
            host: address.to_string().try_into()?,
            _driver: AbortOnDropHandle::new(tokio::spawn(driver)),
        })
    }

    /// False once the client has closed it, as some do after every reply.
    pub async fn is_usable(&mut self) -> bool {
        self.sender.ready().await.is_ok()
    }

    /// Posts JSON. The reply's body is `None` if it is over `limit` bytes.
    pub async fn post(
        &mut self,
        json: Bytes,
        token: Option<String>,
        limit: usize,
    ) -> Result<(StatusCode, Option<Vec<u8>>)> {
        let mut request = Request::post("/")
            .header(HOST, self.host.clone())
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if let Some(token) = token {
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        let response = self.sender.send_request(request.body(Full::new(json))?).await?;
        let status = response.status();
        let (mut body, mut read) = (response.into_body(), Vec::new());
        while let Some(frame) = body.frame().await {
            read.extend_from_slice(&frame?.into_data().unwrap_or_default());
            if read.len() > limit {
                return Ok((status, None));
            }
        }
        Ok((status, Some(read)))
    }
}
