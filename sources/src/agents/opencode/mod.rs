//! OpenCode. Its sessions are in SQLite, and before version 1.2 in JSON files. Its log tells which process runs which.

mod database;
mod history;
mod json_store;
mod live;
mod message;
mod pairing;
mod passages;
mod reader;
mod run_log;
mod service;
mod session;
mod tables;
mod tool_call;
mod turn;

use std::path::PathBuf;

use anyhow::Result;
use json_store::JsonStore;
use live::LiveSessions;
use plugins_api::{
    Agent, AgentId, AgentPlugin, AgentProcess, Check, Context, History, Inspect, Launch,
    LiveSession, Log, ProcessInfo, Purpose, Reader, Role, Subagents, variable,
};
use reader::SessionReader;

use crate::engine::command_line::{CommandLine, is_listed, program_name};
use crate::engine::preview;

const SERVERS: &str = "acp serve web";
/// `attach` is only the screen of a server, which has the session.
const SUBCOMMANDS: &str = "agent attach auth completion db debug export generate github import mcp models plug plugin \
    providers service session stats uninstall upgrade";
const OPTIONS_WITH_VALUE: &str = "--agent --cors --hostname --log-level --mdns-domain --model -m --port --prompt \
    --session -s";

inventory::submit! {
    AgentPlugin {
        id: AgentId::new("opencode"),
        title: "OpenCode",
        variables: &["OPENCODE_DB", "XDG_DATA_HOME"],
        create,
    }
}

struct OpenCode {
    /// Its data folder.
    home: PathBuf,
    database: PathBuf,
    live: LiveSessions,
}

fn create(context: &Context) -> Box<dyn Agent> {
    let data = variable("XDG_DATA_HOME").map(PathBuf::from);
    let home = data
        .unwrap_or_else(|| context.home.join(".local/share"))
        .join("opencode");
    let database = home.join(variable("OPENCODE_DB").unwrap_or_else(|| "opencode.db".into()));
    Box::new(OpenCode {
        live: LiveSessions::new(&home, &database),
        home,
        database,
    })
}

impl Agent for OpenCode {
    fn may_be_named(&self, name: &str) -> bool {
        // npm's launcher keeps the program under a hidden name.
        matches!(program_name(name), "opencode" | ".opencode")
    }

    fn recognize(&self, _: &str, process: &ProcessInfo) -> Option<Launch> {
        let line = CommandLine::of(process).filter(|line| !line.is_script)?;
        let subcommand = line.subcommand(OPTIONS_WITH_VALUE).unwrap_or_default();
        // The desktop app's windows and helpers have `--type=`.
        if !self.may_be_named(line.name())
            || is_listed(SUBCOMMANDS, subcommand)
            || line.is_chore("--attach --type=")
        {
            return None;
        }
        let role = if is_listed(SERVERS, subcommand) {
            Role::Server
        } else {
            Role::Session
        };
        let resumes = line.value_of("--session").or(line.value_of("-s"));
        Some(Launch {
            role,
            resumes: resumes.map(String::from),
            ..line.launch(&[])
        })
    }

    fn live_sessions(&mut self, processes: &[AgentProcess], _: Inspect<'_>) -> Vec<LiveSession> {
        self.live.find(processes)
    }

    fn watched_folders(&self) -> Vec<PathBuf> {
        self.live.watched_folders()
    }

    fn subagents(&mut self, session: &Log) -> Subagents {
        let id = session.key.as_deref().unwrap_or_default();
        // The session's own reader reports a database that cannot be read.
        let ids = database::read(&self.database, |database| tables::descendants(database, id));
        let logs = ids.unwrap_or_default().into_iter().map(|id| Log {
            path: self.database.clone(),
            key: Some(id),
        });
        Subagents {
            logs: logs.collect(),
            folders: Vec::new(),
        }
    }

    fn history(&mut self) -> History {
        history::list(&self.database, &JsonStore::in_home(&self.home))
    }

    fn preview(&mut self, log: &Log) -> Result<String> {
        let id = log.key.as_deref().unwrap_or_default();
        let passages = database::read(&self.database, |database| passages::of(database, id))?;
        Ok(preview::of(passages.into_iter().rev()))
    }

    fn reader(&mut self, log: &Log, purpose: Purpose) -> Reader {
        let files = JsonStore::in_home(&self.home);
        let reader = SessionReader::new(log, &self.database, files, purpose);
        Reader::Store(Box::new(reader))
    }

    fn problems(&self) -> Vec<Check> {
        self.live.problems.clone()
    }
}
