//! `--client-image` and `wirex clean`, against a stand-in for the Docker engine's API.

mod fake;
#[path = "../support/mod.rs"]
mod support;

use bollard::Docker;
use fake::{Container, Fake, IMAGE, IMAGE_ID, NO_PID};
use serde_json::json;
use std::{sync::Arc, time::Duration};
use support::{Ran, Sandbox, TRANSFERS, only};
use wirex::client::{
    launch::{
        Launcher, MAX_LOG_BYTES,
        docker::{Engine, ImageLauncher, OWNER_LABEL, RUN_LABEL, clean_on, owner::Owner},
    },
    setup::Setup,
};
use wirex::corpus::fixture::genesis::Genesis;
use wirex::eth::{fork::Fork, header::Header};

fn setup() -> Setup {
    let genesis = Genesis::new(
        "Cancun".parse().unwrap(),
        Header::genesis(Fork::Cancun, Default::default()),
        Default::default(),
    );
    Setup { genesis: Arc::new(genesis), sync_loop_interval_ms: 0 }
}

async fn fake_and_launcher() -> (Fake, ImageLauncher) {
    let (fake, engine) = Fake::start().await;
    (fake, ImageLauncher::new(engine, IMAGE).await.unwrap())
}

async fn until(condition: impl AsyncFn() -> bool) {
    let wait = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), wait).await.unwrap();
}

async fn clean(engine: &Engine, force: bool) -> String {
    let mut out = Vec::new();
    clean_on(engine, force, &mut out).await.unwrap();
    String::from_utf8(out).unwrap()
}

#[tokio::test]
async fn the_client_is_named_after_its_image() {
    let (_, engine) = Fake::start().await;
    for image in [IMAGE, "0123"] {
        let launcher = ImageLauncher::new(engine.clone(), image).await.unwrap();
        let client = launcher.clients().remove(0);
        assert_eq!((&*client.name, &*client.build), ("go-ethereum", IMAGE_ID));
        assert_eq!(launcher.renamed(|_| "mine".into()).clients()[0].name, "mine");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_commands_use_the_engine_of_docker_host() {
    let ((fake, _), sandbox) = (Fake::start().await, Sandbox::new());
    fake.daemon().exits_at_start = true;
    let host = fake.daemon().host.clone();
    let run = |line: &str| Ran::of(sandbox.line(line).env("DOCKER_HOST", &host));
    run(&format!("--input bundled --client-image {IMAGE} {}", only(&[TRANSFERS])))
        .exits(1)
        .says(&format!("ERROR {} - client did not start", TRANSFERS.name()))
        .says("bad genesis")
        .says(&format!("run --client-image {IMAGE}"));
    assert_eq!(fake.names(), [""; 0]);
    fake.add_hives("client", "left", "1", 0);
    run("clean --force").exits(0);
    assert_eq!(fake.names(), [""; 0]);
}

#[tokio::test]
async fn a_missing_image_or_engine_is_explained() {
    let (_, engine) = Fake::start().await;
    let error = ImageLauncher::new(engine, "nothing").await.err().unwrap();
    assert!(error.to_string().starts_with("Docker has no image nothing"), "{error}");
    let folder = tempfile::tempdir().unwrap();
    let host = format!("unix://{}/docker.sock", folder.path().display());
    let error = Engine::connect(Docker::connect_with_host(&host)).await.err().unwrap();
    assert!(error.to_string().starts_with("cannot reach Docker"), "{error}");
}

#[tokio::test]
async fn a_client_starts_as_under_hive_and_stops() {
    let (fake, launcher) = fake_and_launcher().await;
    let instance = launcher.start("go-ethereum", &setup()).await.unwrap();
    assert_eq!(instance.address().ip.to_string(), "127.0.0.1");
    let client = &fake.named("client")[0];
    until(async || fake.daemon().containers[client].input.is_some()).await;
    {
        let daemon = fake.daemon();
        let Container { config, input, .. } = &daemon.containers[client];
        assert_eq!(config["Image"], IMAGE_ID);
        for variable in ["HIVE_LOGLEVEL=3", "HIVE_CANCUN_TIMESTAMP=0"] {
            assert!(config["Env"].as_array().unwrap().contains(&json!(variable)), "{variable}");
        }
        let command = config["Entrypoint"].as_array().unwrap();
        assert!(command.ends_with(&[json!("/wrapper.sh"), json!("a b")]), "{command:?}");
        assert_eq!(*input, setup().hive_genesis().ok());
    }

    fake.daemon().script_output = "null\n";
    assert!(instance.enode().await.unwrap_err().to_string().contains(r#"printed "null""#));
    fake.daemon().script_output = "enode://ab@127.0.0.1:30303\n";
    assert_eq!(instance.enode().await.unwrap(), "enode://ab@127.0.0.1:30303");
    assert_eq!(fake.daemon().scripts_run[0], json!(["/hive-bin/enode.sh"]));

    instance.stop().await.unwrap();
    assert_eq!(fake.named("client"), [""; 0]);
}

#[tokio::test]
async fn the_log_is_bounded_and_whole_when_the_exit_is_seen() {
    let (fake, launcher) = fake_and_launcher().await;
    let instance = launcher.start("go-ethereum", &setup()).await.unwrap();
    let id = &fake.named("client")[0];
    fake.print(id, b"booting");
    fake.print(id, &vec![b'.'; 2 * MAX_LOG_BYTES]);
    fake.print(id, b"booted");
    until(async || instance.log().await.unwrap().ends_with(b"booted")).await;
    let log = instance.log().await.unwrap();
    assert!(log.starts_with(b"booting") && log.len() < MAX_LOG_BYTES + 100);
    assert!(tokio::time::timeout(Duration::from_millis(50), instance.exited()).await.is_err());

    instance.reset_log();
    fake.print(id, b"last words");
    fake.exit(id, 137);
    assert_eq!(instance.exited().await, "the container exited with status 137, out of memory");
    assert_eq!(instance.log().await.unwrap(), b"last words");
}

#[tokio::test]
async fn a_network_gets_a_new_client_only_when_the_last_is_gone() {
    let ((fake, launcher), setup) = (fake_and_launcher().await, setup());
    let start = async || {
        let before = fake.named("client");
        let instance = launcher.start("go-ethereum", &setup).await.unwrap();
        let name = fake.named("client").into_iter().find(|name| !before.contains(name)).unwrap();
        let mode = fake.daemon().containers[&name].config["HostConfig"]["NetworkMode"].clone();
        (instance, mode)
    };
    let (first, first_network) = start().await;
    assert_eq!(first_network, format!("container:{}", fake.named("network")[0]));
    let (second, second_network) = start().await;
    assert_ne!(second_network, first_network);

    first.stop().await.unwrap();
    let (third, third_network) = start().await;
    assert_eq!(third_network, first_network);

    fake.daemon().refuses_removals = true;
    second.stop().await.unwrap_err();
    drop(third);
    let (_fourth, fourth_network) = start().await;
    assert!(![first_network, second_network].contains(&fourth_network));
}

#[tokio::test]
async fn a_shutdown_removes_all_of_its_run_and_nothing_else() {
    let (fake, launcher) = fake_and_launcher().await;
    fake.add_ours("wirex-run-0", &Owner::this_process().unwrap());
    let setup = setup();
    let _held = launcher.start("go-ethereum", &setup).await.unwrap();
    fake.daemon().creation_time = Duration::from_millis(200);
    tokio::select! {
        _ = launcher.start("go-ethereum", &setup) => panic!("the start was to be dropped"),
        () = until(async || fake.daemon().creations_begun == 3) => {}
    }
    launcher.shutdown().await.unwrap();
    // A creation that was not waited for would show by now.
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert_eq!(fake.names(), ["wirex-run-0"]);
}

#[tokio::test]
async fn clean_removes_only_clients_of_runs_that_are_surely_dead() {
    let (fake, engine) = Fake::start().await;
    let launcher = ImageLauncher::new(engine.clone(), IMAGE).await.unwrap();
    let _live = launcher.start("go-ethereum", &setup()).await.unwrap();
    let me = Owner::this_process().unwrap();
    let gone = Owner { pid: NO_PID, ..me.clone() };
    let rebooted = Owner { boot: Some("earlier".into()), started: 1, ..me.clone() };
    fake.add_ours("wirex-run-clock-set", &Owner { started: me.started + 60, ..me.clone() });
    fake.add_ours("wirex-run-other-host", &Owner { host: "other".into(), ..gone.clone() });
    fake.add_ours("wirex-run-same-name", &rebooted);
    fake.add_ours("wirex-run-inside", &Owner { pid_namespace: Some("x".into()), ..gone.clone() });
    fake.add_ours("from-a-committed-image", &gone);
    fake.add("wirex-run-future", json!({RUN_LABEL: "run", OWNER_LABEL: "?"}), 0);
    fake.add("wirex-database", json!({}), 0);
    let kept = fake.names();

    fake.add_ours("wirex-run-gone", &gone);
    let after_boot = me.started_after_boot + 60;
    fake.add_ours(
        "wirex-run-pid-reused",
        &Owner { started: 1, started_after_boot: after_boot, ..me },
    );
    fake.add_ours("wirex-run-rebooted", &rebooted);
    fake.exit("wirex-run-rebooted", 255);

    let listed = clean(&engine, false).await;
    assert!(listed.contains("wirex-run-gone  left by a dead run\n"), "{listed}");
    assert!(listed.contains("wirex-run-other-host  kept: its run is on the host"), "{listed}");
    assert!(listed.contains("Found 3 leftover containers"), "{listed}");
    assert_eq!(fake.names().len(), kept.len() + 3);
    assert!(clean(&engine, true).await.ends_with("Removed 3 leftover containers.\n"));
    assert_eq!(fake.names(), kept);
    assert!(clean(&engine, true).await.ends_with("No leftover containers.\n"));
}

#[tokio::test]
async fn clean_tells_a_dead_hive_by_its_proxy() {
    let (fake, engine) = Fake::start().await;
    fake.add_hives("proxy", "live", "live", 10);
    fake.add_hives("client", "live", "live", 11);
    fake.add_hives("proxy", "dev", "", 20);
    fake.add_hives("client", "dev", "dev", 21);
    fake.add_hives("proxy", "dead", "dead", 30);
    fake.exit("hive-proxy-dead", 0);
    fake.add_hives("simulator", "dead", "dead", 31);
    let kept = fake.names();
    fake.add_hives("client", "dead", "dead", 32);
    fake.add_hives("client", "before-dev", "earlier", 15);
    clean(&engine, true).await;
    assert_eq!(fake.names(), kept);

    fake.exit("hive-proxy-dev", 0);
    assert!(clean(&engine, true).await.contains("hive-client-dev  removed"));
}

#[tokio::test]
async fn clean_goes_on_after_a_failure_and_reports_it() {
    let (fake, engine) = Fake::start().await;
    let gone = Owner { pid: NO_PID, ..Owner::this_process().unwrap() };
    fake.add_ours("wirex-run-stuck", &gone);
    fake.add_ours("wirex-run-z", &gone);
    let error = clean_on(&engine, true, &mut Vec::new()).await.unwrap_err();
    assert_eq!(error.to_string(), "could not remove 1 of 2 leftover containers");
    assert_eq!(fake.names(), ["wirex-run-stuck"]);
}
