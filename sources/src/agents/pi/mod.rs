//! pi. OMP is built on it, and shares its reader and its pairing.

pub mod folders;
pub mod matching;
pub mod passages;
pub mod reader;

use std::path::{Path, PathBuf};

use anyhow::Result;
use matching::Matcher;
use plugins_api::{
    Agent, AgentId, AgentPlugin, AgentProcess, Context, History, Inspect, Launch, LiveSession, Log,
    PastLog, ProcessInfo, Purpose, Reader,
};
use reader::SessionReader;

use crate::engine::command_line::{CommandLine, is_listed, is_node, program_name};
use crate::engine::listing::{Listing, is_json_lines};
use crate::engine::preview;

const SUBCOMMANDS: &str = "config install list remove uninstall update";
const OPTIONS_WITH_VALUE: &str = "--model --name --provider --session --session-dir";

inventory::submit! {
    AgentPlugin {
        id: AgentId::new("pi"),
        title: "pi",
        variables: &["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"],
        create: |context| Box::new(Pi { context: context.clone(), matcher: Matcher::default() }),
    }
}

struct Pi {
    context: Context,
    matcher: Matcher,
}

impl Agent for Pi {
    /// Only on Linux does a script's title replace its interpreter's name.
    fn may_be_named(&self, name: &str) -> bool {
        matches!(program_name(name), "pi" | "bun") || !cfg!(target_os = "linux") && is_node(name)
    }

    fn recognize(&self, name: &str, process: &ProcessInfo) -> Option<Launch> {
        let line = CommandLine::of(process)?;
        let is_pi = if line.is_script {
            line.program.contains("/pi-coding-agent/dist/")
                && !line.program.contains("/@oh-my-pi/")
                && name != "omp"
        } else {
            line.name() == "pi"
        };
        let is_subcommand = line
            .subcommand(OPTIONS_WITH_VALUE)
            .is_some_and(|word| is_listed(SUBCOMMANDS, word));
        (is_pi && !is_subcommand && !line.is_chore("")).then(|| line.launch(&["--session-dir"]))
    }

    fn live_sessions(&mut self, processes: &[AgentProcess], _: Inspect<'_>) -> Vec<LiveSession> {
        let mut sessions = Vec::new();
        self.matcher.pair(processes, &mut sessions, |process| {
            folders::of_process(&self.context, process)
        });
        for session in &mut sessions {
            session.home = folders::agent_folder(&self.context);
        }
        sessions
    }

    fn watched_folders(&self) -> Vec<PathBuf> {
        self.matcher
            .searched
            .iter()
            .cloned()
            .chain([folders::default_root(&self.context)])
            .collect()
    }

    fn history(&mut self) -> History {
        history_below(folders::of_history(&self.context))
    }

    fn preview(&mut self, log: &Log) -> Result<String> {
        preview::of_lines(&log.path, passages::of)
    }

    fn reader(&mut self, _: &Log, purpose: Purpose) -> Reader {
        Reader::lines(move || SessionReader::new(purpose, reader::summarize))
    }
}

pub fn history_below(mut roots: Vec<PathBuf>) -> History {
    roots.sort();
    roots.dedup();
    let mut history = History::default();
    for root in roots {
        let listing = Listing::below(&root, is_json_lines);
        history.problems.extend(listing.problems);
        for path in listing.files {
            // A subagent's file is in a folder named as its parent's file is.
            let mut outermost_first = path.strip_prefix(&root).into_iter().flatten();
            if let Some(session) = outermost_first.find_map(|name| session_in_name(Path::new(name)))
            {
                let session = session.to_owned();
                history.logs.push(PastLog::of_file(path, session));
            }
        }
    }
    history
}

/// The id in `<time>_<id>.jsonl`.
pub fn session_in_name(path: &Path) -> Option<&str> {
    let (time, id) = path.file_name()?.to_str()?.split_once('_')?;
    time.starts_with(|c: char| c.is_ascii_digit())
        .then(|| id.trim_end_matches(".jsonl"))
}
