//! Which files are likely to be written to next. Where files are polled, only a few can be looked at often.

use std::cmp::Reverse;
use std::path::PathBuf;

use jiff::Timestamp;

use super::fold::Thread;

/// A thread in mid-turn comes first, however long its command has been silent.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Urgency {
    is_in_turn: bool,
    last_activity: Option<Timestamp>,
}

impl Urgency {
    pub fn of(thread: &Thread) -> Self {
        let progress = thread.turn.progress();
        Self {
            is_in_turn: progress.is_some_and(|progress| progress.is_in_turn()),
            last_activity: thread.last_activity,
        }
    }
}

pub struct LiveFile {
    pub urgency: Urgency,
    pub path: PathBuf,
}

/// The most urgent first.
pub fn in_order(files: impl IntoIterator<Item = LiveFile>) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(files);
    files.sort_by_key(|file| Reverse(file.urgency));
    files.into_iter().map(|file| file.path).collect()
}
