//! Which sessions a process runs. It puts `inuse.<pid>.lock` in the folder of each, and that file is never opened.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kit::files;
use plugins_api::{AgentProcess, LiveSession};

use super::workspace::Workspace;
use crate::engine::listing::modified_at;
use crate::engine::pairing::CLOCK_SLACK;

pub const SESSIONS: &str = "session-state";
pub const EVENTS: &str = "events.jsonl";

/// `processes` are oldest first. A resumed or forked session has no lock until its first prompt.
pub fn sessions(homes: &BTreeSet<PathBuf>, processes: &[AgentProcess]) -> Vec<LiveSession> {
    let mut sessions = Vec::new();
    if processes.is_empty() {
        return sessions;
    }
    for home in homes {
        for folder in files::list(&home.join(SESSIONS)) {
            // A session that two processes have open gets one row, with the newer.
            let holder = processes.iter().rfind(|it| has_locked(it, &folder));
            sessions.extend(holder.and_then(|process| session(process, home, &folder)));
        }
    }
    sessions
}

fn lock_of(process: &AgentProcess, folder: &Path) -> PathBuf {
    folder.join(format!("inuse.{}.lock", process.pid))
}

/// A lock outlives a killed process, whose pid may since have been reused.
fn has_locked(process: &AgentProcess, folder: &Path) -> bool {
    modified_at(&lock_of(process, folder))
        .is_some_and(|at| at.duration_since(process.started_at) > -CLOCK_SLACK)
}

fn session(process: &AgentProcess, home: &Path, folder: &Path) -> Option<LiveSession> {
    let workspace_file = folder.join("workspace.yaml");
    let text = files::read_text(&workspace_file, files::MIB).unwrap_or_default();
    let workspace = Workspace::parse(&text);
    Some(LiveSession {
        pid: process.pid,
        id: folder.file_name()?.to_str()?.to_owned(),
        log: Some(folder.join(EVENTS).into()),
        home: home.into(),
        folder: workspace.folder,
        title: workspace.name,
        state_files: vec![workspace_file, lock_of(process, folder)],
        ..LiveSession::default()
    })
}
