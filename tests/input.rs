//! Every kind of `--input`, against archives made here and a local stand-in for GitHub.

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{Response, header},
};
use flate2::{Compression, write::GzEncoder};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};
use tar::EntryType;
use tempfile::TempDir;
use wirex::{
    fixture::Format::{self, EngineX, GroupedRlp, PlainRlp},
    input::{Fixtures, GitHub, resolve_with},
};

const TOKEN: &str = "token-for-tests";
const INDEX: &str = ".meta/index.json";
const PLAIN: &str = "blockchain_tests/a/plain.json";
const ENGINE: &str = "blockchain_tests_engine_x/for_paris/engine.json";
const GROUP: &str = "blockchain_tests_engine_x/pre_alloc/0x01.json";
const PRE_MERGE: &str = "blockchain_tests_x/for_berlin/rlp.json";
const UNREAD: &str = "state_tests/blockchain_tests/state.json";
const RELEASE: [&str; 6] = [PLAIN, UNREAD, ENGINE, GROUP, PRE_MERGE, INDEX];
const DEFAULT: [&str; 4] = [INDEX, ENGINE, GROUP, PRE_MERGE];

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Names are written unchecked. Each file holds `content`.
fn tar(entries: &[(String, EntryType)], content: &str) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, kind) in entries {
        let content = if kind.is_file() { content } else { "" };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(*kind);
        header.set_link_name("../../..").unwrap();
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn regular(prefix: &str, names: &[&str]) -> Vec<(String, EntryType)> {
    names.iter().map(|name| (format!("{prefix}{name}"), EntryType::Regular)).collect()
}

fn archive(prefix: &str, names: &[&str]) -> Vec<u8> {
    gzip(&tar(&regular(prefix, names), "{}"))
}

fn release(content: &str) -> Vec<u8> {
    gzip(&tar(&regular("fixtures/", &RELEASE), content))
}

/// The files below `root`, sorted, but for the cache's own.
fn files(root: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(root).into_iter().flatten();
    let mut names: Vec<_> = entries
        .filter(|entry| !entry.file_type().is_dir())
        .filter(|entry| entry.file_name() != "wirex.json" && entry.file_name() != "lock")
        .map(|entry| entry.path().strip_prefix(root).unwrap().display().to_string())
        .collect();
    names.sort();
    names
}

fn content(fixtures: &Fixtures) -> String {
    fs::read_to_string(fixtures.root.join(ENGINE)).unwrap()
}

#[derive(Clone)]
enum Reply {
    Whole(Vec<u8>),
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

struct Server {
    url: String,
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
    async fn start() -> Server {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Arc::<Mutex<Routes>>::default();
        let app = Router::new().fallback(answer).with_state(routes.clone());
        tokio::spawn(async { axum::serve(listener, app).await });
        Server { url, routes }
    }

    fn serve(&self, path: &str, reply: Reply) -> String {
        self.routes.lock().unwrap().replies.insert(path.into(), reply);
        format!("{}{path}", self.url)
    }

    fn take_requests(&self) -> Vec<(String, String)> {
        std::mem::take(&mut self.routes.lock().unwrap().seen)
    }

    /// Serves an archive whose files hold the tag, and returns its element of a release list.
    fn publish(&self, tag: &str, asset: &str) -> Value {
        let path = format!("/o/r/releases/download/{}/{asset}", tag.replace('@', "%40"));
        let url = self.serve(&path, Reply::Whole(release(tag)));
        json!({
            "tag_name": tag, "draft": false, "published_at": "2026-01-01T00:00:00Z",
            "assets": [{"name": asset, "browser_download_url": url}],
        })
    }
}

fn list(releases: &[Value]) -> Reply {
    Reply::Whole(json!(releases).to_string().into())
}

const SPECS: &str = "/repos/ethereum/execution-specs/releases";
const SPEC_TESTS: &str = "/repos/ethereum/execution-spec-tests/releases";

struct World {
    folder: TempDir,
    github: Server,
}

impl World {
    async fn new() -> World {
        World { folder: tempfile::tempdir().unwrap(), github: Server::start().await }
    }

    fn cache(&self) -> PathBuf {
        self.folder.path().join("cache")
    }

    fn file(&self, name: &str, bytes: &[u8]) -> String {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path.display().to_string()
    }

    async fn resolve(&self, input: &str, formats: &[Format]) -> anyhow::Result<Fixtures> {
        let github = GitHub { api: self.github.url.clone(), token: Some(TOKEN.into()) };
        resolve_with(&github, input, Some(&self.cache()), formats).await
    }

    async fn get(&self, input: &str) -> Fixtures {
        self.resolve(input, &[]).await.unwrap()
    }

    async fn refuses(&self, input: &str, expected: &str) -> String {
        let error = format!("{:#}", self.resolve(input, &[]).await.unwrap_err());
        assert!(error.contains(expected), "{error:?} lacks {expected:?}");
        error
    }

    async fn cache_becomes(&self, wanted: impl Fn(Vec<String>) -> bool) {
        let wait = async {
            while !wanted(files(&self.cache())) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), wait).await.unwrap();
    }

    fn age_latest(&self) {
        let note = fs::File::open(self.cache().join("wirex-v1/releases/tests@latest.json"));
        note.unwrap().set_modified(SystemTime::now() - Duration::from_secs(5 * 3600)).unwrap();
    }
}

#[tokio::test]
async fn a_folder_is_used_as_it_is() {
    let world = World::new().await;
    world.file("tests@v1.0.0/a.json", b"{}");
    let folder = world.folder.path().join("tests@v1.0.0");
    let fixtures = world.get(folder.to_str().unwrap()).await;
    assert_eq!((&fixtures.root, fixtures.release, fixtures.url), (&folder, None, None));
    assert_eq!(files(world.folder.path()), ["tests@v1.0.0/a.json"]);

    fs::remove_file(folder.join("a.json")).unwrap();
    world.refuses(folder.to_str().unwrap(), "holds no fixtures").await;
    world.refuses("no/such@v1.0.0", "there is no file or folder").await;
    world.refuses("/dev/null", "neither a folder nor a regular file").await;
    world.refuses(&world.github.url.replace("http", "ftp"), "not ftp").await;
    assert_eq!(world.github.take_requests(), []);
}

#[tokio::test]
async fn the_bundled_fixtures_are_the_repositorys() {
    let world = World::new().await;
    let filled = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/filled");
    let fixtures = world.get("bundled").await;
    assert_eq!(files(&fixtures.root), files(&filled));
    for name in files(&filled) {
        let [written, source] = [&fixtures.root, &filled].map(|root| fs::read(root.join(&name)));
        assert!(written.unwrap() == source.unwrap(), "{name}");
    }
    assert_eq!(world.resolve("bundled", &[PlainRlp]).await.unwrap(), fixtures);
}

#[tokio::test]
async fn only_the_formats_that_run_are_unpacked() {
    let world = World::new().await;
    let input = world.file("a.tar.gz", &release("{}"));
    let unpacked = async |formats| files(&world.resolve(&input, formats).await.unwrap().root);
    assert_eq!(unpacked(&[GroupedRlp]).await, [INDEX, GROUP, PRE_MERGE]);
    assert_eq!(unpacked(&[PlainRlp]).await, [INDEX, PLAIN]);
    assert_eq!(unpacked(&[]).await, DEFAULT);
    assert_eq!(unpacked(&[EngineX]).await, DEFAULT, "an entry with more answers too");
    assert_eq!(unpacked(&[EngineX, PlainRlp]).await, [INDEX, PLAIN, ENGINE, GROUP]);
}

#[tokio::test]
async fn the_plain_format_is_the_default_without_a_grouped_one() {
    let world = World::new().await;
    let packed = archive("fixtures/", &[PLAIN, UNREAD, INDEX]);
    let url = world.github.serve("/old.tar.gz", Reply::Whole(packed.clone()));
    for input in [world.file("old.tar.gz", &packed), url] {
        for _cold_then_cached in 0..2 {
            let error = world.resolve(&input, &[EngineX]).await.unwrap_err();
            assert!(format!("{error:#}").ends_with("only blockchain_test"), "{error:#}");
            assert_eq!(files(&world.get(&input).await.root), [INDEX, PLAIN]);
        }
    }
    assert_eq!(world.github.take_requests().len(), 2, "one download for each cold attempt");
}

#[tokio::test]
async fn archives_unpack_as_people_make_them() {
    let world = World::new().await;
    let whole = tar(&regular("", &RELEASE), "{}");
    let mut from_macos = regular("f/", &RELEASE);
    from_macos.extend(regular("", &["f/blockchain_tests_x/._a.json", "f/blockchain_tests_x/.DS"]));
    from_macos.extend(regular("__MACOSX/f/", &[ENGINE]));
    from_macos.push(("f/state_tests/link".into(), EntryType::Symlink));
    for (name, packed) in [
        ("bare.tgz", archive("", &RELEASE)),
        ("DOT.TAR.GZ", archive("./", &RELEASE)),
        ("deep", archive("./build/out/", &RELEASE)),
        ("members.tgz", [gzip(&whole[..700]), gzip(&whole[700..])].concat()),
        ("padded.tgz", [gzip(&tar(&from_macos, "{}")), vec![0; 9000]].concat()),
    ] {
        assert_eq!(files(&world.get(&world.file(name, &packed)).await.root), DEFAULT, "{name}");
    }
    let loose = world.file("loose.tgz", &archive("mine/", &["a/x.json", "b/y.JSON", "notes.txt"]));
    assert_eq!(files(&world.get(&loose).await.root), ["a/x.json", "b/y.JSON"]);
    let indexed = world.file("indexed.tgz", &archive("mine/", &["a/x.json", INDEX]));
    assert_eq!(files(&world.get(&indexed).await.root), [INDEX, "a/x.json"]);
}

#[tokio::test]
async fn a_changed_archive_is_unpacked_again() {
    let world = World::new().await;
    for text in ["one", "two"] {
        let input = world.file("a.tar.gz", &release(text));
        fs::File::open(&input).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_eq!(content(&world.get(&input).await), text);
    }
}

#[tokio::test]
async fn a_bad_archive_leaves_nothing() {
    let world = World::new().await;
    let good = release("a mark");
    let mut flipped = good.clone();
    flipped[good.windows(6).position(|bytes| bytes == b"a mark").unwrap()] ^= 1;
    let with = |name: &str, kind| {
        gzip(&tar(&[regular("", &RELEASE), vec![(name.to_owned(), kind)]].concat(), "{}"))
    };
    let absolute = format!("{}/blockchain_tests_x/a.json", world.folder.path().display());
    for (packed, expected) in [
        (good[..good.len() / 2].to_vec(), "cut short"),
        (good[..good.len() - 1].to_vec(), "cut short"),
        (gzip(&tar(&regular("", &[ENGINE]), "a mark")[..515]), "cut short"),
        (flipped, "damaged"),
        (Vec::new(), "not a gzip archive"),
        (b"<html>".to_vec(), "not a gzip archive"),
        (gzip(&[0x1b; 2000]), "cannot read it as a tar archive"),
        (archive("", &[UNREAD, INDEX]), "no fixtures of a format that WireX runs"),
        (with(&format!("other/{ENGINE}"), EntryType::Regular), "two sets of fixtures"),
        (with("blockchain_tests_x/../../../../a.json", EntryType::Regular), "outside its folder"),
        (with(&absolute, EntryType::Regular), "outside its folder"),
        (with("blockchain_tests_x/up", EntryType::Symlink), "is a link"),
        (with("blockchain_tests_x/a.json", EntryType::Link), "is a link"),
        (with("blockchain_tests_x/a.json", EntryType::Char), "special file"),
    ] {
        let error = world.refuses(&world.file("bad.tgz", &packed), expected).await;
        assert!(!error.contains('\x1b'));
        assert_eq!(files(world.folder.path()), ["bad.tgz"], "{expected}");
    }
}

#[tokio::test]
async fn a_url_is_downloaded_once_and_its_secrets_go_no_further() {
    let (world, store) = (World::new().await, Server::start().await);
    let target = store.serve("/blob", Reply::Whole(release("first")));
    let url = world.github.serve("/a/fixtures.tar.gz", Reply::Redirect(target));
    let secret = |url: &str| format!("{}?signature=secret", url.replace("://", "://me:secret@"));
    let fixtures = world.get(&secret(&url)).await;
    assert_eq!((content(&fixtures), &fixtures.url), ("first".into(), &Some(url.clone())));
    assert_eq!(world.get(&secret(&url)).await, fixtures);
    assert_eq!(world.github.take_requests()[0].1, "Basic bWU6c2VjcmV0");
    assert_eq!(store.take_requests(), [("/blob".into(), "".into())]);

    let namesake = world.github.serve("/b/fixtures.tar.gz", Reply::Whole(release("second")));
    assert_eq!(content(&world.get(&namesake).await), "second");
    let circle = world.github.serve("/circle", Reply::Redirect("/circle?signature=secret".into()));
    for (url, expected) in [(format!("{}/gone", store.url), "404"), (circle, "redirect")] {
        assert!(!world.refuses(&secret(&url), expected).await.contains("secret"));
    }
}

#[tokio::test]
async fn a_cut_download_is_an_error_and_is_tried_again() {
    let world = World::new().await;
    // What arrives is a whole archive, so only the transport shows the cut.
    let url = world.github.serve("/a.tgz", Reply::Cut([release("{}"), vec![0; 9]].concat()));
    world.refuses(&url, "the download was cut short").await;
    assert_eq!(files(&world.cache()), [""; 0]);
    world.github.serve("/a.tgz", Reply::Whole(release("{}")));
    assert_eq!(files(&world.get(&url).await.root), DEFAULT);
}

#[tokio::test]
async fn an_interrupted_download_leaves_nothing() {
    let world = World::new().await;
    let url = world.github.serve("/a.tgz", Reply::Stall(release(&" ".repeat(1 << 20))));
    tokio::select! {
        result = world.resolve(&url, &[]) => panic!("it ended: {result:?}"),
        () = world.cache_becomes(|files| !files.is_empty()) => {}
    }
    world.cache_becomes(|files| files.is_empty()).await;
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_is_given_up() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/a.tgz", silent.local_addr().unwrap());
    let began = tokio::time::Instant::now();
    World::new().await.refuses(&url, "cannot download").await;
    assert!(began.elapsed() < Duration::from_secs(120));
}

#[tokio::test]
async fn runs_at_once_share_one_download_whatever_a_killed_one_left() {
    let world = World::new().await;
    let url = world.github.serve("/a.tgz", Reply::Whole(release("{}")));
    let root = world.get(&url).await.root;
    fs::write(root.join("debris.json"), "").unwrap();
    fs::create_dir(root.with_file_name("partial")).unwrap();
    fs::rename(&root, root.with_file_name("partial").join("tree")).unwrap();
    world.github.take_requests();

    let (one, other) = tokio::join!(world.get(&url), world.get(&url));
    assert_eq!(one, other);
    assert_eq!(files(&one.root), DEFAULT);
    assert_eq!(files(&world.cache()).len(), DEFAULT.len());
    assert_eq!(world.github.take_requests().len(), 1);
}

#[tokio::test]
async fn release_names_resolve_across_pages_and_repositories() {
    let world = World::new().await;
    let github = &world.github;
    let main = |tag| github.publish(tag, "fixtures.tar.gz");
    let mut draft = main("tests@v30.0.0");
    (draft["draft"], draft["published_at"]) = (json!(true), Value::Null);
    let first = [draft, github.publish("tests@v29.0.0", "other.tar.gz"), main("tests@v21.9.0")];
    let second = [
        main("tests@v21.10.0"),
        main("tests@v21.10.0-rc1"),
        main("tests@v21.0.2"),
        main("v99.0.0"),
        github.publish("tests-bal@v2.0.0", "fixtures_bal.tar.gz"),
    ];
    github.serve(SPECS, Reply::Page(json!(first), github.serve("/page2", list(&second))));
    let legacy = [
        github.publish("v5.4.0", "fixtures_stable.tar.gz"),
        github.publish("v5.3.0", "fixtures_develop.tar.gz"),
        github.publish("bal@v1.0.0", "fixtures_bal.tar.gz"),
    ];
    github.serve(SPEC_TESTS, Reply::Redirect(github.serve("/moved", list(&legacy))));
    for (input, tag) in [
        ("latest", "tests@v21.10.0"),
        ("v21.0.2", "tests@v21.0.2"),
        ("tests@v21.9.0", "tests@v21.9.0"),
        ("bal@latest", "tests-bal@v2.0.0"),
        ("tests-bal@v1.0.0", "bal@v1.0.0"),
        ("stable@v5.4.0", "v5.4.0"),
        ("develop@", "v5.3.0"),
    ] {
        let fixtures = world.get(input).await;
        assert_eq!((fixtures.release.as_deref(), &*content(&fixtures)), (Some(tag), tag));
        let by_url = world.get(fixtures.url.as_ref().unwrap()).await;
        assert_eq!(by_url.release, fixtures.release);
        assert_eq!(world.get(fixtures.root.to_str().unwrap()).await, fixtures);
    }
    world.refuses("tests@v30.0.0", "no such release with the file fixtures.tar.gz").await;
}

#[tokio::test]
async fn the_cache_outlasts_a_refusing_github() {
    let world = World::new().await;
    let github = &world.github;
    let old = github.publish("tests@v1.0.0", "fixtures.tar.gz");
    github.serve(SPECS, list(std::slice::from_ref(&old)));
    let fixtures = world.get("latest").await;

    github.serve(SPECS, Reply::Status(403));
    github.take_requests();
    assert_eq!(world.get("tests@v1.0.0").await, fixtures);
    assert_eq!(world.get("latest").await, fixtures);
    assert_eq!(github.take_requests(), []);

    world.age_latest();
    assert_eq!(world.get("latest").await, fixtures);
    assert!(!world.refuses("tests@v2.0.0", "403 Forbidden: the token's").await.contains(TOKEN));
    assert_eq!(files(&fixtures.root), DEFAULT);

    github.serve(SPECS, list(&[old, github.publish("tests@v2.0.0", "fixtures.tar.gz")]));
    assert_eq!(content(&world.get("latest").await), "tests@v2.0.0");
}

#[tokio::test]
async fn a_list_that_cannot_be_read_stops_latest_but_not_a_version() {
    let world = World::new().await;
    let github = &world.github;
    github.serve(SPEC_TESTS, list(&[github.publish("tests@v1.0.0", "fixtures.tar.gz")]));
    for (reply, expected) in [
        (Reply::Status(401), "refused the token"),
        (Reply::Whole(b"<html>".into()), "not a list of releases"),
        (Reply::Whole(vec![b' '; 33 << 20]), "over the limit of 32 MiB"),
    ] {
        github.serve(SPECS, reply);
        world.refuses("latest", expected).await;
    }
    assert_eq!(content(&world.get("v1.0.0").await), "tests@v1.0.0");

    github.serve(SPECS, Reply::Page(json!([]), SPECS.into()));
    assert_eq!(content(&world.get("latest").await), "tests@v1.0.0", "endless pages end");
}

#[tokio::test]
async fn the_token_goes_to_the_api_alone() {
    let (world, other) = (World::new().await, Server::start().await);
    let github = &world.github;
    let second = other.serve("/second", list(&[github.publish("tests@v1.0.0", "fixtures.tar.gz")]));
    github.serve(SPECS, Reply::Redirect(other.serve("/first", Reply::Redirect(second))));
    github.serve(SPEC_TESTS, Reply::Page(json!([]), other.serve("/page", list(&[]))));
    world.get("latest").await;
    let elsewhere = other.take_requests();
    assert_eq!(elsewhere.len(), 3);
    assert!(elsewhere.iter().all(|(_, secrets)| secrets.is_empty()), "{elsewhere:?}");
    for (path, secrets) in github.take_requests() {
        let expected =
            if path.starts_with("/repos/") { format!("Bearer {TOKEN}") } else { "".into() };
        assert_eq!(secrets, expected, "{path}");
    }
}

#[tokio::test]
async fn wirex_cache_reads_the_environment_and_prints_a_lasting_folder() {
    let world = World::new().await;
    let github = &world.github;
    github.serve(SPECS, list(&[github.publish("tests@v1.0.0", "fixtures.tar.gz")]));
    let cache = async |input: &str, home: &Path| {
        let mut wirex = tokio::process::Command::new(env!("CARGO_BIN_EXE_wirex"));
        wirex.env_clear().env("HOME", home).env("TMPDIR", world.folder.path());
        wirex.envs([("GITHUB_API_URL", &*github.url), ("GITHUB_TOKEN", ""), ("GH_TOKEN", TOKEN)]);
        wirex.args(["cache", "--input", input]).output().await.unwrap()
    };
    let printed = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();

    let output = cache("latest", &world.cache()).await;
    assert_eq!(files(Path::new(&printed(&output.stdout))), DEFAULT, "{output:?}");
    assert!(!printed(&output.stderr).contains(TOKEN));
    assert_eq!(github.take_requests()[0].1, format!("Bearer {TOKEN}"));

    // Nobody can write below a file, not even root.
    let unwritable = PathBuf::from(world.file("home", b""));
    let output = cache("bundled", &unwritable).await;
    assert!(Path::new(&printed(&output.stdout)).join(INDEX).is_file(), "{output:?}");
    let output = cache("latest", &unwritable).await;
    assert!(printed(&output.stderr).contains("--cache-folder"), "{output:?}");
    assert_eq!(output.status.code(), Some(4));
}
