//! Decides which chat each process of one folder has open. No file names a pid.
//!
//! A process gets the chat that was opened as it started, and then follows the commands that were typed in it.
//! The last write proves nothing, since a new process adds a summary to the chat of another.

use jiff::SignedDuration;
use plugins_api::{AgentProcess, LiveSession};

use super::chat::{Chat, Opening, openings};
use super::switches::{self, Switch};
use super::typed::{Typed, has_quit};
use crate::engine::pairing;

/// Start-up times vary by about this much, so processes that start closer together may open their chats in any order.
const START_UP_SPREAD: SignedDuration = SignedDuration::from_millis(500);

struct Runner<'a> {
    process: &'a AgentProcess,
    /// The session under which its commands are logged.
    first_session: Option<&'a str>,
    open: Option<Opening<'a>>,
}

/// `processes` and `typed` are oldest first.
pub fn sessions(processes: &[&AgentProcess], chats: &[Chat], typed: &[&Typed]) -> Vec<LiveSession> {
    let mut created = openings(chats, |chat| chat.created_at.into_iter().collect());
    let mut resumed = openings(chats, |chat| chat.resumed_at.clone());
    let mut switches = switches::take_cleared(&mut created, typed);
    for openings in [&mut created, &mut resumed] {
        openings.retain(|opening| !has_quit(typed, &opening.chat.id, opening.at));
    }
    let (resuming, fresh): (Vec<_>, Vec<_>) = processes
        .iter()
        .copied()
        .partition(|process| process.launch.resumes.is_some());
    let mut runners = pair_by_start(&fresh, &mut created);
    runners.extend(pair_resuming(&resuming, chats, &mut resumed));
    pair_late_resume(&mut runners, &mut resumed, typed);
    switches.extend(switches::resumed(&resumed, typed));
    switches.extend(switches::without_header(chats, typed));
    switches
        .retain(|Switch { command, .. }| !has_quit(typed, &command.session_id, command.timestamp));
    switches.sort_by_key(|switch| switch.command.timestamp);
    for switch in switches {
        follow(&mut runners, &switch, chats);
    }
    runners
        .iter()
        .filter_map(|runner| session_of(runner, &runners))
        .collect()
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

/// A resume may have no time before its first prompt, which is then logged under the resumed session.
fn pair_late_resume<'a>(
    runners: &mut [Runner<'a>],
    resumed: &mut Vec<Opening<'a>>,
    typed: &[&Typed],
) {
    let mut unpaired = runners
        .iter_mut()
        .filter(|runner| runner.process.launch.resumes.is_some() && runner.open.is_none());
    let (Some(only), None) = (unpaired.next(), unpaired.next()) else {
        return;
    };
    let started_at = only.process.started_at;
    let is_typed_in = |opening: &Opening<'_>| {
        let is_own =
            |entry: &&Typed| entry.session_id == opening.chat.id && entry.timestamp >= started_at;
        opening.at >= started_at && typed.iter().any(is_own)
    };
    if let Some(index) = resumed.iter().position(is_typed_in) {
        *only = Runner::new(only.process, Some(resumed.remove(index)));
    }
}

/// Moves the process in which the command was typed. If that could be several, none has a proven chat any more.
fn follow<'a>(runners: &mut [Runner<'a>], switch: &Switch<'a>, chats: &[Chat]) {
    let logged_as = switch.command.session_id.as_str();
    let was_running = |runner: &Runner<'_>| runner.process.started_at <= switch.command.timestamp;
    let is_known = runners
        .iter()
        .any(|runner| runner.first_session == Some(logged_as));
    // A first chat that was never used is deleted, which leaves its process without one.
    let is_intact = |chat: &Chat| chat.id == logged_as && chat.created_at.is_some();
    let is_deleted = !is_known && !chats.iter().any(is_intact);
    let wanted = if is_deleted { None } else { Some(logged_as) };
    let mut typists: Vec<_> = runners
        .iter_mut()
        .filter(|runner| was_running(runner) && runner.first_session == wanted)
        .collect();
    if let [only] = &mut typists[..] {
        only.first_session = Some(logged_as);
        only.open = switch.opening;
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
