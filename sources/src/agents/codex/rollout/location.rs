//! Where a Codex home is.

use std::path::PathBuf;

use kit::folder::Folders;
use plugins_api::{AccountId, History, Mounts, PastLog, split_drive};

use super::history::thread_in_name;
use crate::engine::listing::{Listing, is_json_lines};
use crate::engine::tail::plain_name;

const UUID_LENGTH: usize = 36;

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub codex_home: PathBuf,
    /// For a home on another system: its user's home folder, as that system writes it. Such a home is polled,
    /// and its sessions are never known to be live.
    pub foreign_home: Option<String>,
}

/// Whether a session in this folder runs on the other side of WSL, which can share a Codex home with this one.
pub fn is_of_other_system(folder: &str) -> bool {
    if cfg!(windows) {
        folder.starts_with('/')
    } else {
        folder.starts_with(r"\\") || split_drive(folder).is_some()
    }
}

impl Location {
    pub fn sessions(&self) -> PathBuf {
        self.codex_home.join("sessions")
    }

    pub fn archive(&self) -> PathBuf {
        self.codex_home.join("archived_sessions")
    }

    /// Every rollout, archived and compressed ones too.
    pub fn history(&self) -> History {
        let mut history = History::default();
        for folder in [self.sessions(), self.archive()] {
            let listing = Listing::below(&folder, |name| is_json_lines(plain_name(name)));
            history.problems.extend(listing.problems);
            for path in listing.files {
                // A copy's name goes on after the id.
                let id = thread_in_name(&path).unwrap_or_default();
                let session = id.get(..UUID_LENGTH).unwrap_or(id).to_owned();
                history.logs.push(PastLog::of_file(path, session));
            }
        }
        history
    }

    pub fn account(&self) -> AccountId {
        AccountId::new(&crate::agents::codex::ID, &self.codex_home)
    }

    pub fn folders(&self) -> Folders {
        match self.foreign_home.clone().zip(self.codex_home.parent()) {
            Some((home, reached)) => {
                let mounts = Mounts::from_example(&home, reached);
                Folders::on_other_system(home, mounts)
            }
            None => Folders::default(),
        }
    }
}
