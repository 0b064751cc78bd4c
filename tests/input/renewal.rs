//! Cache entries that have lost files, or that an earlier WireX made.

use super::*;

/// A release whose index names one fixture file and its group.
fn indexed_release() -> Vec<u8> {
    let entry = json!({"id": "a", "json_path": ENGINE, "format": EngineX, "pre_hash": "0x01"});
    release(&json!({"test_cases": [entry]}).to_string())
}

/// Leaves the manifest as WireX 0.2.0 wrote it.
fn make_old(root: &Path) {
    let file = root.join(".meta/wirex.json");
    let mut manifest: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    manifest.as_object_mut().unwrap().remove("files").unwrap();
    fs::write(file, manifest.to_string()).unwrap();
}

const PINNED: &str = "/o/r/releases/download/v1.0.0/a.tgz";

#[tokio::test]
async fn an_entry_that_has_lost_something_is_made_again() {
    let world = World::new().await;
    let url = world.github.serve(PINNED, Reply::Whole(indexed_release()));
    for input in [world.file("a.tgz", &indexed_release()), url] {
        for (lost, is_old) in
            [ENGINE, GROUP, INDEX].into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let root = world.get(&input).await.root;
            if is_old {
                make_old(&root);
            }
            fs::remove_file(root.join(lost)).unwrap();
            assert_eq!(files(&world.get(&input).await.root), DEFAULT, "{lost}, {is_old}");
        }
        fs::write(world.get(&input).await.root.join(ENGINE), "{").unwrap();
        assert_ne!(content(&world.get(&input).await), "{");
    }
}

#[tokio::test]
async fn an_old_entry_answers_without_a_server_unless_it_is_damaged() {
    let world = World::new().await;
    let url = world.github.serve(PINNED, Reply::Whole(indexed_release()));
    let fixtures = world.get(&url).await;
    make_old(&fixtures.root);
    world.github.serve(PINNED, Reply::Status(503));
    world.github.take_requests();
    assert_eq!(world.get(&url).await, fixtures);
    assert_eq!(world.github.take_requests(), []);
    fs::remove_file(fixtures.root.join(GROUP)).unwrap();
    world.refuses(&url, "503").await;
}

#[tokio::test]
async fn an_old_entry_of_a_url_that_may_have_changed_is_renewed_when_the_server_answers() {
    let world = World::new().await;
    let path = "/o/r/releases/download/nightly/a.tgz";
    let url = world.github.serve(path, Reply::Whole(indexed_release()));
    let old = world.get(&url).await;
    make_old(&old.root);
    world.github.serve(path, Reply::Status(503));
    assert_eq!(world.get(&url).await, old);
    world.github.serve(path, Reply::Whole(release("new")));
    assert_eq!(content(&world.get(&url).await), "new");
}

#[tokio::test]
async fn an_old_entry_does_not_deny_a_format_that_it_never_looked_for() {
    let world = World::new().await;
    let plain_engine = "blockchain_tests_engine/a.json";
    let input = world.file("a.tgz", &archive("f/", &[ENGINE, plain_engine]));
    let root = world.get(&input).await.root;
    let contents = json!({"offered": [EngineX], "unpacked": [EngineX]});
    let manifest = json!({"origin": {}, "contents": contents});
    fs::write(root.join(".meta/wirex.json"), manifest.to_string()).unwrap();
    let fixtures = world.resolve(&input, &[Format::PlainEngine]).await.unwrap();
    assert_eq!(files(&fixtures.root), [plain_engine]);
}
