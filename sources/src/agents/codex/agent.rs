//! Codex as an agent: its terminals' processes, and its reader. Its sessions, live and past, come from the roots.

use std::path::PathBuf;

use anyhow::Result;
use plugins_api::{
    Agent, AgentPlugin, AgentProcess, History, Inspect, Launch, LiveSession, Log, ProcessInfo,
    Purpose, Reader,
};

use super::passages;
use super::rollout::RolloutReader;
use crate::engine::command_line::{CommandLine, is_listed};
use crate::engine::preview;

const SUBCOMMANDS: &str = "a agents app app-server apply archive cloud completion debug delete doctor exec-server \
    execpolicy features git-credential help login logout mcp mcp-server migrate-nfs-db migrate-rollouts plugin queue \
    remote-control responses-api-proxy sandbox stdio-to-uds tcp-tunnel unarchive update";
const OPTIONS_WITH_VALUE: &str = "-a --ask-for-approval --add-dir -C --cd -c --config --disable --enable -m --model \
    -p --profile -s --sandbox";
const CHORES: &str = "--codex-run-as --run-as- --__codex- --type=";

inventory::submit! {
    AgentPlugin {
        id: super::ID,
        title: "Codex",
        variables: &["CODEX_HOME"],
        create: |_| Box::new(Codex),
    }
}

struct Codex;

impl Agent for Codex {
    fn may_be_named(&self, name: &str) -> bool {
        name.starts_with("codex")
    }

    fn recognize(&self, _: &str, process: &ProcessInfo) -> Option<Launch> {
        let line = CommandLine::of(process).filter(|line| !line.is_script)?;
        // A release that was unpacked by hand has its platform in its name.
        let is_release = ["codex-x86_64", "codex-aarch64"]
            .iter()
            .any(|start| line.name().starts_with(start));
        let is_subcommand = line
            .subcommand(OPTIONS_WITH_VALUE)
            .is_some_and(|word| is_listed(SUBCOMMANDS, word));
        if line.name() != "codex" && !is_release || is_subcommand || line.is_chore(CHORES) {
            return None;
        }
        let is_thread_id =
            |id: &&str| id.len() == 36 && id.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        Some(Launch {
            folder: line
                .value_of("--cd")
                .or_else(|| line.value_of("-C"))
                .map(PathBuf::from),
            resumes: line
                .value_of("resume")
                .filter(is_thread_id)
                .map(String::from),
            ..line.launch(&[])
        })
    }

    /// The host joins each process to the session of a root that it proves to run.
    fn live_sessions(&mut self, _: &[AgentProcess], _: Inspect<'_>) -> Vec<LiveSession> {
        Vec::new()
    }

    fn watched_folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    fn history(&mut self) -> History {
        History::default()
    }

    fn preview(&mut self, log: &Log) -> Result<String> {
        preview::of_lines(&log.path, passages::of)
    }

    fn reader(&mut self, _: &Log, purpose: Purpose) -> Reader {
        Reader::lines(move || RolloutReader::new(purpose))
    }
}
