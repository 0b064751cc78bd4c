//! The `hive` launcher and the image's scripts, with scripts in place of Hive and WireX.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Output},
};
use tempfile::TempDir;

const SIMULATOR: &str = "simulators/ethereum/eels/consume-wirex";

/// A folder with an awkward name, and in it a copy of the files under test.
struct Bench {
    _folder: TempDir,
    root: PathBuf,
}

impl Bench {
    fn new() -> Bench {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("it's $a folder");
        let bench = Bench { _folder: folder, root };
        bench.write("wirex/src/main.rs", "");
        bench.write("wirex/target/large", "");
        fs::create_dir(bench.path("release")).unwrap();
        let mut copy = Command::new("cp");
        copy.current_dir(env!("CARGO_MANIFEST_DIR")).arg("-RPp");
        copy.args(["hive", "Dockerfile", "Dockerfile.git", ".dockerignore", "simulators"])
            .arg(bench.path("wirex"));
        assert!(copy.status().unwrap().success());
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Copied by another process: a file that this one has open for writing cannot be run.
    fn program(&self, name: &str, script: &str) {
        self.write(&format!("{name}.txt"), &format!("#!/bin/sh\nset -eu\n{script}"));
        let copy =
            Command::new("cp").arg(self.path(&format!("{name}.txt"))).arg(self.path(name)).status();
        assert!(copy.unwrap().success());
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.path(program));
        let path = format!("{}:/usr/bin:/bin", self.path("bin").display());
        command.current_dir(&self.root).env_clear().env("PATH", path);
        command
    }

    /// Builds as the Dockerfile does. `wirex cache` finds release `tests@v1.2.3`, but no `nothing`.
    fn prepare(&self, arguments: &[(&str, &str)]) -> Output {
        self.program(
            "bin/wirex",
            r#"if [ "$1" = run ]; then printf '%s\n' "$WIREX_HIVE_BUILD_ARGS" "$@"; exit; fi
            [ "$2" != --input=nothing ]
            printf '%s\n' "$@" >asked
            mkdir -p entry/.meta
            printf '    "release": "tests@v1.2.3",\n    "url": "http://public/a"\n' >entry/.meta/wirex.json
            echo entry"#,
        );
        let _ = fs::remove_dir_all(self.path("out"));
        let mut prepare = self.command(&format!("wirex/{SIMULATOR}/prepare.sh"));
        prepare.arg("out").env("image", "up/stream");
        prepare.envs(arguments.iter().copied()).output().unwrap()
    }

    /// Runs what was built: the build arguments for a rerun, WireX's arguments and the warnings.
    fn enter(&self, arguments: &[(&str, &str)]) -> (Vec<String>, Vec<String>, String) {
        let built = self.prepare(arguments);
        assert!(built.status.success(), "{built:?}");
        let entry_point = self.path(&format!("wirex/{SIMULATOR}/entrypoint.sh"));
        std::os::unix::fs::symlink(entry_point, self.path("out/settings/entrypoint.sh")).unwrap();
        let output = self.command("out/settings/entrypoint.sh").output().unwrap();
        let mut lines = lines(&output.stdout);
        (shlex::split(&lines.remove(0)).unwrap(), lines, text(&output.stderr))
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn lines(bytes: &[u8]) -> Vec<String> {
    text(bytes).lines().map(String::from).collect()
}

fn listing(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    entries.map(|entry| entry.unwrap().into_path()).collect()
}

#[test]
fn without_a_built_hive_the_launcher_says_what_to_do() {
    let bench = Bench::new();
    bench.write("unbuilt/clients/reth/Dockerfile", "");
    for (checkout, expected) in
        [("", "HIVE_DIR is not set"), ("wirex", "not a Hive checkout"), ("unbuilt", "not built")]
    {
        let output = bench.command("wirex/hive").env("HIVE_DIR", checkout).output().unwrap();
        let message = text(&output.stderr);
        assert!(message.contains(expected) && message.contains("go build"), "{message}");
        assert_eq!(output.status.code(), Some(4));
    }
}

#[test]
fn hive_gets_its_clients_our_simulator_and_the_arguments() {
    let bench = Bench::new();
    bench.write("checkout/clients/reth/Dockerfile", "");
    bench.write(&format!("checkout/{SIMULATOR}/Dockerfile"), "upstream's");
    bench.write(&format!("checkout/{SIMULATOR}/Dockerfile.git"), "upstream's");
    bench.write("checkout/simulators/ethereum/eels/consume-rlp/Dockerfile", "");
    bench.write("checkout/workspace/logs/large", "");
    bench.write("checkout/go.mod", "");
    bench.write("wirex/fixtures.tar.gz", "");
    bench.program("checkout/hive", r#"printf '%s\n' "$PWD" "$$" "$@"; exit 7"#);
    let before = listing(&bench.path("checkout"));
    let limit = r".*\[a b\] $(x) '";
    let launch = || {
        let mut hive = bench.command("wirex/hive");
        hive.env("HIVE_DIR", "checkout").stdout(std::process::Stdio::piped());
        hive.args(["--sim.limit", limit, "--client-file", "c.yaml", "-results-root=/abs", ""]);
        let child = hive
            .args(["--results-root=rel", "--config", "a.yaml", "-config=b.yaml"])
            .spawn()
            .unwrap();
        (child.id(), child.wait_with_output().unwrap())
    };
    let (pid, output) = launch();
    assert_eq!(output.status.code(), Some(7));
    let (printed, root) = (lines(&output.stdout), bench.root.display());
    assert_eq!(printed[1], pid.to_string(), "signals to the launcher must reach Hive");
    let expected = [
        "--results-root",
        &format!("{root}/wirex/workspace/logs"),
        "--sim.limit",
        limit,
        "--client-file",
        &format!("{root}/c.yaml"),
        "-results-root=/abs",
        "",
        &format!("--results-root={root}/rel"),
        "--config",
        &format!("{root}/a.yaml"),
        &format!("-config={root}/b.yaml"),
    ];
    assert_eq!(printed[2..], expected);
    assert_eq!(listing(&bench.path("checkout")), before);

    let copy = Path::new(&printed[0]);
    assert!(copy.join("clients").symlink_metadata().unwrap().is_dir());
    let simulator = copy.join(SIMULATOR);
    for name in ["Dockerfile", "Dockerfile.git"] {
        assert_eq!(
            fs::read_to_string(simulator.join(name)).unwrap(),
            include_str!("../Dockerfile")
        );
    }
    for part in
        ["clients/reth/Dockerfile", "simulators/ethereum/eels/consume-rlp/Dockerfile", "go.mod"]
    {
        assert!(copy.join(part).is_file(), "{part}");
    }
    for part in ["src/main.rs", "fixtures.tar.gz", &format!("{SIMULATOR}/prepare.sh")] {
        assert!(simulator.join(part).is_file(), "{part}");
    }
    for absent in
        [simulator.join("target"), simulator.join("hive_context.txt"), copy.join("workspace")]
    {
        assert!(!absent.exists(), "{absent:?}");
    }

    let live = format!("wirex/workspace/hive/{}/file", std::process::id());
    bench.write(&live, "");
    launch();
    assert!(!copy.exists() && bench.path(&live).exists());
}

#[test]
fn a_repository_inside_the_checkout_is_not_copied_into_itself() {
    let bench = Bench::new();
    bench.write("checkout/clients/reth/Dockerfile", "");
    bench.write("checkout/mine/notes", "");
    bench.program("checkout/hive", "ls mine");
    fs::rename(bench.path("wirex"), bench.path("checkout/mine/wirex")).unwrap();
    let mut hive = bench.command("checkout/mine/wirex/hive");
    assert_eq!(lines(&hive.env("HIVE_DIR", "checkout").output().unwrap().stdout), ["notes"]);
}

#[test]
fn by_default_the_fixtures_are_those_of_the_image() {
    let bench = Bench::new();
    let (rerun, arguments, warnings) =
        bench.enter(&[("branch", "forks/osaka"), ("tag", "v1@sha256:ab")]);
    assert_eq!(rerun, ["--sim.buildarg", "image=up/stream", "--sim.buildarg", "tag=v1@sha256:ab"]);
    assert_eq!(arguments, ["run", "--input", "/fixtures"]);
    assert!(warnings.contains("branch is ignored"), "{warnings}");
    assert_eq!(fs::read_dir(bench.path("out/fixtures")).unwrap().count(), 0);
}

#[tokio::test]
async fn the_images_release_is_known_to_a_run() {
    let bench = Bench::new();
    fs::create_dir(bench.path("release/tests@v21.0.3")).unwrap();
    let (rerun, _, _) = bench.enter(&[("tag", "")]);
    assert_eq!(rerun[3], "tag=latest");
    let folder = bench.path("out/fixtures");
    let fixtures =
        wirex::corpus::input::resolve(folder.to_str().unwrap(), None, &[]).await.unwrap();
    assert_eq!(fixtures.release.unwrap(), "tests@v21.0.3");
}

#[test]
fn a_tag_beside_fixtures_is_not_ignored_silently() {
    let (_, _, warnings) = Bench::new().enter(&[("tag", "v1"), ("fixtures", "bundled")]);
    assert!(warnings.contains("tag is ignored"), "{warnings}");
}

#[test]
fn a_rerun_names_the_same_fixtures() {
    let bench = Bench::new();
    bench.write("fixtures.tar.gz", "");
    for (given, resolved, again) in [
        ("bundled", "bundled", "bundled"),
        ("/fixtures", "fixtures.tar.gz", "/fixtures"),
        ("latest", "latest", "tests@v1.2.3"),
        ("stable@Latest", "stable@Latest", "stable@v1.2.3"),
        ("http://me:secret@public/a", "http://me:secret@public/a", "http://public/a"),
        ("it's $(a) b", "it's $(a) b", "it's $(a) b"),
    ] {
        let (rerun, _, warnings) = bench.enter(&[("fixtures", given)]);
        assert_eq!(rerun, ["--sim.buildarg", &format!("fixtures={again}")]);
        assert_eq!(
            lines(&fs::read(bench.path("asked")).unwrap())[1],
            format!("--input={resolved}")
        );
        assert!(bench.path("out/fixtures/.meta").is_dir() && !warnings.contains("warning"));
    }
}

#[test]
fn extra_options_are_split_but_not_expanded() {
    let bench = Bench::new();
    let options = r#"-k 'a or b' --format x --regex "$(id) *" --format=y"#;
    let (_, arguments, _) = bench.enter(&[("fixtures", "bundled"), ("wirex_options", options)]);
    assert_eq!(
        arguments[3..],
        ["-k", "a or b", "--format", "x", "--regex", "$(id) *", "--format=y"]
    );
    assert_eq!(lines(&fs::read(bench.path("asked")).unwrap())[3..], ["--format=x", "--format=y"]);
}

#[test]
fn what_does_not_resolve_fails_the_build() {
    let bench = Bench::new();
    for argument in [("fixtures", "nothing"), ("fixtures", "/fixtures"), ("wirex_options", "-k 'a")]
    {
        assert!(!bench.prepare(&[argument]).status.success(), "{argument:?}");
    }
}

#[test]
fn the_manifest_loads_alone_as_in_the_images_dependency_layer() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = folder.path().join("Cargo.toml");
    std::fs::write(&manifest, include_str!("../Cargo.toml")).unwrap();
    std::fs::create_dir(folder.path().join("src")).unwrap();
    std::fs::write(folder.path().join("src/lib.rs"), "").unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"]).arg(manifest);
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
