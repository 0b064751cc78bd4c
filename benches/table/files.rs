//! Commands whose cost is in the files that they read or write.

use anyhow::Result;
use std::{fs, path::Path, process::Command};
use wirex::corpus::fixture::Format;

use crate::{Bench, cores, corpora, process::measure, records, row};

/// The size of a fixture release.
const RELEASE_BYTES: u64 = 650_000_000;
const GENESIS_ACCOUNTS: u64 = 500_000;

impl Bench {
    pub fn tools(&self) -> Result<()> {
        let scenarios = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/scenarios");
        let fill =
            measure(self.wirex("fill").arg(scenarios).arg("--output").arg(self.path("filled")))?;
        row(
            "`fill` of the bundled scenarios",
            format!("{:.2} s", fill.wall),
            format!("a floor of {:.2} s", fill.others_cpu / cores()),
        );
        let archive = self.path("release.tar.gz");
        corpora::release_of(RELEASE_BYTES, &self.wide, &archive)?;
        let (cold, warm) = (self.cache(&archive, "cold")?, self.cache(&archive, "cold")?);
        fs::create_dir(self.path("untarred"))?;
        let tar = measure(
            Command::new("tar")
                .arg("xzf")
                .arg(&archive)
                .arg("-C")
                .arg(self.path("untarred"))
                .arg(format!("fixtures/{}", Format::EngineX.folder())),
        )?;
        let measure =
            format!("`cache` of a {} MB archive; again", fs::metadata(&archive)?.len() / 1_000_000);
        row(
            &measure,
            format!("{:.2} s; {:.2} s", cold.wall, warm.wall),
            format!("{:.2} s with `tar`", tar.wall),
        );
        Ok(())
    }

    pub fn report(&self) -> Result<()> {
        let (real, made, page) = (self.path("real"), self.path("made"), self.path("report.html"));
        let options = ["--client", "geth", "--shard", "1/1000", "--results"];
        measure(self.run(&self.wide, &options).arg(&real))?;
        records::write_release(&real, &corpora::ids(&self.wide)?, &made)?;
        let mut report = self.wirex("report");
        report.arg(&made).arg("--ignored").arg(self.path("all.txt")).arg("--html").arg(&page);
        let cost = measure(&mut report)?;
        let megabytes = fs::metadata(&page)?.len() as f64 / 1e6;
        row(
            &format!("`report` of {} clients by {} tests", records::CLIENTS, records::TESTS),
            format!("{:.1} s; {:.0} MiB; a page of {megabytes:.1} MB", cost.wall, cost.peak_memory),
            String::new(),
        );
        Ok(())
    }

    pub fn genesis(&self) -> Result<()> {
        let input = self.path("genesis");
        let mebibytes =
            corpora::large_genesis(GENESIS_ACCOUNTS, &input)? as f64 / f64::from(1 << 20);
        let cost = measure(&mut self.run(&input, &["--client", "geth"]))?;
        row(
            &format!("A test on a genesis of {GENESIS_ACCOUNTS} accounts"),
            format!(
                "{:.1} s; {:.0} MiB, or {:.1} times its file",
                cost.wall,
                cost.peak_memory,
                cost.peak_memory / mebibytes
            ),
            format!("a file of {mebibytes:.0} MiB"),
        );
        Ok(())
    }
}
