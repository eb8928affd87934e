//! A chat that a live process may have open, and the moments at which one opened it.

use std::path::PathBuf;

use jiff::Timestamp;

pub struct Chat {
    pub id: String,
    pub path: PathBuf,
    pub home: PathBuf,
    /// `None` if the file has lost its header.
    pub created_at: Option<Timestamp>,
    pub resumed_at: Vec<Timestamp>,
    pub modified_at: Timestamp,
}

/// A chat was created or resumed.
#[derive(Clone, Copy)]
pub struct Opening<'a> {
    pub chat: &'a Chat,
    pub at: Timestamp,
}

/// Oldest first.
pub fn openings(chats: &[Chat], times: impl Fn(&Chat) -> Vec<Timestamp>) -> Vec<Opening<'_>> {
    let mut all = Vec::new();
    for chat in chats {
        all.extend(times(chat).into_iter().map(|at| Opening { chat, at }));
    }
    all.sort_by_key(|opening| opening.at);
    all
}
