//! GitHub Copilot CLI. Each session is a folder, `session-state/<id>`, and nothing outside those is opened.

mod billing;
mod entry;
mod live;
mod passages;
mod reader;
mod subagents;
#[cfg(test)]
mod tests;
mod turn;
mod workspace;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use live::{EVENTS, SESSIONS};
use plugins_api::{
    Agent, AgentId, AgentPlugin, AgentProcess, Context, History, Inspect, Launch, LiveSession, Log,
    PastLog, ProcessInfo, Purpose, Reader, Role, Subagents, variable,
};
use reader::EventReader;
use subagents::Rosters;

use crate::engine::command_line::{CommandLine, is_node, program_name};
use crate::engine::listing::Listing;
use crate::engine::preview;

const OPTIONS_WITH_VALUE: &str =
    "--add-dir --agent --allow-tool --deny-tool --interactive --model --prompt --resume -i -p";
const SERVER_OPTIONS: &str = "--acp --headless --server";

inventory::submit! {
    AgentPlugin { id: AgentId::new("copilot"), title: "Copilot CLI", variables: &["COPILOT_HOME"], create }
}

struct Copilot {
    homes: BTreeSet<PathBuf>,
    rosters: Rosters,
}

fn create(context: &Context) -> Box<dyn Agent> {
    let chosen = variable("COPILOT_HOME").map(|folder| context.expand(&folder));
    let usual = context.home.join(".copilot");
    Box::new(Copilot {
        homes: chosen.into_iter().chain([usual]).collect(),
        rosters: Rosters::default(),
    })
}

impl Agent for Copilot {
    /// The native program embeds node, and has the short name of node's main thread.
    fn may_be_named(&self, name: &str) -> bool {
        program_name(name) == "copilot" || is_node(name)
    }

    fn recognize(&self, _: &str, process: &ProcessInfo) -> Option<Launch> {
        let line = CommandLine::of(process)?;
        let is_copilot = line.name() == "copilot"
            || program_name(&line.executable) == "copilot"
            || line.is_script && line.program.contains("/@github/copilot/");
        if !is_copilot || line.is_chore("") {
            return None;
        }
        // A launcher, a subcommand, a server or AWS's `copilot` has a row only if a session's lock names it.
        let needs_lock = line.is_script
            || line.subcommand(OPTIONS_WITH_VALUE).is_some()
            || line.is_chore(SERVER_OPTIONS);
        let is_id = |word: &&str| word.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        Some(Launch {
            role: if needs_lock {
                Role::Server
            } else {
                Role::Session
            },
            resumes: line.value_of("--resume").filter(is_id).map(String::from),
            ..line.launch(&[])
        })
    }

    fn live_sessions(&mut self, processes: &[AgentProcess], _: Inspect<'_>) -> Vec<LiveSession> {
        let sessions = live::sessions(&self.homes, processes);
        self.rosters.keep_only(&sessions);
        sessions
    }

    fn watched_folders(&self) -> Vec<PathBuf> {
        self.homes.iter().map(|home| home.join(SESSIONS)).collect()
    }

    fn subagents(&mut self, session: &Log) -> Subagents {
        Subagents {
            logs: self.rosters.at_work(&session.path),
            folders: Vec::new(),
        }
    }

    /// A session's log also holds what its subagents used.
    fn history(&mut self) -> History {
        let mut history = History::default();
        for root in self.homes.iter().map(|home| home.join(SESSIONS)) {
            let listing = Listing::below(&root, |name| name == EVENTS);
            history.problems.extend(listing.problems);
            let files = listing.files.into_iter();
            history
                .logs
                .extend(files.filter_map(|path| past_log(&root, path)));
        }
        history
    }

    fn preview(&mut self, log: &Log) -> Result<String> {
        preview::of_lines(&log.path, passages::of)
    }

    fn reader(&mut self, log: &Log, purpose: Purpose) -> Reader {
        match &log.key {
            Some(subagent) => Reader::Store(self.rosters.reader(&log.path, subagent)),
            None => Reader::lines(move || EventReader::new(purpose)),
        }
    }
}

/// A file of that name further down is one that the session worked with.
fn past_log(root: &Path, path: PathBuf) -> Option<PastLog> {
    let folder = path.parent().filter(|it| it.parent() == Some(root))?;
    let session = folder.file_name()?.to_str()?.to_owned();
    Some(PastLog::of_file(path, session))
}
