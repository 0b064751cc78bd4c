//! Runs a command, and measures it apart from the rest of the machine. Linux only.

use anyhow::{Context, Result, ensure};
use std::{
    fs,
    io::Read,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

/// Of the output of a command that failed.
const SHOWN_BYTES: usize = 4000;

/// What one command cost, in seconds and MiB.
pub struct Cost {
    pub wall: f64,
    pub own_cpu: f64,
    /// The part of that in the kernel.
    pub own_kernel_cpu: f64,
    pub busiest_thread_cpu: f64,
    /// Of every other process of the machine: clients, Hive, Docker.
    pub others_cpu: f64,
    pub peak_memory: f64,
    pub output: String,
}

impl Cost {
    /// The number before `word` in the last line of the output.
    pub fn count(&self, word: &str) -> Result<f64> {
        let line = self.output.lines().last().unwrap_or_default();
        let before = line.split_once(word).with_context(|| format!("no {word:?} in {line:?}"))?.0;
        Ok(before.trim_end().rsplit([' ', '(']).next().unwrap_or_default().parse()?)
    }

    pub fn tests(&self) -> Result<f64> {
        Ok(self.count(" passed")? + self.count(" failed")?)
    }

    pub fn starts(&self) -> Result<f64> {
        self.count(" client start")
    }
}

/// The time that all cores together have not been idle.
fn machine_cpu() -> Result<f64> {
    let stat = fs::read_to_string("/proc/stat")?;
    let ticks =
        stat.split_whitespace().skip(1).take(7).map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    let (idle, waiting) = (ticks[3], ticks[4]);
    Ok((ticks.iter().sum::<f64>() - idle - waiting) / TICKS_PER_SECOND)
}

/// The seconds in user code and in the kernel, from the text of a `stat` file.
fn cpu_seconds(stat: &str) -> Result<Vec<f64>> {
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(11).take(2);
    fields.map(|ticks| Ok(ticks.parse::<f64>()? / TICKS_PER_SECOND)).collect()
}

fn busiest_thread(process: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let stats = threads.flat_map(|thread| fs::read_to_string(thread.path().join("stat")));
    stats.flat_map(|stat| cpu_seconds(&stat)).map(|parts| parts.iter().sum()).fold(0.0, f64::max)
}

/// Runs `command`, which must succeed.
pub fn measure(command: &mut Command) -> Result<Cost> {
    let (began, machine_before) = (Instant::now(), machine_cpu()?);
    let mut child =
        command.stdout(Stdio::piped()).spawn().with_context(|| format!("{command:?}"))?;
    let mut stdout = child.stdout.take().context("no pipe")?;
    let reader = std::thread::spawn(move || {
        let mut output = String::new();
        stdout.read_to_string(&mut output).map(|_| (output, began.elapsed()))
    });
    let read = |file: &str| fs::read_to_string(format!("/proc/{}/{file}", child.id()));
    let (mut peak_memory, mut busiest_thread_cpu) = (0.0, 0.0f64);
    // A process keeps its times until it is waited for, but its memory only while it lives.
    let times = loop {
        let status = read("status")?;
        match status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            Some(kibibytes) => {
                peak_memory = kibibytes.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0
            }
            None => break read("stat")?,
        }
        busiest_thread_cpu = busiest_thread_cpu.max(busiest_thread(child.id()));
        std::thread::sleep(Duration::from_millis(50));
    };
    let seconds = cpu_seconds(&times)?;
    let (output, wall) = reader.join().ok().context("the reader panicked")??;
    let ending = &output[output.floor_char_boundary(output.len().saturating_sub(SHOWN_BYTES))..];
    ensure!(child.wait()?.success(), "{command:?} failed:\n{ending}");
    Ok(Cost {
        wall: wall.as_secs_f64(),
        own_cpu: seconds[0] + seconds[1],
        own_kernel_cpu: seconds[1],
        busiest_thread_cpu,
        others_cpu: machine_cpu()? - machine_before - seconds[0] - seconds[1],
        peak_memory,
        output,
    })
}

/// The median of what `runs` runs return.
pub fn median(runs: usize, mut run: impl FnMut(usize) -> Result<f64>) -> Result<f64> {
    let mut values = (0..runs).map(&mut run).collect::<Result<Vec<_>>>()?;
    values.sort_by(f64::total_cmp);
    Ok(values[runs / 2])
}
