//! A stand-in for the Docker engine's API.

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::{delete, get, post},
};
use bollard::Docker;
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, HashMap},
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};
use wirex::client::launch::docker::{Engine, OWNER_LABEL, RUN_LABEL, owner::Owner};

pub const IMAGE: &str = "registry:5000/hive/clients/go-ethereum:latest";
pub const IMAGE_ID: &str = "sha256:0123abcd";
/// Above Linux's highest process ID.
pub const NO_PID: u32 = 5_000_000;

#[derive(Default)]
pub struct Container {
    pub config: Value,
    pub created: u64,
    pub exit_code: Option<i64>,
    /// What it has read from its standard input, once that has ended.
    pub input: Option<Vec<u8>>,
    pub output: Option<mpsc::UnboundedSender<Vec<u8>>>,
}

/// A container's name is also its ID.
#[derive(Default)]
pub struct Daemon {
    pub host: String,
    pub containers: BTreeMap<String, Container>,
    pub creations_begun: usize,
    pub creation_time: Duration,
    pub exits_at_start: bool,
    pub refuses_removals: bool,
    pub script_output: &'static str,
    pub scripts_run: Vec<Value>,
}

#[derive(Clone, Default)]
pub struct Fake(Arc<Mutex<Daemon>>);

type Parameters = Query<HashMap<String, String>>;
type Reply = Result<Json<Value>, (StatusCode, Json<Value>)>;

fn refusal(status: StatusCode) -> (StatusCode, Json<Value>) {
    (status, Json(json!({"message": "refused"})))
}

fn frame(bytes: &[u8]) -> Vec<u8> {
    [&[1, 0, 0, 0], &(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

async fn image(Path(path): Path<String>) -> Reply {
    let known = [IMAGE, "0123"].iter().any(|name| path == format!("{name}/json"));
    let config = json!({"Entrypoint": ["/wrapper.sh"], "Cmd": ["a b"]});
    let found = Json(json!({"Id": IMAGE_ID, "RepoTags": [IMAGE], "Config": config}));
    known.then_some(found).ok_or(refusal(StatusCode::NOT_FOUND))
}

async fn create(State(fake): State<Fake>, query: Parameters, Json(config): Json<Value>) -> Reply {
    fake.daemon().creations_begun += 1;
    let (id, time) = (query["name"].clone(), fake.daemon().creation_time);
    // Like the engine, it carries on when the caller hangs up.
    let creation = tokio::spawn(async move {
        tokio::time::sleep(time).await;
        fake.daemon().containers.insert(id.clone(), Container { config, ..Default::default() });
        Ok(Json(json!({"Id": id, "Warnings": []})))
    });
    creation.await.unwrap()
}

async fn list(State(fake): State<Fake>, query: Parameters) -> Json<Value> {
    let filters: Value = query.get("filters").map_or(json!({}), |text| text.parse().unwrap());
    let label = filters["label"][0].as_str().and_then(|label| label.split_once('='));
    let daemon = fake.daemon();
    let listed = (daemon.containers.iter())
        .filter(|(_, found)| query["all"] == "true" || found.exit_code.is_none())
        .filter(|(_, found)| label.is_none_or(|(key, value)| found.config["Labels"][key] == value))
        .map(|(id, found)| {
            json!({
                "Id": id, "Names": [format!("/{id}")], "Labels": found.config["Labels"],
                "Created": found.created, "State": found.exit_code.map_or("running", |_| "exited"),
            })
        });
    Json(listed.collect())
}

async fn start(State(fake): State<Fake>, Path(id): Path<String>) -> StatusCode {
    if fake.daemon().exits_at_start && id.contains("-client-") {
        fake.print(&id, b"bad genesis");
        fake.exit(&id, 1);
    }
    StatusCode::NO_CONTENT
}

async fn inspect(State(fake): State<Fake>, Path(id): Path<String>) -> Reply {
    let code = fake.daemon().containers.get(&id).ok_or(refusal(StatusCode::NOT_FOUND))?.exit_code;
    let bridge = json!({"IPAddress": code.map_or("127.0.0.1", |_| "")});
    Ok(Json(json!({
        "State": {"OOMKilled": code == Some(137)},
        "NetworkSettings": {"Networks": {"bridge": bridge}},
    })))
}

async fn wait(State(fake): State<Fake>, Path(id): Path<String>) -> Reply {
    let code = fake.daemon().containers.get(&id).ok_or(refusal(StatusCode::NOT_FOUND))?.exit_code;
    Ok(Json(json!({"StatusCode": code})))
}

async fn exec(State(fake): State<Fake>, Json(config): Json<Value>) -> Json<Value> {
    fake.daemon().scripts_run.push(config["Cmd"].clone());
    Json(json!({"Id": "script"}))
}

async fn remove(State(fake): State<Fake>, Path(id): Path<String>, query: Parameters) -> Reply {
    if fake.daemon().refuses_removals
        || id.contains("stuck")
        || query["force"] != "true"
        || query["v"] != "true"
    {
        return Err(refusal(StatusCode::INTERNAL_SERVER_ERROR));
    }
    fake.daemon().containers.remove(&id).ok_or(refusal(StatusCode::NOT_FOUND))?;
    Ok(Json(Value::Null))
}

/// Keeps back the connections that Docker turns into raw streams, which axum cannot serve.
struct Front(TcpListener, Fake);

impl axum::serve::Listener for Front {
    type Io = TcpStream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (TcpStream, SocketAddr) {
        loop {
            let (stream, address) = self.0.accept().await.unwrap();
            let mut head = [0; 4096];
            let count = stream.peek(&mut head).await.unwrap_or(0);
            let head = String::from_utf8_lossy(&head[..count]);
            let (sender, mut output) = mpsc::unbounded_channel();
            let (fake, words) = (self.1.clone(), head.split(['/', '?', ' ']).skip(3).take(3));
            let id = match words.collect::<Vec<_>>()[..] {
                ["containers", id, "attach"] => {
                    fake.daemon().containers.get_mut(id).unwrap().output = Some(sender);
                    id.to_owned()
                }
                ["exec", id, "start"] => {
                    sender.send(fake.daemon().script_output.into()).unwrap();
                    id.to_owned()
                }
                _ => return (stream, address),
            };
            let (mut reader, mut writer) = stream.into_split();
            tokio::spawn(async move {
                let upgrade =
                    "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n";
                writer.write_all(upgrade.as_bytes()).await?;
                while let Some(bytes) = output.recv().await {
                    writer.write_all(&frame(&bytes)).await?;
                }
                writer.shutdown().await
            });
            tokio::spawn(async move {
                let mut all = String::new();
                reader.read_to_string(&mut all).await?;
                let input = all.split_once("\r\n\r\n").map(|(_, input)| input.into());
                fake.daemon().containers.entry(id).and_modify(|found| found.input = input);
                std::io::Result::Ok(())
            });
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

impl Fake {
    /// An engine that speaks API 1.41 and nothing newer.
    pub async fn start() -> (Fake, Engine) {
        let fake = Fake::default();
        let api = Router::new()
            .route("/images/{*path}", get(image))
            .route("/containers/create", post(create))
            .route("/containers/json", get(list))
            .route("/containers/{id}", delete(remove))
            .route("/containers/{id}/start", post(start))
            .route("/containers/{id}/json", get(inspect))
            .route("/containers/{id}/wait", post(wait))
            .route("/containers/{id}/exec", post(exec));
        let app = Router::new()
            .route("/version", get(async || Json(json!({"ApiVersion": "1.41"}))))
            .nest("/v1.41", api)
            .with_state(fake.clone());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = format!("tcp://{}", listener.local_addr().unwrap());
        fake.daemon().host = host.clone();
        tokio::spawn(axum::serve(Front(listener, fake.clone()), app).into_future());
        (fake, Engine::connect(Docker::connect_with_host(&host)).await.unwrap())
    }

    pub fn daemon(&self) -> MutexGuard<'_, Daemon> {
        self.0.lock().unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        self.daemon().containers.keys().cloned().collect()
    }

    /// The names of one kind: `client` or `network`.
    pub fn named(&self, kind: &str) -> Vec<String> {
        self.names().into_iter().filter(|name| name.contains(&format!("-{kind}-"))).collect()
    }

    pub fn print(&self, id: &str, bytes: &[u8]) {
        self.daemon().containers[id].output.as_ref().unwrap().send(bytes.into()).unwrap();
    }

    pub fn exit(&self, id: &str, code: i64) {
        let mut daemon = self.daemon();
        let container = daemon.containers.get_mut(id).unwrap();
        (container.exit_code, container.output) = (Some(code), None);
    }

    pub fn add(&self, name: &str, labels: Value, created: u64) {
        let container =
            Container { config: json!({"Labels": labels}), created, ..Default::default() };
        self.daemon().containers.insert(name.into(), container);
    }

    pub fn add_ours(&self, name: &str, owner: &Owner) {
        let labels = json!({RUN_LABEL: "run", OWNER_LABEL: json!(owner).to_string()});
        self.add(name, labels, 0);
    }

    pub fn add_hives(&self, kind: &str, name: &str, instance: &str, created: u64) {
        let instance =
            if instance.is_empty() { "".into() } else { format!("hive-{NO_PID}-{instance}") };
        let labels = json!({"hive.type": kind, "hive.instance": instance});
        self.add(&format!("hive-{kind}-{name}"), labels, created);
    }
}
