//! The loop that serves one connection until it ends.

use anyhow::{Context, Result};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{Notify, mpsc, oneshot},
};

use super::{
    link::Link,
    state::{State, TestTraffic},
    transcript::Event,
};
use crate::eth::devp2p::{
    eth::{self, Request, Status},
    frame::Message,
    p2p::{self, DisconnectReason},
};
use crate::sync::store::{Served, Store};
use crate::util::text::Excerpt;

/// What the session and the test share.
#[derive(Debug)]
pub struct Shared {
    state: Mutex<State>,
    /// The session has served something, or ended.
    pub progress: Notify,
    /// The store has a new current chain.
    pub switched: Notify,
}

impl Shared {
    pub fn new(store: Store) -> Arc<Shared> {
        let state = State {
            store,
            served: Served::default(),
            version: None,
            status_mismatches: Vec::new(),
            hang_ups: 0,
            test: TestTraffic::default(),
        };
        Arc::new(Shared {
            state: Mutex::new(state),
            progress: Notify::new(),
            switched: Notify::new(),
        })
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        crate::util::lock::lock(&self.state)
    }
}

/// A request of the peer's own, and where the payload of its response goes.
#[derive(Debug)]
pub struct Ask {
    pub message: Message,
    pub request_id: u64,
    pub response: oneshot::Sender<Vec<u8>>,
}

/// Sends Status, then answers the client until the connection ends. `has_status` is dropped once
/// the client's Status has come.
pub async fn serve<S: AsyncRead + AsyncWrite + Unpin>(
    link: Link<S>,
    version: u8,
    shared: Arc<Shared>,
    has_status: oneshot::Sender<()>,
    asks: mpsc::UnboundedReceiver<Ask>,
) {
    let end = Session {
        link,
        version,
        shared: &shared,
        has_status: Some(has_status),
        asks,
        awaited: HashMap::new(),
    }
    .run()
    .await;
    let mut state = shared.lock();
    state.version = None;
    let event =
        end.map_or_else(|why| Event::Closed(Excerpt::of(format!("{why:#}"))), Event::Disconnected);
    let before = state.test.lost_connections.take().map_or(0, |(_, count)| count);
    state.test.lost_connections = Some((event.to_string(), before + 1));
    state.test.note(event);
    shared.progress.notify_one();
}

struct Session<'a, S> {
    link: Link<S>,
    version: u8,
    shared: &'a Shared,
    has_status: Option<oneshot::Sender<()>>,
    asks: mpsc::UnboundedReceiver<Ask>,
    /// By the message ID and request ID of the response.
    awaited: HashMap<(u64, u64), oneshot::Sender<Vec<u8>>>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Session<'_, S> {
    async fn run(mut self) -> Result<DisconnectReason> {
        let mut announced = self.status();
        self.link.send(&announced.encode()).await?;
        loop {
            tokio::select! {
                biased;
                () = self.shared.switched.notified() => {
                    let status = self.status();
                    if let Some(update) = status.range_update().filter(|_| status != announced) {
                        self.link.send(&update).await?;
                    }
                    announced = status;
                }
                Some(Ask { message, request_id, response }) = self.asks.recv() => {
                    self.awaited.insert((message.id + 1, request_id), response);
                    self.link.send(&message).await?;
                }
                message = self.link.receive() => match message? {
                    Message { id: p2p::DISCONNECT, payload } => return Ok(DisconnectReason::decode(&payload)),
                    message => self.handle(&message).await?,
                },
            }
            // A flood of small messages must not starve the tests.
            tokio::task::coop::consume_budget().await;
        }
    }

    fn status(&self) -> Status {
        self.shared.lock().store.status(self.version)
    }

    async fn handle(&mut self, message: &Message) -> Result<()> {
        let request = Request::decode(message, self.version);
        let event = match request
            .with_context(|| format!("the request {:#04x} does not decode", message.id))?
        {
            Some(request) => return self.answer(&request).await,
            None if message.id == p2p::PING => {
                self.link
                    .send(&Message { id: p2p::PONG, payload: vec![alloy_rlp::EMPTY_LIST_CODE] })
                    .await?;
                Event::Ping
            }
            None if message.id == eth::STATUS => {
                self.has_status = None;
                let mismatches = match Status::decode(&message.payload, self.version) {
                    Ok(theirs) => self.shared.lock().store.status_mismatches(&theirs, self.version),
                    Err(why) => vec![format!("it does not decode: {why}")],
                };
                self.shared.lock().status_mismatches.clone_from(&mismatches);
                Event::Status { mismatches }
            }
            None if let Some(awaited) = self.take_awaited(message) => {
                let _ = awaited.send(message.payload.clone());
                return Ok(());
            }
            None => Event::Ignored { id: message.id, bytes: message.payload.len() },
        };
        self.shared.lock().test.note(event);
        Ok(())
    }

    fn take_awaited(&mut self, response: &Message) -> Option<oneshot::Sender<Vec<u8>>> {
        let request_id = alloy_rlp::Rlp::new(&response.payload).ok()?.get_next().ok()??;
        self.awaited.remove(&(response.id, request_id))
    }

    async fn answer(&mut self, request: &Request) -> Result<()> {
        let reply = self
            .shared
            .lock()
            .respond(&request.query)
            .context("the peer hung up, as the condition demands")?;
        let items: Vec<&[u8]> = reply.items.iter().map(AsRef::as_ref).collect();
        self.link
            .send(&request.response(&items))
            .await
            .context("the last response was not delivered")?;
        self.shared.lock().served.record(&request.query, &reply);
        self.shared.progress.notify_one();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        corpus::chain::sample::{DEFAULT_RULES, genesis, hash, path},
        eth::devp2p::{frame::Codec, handshake::Secrets},
        sync::variant::BalMode,
    };
    use alloy_primitives::{B256, hex};
    use tokio::{io::DuplexStream, task::JoinHandle};

    /// A session over a pipe that holds `capacity` bytes, and its client, past the Status.
    async fn session(capacity: usize) -> (Arc<Shared>, Link<DuplexStream>, JoinHandle<()>) {
        let codec = || Codec::new(Secrets::derive([1; 32], (B256::ZERO, &[]), (B256::ZERO, &[])));
        let (ours, theirs) = tokio::io::duplex(capacity);
        let shared =
            Shared::new(Store::new("Osaka".parse().unwrap(), genesis(), BalMode::Withheld));
        shared.lock().store.switch_to(&path(1, "vS", DEFAULT_RULES));
        let task = tokio::spawn(serve(
            Link::new(ours, codec()),
            70,
            shared.clone(),
            oneshot::channel().0,
            mpsc::unbounded_channel().1,
        ));
        let mut client = Link::new(theirs, codec());
        assert_eq!(
            Status::decode(&client.receive().await.unwrap().payload, 70).unwrap().head,
            hash(1, 2)
        );
        (shared, client, task)
    }

    fn first_header() -> Message {
        Message { id: eth::GET_HEADERS, payload: hex!("c601c401018080").into() }
    }

    #[tokio::test]
    async fn a_delivered_response_is_evidence_and_a_disconnect_is_explained() {
        let (shared, mut client, task) = session(1 << 16).await;
        client.send(&first_header()).await.unwrap();
        assert_eq!(client.receive().await.unwrap().payload, hex!("c501c3c20101"));
        shared.lock().store.switch_to(&path(2, "vS", DEFAULT_RULES));
        shared.switched.notify_one();
        assert_eq!(client.receive().await.unwrap().id, eth::BLOCK_RANGE_UPDATE);
        client.send(&Message { id: p2p::DISCONNECT, payload: vec![0xc1, 3] }).await.unwrap();
        task.await.unwrap();
        let state = shared.lock();
        assert!(state.served.headers.contains(&hash(1, 1)) && state.test.has_asked);
        assert!(
            state
                .test
                .transcript
                .to_string()
                .ends_with("the client disconnected: useless peer (3)")
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_failed_write_is_no_evidence() {
        let (shared, mut client, task) = session(16).await;
        client.send(&first_header()).await.unwrap();
        task.await.unwrap();
        let state = shared.lock();
        assert!(state.served.headers.is_empty());
        assert!(
            state.test.transcript.to_string().contains("not delivered: the client stopped reading")
        );
    }
}
