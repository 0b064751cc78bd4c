//! Every kind of `--input`, against archives made here and a local stand-in for GitHub.

mod archives;
mod renewal;
mod server;

use archives::*;
use axum::http::header;
use serde_json::{Value, json};
use server::{Reply, Server, TOKEN, list};
use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};
use tar::EntryType;
use tempfile::TempDir;
use wirex::corpus::{
    fixture::Format::{self, EngineX, GroupedRlp, PlainRlp},
    input::{Fixtures, GitHub, resolve_with},
};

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
async fn scenarios_point_to_fill() {
    let world = World::new().await;
    let file = world.file("mine/a.YML", b"title: a");
    world.refuses(&file, "with `wirex fill ").await;
    world.refuses(file.trim_end_matches("/a.YML"), "with `wirex fill ").await;
}

#[tokio::test]
async fn a_mistyped_url_keeps_its_secrets() {
    let world = World::new().await;
    let long = format!("https:/me:secret@{}", "a".repeat(300));
    for input in [
        "https:/me:secret@127.0.0.1/a.tgz",
        "https//secret@127.0.0.1/a.tgz",
        "htps://me:secret@127.0.0.1/a.tgz",
        "me:sec@secret@127.0.0.1/a.tgz",
        "secret:@127.0.0.1/a.tgz?from=http://b",
        "127.0.0.1/a.tgz?signature=secret",
        "127.0.0.1/a.tgz?user=a@b&signature=secret",
        &long,
    ] {
        let error = world.refuses(input, "").await;
        assert!(!error.contains("secret"), "{error}");
    }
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
    let mixed = [ENGINE, "extra/mine.json", "pre_alloc/0x01.json"];
    assert_eq!(
        files(&world.get(&world.file("mixed.tgz", &archive("f/", &mixed))).await.root),
        mixed
    );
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
        (b"PK\x03\x04".to_vec(), "zip one; unpack it with `unzip`"),
        (b"\xfd7zXZ\0".to_vec(), "xz one; unpack it with `tar -xf`"),
        (tar(&regular("", &RELEASE), "{}"), "plain tar one; unpack it with `tar -xf`"),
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
async fn a_url_whose_file_has_changed_is_downloaded_again() {
    for name in [header::ETAG, header::LAST_MODIFIED] {
        let world = World::new().await;
        let publish = |path, stamp, text| {
            world.github.serve(path, Reply::Stamped(name.clone(), stamp, release(text)))
        };
        let url = publish("/nightly.tgz", "monday", "first");
        let first = world.get(&url).await;
        publish("/nightly.tgz", "monday", "never sent");
        assert_eq!(world.get(&url).await, first);
        publish("/nightly.tgz", "tuesday", "second");
        assert_eq!([content(&world.get(&url).await), content(&first)], ["second", "first"]);
        world.github.serve("/nightly.tgz", Reply::Status(503));
        assert_eq!(content(&world.get(&url).await), "second");

        let moving = publish("/o/r/releases/download/nightly/a.tgz", "monday", "first");
        world.get(&moving).await;
        publish("/o/r/releases/download/nightly/a.tgz", "tuesday", "second");
        assert_eq!(content(&world.get(&moving).await), "second");

        let pinned = publish("/o/r/releases/download/v1.0.0/a.tgz", "monday", "pinned");
        world.get(&pinned).await;
        world.github.take_requests();
        world.get(&pinned).await;
        assert_eq!(world.github.take_requests(), []);
    }
}

#[tokio::test]
async fn a_cache_of_version_1_answers() {
    let world = World::new().await;
    let entry = "cache/wirex-v1/releases/tests@v1.0.0/blockchain_test_engine_x";
    let manifest = r#"{"origin": {"release": "tests@v1.0.0", "url": "https://example.org/a"},
        "contents": {"offered": ["blockchain_test_engine_x"], "unpacked": ["blockchain_test_engine_x"]}}"#;
    world.file(&format!("{entry}/.meta/wirex.json"), manifest.as_bytes());
    assert_eq!(world.get("v1.0.0").await.root, world.folder.path().join(entry));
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
        (Reply::Page(json!([]), SPECS.into()), "an empty page"),
        (Reply::Whole(vec![b' '; 33 << 20]), "over the limit of 32 MiB"),
    ] {
        github.serve(SPECS, reply);
        world.refuses("latest", expected).await;
    }
    assert_eq!(content(&world.get("v1.0.0").await), "tests@v1.0.0");

    github.serve(SPECS, Reply::Page(json!([{"tag_name": "other"}]), SPECS.into()));
    assert_eq!(content(&world.get("latest").await), "tests@v1.0.0", "endless pages end");
}

#[tokio::test]
async fn the_token_goes_to_the_api_alone() {
    let (world, other) = (World::new().await, Server::start().await);
    let github = &world.github;
    let second = other.serve("/second", list(&[github.publish("tests@v1.0.0", "fixtures.tar.gz")]));
    github.serve(SPECS, Reply::Redirect(other.serve("/first", Reply::Redirect(second))));
    github.serve(
        SPEC_TESTS,
        Reply::Page(json!([{"tag_name": "other"}]), other.serve("/page", list(&[]))),
    );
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
