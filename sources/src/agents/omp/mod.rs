//! OMP, which keeps pi's format.

mod breadcrumb;
mod folders;
mod tools;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use plugins_api::{
    Agent, AgentId, AgentPlugin, AgentProcess, Context, History, Inspect, Launch, LiveSession, Log,
    PastLog, ProcessInfo, Purpose, Reader, Subagents,
};
use serde::Deserialize;

use super::pi::history_below;
use super::pi::matching::Matcher;
use super::pi::passages;
use super::pi::reader::SessionReader;
use crate::agents::pi::session_in_name;
use crate::engine::command_line::{CommandLine, is_listed, program_name};
use crate::engine::listing::{Listing, is_json_lines};
use crate::engine::preview;
use crate::engine::tail::first_line;

const SUBCOMMANDS: &str = "agents auth-broker auth-gateway bench commit completions config daemon gc grep install lsp \
    models plugin ps read search setup shell ssh stats tiny tiny-models token update usage worktree";
const OPTIONS_WITH_VALUE: &str =
    "--approval-mode --config --cwd --model --profile --provider --session --session-dir";
const CHORES: &str = "__omp_worker_ --smoke-test";

inventory::submit! {
    AgentPlugin {
        id: AgentId::new("omp"),
        title: "OMP",
        variables: &["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR", "PI_CONFIG_DIR", "XDG_DATA_HOME", "XDG_STATE_HOME"],
        create: |context| Box::new(Omp { context: context.clone(), matcher: Matcher::default() }),
    }
}

struct Omp {
    context: Context,
    matcher: Matcher,
}

impl Agent for Omp {
    fn may_be_named(&self, name: &str) -> bool {
        matches!(program_name(name), "omp" | "bun")
    }

    fn recognize(&self, name: &str, process: &ProcessInfo) -> Option<Launch> {
        let line = CommandLine::of(process)?;
        let is_its_script =
            program_name(name) == "omp" || line.program.contains("/@oh-my-pi/pi-coding-agent/");
        let is_omp = line.name() == "omp" || line.is_script && is_its_script;
        let is_subcommand = line
            .subcommand(OPTIONS_WITH_VALUE)
            .is_some_and(|word| is_listed(SUBCOMMANDS, word));
        (is_omp && !is_subcommand && !line.is_chore(CHORES))
            .then(|| line.launch(&["--session-dir", "--profile"]))
    }

    fn live_sessions(&mut self, processes: &[AgentProcess], _: Inspect<'_>) -> Vec<LiveSession> {
        let mut sessions = breadcrumb::sessions(&self.context, processes);
        self.matcher.pair(processes, &mut sessions, |process| {
            folders::of_process(&self.context, process)
        });
        for session in &mut sessions {
            let Some(path) = session.log.as_ref().map(|log| &log.path) else {
                continue;
            };
            session.title = title_slot(path).and_then(|slot| slot.title);
            session.home = folders::home_of(&self.context, path);
            session.state_files = vec![path.clone()];
        }
        sessions
    }

    fn watched_folders(&self) -> Vec<PathBuf> {
        self.matcher
            .searched
            .iter()
            .cloned()
            .chain(folders::of_breadcrumbs(&self.context))
            .collect()
    }

    fn subagents(&mut self, session: &Log) -> Subagents {
        let listing = Listing::below(&session.path.with_extension(""), is_json_lines);
        Subagents {
            logs: listing.files.into_iter().map(Log::from).collect(),
            folders: listing.folders,
        }
    }

    fn history(&mut self) -> History {
        let mut history = history_below(folders::of_history(&self.context));
        // The variables that move OMP's files move pi's to the same place.
        let shared = folders::shared_with_pi(&self.context);
        let is_shared = |path: &Path| shared.iter().any(|folder| path.starts_with(folder));
        history
            .logs
            .retain(|past| !is_shared(&past.log.path) || title_slot(&past.log.path).is_some());
        add_sessions(&mut history, folders::files_elsewhere(&self.context));
        history
    }

    fn preview(&mut self, log: &Log) -> Result<String> {
        preview::of_lines(&log.path, passages::of)
    }

    fn reader(&mut self, _: &Log, purpose: Purpose) -> Reader {
        Reader::lines(move || SessionReader::new(purpose, tools::summarize))
    }
}

/// Adds each session's file and those of its subagents, unless they are there already.
fn add_sessions(history: &mut History, files: impl IntoIterator<Item = PathBuf>) {
    let paths = history.logs.iter().map(|past| past.log.path.clone());
    let mut known: HashSet<PathBuf> = paths.collect();
    for file in files.into_iter().filter(|file| known.insert(file.clone())) {
        let Some(session) = session_in_name(&file).map(String::from) else {
            continue;
        };
        let subagents = Listing::below(&file.with_extension(""), is_json_lines);
        history.problems.extend(subagents.problems);
        let paths = [file].into_iter().chain(subagents.files);
        history
            .logs
            .extend(paths.map(|path| PastLog::of_file(path, session.clone())));
    }
}

/// Line 1 of a session's file, which is overwritten in place. Older files have none.
#[derive(Deserialize)]
struct TitleSlot {
    r#type: String,
    title: Option<String>,
}

fn title_slot(path: &Path) -> Option<TitleSlot> {
    first_line(path, |line: &TitleSlot| line.r#type == "title")
}
