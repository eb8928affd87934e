//! `logs.json`, which lists what was typed in a project. Only it tells which process cleared or resumed a chat.

use std::io::BufReader;
use std::path::Path;

use jiff::Timestamp;
use kit::files;
use plugins_api::Stamp;
use serde::Deserialize;

use super::gist::Gist;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Typed {
    /// The first session of the process, whichever it runs by now.
    pub session_id: String,
    pub timestamp: Timestamp,
    pub message: Gist,
}

/// Whether the process that logs under `session` was told to quit after `since`.
pub fn has_quit(typed: &[&Typed], session: &str, since: Timestamp) -> bool {
    typed.iter().any(|entry| {
        entry.message == Gist::QuitCommand && entry.session_id == session && entry.timestamp > since
    })
}

#[derive(Default)]
pub struct TypedLog {
    stamp: Option<Stamp>,
    pub entries: Vec<Typed>,
}

impl TypedLog {
    /// The file is rewritten in place, so the last entries stand while it is incomplete.
    pub fn refresh(&mut self, store: &Path, since: Timestamp) {
        let path = store.join("logs.json");
        let stamp = Stamp::of_file(&path);
        if std::mem::replace(&mut self.stamp, stamp) == stamp {
            return;
        }
        let Ok(file) = files::open(&path) else {
            return;
        };
        if let Ok(mut entries) = serde_json::from_reader::<_, Vec<Typed>>(BufReader::new(file)) {
            entries.retain(|entry| entry.timestamp >= since);
            entries.shrink_to_fit();
            self.entries = entries;
        }
    }
}
