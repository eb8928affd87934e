//! A running program.

use std::path::PathBuf;

use jiff::Timestamp;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProcessInfo {
    pub pid: u32,
    pub parent: u32,
    /// May hold a prompt: classify by it, and never keep or show it.
    pub arguments: Vec<String>,
    pub executable: Option<PathBuf>,
    pub folder: Option<PathBuf>,
    pub started_at: Timestamp,
    /// Linux's exact start time, which tells a process from a later one with its pid.
    pub start_ticks: Option<u64>,
    /// The terminal on standard input, such as `/dev/pts/4`.
    pub tty: Option<PathBuf>,
}
