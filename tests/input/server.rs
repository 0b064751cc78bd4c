//! A stand-in for GitHub and for a server of files.

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{Response, header},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};

use crate::archives::release;

pub const TOKEN: &str = "token-for-tests";

#[derive(Clone)]
pub enum Reply {
    Whole(Vec<u8>),
    /// With this `ETag` or `Last-Modified`, and 304 for a request that names the same.
    Stamped(header::HeaderName, &'static str, Vec<u8>),
    Page(Value, String),
    Redirect(String),
    Status(u16),
    /// All but the last bytes, then a broken connection.
    Cut(Vec<u8>),
    /// All but the last bytes, then silence.
    Stall(Vec<u8>),
}

#[derive(Default)]
struct Routes {
    replies: HashMap<String, Reply>,
    /// The path of each request, and its `Authorization` and `Referer` headers.
    seen: Vec<(String, String)>,
}

pub struct Server {
    pub url: String,
    routes: Arc<Mutex<Routes>>,
}

async fn answer(State(routes): State<Arc<Mutex<Routes>>>, request: Request) -> Response<Body> {
    let mut routes = routes.lock().unwrap();
    let path = request.uri().path().to_owned();
    let secrets = [header::AUTHORIZATION, header::REFERER].map(|name| request.headers().get(name));
    let secrets = secrets.iter().flatten().map(|value| value.to_str().unwrap()).collect();
    routes.seen.push((path.clone(), secrets));
    let start = |bytes: Vec<u8>| stream::iter([io::Result::Ok(bytes[..bytes.len() - 9].to_vec())]);
    let cut = stream::once(async {
        tokio::time::sleep(Duration::from_millis(50)).await;
        Err(io::Error::other("cut"))
    });
    let response = Response::builder();
    match routes.replies.get(&path).cloned().unwrap_or(Reply::Status(404)) {
        Reply::Whole(bytes) => response.body(bytes.into()),
        Reply::Stamped(_, stamp, _) if request.headers().values().any(|it| it == stamp) => {
            response.status(304).body("".into())
        }
        Reply::Stamped(name, stamp, bytes) => response.header(name, stamp).body(bytes.into()),
        Reply::Page(list, next) => response
            .header(header::LINK, format!(r#"</first>; rel="first", <{next}>; rel="next""#))
            .body(list.to_string().into()),
        Reply::Redirect(to) => response.status(302).header(header::LOCATION, to).body("".into()),
        Reply::Status(status) => response.status(status).body(TOKEN.into()),
        Reply::Cut(bytes) => response.body(Body::from_stream(start(bytes).chain(cut))),
        Reply::Stall(bytes) => {
            response.body(Body::from_stream(start(bytes).chain(stream::pending())))
        }
    }
    .unwrap()
}

impl Server {
    pub async fn start() -> Server {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Arc::<Mutex<Routes>>::default();
        let app = Router::new().fallback(answer).with_state(routes.clone());
        tokio::spawn(async { axum::serve(listener, app).await });
        Server { url, routes }
    }

    pub fn serve(&self, path: &str, reply: Reply) -> String {
        self.routes.lock().unwrap().replies.insert(path.into(), reply);
        format!("{}{path}", self.url)
    }

    pub fn take_requests(&self) -> Vec<(String, String)> {
        std::mem::take(&mut self.routes.lock().unwrap().seen)
    }

    /// Serves an archive whose files hold the tag, and returns its element of a release list.
    pub fn publish(&self, tag: &str, asset: &str) -> Value {
        let path = format!("/o/r/releases/download/{}/{asset}", tag.replace('@', "%40"));
        let url = self.serve(&path, Reply::Whole(release(tag)));
        json!({
            "tag_name": tag, "draft": false, "published_at": "2026-01-01T00:00:00Z",
            "assets": [{"name": asset, "browser_download_url": url}],
        })
    }
}

pub fn list(releases: &[Value]) -> Reply {
    Reply::Whole(json!(releases).to_string().into())
}
