//! The file in which OMP notes which session a terminal has open.

use std::path::{Path, PathBuf};

use kit::files::{self, MIB};
use plugins_api::{AgentProcess, Context, LiveSession};

use super::folders;
use crate::agents::pi::folders::flatten;
use crate::agents::pi::session_in_name;
use crate::engine::listing::modified_at;
use crate::engine::pairing::CLOCK_SLACK;

pub fn sessions(context: &Context, processes: &[AgentProcess]) -> Vec<LiveSession> {
    let mut sessions: Vec<LiveSession> = Vec::new();
    // Of two processes on one terminal, the later wrote last.
    for process in processes.iter().rev() {
        let session = newest_breadcrumb(context, process)
            .and_then(|breadcrumb| read(&breadcrumb, process.pid));
        if let Some(session) =
            session.filter(|session| sessions.iter().all(|taken| taken.log != session.log))
        {
            sessions.push(session);
        }
    }
    sessions
}

/// One outlives its process and terminals are reused, so it counts only if written since the process began.
fn newest_breadcrumb(context: &Context, process: &AgentProcess) -> Option<PathBuf> {
    let name = flatten(
        &process
            .tty
            .as_deref()?
            .strip_prefix("/dev")
            .ok()?
            .to_string_lossy(),
    );
    let paths = folders::of_breadcrumbs(context)
        .into_iter()
        .map(|folder| folder.join(&name));
    let (written, path) = paths
        .filter_map(|path| Some((modified_at(&path)?, path)))
        .max()?;
    (written + CLOCK_SLACK > process.started_at).then_some(path)
}

/// Line 1 is the folder, and line 2 the session's file, which may be relative to it.
fn read(breadcrumb: &Path, pid: u32) -> Option<LiveSession> {
    let content = files::read_text(breadcrumb, MIB).ok()?;
    let mut lines = content.lines();
    let mut file = Path::new(lines.next()?).join(lines.next()?);
    if file.iter().any(|part| part == "..") {
        file = dunce::canonicalize(&file).unwrap_or(file);
    }
    // The id is in the name, so it is known before the file exists.
    Some(LiveSession {
        pid,
        id: session_in_name(&file)?.into(),
        log: Some(file.into()),
        ..LiveSession::default()
    })
}
