//! The run's log file, and the part of it that the terminal shows.

use anyhow::{Context, Result, bail};
use std::{
    fmt,
    fs::File,
    io::{self, Write},
    path::Path,
    sync::{Arc, OnceLock},
};
use tracing::{Event, Level, Subscriber, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer, layer},
    layer::SubscriberExt,
    registry::LookupSpan,
};

use crate::util::console;

/// The target of lines that the terminal shows in a form of its own.
pub const FILE_ONLY: &str = "wirex::file";

/// The first write that failed. `tracing` has no way to hand it to the code that logged.
static FAILURE: OnceLock<String> = OnceLock::new();

/// Reads a level as Python's logging names and numbers them.
pub fn parse_level(text: &str) -> Result<LevelFilter, &'static str> {
    let names = [
        ("DEBUG", 10),
        ("VERBOSE", 15),
        ("INFO", 20),
        ("WARNING", 30),
        ("FAIL", 35),
        ("ERROR", 40),
        ("CRITICAL", 50),
    ];
    let named =
        names.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|&(_, number)| number);
    match named.or(text.parse::<u8>().ok()) {
        Some(0..=10) => Ok(LevelFilter::DEBUG),
        Some(11..=20) => Ok(LevelFilter::INFO),
        Some(21..=30) => Ok(LevelFilter::WARN),
        Some(31..=40) => Ok(LevelFilter::ERROR),
        Some(41..=50) => Ok(LevelFilter::OFF),
        _ => Err("expected DEBUG, VERBOSE, INFO, WARNING, FAIL, ERROR, CRITICAL or 0 to 50"),
    }
}

/// Starts logging to `path` at `level`, and to standard output at `shown`.
pub fn start(path: &Path, level: LevelFilter, shown: LevelFilter) -> Result<()> {
    let file = File::options()
        .create(true)
        .append(true)
        .open(path)
        .with_context(|| format!("cannot create {}", path.display()))?;
    let (file, name) = (Arc::new(file), Arc::<str>::from(path.to_string_lossy()));
    let ours = |level| Targets::new().with_target("wirex", level);
    let to_file = layer()
        .event_format(Line)
        .with_writer(move || Watched(file.clone(), name.clone()))
        .with_filter(ours(level));
    let to_terminal = layer().event_format(Line).with_writer(|| Console);
    let to_terminal =
        to_terminal.with_filter(ours(shown.min(level)).with_target(FILE_ONLY, LevelFilter::OFF));
    Ok(tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(to_file).with(to_terminal),
    )?)
}

/// Fails once a line has been lost.
pub fn check() -> Result<()> {
    FAILURE.get().map_or_else(console::check, |failure| bail!("{failure}"))
}

struct Line;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Line
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let level = event.metadata().level();
        let level = if *level == Level::WARN { "WARNING" } else { level.as_str() };
        write!(
            line,
            "{} [{level}] ",
            chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
        )?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}

/// Standard output, which keeps its own failure for [`check`].
struct Console;

impl Write for Console {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = console::print(String::from_utf8_lossy(line).trim_end_matches('\n'));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The log file, with its name. It notes a failure for [`check`].
struct Watched(Arc<File>, Arc<str>);

impl Write for Watched {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if let Err(why) = self.0.write_all(line) {
            FAILURE.get_or_init(|| format!("cannot write to {}: {why}", self.1));
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
