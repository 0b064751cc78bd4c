//! What the user sees on standard error while an input is fetched.

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use std::{
    io::{self, Read},
    time::{Duration, Instant},
};

use crate::util::console::print_error;

/// The time between lines where no bar can be drawn.
const LINE_INTERVAL: Duration = Duration::from_secs(10);

/// Shows how much has been read: as a bar on a terminal, and otherwise as a line now and then.
pub struct Progress<R> {
    inner: R,
    label: String,
    total: Option<u64>,
    /// Made at the first read.
    shown: Option<(ProgressBar, Instant)>,
}

impl<R> Progress<R> {
    pub fn new(inner: R, label: &str, total: Option<u64>) -> Self {
        Progress { inner, label: label.into(), total, shown: None }
    }
}

fn bar(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => {
            (ProgressBar::new(total), "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta}")
        }
        None => (ProgressBar::no_length(), "{spinner} {bytes}, {bytes_per_sec}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

impl<R: Read> Read for Progress<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (bar, last_line) = self.shown.get_or_insert_with(|| {
            print_error(&self.label);
            (bar(self.total), Instant::now())
        });
        let count = self.inner.read(buffer)?;
        bar.inc(count as u64);
        if bar.is_hidden() && last_line.elapsed() >= LINE_INTERVAL {
            *last_line = Instant::now();
            let total = self.total.map(|total| format!(" of {}", HumanBytes(total)));
            print_error(&format!("  {}{}", HumanBytes(bar.position()), total.unwrap_or_default()));
        }
        Ok(count)
    }
}
