//! Finds the sessions that processes run, and whether one waits for a permission.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use plugins_api::{AgentProcess, Check, LiveSession, LiveState, Log, Phase};

use super::database::{self, Database, Layout};
use super::message::{Author, Messages, Outcome};
use super::pairing::{self, Pair};
use super::run_log::{Request, RunLog};
use super::session::Session;
use super::tool_call::{Stage, ToolCall};
use super::{service, tables};
use crate::engine::summary::Tool;

/// A call's row may be written a moment after its request is logged.
const WRITE_LAG: SignedDuration = SignedDuration::from_millis(250);
/// An open reply is among the last so many messages. Those after it are queued prompts.
const LAST_MESSAGES: u32 = 4;

pub struct LiveSessions {
    home: PathBuf,
    database: PathBuf,
    log: RunLog,
    has_processes: bool,
    last_found: Vec<LiveSession>,
    pub problems: Vec<Check>,
}

/// A session or subagent that a run has worked on.
struct Candidate {
    pid: u32,
    root: Session,
    /// `None` for a subagent.
    prompted_at: Option<Timestamp>,
    is_replying: bool,
    asks_since: Option<Timestamp>,
}

impl LiveSessions {
    pub fn new(home: &Path, database: &Path) -> Self {
        Self {
            home: home.into(),
            database: database.into(),
            log: RunLog::new(home.join("log").join("opencode.log")),
            has_processes: false,
            last_found: Vec::new(),
            problems: Vec::new(),
        }
    }

    pub fn watched_folders(&self) -> Vec<PathBuf> {
        let database = self.database.parent().filter(|_| self.has_processes);
        let folders = self.log.path.parent().into_iter().chain(database);
        folders.map(Path::to_owned).collect()
    }

    pub fn find(&mut self, processes: &[AgentProcess]) -> Vec<LiveSession> {
        self.problems.clear();
        self.has_processes = !processes.is_empty();
        let is_running =
            |session: &LiveSession| processes.iter().any(|process| process.pid == session.pid);
        self.last_found.retain(is_running);
        let Some(oldest) = processes.first() else {
            self.log.forget();
            database::close();
            return Vec::new();
        };
        if let Err(error) = self.log.refresh(oldest.started_at) {
            self.problems.push(Check::warning(
                format!("cannot read {}: {error}", self.log.path.display()),
                "make it readable by your user",
            ));
        }
        match database::read(&self.database, |database| self.look(database, processes)) {
            Ok(found) => self.last_found = found,
            // The rows stay, so that a passing lock does not make them flicker.
            Err(error) => self.problems.push(database::problem(&error)),
        }
        self.last_found.clone()
    }

    fn look(&self, database: &Database, processes: &[AgentProcess]) -> Result<Vec<LiveSession>> {
        let pairing = pairing::pair(processes, self.log.runs.values());
        let mut candidates = Vec::new();
        for &pair in &pairing.proven {
            candidates.extend(candidates_of(database, pair)?);
        }
        // A process shows the session of its last prompt, and any other for as long as that works.
        candidates.sort_by_key(|candidate| Reverse(candidate.prompted_at));
        let mut found = Vec::new();
        let mut served = HashSet::new();
        for candidate in &candidates {
            if served.insert(candidate.pid) || candidate.is_replying {
                let family = candidates
                    .iter()
                    .filter(|other| other.root.id == candidate.root.id);
                let since = family.filter_map(|member| member.asks_since).max();
                found.push(LiveSession {
                    state: since.map(|since| LiveState {
                        phase: Phase::Approval,
                        since,
                    }),
                    ..self.live_session(candidate.pid, &candidate.root)
                });
            }
        }
        for hosted in service::sessions(database, processes, &pairing)? {
            found.push(self.live_session(hosted.pid, &hosted.session));
        }
        // A session that two processes have open goes to the one that prompted it last.
        let mut seen = HashSet::new();
        found.retain(|session| seen.insert(session.id.clone()));
        Ok(found)
    }

    fn live_session(&self, pid: u32, session: &Session) -> LiveSession {
        let mut state_files = database::files_of(&self.database).to_vec();
        state_files.push(self.log.path.clone());
        LiveSession {
            pid,
            id: session.id.clone(),
            log: Some(Log {
                path: self.database.clone(),
                key: Some(session.id.clone()),
            }),
            home: self.home.clone(),
            folder: Some(session.folder.clone().into()),
            title: session.title.clone(),
            state_files,
            ..LiveSession::default()
        }
    }
}

fn candidates_of(database: &Database, Pair { process, run }: Pair<'_>) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for worked in &run.sessions {
        let Some(session) = tables::session(database, &worked.id)? else {
            continue;
        };
        let reply = open_reply(database, &session, process)?;
        let mut asks_since = None;
        if let Some((reply, request)) = reply.as_ref().zip(run.last_request.as_ref()) {
            let calls = tables::calls(database, reply)?;
            asks_since = calls
                .iter()
                .any(|call| waits_on(call, request))
                .then_some(request.at);
        }
        candidates.push(Candidate {
            pid: process.pid,
            prompted_at: session.parent.is_none().then_some(worked.prompted_at),
            root: session.root(|id| tables::session(database, id).ok().flatten()),
            is_replying: reply.is_some(),
            asks_since,
        });
    }
    Ok(candidates)
}

/// The id of the reply that the process is writing. One that a killed process left stays open for ever.
fn open_reply(
    database: &Database,
    session: &Session,
    process: &AgentProcess,
) -> Result<Option<String>> {
    let since =
        tables::start_of_last(database, &session.id, LAST_MESSAGES)?.max(process.started_at);
    let mut messages = Messages::default();
    tables::add_messages(database, Layout::V1, &session.id, since, &mut messages)?;
    let last = messages
        .list
        .into_iter()
        .rfind(|message| message.author == Author::Model);
    Ok(last
        .filter(|reply| reply.outcome == Outcome::Open)
        .map(|reply| reply.id))
}

/// A permitted call soon reports progress or ends, so one that has done neither since the request still waits.
fn waits_on(call: &ToolCall, request: &Request) -> bool {
    let may_be_for_it = match call.tool {
        Tool::Ask => false,
        Tool::Plan => request.is_for_subagent,
        _ => true,
    };
    may_be_for_it
        && call.stage == Stage::Called
        && call.created_at <= request.at
        && call.updated_at.duration_since(request.at) <= WRITE_LAG
}
