//! Claude Code.

mod entry;
mod folders;
mod install;
mod limits;
mod live;
mod outline;
mod passages;
mod reader;
mod requests;
mod trust;
mod usage;
mod window;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use folders::{CONFIG_VARIABLE, config_folder, readings_folder, usual_config_folder};
use kit::files;
use limits::Accounts;
use live::StateFiles;
use plugins_api::{
    AccountClaim, Agent, AgentId, AgentPlugin, AgentProcess, Check, Context, History, Inspect,
    Launch, LiveSession, Log, PastLog, ProcessInfo, Purpose, Reader, Subagents, Surface,
};
use reader::TranscriptReader;
use trust::TrustQuestions;

use crate::engine::command_line::{CommandLine, is_listed, program_name};
use crate::engine::listing::{Listing, is_json_lines, modified_at};
use crate::engine::preview;

const ID: AgentId = AgentId::new("claude");
const SUBCOMMANDS: &str = "agents attach auth auto-mode config daemon doctor install kill logs mcp migrate-installer \
    plugin plugins remote-control respawn rm setup-token stop update upgrade";
const OPTIONS_WITH_VALUE: &str = "--add-dir --agent --model --name --permission-mode --settings";
const CHORES: &str = "--bg- --type= --smoke-test --claude-in-chrome-mcp --chrome-native-host";
/// Each workflow has a folder of its own. The older ones are looked at on the tick.
const MOST_WATCHED_FOLDERS: usize = 64;

inventory::submit! {
    AgentPlugin { id: ID, title: "Claude Code", variables: &[CONFIG_VARIABLE], create }
}

struct Claude {
    context: Context,
    /// Its config folders.
    roots: BTreeSet<PathBuf>,
    state_files: StateFiles,
    /// `None` until the first look.
    accounts: Option<Accounts>,
    trust_questions: TrustQuestions,
}

fn create(context: &Context) -> Box<dyn Agent> {
    Box::new(Claude {
        context: context.clone(),
        roots: [config_folder(context), usual_config_folder(&context.home)].into(),
        state_files: StateFiles::default(),
        accounts: None,
        trust_questions: TrustQuestions::default(),
    })
}

/// The native installer names the executable after its version.
fn is_version(name: &str) -> bool {
    name.contains('.') && name.chars().all(|c| c.is_ascii_digit() || c == '.')
}

/// A workflow keeps a journal beside these, which is no subagent.
fn is_subagent_log(name: &str) -> bool {
    name.starts_with("agent-") && is_json_lines(name)
}

impl Claude {
    /// A folder that was chosen only in a process's environment is found if it is like `~/.claude-work`.
    fn find_other_roots(&mut self) {
        let is_sibling = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b".claude"))
        };
        let others = files::list(&self.context.home)
            .filter(is_sibling)
            .chain([self.context.home.join(".config/claude")]);
        self.roots.extend(
            others.filter(|root| root.join("sessions").is_dir() || root.join("projects").is_dir()),
        );
    }
}

impl Agent for Claude {
    fn may_be_named(&self, name: &str) -> bool {
        program_name(name) == "claude" || is_version(program_name(name))
    }

    fn recognize(&self, _: &str, process: &ProcessInfo) -> Option<Launch> {
        let line = CommandLine::of(process).filter(|line| !line.is_script)?;
        let is_in = |folder: &str| line.executable.contains(folder);
        let is_claude = match line.name() {
            // On Windows the desktop app has the same name as the agent.
            "claude" => !is_in("/AnthropicClaude/") && !is_in("/WindowsApps/"),
            name => is_version(name) && is_in("/claude/versions/"),
        };
        let is_subcommand = line
            .subcommand(OPTIONS_WITH_VALUE)
            .is_some_and(|word| is_listed(SUBCOMMANDS, word));
        if !is_claude || is_subcommand || line.is_chore(CHORES) {
            return None;
        }
        let launch = line.launch(&[]);
        let surface = if is_in("/Claude/claude-code/") {
            Surface::Desktop
        } else {
            launch.surface
        };
        Some(Launch { surface, ..launch })
    }

    fn live_sessions(
        &mut self,
        processes: &[AgentProcess],
        inspect: Inspect<'_>,
    ) -> Vec<LiveSession> {
        if processes
            .iter()
            .any(|process| !self.state_files.knows(process.pid))
        {
            self.find_other_roots();
        }
        let mut sessions = self.state_files.read(&self.roots, inspect);
        if let Some(accounts) = &self.accounts {
            // So that a new reading is no reason to look for new processes.
            for session in &mut sessions {
                session
                    .state_files
                    .extend(accounts.reading_file(&session.home));
            }
        }
        let has_no_file = |process: &&AgentProcess| !self.state_files.knows(process.pid);
        let without_file: Vec<_> = processes.iter().filter(has_no_file).collect();
        sessions.extend(
            self.trust_questions
                .find(&without_file, &self.roots, &self.context.home),
        );
        sessions
    }

    fn watched_folders(&self) -> Vec<PathBuf> {
        self.roots
            .iter()
            .map(|root| root.join("sessions"))
            // A missing folder would have the Codex home watched in its place, which is written to all the time.
            .chain(Some(readings_folder(&self.context)).filter(|folder| folder.is_dir()))
            .collect()
    }

    fn accounts(&mut self) -> Vec<AccountClaim> {
        if self.accounts.is_none() && self.roots.iter().any(|root| root.is_dir()) {
            self.find_other_roots();
        }
        let accounts = self.accounts.get_or_insert_default();
        accounts.read(&self.context, &self.roots)
    }

    fn subagents(&mut self, session: &Log) -> Subagents {
        let mut listing = Listing::below(
            &session.path.with_extension("").join("subagents"),
            is_subagent_log,
        );
        if listing.folders.len() > MOST_WATCHED_FOLDERS {
            listing
                .folders
                .sort_by_cached_key(|folder| std::cmp::Reverse(modified_at(folder)));
            listing.folders.truncate(MOST_WATCHED_FOLDERS);
        }
        Subagents {
            logs: listing.files.into_iter().map(Log::from).collect(),
            folders: listing.folders,
        }
    }

    fn history(&mut self) -> History {
        self.find_other_roots();
        let mut history = History::default();
        for projects in self.roots.iter().map(|root| root.join("projects")) {
            let listing = Listing::below(&projects, is_json_lines);
            history.problems.extend(listing.problems);
            history.logs.extend(
                listing
                    .files
                    .into_iter()
                    .filter_map(|path| past_log(&projects, path)),
            );
        }
        history
    }

    fn preview(&mut self, log: &Log) -> Result<String> {
        preview::of_lines(&log.path, passages::of)
    }

    fn check(&self) -> Vec<Check> {
        if !config_folder(&self.context).is_dir() {
            return Vec::new();
        }
        install::check(&self.context)
    }

    fn reader(&mut self, log: &Log, purpose: Purpose) -> Reader {
        let path = log.path.clone();
        Reader::lines(move || TranscriptReader::new(&path, purpose))
    }
}

/// `<project>/<session>.jsonl`, or `<project>/<session>/subagents/…/agent-<id>.jsonl`.
fn past_log(projects: &Path, path: PathBuf) -> Option<PastLog> {
    let mut parts = path.strip_prefix(projects).ok()?.iter().skip(1);
    let session = parts
        .next()?
        .to_str()?
        .trim_end_matches(".jsonl")
        .to_owned();
    if parts
        .last()
        .is_some_and(|name| !is_subagent_log(&name.to_string_lossy()))
    {
        return None;
    }
    Some(PastLog::of_file(path, session))
}
