//! Gemini CLI.

mod chat;
mod gist;
mod legacy;
mod live;
mod matching;
mod passages;
mod projects;
mod reader;
mod record;
mod resumes;
mod switches;
mod typed;

use std::path::{Path, PathBuf};

use anyhow::Result;
use legacy::WholeChat;
use live::LiveFolders;
use plugins_api::{
    Agent, AgentId, AgentPlugin, AgentProcess, Context, History, Inspect, Launch, LiveSession, Log,
    PastLog, ProcessInfo, Purpose, Reader, Subagents, variable,
};
use projects::Project;
use reader::ChatReader;
use record::Header;

use crate::engine::command_line::{CommandLine, is_listed, is_node, program_name};
use crate::engine::listing::{Listing, is_json_lines};
use crate::engine::preview;

const SUBCOMMANDS: &str = "extension extensions gemma hook hooks mcp models skill skills";
const OPTIONS_WITH_VALUE: &str = "--approval-mode --extensions -e --include-directories --model -m --output-format -o \
    --prompt -p --prompt-interactive -i --resume -r --session-file --session-id --worktree -w";
const CHORES: &str = "--list- --delete-session";

inventory::submit! {
    AgentPlugin { id: AgentId::new("gemini"), title: "Gemini CLI", variables: &["GEMINI_CLI_HOME"], create }
}

struct Gemini {
    /// Its `.gemini` folders.
    homes: Vec<PathBuf>,
    live: LiveFolders,
}

fn create(context: &Context) -> Box<dyn Agent> {
    let chosen = variable("GEMINI_CLI_HOME").map(|folder| context.expand(&folder));
    let sandboxed = cfg!(target_os = "macos").then(|| context.home.join(".cache"));
    let parents = [chosen, Some(context.home.clone()), sandboxed];
    let mut homes: Vec<_> = parents
        .iter()
        .flatten()
        .map(|parent| parent.join(".gemini"))
        .collect();
    homes.dedup();
    Box::new(Gemini {
        homes,
        live: LiveFolders::default(),
    })
}

/// The value of `--resume`: an id, a number or `latest`, which is also what the option means alone.
fn resumed_chat(line: &CommandLine<'_>, process: &ProcessInfo) -> Option<String> {
    let options = ["--resume", "-r"];
    let value = options.iter().find_map(|option| line.value_of(option));
    let is_given = |word: &String| options.contains(&word.as_str());
    let is_resuming = value.is_some() || process.arguments.iter().any(is_given);
    let id = value.filter(|value| record::is_session_id(value));
    is_resuming.then(|| id.unwrap_or("latest").to_owned())
}

impl Agent for Gemini {
    fn may_be_named(&self, name: &str) -> bool {
        is_node(name) || matches!(program_name(name), "gemini" | "bun")
    }

    fn recognize(&self, _: &str, process: &ProcessInfo) -> Option<Launch> {
        let line = CommandLine::of(process)?;
        let is_gemini = line.name() == "gemini"
            || line.program.ends_with("/gemini-cli/bundle/gemini.js")
            || line.program.ends_with("/gemini-cli/dist/index.js");
        let is_subcommand = line
            .subcommand(OPTIONS_WITH_VALUE)
            .is_some_and(|word| is_listed(SUBCOMMANDS, word));
        if !is_gemini || is_subcommand || line.is_chore(CHORES) {
            return None;
        }
        Some(Launch {
            resumes: resumed_chat(&line, process),
            ..line.launch(&[])
        })
    }

    fn live_sessions(&mut self, processes: &[AgentProcess], _: Inspect<'_>) -> Vec<LiveSession> {
        self.live.sessions(&self.homes, processes)
    }

    /// A launch locks the list of projects in its home, which is how it is noticed.
    fn watched_folders(&self) -> Vec<PathBuf> {
        let homes = self.homes.iter().cloned();
        homes.chain(self.live.chat_folders()).collect()
    }

    fn subagents(&mut self, session: &Log) -> Subagents {
        let Some(id) = self.live.session_in(&session.path) else {
            return Subagents::default();
        };
        let listing = Listing::below(&session.path.with_file_name(id), is_json_lines);
        Subagents {
            logs: listing.files.into_iter().map(Log::from).collect(),
            folders: listing.folders,
        }
    }

    fn history(&mut self) -> History {
        let mut history = History::default();
        for home in &self.homes {
            let mut projects = projects::list(home, &mut history.problems);
            projects::name_hashed(&mut projects);
            for project in projects {
                let listing = Listing::below(&project.chats(), record::is_chat);
                history.problems.extend(listing.problems);
                let logs = listing.files.into_iter();
                history
                    .logs
                    .extend(logs.map(|path| past_log(&project, path)));
            }
        }
        history
    }

    fn preview(&mut self, log: &Log) -> Result<String> {
        preview::of_lines(&log.path, passages::of)
    }

    fn reader(&mut self, log: &Log, purpose: Purpose) -> Reader {
        if legacy::is_whole(&log.path) {
            Reader::Store(Box::new(WholeChat::new(log.path.clone(), purpose)))
        } else {
            Reader::lines(move || ChatReader::new(purpose))
        }
    }
}

/// `chats/session-….jsonl`, or a subagent's `chats/<session>/<id>.jsonl`.
fn past_log(project: &Project, path: PathBuf) -> PastLog {
    let parent = path.parent().filter(|parent| *parent != project.chats());
    let session = match parent {
        Some(parent) => stem(parent),
        // A chat without a header is still listed, so that its reader can count or report the rest.
        None => Header::of_file(&path).map_or_else(|| stem(&path), |header| header.session_id),
    };
    PastLog {
        log: path.into(),
        session,
        folder: project.folder.clone(),
        revision: None,
    }
}

fn stem(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default();
    stem.to_string_lossy().into_owned()
}
