//! Which sessions a process runs. It puts `inuse.<pid>.lock` in the folder of each, and that file is never opened.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kit::files;
use plugins_api::{AgentProcess, LiveSession};

use super::entry::{Entry, EntryType};
use super::workspace::Workspace;
use crate::engine::listing::modified_at;
use crate::engine::pairing::CLOCK_SLACK;
use crate::engine::tail::{ParseLine, last_lines, with_line};

pub const SESSIONS: &str = "session-state";
pub const EVENTS: &str = "events.jsonl";
/// Until the first prompt, no more than a few lines follow a resume.
const LINES_AFTER_RESUME: usize = 8;

/// `processes` are oldest first.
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
    for process in processes {
        let Some(id) = &process.launch.resumes else {
            continue;
        };
        let is_taken = |known: &LiveSession| known.pid == process.pid || known.id == *id;
        for home in homes {
            let folder = home.join(SESSIONS).join(id);
            if !sessions.iter().any(is_taken) && has_just_resumed(process, &folder) {
                sessions.extend(session(process, home, &folder));
            }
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

/// A resumed session has no lock until its first prompt, but its log tells of the resume at once.
fn has_just_resumed(process: &AgentProcess, folder: &Path) -> bool {
    let Ok(file) = files::open(&folder.join(EVENTS)) else {
        return false;
    };
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    last_lines(&file, size)
        .take(LINES_AFTER_RESUME)
        .filter_map(|span| with_line(&file, span, |line| line.parse::<Entry>()).ok())
        .find(|entry| matches!(entry.r#type, EntryType::Resume | EntryType::Shutdown))
        .is_some_and(|last| {
            last.r#type == EntryType::Resume && last.timestamp >= process.started_at
        })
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
