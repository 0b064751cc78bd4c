//! Steps, blocks on invalid ones, long chains, and what `wirex fill` says of mistakes.

mod support;
#[path = "mutant_client/trial.rs"]
mod trial;

use serde_json::Value;
use std::{fs, os::unix::fs::PermissionsExt};
use support::{Ran, Sandbox, edit_json, read_json};
use trial::{Ends::*, Trial};

const FILE: &str = "out/blockchain_tests_engine_x/for_prague/a.json";
const BURIED: &str = "
- {name: bad, transactions: [{to: bob}], invalid: {header: {gas_used: plus 1}, exception: BlockException.INVALID_GAS_USED}}
- {name: top, parent: bad, repeat: 2, transactions: [{to: bob}]}";

fn write(sandbox: &Sandbox, blocks: &str) {
    sandbox.write("a.yaml", format!("title: a\nforks: Prague\nblocks: {blocks}"));
}

fn fill(blocks: &str) -> (Sandbox, Ran) {
    let sandbox = Sandbox::new();
    write(&sandbox, blocks);
    let ran = sandbox.run_line("fill a.yaml --output out");
    (sandbox, ran)
}

fn only_fixture(sandbox: &Sandbox, file: &str) -> Value {
    read_json(&sandbox.path(file)).as_object().unwrap().values().next().unwrap().clone()
}

fn trial(blocks: &str) -> Trial {
    let (sandbox, ran) = fill(blocks);
    ran.exits(0);
    let input = sandbox.path("out");
    Trial::on(sandbox, input)
}

#[test]
fn geth_follows_every_kind_of_step_on_one_client() {
    let sandbox = Sandbox::new();
    let blocks = format!("
- {{name: low, repeat: 2}}
- {{name: middle, repeat: 2}}
- {{name: high, repeat: 2}}{BURIED}
- {{name: side, parent: low, repeat: 3}}
- {{name: above, parent: top}}
steps: [{{head: high}}, {{head: middle}}, {{head: side, finalized: none}}, {{head: top}}, {{head: above}},
  {{head: high, finalized: middle}}, {{head: low}}]");
    write(&sandbox, &blocks);
    let ran = sandbox.run_line("run --client geth --input a.yaml --results out").exits(0);
    ran.says("1 passed").says("(1 client start)");
    let exercised = sandbox.results("out").pop_first().unwrap().1.exercised.unwrap();
    assert_eq!((exercised.reorgs, exercised.reorg_depth), (3, 3));
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_failure_names_its_step_and_is_reproduced_with_the_steps_before() {
    let trial = trial(
        "[{name: a, repeat: 2}, {name: b, parent: genesis, repeat: 2}]\nsteps: [{head: a}, {head: b}]",
    );
    let failed = Fails("step 2/2: Client's head*state root*It is reproducible");
    trial.expect("--scripted --fault wrong-state-root --on-test 2", "", &[("a/Prague", failed)]);
}

#[test]
fn a_client_that_accepts_a_buried_block_accepts_the_head() {
    // The change is no fault, so geth is such a client.
    let harmless = BURIED.replace("gas_used: plus 1", "extra_data: 0x01");
    let accepted = Fails("Client accepted the invalid head*(block 4)*answered VALID");
    trial(&harmless).expect("", "", &[("a/Prague", accepted)]);
    trial(BURIED).expect("", "", &[("a/Prague", Passes)]);
}

#[test]
fn geth_builds_the_same_long_chain_as_the_tool() {
    let sandbox = Sandbox::new();
    let blocks = format!("
- {{transactions: [{{deploy: store, code: 0x43405f5543435560015fa0}}], withdrawals: [{{to: bob, gwei: 3}}]}}
- {{name: fork, repeat: 20, prev_randao: 7, beacon_root: 8, coinbase: carol, transactions: [{{to: store, logs: [{{address: store}}]}}]}}
- {{transactions: [{{to: bob, blobs: 1}}, {{from: bob, to: store, authorizations: [{{signer: carol, delegate: store}}]}}]}}
- {{repeat: 20, gas_limit: 120000100, timestamp: 14900}}{BURIED}
- {{parent: fork, repeat: 10, transactions: [{{from: carol, to: store}}]}}");
    sandbox.write(
        "a.yaml",
        format!("title: a\nforks: [Prague, BPO2ToAmsterdamAtTime15k]\nblocks: {blocks}"),
    );
    // Each counts its runs. No geth is of the second one's release.
    for (name, version) in [("with", "exec evm --version"), ("without", "echo other; exit")] {
        let script = format!(
            "#!/bin/sh\n[ $1 = t8n ] || {{ {version}; }}\necho >> {name}.runs\nexec evm \"$@\""
        );
        sandbox.write(&format!("{name}.sh"), script);
        fs::set_permissions(sandbox.path(&format!("{name}.sh")), PermissionsExt::from_mode(0o755))
            .unwrap();
        sandbox.run_line(&format!("fill a.yaml --t8n ./{name}.sh --output {name}")).exits(0);
    }
    for fork in ["prague", "bpo2toamsterdamattime15k"] {
        let hash = |name| {
            only_fixture(&sandbox, &format!("{name}/blockchain_tests_engine_x/for_{fork}/a.json"))["_info"]["hash"].take()
        };
        assert_eq!(hash("with"), hash("without"), "{fork}");
    }
    let runs = ["with.runs", "without.runs"].map(|file| sandbox.read(file).len());
    assert_eq!(runs, [8, 114], "the tool is left the blobs, and what stands on the invalid block");
}

#[test]
fn a_transaction_may_state_its_status_and_logs() {
    let deploy =
        "\n- transactions: [{deploy: logs, code: 0x60075f5fa1}, {deploy: fails, code: 0xfe}]";
    let with = |keys: &str| fill(&format!("{deploy}\n- transactions: [{{{keys}}}]")).1;
    with("to: fails")
        .exits(0)
        .says("Warning: a.yaml:5: the transaction fails; write `status: failure`");
    for right in [
        "to: fails, status: Failure",
        "to: logs, status: 1, logs: [{address: logs, topics: [7], data: 0x}]",
    ] {
        assert!(!with(right).exits(0).stdout.contains("Warning"));
    }
    with("to: fails, status: success").exits(4).says("a.yaml:5: on Prague, the transaction fails");
    with("to: logs, logs: []").exits(4).says("writes 1 log(s), not 0");
    with("to: logs, logs: [{topics: [8]}]").exits(4).says("the log has the address");
}

#[test]
fn mistakes_in_exceptions_parents_and_steps_are_named() {
    let branches = "[{name: a}, {name: b, parent: genesis}]\nsteps:";
    let table = [
        (BURIED.replace("GAS_USED", "GASUSED"), "the nearest is BlockException.INVALID_GAS_USED"),
        (BURIED.replace("gas_used: plus 1", "gas_limit: 9"), "no well-formed header can follow"),
        (format!("{BURIED}\nsteps: [{{head: top, finalized: bad}}]"), "must be a valid one"),
        (format!("{branches} [{{head: c}}]"), "unknown block `c`"),
        (format!("{branches} [{{head: genesis}}]"), "genesis cannot be a head"),
        (format!("{branches} [{{head: a, finalized: b}}]"), "of the head's chain"),
        (format!("{branches} [{{head: a, finalized: a}}, {{head: b}}]"), "would undo a block"),
    ];
    for (blocks, message) in table {
        fill(&blocks).1.exits(4).says(message);
    }
}

#[test]
fn an_edited_file_of_an_earlier_fill_is_never_deleted() {
    for has_checksums in [true, false] {
        let (sandbox, _) = fill("[{}]");
        let fill_again = || {
            if !has_checksums {
                let _ = fs::remove_file(sandbox.path("out/.meta/checksums.json"));
            }
            sandbox.run_line("fill a.yaml --output out")
        };
        fill_again().exits(0);
        edit_json(&sandbox.path(FILE), |file| {
            file.as_object_mut()
                .unwrap()
                .values_mut()
                .for_each(|it| it["network"] = "Osaka".into());
        });
        fill_again().exits(4).says("a.json was edited");
        assert_eq!(only_fixture(&sandbox, FILE)["network"], "Osaka");
    }
}
