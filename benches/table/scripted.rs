//! Runs on the scripted client, which executes nothing, so that WireX itself is the limit.

use anyhow::Result;
use std::{fs, process::Command};
use wirex::util::text::shell_command;

use crate::{Bench, corpora, process::measure, row};

impl Bench {
    /// The command of a client that answers as the fixtures of `wide` say.
    fn scripted_client(&self, more: &[&str]) -> Result<String> {
        let verdicts = self.path("verdicts");
        fs::write(
            &verdicts,
            measure(Command::new(&self.args.client).arg("--prepare").arg(&self.wide))?.output,
        )?;
        let (client, verdicts) = (self.args.client.to_string_lossy(), verdicts.to_string_lossy());
        Ok(shell_command(
            &[&["exec", &client, "--scripted", "--verdicts", &verdicts], more].concat(),
        ))
    }

    pub fn scripted(&self) -> Result<()> {
        let client = self.scripted_client(&[])?;
        let busy = measure(&mut self.run(&self.wide, &["--client-cmd", &client, "-n", "16"]))?;
        let rates = format!(
            "{:.0} tests/s; {:.0} a second of WireX's CPU",
            busy.tests()? / busy.wall,
            busy.tests()? / busy.own_cpu
        );
        row("wide on the scripted client, 16 workers", rates, String::new());
        let share = format!("{:.0}%", 100.0 * busy.busiest_thread_cpu / busy.own_cpu);
        row("Its share of WireX's CPU on the busiest thread", share, String::new());
        let once = measure(&mut self.run(&self.wide, &["--client-cmd", &client]))?;
        corpora::ten_times(&self.wide, &self.path("tenfold"))?;
        let tenfold = measure(&mut self.run(&self.path("tenfold"), &["--client-cmd", &client]))?;
        let memory = format!(
            "{:.2} times ({:.0} MiB)",
            tenfold.peak_memory / once.peak_memory,
            tenfold.peak_memory
        );
        row("The same ten times over, peak memory", memory, String::new());
        let time =
            format!("{:.2} times", (tenfold.wall / tenfold.tests()?) / (once.wall / once.tests()?));
        row("The same ten times over, time a test", time, String::new());
        Ok(())
    }

    /// A worker can wait for two starts at once, so 200% is the most.
    pub fn slow_boots(&self) -> Result<()> {
        let client = self.scripted_client(&["--boot-seconds", "5"])?;
        let cost = measure(
            &mut self.run(&self.wide, &["--client-cmd", &client, "-n", "16", "--shard", "1/3"]),
        )?;
        let busy = 100.0 * cost.starts()? * 5.0 / (16.0 * cost.wall);
        row(
            "16 workers on a third of wide with 5 s boots, starts under way a worker",
            format!("{busy:.0}% in {:.0} s", cost.wall),
            "200% at most".into(),
        );
        Ok(())
    }
}
