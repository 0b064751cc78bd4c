//! Reads a run's record, and makes up those of a whole release.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::{
    fs,
    io::{BufWriter, Write},
    path::Path,
};
use wirex::report::record::FILE;

pub const CLIENTS: usize = 7;
pub const TESTS: usize = 200_000;
/// The first client fails every fourth test, and the others one in this many.
const TESTS_PER_FAILURE: usize = 100;
/// About as long as the transcript in a real message.
const MESSAGE_LINES: usize = 30;

/// The lines of the record in a results folder.
pub fn read(results: &Path) -> Result<Vec<Value>> {
    let text = fs::read_to_string(results.join(FILE))?;
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// A record for each client, in the shape of the `real` one, with names made from `ids`.
pub fn write_release(real: &Path, ids: &[String], to: &Path) -> Result<()> {
    let lines = read(real)?;
    let passed = lines.iter().find(|line| line["outcome"] == "passed").context("none passed")?;
    for number in 0..CLIENTS {
        let client = format!("client{number}");
        let mut header = lines[0].clone();
        header["clients"] = json!([{"name": client, "build": "one"}]);
        header["selection"] = json!({"tests": TESTS, "hash": client, "filters": []});
        header["shard"] = json!({"index": 1, "count": 1});
        header["planned"] = TESTS.into();
        fs::create_dir_all(to.join(&client))?;
        let mut out = BufWriter::new(fs::File::create(to.join(&client).join(FILE))?);
        writeln!(out, "{header}")?;
        let mut test = passed.clone();
        test["client"] = client.as_str().into();
        for (index, id) in ids.iter().cycle().take(TESTS).enumerate() {
            let fails = (index + number) % if number == 0 { 4 } else { TESTS_PER_FAILURE } == 0;
            let line = |line| format!("{line}: GetBlockBodies {:064x} -> 1 served\n", index * line);
            let message: String = (0..if fails { MESSAGE_LINES } else { 0 }).map(line).collect();
            test["name"] = format!("copy{}/{id}-{client}", index / ids.len()).into();
            test["index"] = index.into();
            test["outcome"] = if fails { "failed" } else { "passed" }.into();
            test["reason"] = if fails { "no verdict" } else { "" }.into();
            test["message"] = message.into();
            writeln!(out, "{test}")?;
        }
        out.flush()?;
    }
    Ok(())
}
