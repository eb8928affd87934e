//! Decides which chat each process of one folder has open. No file names a pid.
//!
//! A process gets the chat that was opened as it started, and then follows the commands that were typed in it.
//! The last write proves nothing, since a new process adds a summary to the chat of another.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use plugins_api::{AgentProcess, LiveSession};

use super::gist::Gist;
use super::typed::Typed;
use crate::engine::pairing::{self, CLOCK_SLACK};

/// Start-up times vary by about this much, so processes that start closer together may open their chats in any order.
const START_UP_SPREAD: SignedDuration = SignedDuration::from_millis(500);
/// `/clear` opens its chat within this long, hooks included.
const CLEARING: SignedDuration = SignedDuration::from_secs(10);

pub struct Chat {
    pub id: String,
    pub path: PathBuf,
    pub home: PathBuf,
    pub created_at: Timestamp,
    pub resumed_at: Vec<Timestamp>,
    pub modified_at: Timestamp,
}

/// A chat was created or resumed.
#[derive(Clone, Copy)]
struct Opening<'a> {
    chat: &'a Chat,
    at: Timestamp,
}

/// An opening that a command caused.
struct Switch<'a> {
    command: &'a Typed,
    opening: Opening<'a>,
}

struct Runner<'a> {
    process: &'a AgentProcess,
    /// The session under which its commands are logged.
    first_session: Option<&'a str>,
    open: Option<Opening<'a>>,
}

/// `processes` and `typed` are oldest first.
pub fn sessions(processes: &[&AgentProcess], chats: &[Chat], typed: &[&Typed]) -> Vec<LiveSession> {
    let mut created = openings(chats, |chat| vec![chat.created_at]);
    let mut resumed = openings(chats, |chat| chat.resumed_at.clone());
    let mut switches = take_cleared(&mut created, typed);
    let (resuming, fresh): (Vec<_>, Vec<_>) = processes
        .iter()
        .copied()
        .partition(|process| process.launch.resumes.is_some());
    let mut runners = pair_by_start(&fresh, &mut created);
    runners.extend(pair_resuming(&resuming, chats, &mut resumed));
    switches.extend(
        resumed
            .into_iter()
            .filter_map(|opening| resumed_by_command(opening, typed)),
    );
    switches.sort_by_key(|switch| switch.opening.at);
    for switch in switches {
        follow(&mut runners, &switch, chats);
    }
    runners
        .iter()
        .filter_map(|runner| session_of(runner, &runners))
        .collect()
}

/// Oldest first.
fn openings(chats: &[Chat], times: impl Fn(&Chat) -> Vec<Timestamp>) -> Vec<Opening<'_>> {
    let mut all = Vec::new();
    for chat in chats {
        all.extend(times(chat).into_iter().map(|at| Opening { chat, at }));
    }
    all.sort_by_key(|opening| opening.at);
    all
}

/// Takes the chats that `/clear` began out of `created`.
fn take_cleared<'a>(created: &mut Vec<Opening<'a>>, typed: &[&'a Typed]) -> Vec<Switch<'a>> {
    let mut switches = Vec::new();
    for &command in typed
        .iter()
        .filter(|entry| entry.message == Gist::ClearCommand)
    {
        let follows = |opening: &Opening<'_>| {
            let delay = opening.at.duration_since(command.timestamp);
            opening.chat.id != command.session_id && (-CLOCK_SLACK..CLEARING).contains(&delay)
        };
        if let Some(index) = created.iter().position(follows) {
            let opening = created.remove(index);
            switches.push(Switch { command, opening });
        }
    }
    switches
}

impl<'a> Runner<'a> {
    fn new(process: &'a AgentProcess, open: Option<Opening<'a>>) -> Self {
        Self {
            process,
            first_session: open.map(|opening| opening.chat.id.as_str()),
            open,
        }
    }
}

fn pair_by_start<'a>(
    processes: &[&'a AgentProcess],
    openings: &mut Vec<Opening<'a>>,
) -> Vec<Runner<'a>> {
    let pairs = pairing::by_start(processes, openings, |opening| opening.at);
    let runner = |&process: &&'a AgentProcess| {
        let is_rival = |other: &&AgentProcess| {
            let apart = other.started_at.duration_since(process.started_at).abs();
            other.pid != process.pid && apart < START_UP_SPREAD
        };
        let own = pairs.iter().find(|(pid, _)| *pid == process.pid);
        let proven = own.filter(|_| !processes.iter().any(is_rival));
        Runner::new(process, proven.map(|(_, opening)| *opening))
    };
    processes.iter().map(runner).collect()
}

/// Pairs the processes that were started with `--resume`, and takes their openings out of `resumed`.
fn pair_resuming<'a>(
    processes: &[&'a AgentProcess],
    chats: &'a [Chat],
    resumed: &mut Vec<Opening<'a>>,
) -> Vec<Runner<'a>> {
    let mut runners = Vec::new();
    let mut unnamed = Vec::new();
    for &process in processes {
        let named = chats
            .iter()
            .filter(|chat| process.launch.resumes.as_ref() == Some(&chat.id));
        // Resuming a chat of an older release leaves the original beside the copy that goes on.
        let Some(chat) = named.max_by_key(|chat| chat.modified_at) else {
            unnamed.push(process);
            continue;
        };
        let at = process.started_at;
        let is_own = |opening: &Opening<'_>| opening.chat.id == chat.id && opening.at >= at;
        if let Some(index) = resumed.iter().position(is_own) {
            resumed.remove(index);
        }
        runners.push(Runner::new(process, Some(Opening { chat, at })));
    }
    runners.extend(pair_by_start(&unnamed, resumed));
    runners
}

/// The user may browse for any time after `/resume`, but types nothing else in that process.
fn resumed_by_command<'a>(opening: Opening<'a>, typed: &[&'a Typed]) -> Option<Switch<'a>> {
    let before = &typed[..typed.partition_point(|entry| entry.timestamp <= opening.at)];
    let is_last_of_its_process = |command: &Typed| {
        let last = before
            .iter()
            .rfind(|entry| entry.session_id == command.session_id);
        last.is_some_and(|last| last.timestamp == command.timestamp)
    };
    let command = before
        .iter()
        .rfind(|entry| entry.message == Gist::ResumeCommand && is_last_of_its_process(entry))?;
    Some(Switch { command, opening })
}

/// Moves the process in which the command was typed. If that could be several, none has a proven chat any more.
fn follow<'a>(runners: &mut [Runner<'a>], switch: &Switch<'a>, chats: &[Chat]) {
    let logged_as = switch.command.session_id.as_str();
    let was_running = |runner: &Runner<'_>| runner.process.started_at <= switch.command.timestamp;
    let is_known = runners
        .iter()
        .any(|runner| runner.first_session == Some(logged_as));
    // A first chat that was never used is deleted, which leaves its process without one.
    let is_deleted = !is_known && chats.iter().all(|chat| chat.id != logged_as);
    let wanted = if is_deleted { None } else { Some(logged_as) };
    let mut typists: Vec<_> = runners
        .iter_mut()
        .filter(|runner| was_running(runner) && runner.first_session == wanted)
        .collect();
    if let [only] = &mut typists[..] {
        only.first_session = Some(logged_as);
        only.open = Some(switch.opening);
    } else {
        typists.iter_mut().for_each(|runner| runner.open = None);
    }
}

/// A chat that two processes have open belongs to the one that opened it last.
fn session_of(runner: &Runner<'_>, all: &[Runner<'_>]) -> Option<LiveSession> {
    let Opening { chat, at } = runner.open?;
    let mut openings = all.iter().filter_map(|other| other.open);
    let is_taken = openings.any(|other| other.chat.id == chat.id && other.at > at);
    (!is_taken).then(|| LiveSession {
        pid: runner.process.pid,
        id: chat.id.clone(),
        log: Some(chat.path.clone().into()),
        home: chat.home.clone(),
        ..LiveSession::default()
    })
}
