//! `--verbose`: says on standard error why each session was or was not found.

use std::collections::HashSet;
use std::io::Write;
use std::sync::{LazyLock, Mutex, PoisonError};

use kit::system::fingerprint;
use kit::text;
use log::{LevelFilter, Log, Metadata, Record};

/// Past this many, lines may be said again.
const REMEMBERED_LINES: usize = 10_000;

/// Each look repeats its reasons, so a line is said once.
#[derive(Default)]
struct Logger(Mutex<HashSet<u64>>);

pub fn turn_on() {
    static LOGGER: LazyLock<Logger> = LazyLock::new(Logger::default);
    log::set_logger(&*LOGGER).ok();
    log::set_max_level(LevelFilter::Debug);
}

pub fn is_on() -> bool {
    log::max_level() >= LevelFilter::Debug
}

impl Log for Logger {
    /// A library's own lines may hold what it was sent.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let line = text::line(&record.args().to_string());
        let mut said = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if said.len() == REMEMBERED_LINES {
            said.clear();
        }
        if said.insert(fingerprint(&line)) {
            writeln!(std::io::stderr(), "{line}").ok();
        }
    }

    fn flush(&self) {}
}
