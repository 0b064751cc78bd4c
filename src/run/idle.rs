//! Whether the machine has CPU to spare, so that starting a client ahead takes none from tests.

use std::time::{Duration, Instant};
use sysinfo::System;

use crate::util::environment::variable;

const SAMPLE: Duration = Duration::from_millis(500);
/// How much must be idle, unless `WIREX_SPARE_CORES` says otherwise.
const SPARE_CORES: f32 = 0.9;

/// Samples the machine's load.
pub struct Idleness {
    system: System,
    sampled: Instant,
    idle_cores: f32,
    needed_cores: f32,
}

impl Idleness {
    /// `None` where the system does not tell its load.
    pub fn watch() -> Option<Idleness> {
        let mut system = System::new().ok()?;
        system.refresh_cpu_usage();
        let needed = variable("WIREX_SPARE_CORES").and_then(|cores| cores.parse().ok());
        let needed_cores = needed.unwrap_or(SPARE_CORES);
        Some(Idleness { system, sampled: Instant::now(), idle_cores: 0.0, needed_cores })
    }

    /// Whether about a core went unused between the last two samples.
    pub fn has_spare_cpu(&mut self) -> bool {
        if self.sampled.elapsed() >= SAMPLE {
            self.system.refresh_cpu_usage();
            let idle_share = 1.0 - self.system.global_cpu_usage() / 100.0;
            self.idle_cores = idle_share.max(0.0) * self.system.cpus().len() as f32;
            self.sampled = Instant::now();
        }
        self.idle_cores >= self.needed_cores
    }
}
