//! The mock peer of one client: it dials, serves, and redials when told to.

mod hindrance;
pub mod link;
mod session;
pub(super) mod state;
mod transcript;

use anyhow::{Context, Result};
use secp256k1::{PublicKey, SecretKey};
use std::{
    net::SocketAddr,
    sync::{
        Arc, MutexGuard,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};
use tokio::{
    net::TcpStream,
    sync::{mpsc, oneshot},
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use self::{
    hindrance::Hindrance,
    link::Link,
    session::{Ask, Shared},
    state::{State, TestTraffic},
    transcript::Event,
};
use crate::corpus::chain::ChainPath;
use crate::eth::{
    devp2p::{frame::Message, p2p::Hello},
    rlp,
};
use crate::sync::{condition::Condition, store::Store};
use crate::util::{random, text::Excerpt};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The devp2p port may open this much later than the others.
const FIRST_DIAL_PATIENCE: Duration = Duration::from_secs(10);
const FIRST_DIAL_PAUSE: Duration = Duration::from_millis(50);
/// An announcement that reaches a client before it has its peer can be lost.
const STATUS_PATIENCE: Duration = Duration::from_secs(1);

/// One node identity, with the chains and the evidence of one client.
pub struct Peer {
    shared: Arc<Shared>,
    key: SecretKey,
    address: SocketAddr,
    remote_key: PublicKey,
    versions: Vec<u8>,
    session: Option<(AbortOnDropHandle<()>, mpsc::UnboundedSender<Ask>)>,
    last_request_id: AtomicU64,
}

impl Peer {
    /// A peer that will offer the eth `versions`.
    pub fn new(
        store: Store,
        address: SocketAddr,
        remote_key: PublicKey,
        versions: Vec<u8>,
    ) -> Result<Peer> {
        Ok(Peer {
            shared: Shared::new(store),
            key: random::key()?,
            address,
            remote_key,
            versions,
            session: None,
            last_request_id: AtomicU64::new(0),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.lock()
    }

    /// Whether a dial has ever succeeded.
    pub fn has_connected(&self) -> bool {
        self.session.is_some()
    }

    pub fn is_connected(&self) -> bool {
        self.state().version.is_some()
    }

    /// Switches to a test's chain, and starts its transcript.
    pub fn serve(&self, path: &ChainPath, condition: Condition) {
        let mut state = self.state();
        state.store.switch_to(path);
        state.test = TestTraffic::default();
        state.test.hindrance = Hindrance::of(condition, path, &state.served);
        let version = state.version;
        state.test.note(Event::Serving { head: path.head().wire.id(), version });
        self.shared.switched.notify_one();
    }

    /// Ends when something may have been served since it last did.
    pub async fn progress(&self) {
        self.shared.progress.notified().await;
    }

    /// Sends the client a request of these encoded fields, and returns the payload of its response.
    /// `None` means that the connection ended first.
    pub async fn ask(&self, id: u64, fields: &[Vec<u8>]) -> Option<Vec<u8>> {
        let request_id = self.last_request_id.fetch_add(1, Ordering::Relaxed) + 1;
        let payload = rlp::list(&[&[alloy_rlp::encode(request_id)], fields].concat());
        let (response, awaited) = oneshot::channel();
        let (_, asking) = self.session.as_ref()?;
        asking.send(Ask { message: Message { id, payload }, request_id, response }).ok()?;
        awaited.await.ok()
    }

    /// Dials, and leaves a task serving the connection.
    pub async fn connect(&mut self) -> Result<()> {
        let (link, version, client) = self.dial().await.inspect_err(|why| {
            self.state().test.note(Event::DialFailed(Excerpt::of(format!("{why:#}"))));
        })?;
        {
            let mut state = self.state();
            state.version = Some(version);
            state.test.note(Event::Connected { version, client });
        }
        let (has_status, status) = oneshot::channel();
        let (asking, asks) = mpsc::unbounded_channel();
        let session = session::serve(link, version, self.shared.clone(), has_status, asks);
        self.session = Some((AbortOnDropHandle::new(tokio::spawn(session)), asking));
        // A missing or wrong Status shows in the transcript, and never decides a verdict.
        let _ = timeout(STATUS_PATIENCE, status).await;
        Ok(())
    }

    async fn dial(&self) -> Result<(Link<TcpStream>, u8, Excerpt)> {
        let began = Instant::now();
        loop {
            let attempt = timeout(HANDSHAKE_TIMEOUT, self.handshake()).await;
            match attempt.context("the devp2p handshake timed out")? {
                Err(why)
                    if why.is::<std::io::Error>()
                        && !self.has_connected()
                        && began.elapsed() < FIRST_DIAL_PATIENCE =>
                {
                    sleep(FIRST_DIAL_PAUSE).await;
                }
                result => return result,
            }
        }
    }

    async fn handshake(&self) -> Result<(Link<TcpStream>, u8, Excerpt)> {
        let stream = TcpStream::connect(self.address)
            .await
            .with_context(|| format!("cannot dial {}", self.address))?;
        stream.set_nodelay(true)?;
        // Frees the client's port as soon as it has stopped.
        stream.set_zero_linger()?;
        let mut link = Link::dial(stream, self.key, &self.remote_key).await?;
        let ours = Hello::offering(&self.versions);
        let theirs = link.greet(&ours, &self.key).await?;
        let version = theirs.shared_eth_version(&self.versions).with_context(|| {
            format!(
                "no shared eth version: the peer offers {}, the client {}",
                ours.offer(),
                theirs.offer()
            )
        })?;
        Ok((link, version, Excerpt::of(theirs.name)))
    }
}
