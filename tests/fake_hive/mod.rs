//! Hive's simulation API on loopback, with faults to order.

mod container;
mod ledger;

use axum::{
    Json, Router,
    body::{Body, Bytes, to_bytes},
    extract::{ConnectInfo, FromRequest, Multipart, Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};
use tokio::{net::TcpListener, runtime::Runtime};

use container::{Container, Environment};
pub use ledger::Test;
use ledger::{Answer, Ledger, refuse};

pub const START_REFUSAL: &str = "the container exited with code 42";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Call {
    Info,
    Clients,
    OpenSuite,
    EndSuite,
    OpenTest,
    EndTest,
    Start,
    Stop,
    Register,
    Exec,
}

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// Hive's own 500.
    Error,
    /// A proxy's 503.
    Unavailable,
    /// The request has its effect, and the connection breaks.
    LostReply,
    Hang,
}

#[derive(Default)]
pub struct Script {
    /// Of the role `eth1`, beside `go-ethereum`.
    pub more_clients: Vec<&'static str>,
    /// For the n-th call of a kind, from 1.
    pub faults: Vec<(Call, usize, Fault)>,
    pub refuses_starts: bool,
    /// The client has no `admin` API, and its start is answered before its ports open.
    pub has_shy_client: bool,
    /// The tests that another suite opens, and leaves running, before each of WireX's.
    pub neighbours: usize,
    /// Hive runs WireX as a simulator, not in dev mode.
    pub is_simulating: bool,
}

#[derive(Default)]
pub struct World {
    script: Script,
    pub ledger: Ledger,
    pub calls: HashMap<Call, usize>,
    pub connections: HashSet<SocketAddr>,
}

type Shared = Arc<Mutex<World>>;

pub struct FakeHive {
    pub url: String,
    world: Shared,
    _runtime: Runtime,
}

impl FakeHive {
    pub fn start(script: Script) -> FakeHive {
        let mut world = World { script, ..World::default() };
        if world.script.neighbours > 0 {
            world.ledger.open_suite(&json!({"name": "neighbour"}));
        }
        let world = Arc::new(Mutex::new(world));
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let app = Router::new().fallback(serve).with_state(world.clone());
        let app = app.into_make_service_with_connect_info::<SocketAddr>();
        runtime.spawn(axum::serve(listener, app).into_future());
        FakeHive { url, world, _runtime: runtime }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}

async fn serve(
    State(world): State<Shared>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    let path = request.uri().path().to_owned();
    let path: Vec<_> = path.split('/').skip(1).collect();
    let call = match (request.method().as_str(), &path[..]) {
        ("GET", ["hive"]) => Call::Info,
        ("GET", ["clients"]) => Call::Clients,
        ("POST", ["testsuite"]) => Call::OpenSuite,
        ("DELETE", ["testsuite", _]) => Call::EndSuite,
        ("POST", ["testsuite", _, "test"]) => Call::OpenTest,
        ("POST", ["testsuite", _, "test", _]) => Call::EndTest,
        ("POST", ["testsuite", _, "test", _, "node"]) => Call::Start,
        ("DELETE", ["testsuite", _, "test", _, "node", _]) => Call::Stop,
        ("POST", ["testsuite", _, "test", _, "node", _, "exec"]) => Call::Exec,
        ("POST", ["testsuite", _, "test", _, "node", _, "register", _]) => Call::Register,
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    let body = body(call, request).await;
    let fault = world.lock().unwrap().count(call, peer);
    let mut answer = match fault {
        Some(Fault::Error) => refuse(500, "a passing fault"),
        Some(Fault::Unavailable) => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Some(Fault::Hang) => std::future::pending().await,
        Some(Fault::LostReply) | None => world.lock().unwrap().answer(call, &path, body),
    };
    if let (Call::Start, Ok(started)) = (call, &answer) {
        let container = started["id"].as_str().unwrap().parse().unwrap();
        answer = until_live(&world, container).await.and(answer);
    }
    match (fault, answer) {
        (Some(Fault::LostReply), _) => broken_connection(),
        (_, Ok(value)) => Json(value).into_response(),
        (_, Err((status, why))) => (status, Json(json!({"error": why}))).into_response(),
    }
}

fn broken_connection() -> Response {
    let cut = async { Err::<Bytes, _>(std::io::Error::other("cut")) };
    Body::from_stream(futures_util::stream::once(cut)).into_response()
}

/// The JSON of a request, or that of a form's parts by their names.
async fn body(call: Call, request: Request) -> Value {
    if call != Call::Start {
        let bytes = to_bytes(request.into_body(), usize::MAX).await.unwrap();
        return serde_json::from_slice(&bytes).unwrap_or_default();
    }
    let (mut form, mut parts) = (Multipart::from_request(request, &()).await.unwrap(), json!({}));
    while let Some(part) = form.next_field().await.unwrap() {
        let kind = if part.file_name().is_some() { "files" } else { "fields" };
        let name = part.name().unwrap().to_owned();
        parts[kind][name] = serde_json::from_slice(&part.bytes().await.unwrap()).unwrap();
    }
    parts
}

async fn until_live(world: &Shared, container: usize) -> Answer<()> {
    loop {
        {
            let World { ledger, script, .. } = &mut *world.lock().unwrap();
            let container = &mut ledger.containers[container];
            if container.has_exited() {
                return refuse(500, &container.log());
            }
            if script.has_shy_client || std::net::TcpStream::connect((container.ip, 8551)).is_ok() {
                return Ok(());
            }
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

impl World {
    fn count(&mut self, call: Call, peer: SocketAddr) -> Option<Fault> {
        self.connections.insert(peer);
        let count = self.calls.entry(call).or_default();
        *count += 1;
        self.script.faults.iter().find(|it| (it.0, it.1) == (call, *count)).map(|it| it.2)
    }

    fn answer(&mut self, call: Call, path: &[&str], body: Value) -> Answer {
        let ledger = &mut self.ledger;
        let suite = path.get(1).map(|id| ledger.suite(id)).transpose()?.unwrap_or_default();
        let test = path.get(3).map(|id| ledger.running(id)).transpose()?.unwrap_or_default();
        match call {
            Call::Info => {
                let mode = if self.script.is_simulating { "--sim=consume-wirex" } else { "--dev" };
                Ok(json!({"command": ["./hive", mode], "clientFile": [{"client": "go-ethereum"}]}))
            }
            Call::Clients => {
                let client = |name, role| json!({"name": name, "meta": {"roles": [role]}});
                let eth1 = ["go-ethereum"].iter().chain(&self.script.more_clients);
                let eth1 = eth1.map(|&name| client(name, "eth1"));
                Ok(eth1.chain([client("lighthouse-bn", "beacon")]).collect())
            }
            Call::OpenSuite => Ok(ledger.open_suite(&body).into()),
            Call::EndSuite => ledger.end_suite(suite),
            Call::OpenTest => {
                for _ in 0..self.script.neighbours {
                    ledger.open_test(0, &json!({"name": "neighbour"}));
                }
                Ok(ledger.open_test(suite, &body).into())
            }
            Call::EndTest => ledger.end_test(test, &body),
            Call::Start => self.start_client(test, body),
            Call::Stop => ledger.stop(test, path[5]),
            Call::Register => ledger.register(suite, test, path[5], path[7]),
            Call::Exec => {
                ledger.container(test, path[5])?;
                assert_eq!(body, json!({"command": ["enode.sh"]}));
                // The script does not wait for the client.
                let stdout =
                    if self.calls[&call] == 1 { "null\n".into() } else { Container::enode() };
                Ok(json!({"stdout": stdout, "stderr": "", "exitCode": 0}))
            }
        }
    }

    fn start_client(&mut self, test: usize, mut form: Value) -> Answer {
        if self.script.refuses_starts {
            return refuse(500, START_REFUSAL);
        }
        let (genesis, config) = (form["files"]["/genesis.json"].take(), &form["fields"]["config"]);
        let env: Environment = serde_json::from_value(config["environment"].clone()).unwrap();
        let apis = if self.script.has_shy_client { "eth,web3" } else { "admin,debug,eth,web3" };
        let container = Container::start(config["client"].as_str().unwrap(), &env, genesis, apis);
        let id = self.ledger.containers.len();
        let started = json!({"id": id.to_string(), "ip": container.ip});
        self.ledger.containers.push(container);
        self.ledger.tests[test].owns.push(id);
        Ok(started)
    }
}
