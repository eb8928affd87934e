//! Which alerts one sink has dealt with, across restarts.

use plugins_api::{Alert, Context};
use serde::{Deserialize, Serialize};

use super::board::Board;
use super::derive::MOST_REMEMBERED;
use super::store::Stored;

pub struct Ledger {
    file: Stored,
    /// Oldest first.
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    id: String,
    mark: Mark,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// It is still to be cleared.
    Sent,
    /// Cleared, or given up.
    Closed,
}

pub enum Job {
    Send(Alert),
    Clear(String),
}

impl Job {
    pub fn id(&self) -> &str {
        match self {
            Self::Send(alert) => &alert.id,
            Self::Clear(id) => id,
        }
    }
}

impl Ledger {
    pub fn open(context: &Context, sink: &str) -> Self {
        let file = Stored::new(context, &format!("{sink}.sent"));
        Self {
            entries: file.read().unwrap_or_default(),
            file,
        }
    }

    pub fn next_job(&self, board: &Board) -> Option<Job> {
        let is_new = |alert: &&Alert| self.entries.iter().all(|entry| entry.id != alert.id);
        let is_over =
            |entry: &&Entry| entry.mark == Mark::Sent && !board.standing.contains(&entry.id);
        let send = board.due.iter().find(is_new).cloned().map(Job::Send);
        send.or_else(|| Some(Job::Clear(self.entries.iter().find(is_over)?.id.clone())))
    }

    pub fn mark(&mut self, id: &str, mark: Mark, board: &Board) {
        self.entries.retain(|entry| entry.id != id);
        if self.entries.len() >= MOST_REMEMBERED {
            let is_over = |entry: &Entry| !board.standing.contains(&entry.id);
            let oldest = self.entries.iter().position(is_over);
            self.entries.remove(oldest.unwrap_or(0));
        }
        self.entries.push(Entry {
            id: id.into(),
            mark,
        });
        self.file.write(&self.entries);
    }
}
