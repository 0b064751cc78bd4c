//! Whether the machine has CPU to spare, so that starting a client ahead takes none from tests.

use std::time::{Duration, Instant};
use sysinfo::System;

const SAMPLE: Duration = Duration::from_millis(500);
const SPARE_CORES: f32 = 0.9;

/// Samples the machine's load.
pub struct Idleness {
    system: System,
    sampled: Instant,
    is_idle: bool,
}

impl Idleness {
    /// `None` where the system does not tell its load.
    pub fn watch() -> Option<Idleness> {
        let mut system = System::new().ok()?;
        system.refresh_cpu_usage();
        Some(Idleness { system, sampled: Instant::now(), is_idle: false })
    }

    /// Whether about a core went unused between the last two samples.
    pub fn has_spare_cpu(&mut self) -> bool {
        if self.sampled.elapsed() >= SAMPLE {
            self.system.refresh_cpu_usage();
            let idle_share = 1.0 - self.system.global_cpu_usage() / 100.0;
            self.is_idle = idle_share * self.system.cpus().len() as f32 >= SPARE_CORES;
            self.sampled = Instant::now();
        }
        self.is_idle
    }
}
