//! The files of OpenCode before 1.2: `session/<project>/<id>.json` and `message/<session>/<id>.json`.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow};
use kit::files::{self, MIB};
use serde::Deserialize;

use super::message::Messages;
use super::session::{Session, time};
use crate::engine::listing::Listing;

/// A prompt's file holds the diffs of its turn.
const LARGEST_FILE: u64 = 64 * MIB;

pub struct JsonStore {
    folder: PathBuf,
}

#[derive(Deserialize)]
struct SessionFile {
    id: String,
    #[serde(rename = "parentID")]
    parent: Option<String>,
    directory: String,
    title: Option<String>,
    time: Times,
}

#[derive(Deserialize)]
struct Times {
    created: i64,
}

fn is_json(name: &str) -> bool {
    name.ends_with(".json")
}

pub fn read_session(path: &Path) -> Result<Session> {
    let context = || format!("cannot read {}", path.display());
    let json = files::read(path, LARGEST_FILE).with_context(context)?;
    // The parser's own message may quote the file.
    let file: SessionFile = serde_json::from_slice(&json)
        .map_err(|_| anyhow!("it is not a session of OpenCode"))
        .with_context(context)?;
    Ok(Session {
        id: file.id,
        parent: file.parent,
        folder: file.directory,
        title: file.title,
        created_at: time(file.time.created),
    })
}

impl JsonStore {
    pub fn in_home(home: &Path) -> Self {
        Self {
            folder: home.join("storage"),
        }
    }

    pub fn session_files(&self) -> Listing {
        Listing::below(&self.folder.join("session"), is_json)
    }

    fn message_files(&self, session: &str) -> Listing {
        // An id comes from a file, and must not lead out of the store.
        if session.is_empty() || session.contains(['/', '\\', '.', ':']) {
            return Listing::default();
        }
        let mut listing = Listing::below(&self.folder.join("message").join(session), is_json);
        listing.files.sort();
        listing
    }

    pub fn add_messages(&self, session: &str, messages: &mut Messages) {
        let listing = self.message_files(session);
        messages.damaged += listing.problems.len() as u64;
        for path in listing.files {
            let id = path.file_stem().unwrap_or_default().to_string_lossy();
            let json = files::read(&path, LARGEST_FILE).unwrap_or_default();
            messages.add(id.into_owned(), None, &json);
        }
    }

    /// Feeds `hasher` with what changes when a message of the session does.
    pub fn hash_messages(&self, session: &str, hasher: &mut impl Hasher) {
        for path in self.message_files(session).files {
            if let Ok(metadata) = path.metadata() {
                (metadata.len(), metadata.modified().ok()).hash(hasher);
            }
        }
    }
}
