//! The contract of an agent: how to recognize its processes, list its sessions, and read one.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AccountClaim, AgentId, Check, Context, Emit, ProcessInfo, Surface};

/// Registers an agent: `inventory::submit! { AgentPlugin { … } }`.
pub struct AgentPlugin {
    pub id: AgentId,
    pub title: &'static str,
    /// The environment variables that move its files. The login service is given them too.
    pub variables: &'static [&'static str],
    /// Runs at every start, so it touches no file.
    pub create: fn(&Context) -> Box<dyn Agent>,
}

inventory::collect!(AgentPlugin);

impl AgentPlugin {
    /// In the order of their ids.
    pub fn all() -> Vec<&'static Self> {
        let mut all: Vec<_> = inventory::iter::<Self>.into_iter().collect();
        all.sort_by_key(|plugin| &plugin.id);
        all
    }

    pub fn find(id: &AgentId) -> Option<&'static Self> {
        inventory::iter::<Self>
            .into_iter()
            .find(|plugin| plugin.id == *id)
    }
}

/// A coding agent. Its methods may block on files, and are never called at once. It never writes to the agent's
/// files, and never opens one that holds credentials.
pub trait Agent {
    /// Whether a process with this short name is worth inspecting. Asked of every process.
    fn may_be_named(&self, name: &str) -> bool;

    /// `None` for another program, and for this one's subcommands and workers.
    fn recognize(&self, name: &str, process: &ProcessInfo) -> Option<Launch>;

    /// The sessions that processes provably run. `processes` are this agent's, oldest first and without launchers;
    /// one that gets no session becomes a `pid:` row. `inspect` is for a pid that only a file names.
    ///
    /// Called when a process has come or gone, when a file in a watched folder has changed, and every 10 s. It must
    /// cost next to nothing when the agent is not installed.
    fn live_sessions(
        &mut self,
        processes: &[AgentProcess],
        inspect: Inspect<'_>,
    ) -> Vec<LiveSession>;

    /// The folders in which a new session shows first. They need not exist. Those of live logs are watched anyway.
    fn watched_folders(&self) -> Vec<PathBuf>;

    /// The logs of a live session's subagents. Asked at each look, so that new ones are found.
    fn subagents(&mut self, _session: &Log) -> Subagents {
        Subagents::default()
    }

    /// Every log on this machine, live or ended, subagents' included.
    fn history(&mut self) -> History;

    /// The session's pending request or else its last reply, as plain lines for the user's own screen.
    fn preview(&mut self, _log: &Log) -> Result<String> {
        Ok(String::new())
    }

    /// May be asked of another instance than the one that listed the log.
    fn reader(&mut self, log: &Log, purpose: Purpose) -> Reader;

    /// The limits and plans that are recorded outside the sessions' logs. Asked at each look, so it must be cheap.
    fn accounts(&mut self) -> Vec<AccountClaim> {
        Vec::new()
    }

    /// Further rows for `doctor` alone.
    fn check(&self) -> Vec<Check> {
        Vec::new()
    }

    /// What is wrong with the agent's files as of the last look, for `status` and `doctor`.
    fn problems(&self) -> Vec<Check> {
        Vec::new()
    }
}

/// Gives one of the user's own processes, if it runs.
pub type Inspect<'a> = &'a mut dyn FnMut(u32) -> Option<ProcessInfo>;

/// What an agent's command line says. The arguments themselves may hold a prompt, and are not kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    pub role: Role,
    pub surface: Surface,
    /// A digest of the agent's own arguments, which a launcher shares with the process that it launches.
    pub signature: u64,
    /// Where it works, if not in the process's own folder. May be relative to that.
    pub folder: Option<PathBuf>,
    /// The id of the session that it was told to resume.
    pub resumes: Option<String>,
    /// The values of the options that move its files, by the option's name.
    pub options: BTreeMap<&'static str, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Has a row even before it has a session.
    #[default]
    Session,
    /// Hosts sessions, and has no row of its own.
    Server,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AgentProcess {
    pub pid: u32,
    pub parent: u32,
    pub folder: Option<PathBuf>,
    pub started_at: Timestamp,
    pub tty: Option<PathBuf>,
    pub launch: Launch,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LiveSession {
    /// One process may run several.
    pub pid: u32,
    pub id: String,
    /// It need not exist yet.
    pub log: Option<Log>,
    /// The agent's home that the session belongs to, which stands for its account.
    pub home: PathBuf,
    /// Where it works, if not in the process's folder.
    pub folder: Option<PathBuf>,
    /// These three overrule the process and the log.
    pub title: Option<String>,
    pub surface: Option<Surface>,
    pub state: Option<LiveState>,
    /// The files that the above was read from. A change to one calls `live_sessions` without a look at the processes.
    pub state_files: Vec<PathBuf>,
}

/// A session's state, from outside its log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LiveState {
    pub phase: Phase,
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Working,
    Approval,
    Question,
    /// Neither the session nor any subagent is at work.
    Finished,
}

/// Where one session or subagent is recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Log {
    pub path: PathBuf,
    /// Which one, in a store that holds many.
    pub key: Option<String>,
}

impl From<PathBuf> for Log {
    fn from(path: PathBuf) -> Self {
        Self { path, key: None }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Subagents {
    pub logs: Vec<Log>,
    /// Where further ones would appear.
    pub folders: Vec<PathBuf>,
}

#[derive(Debug, Default)]
pub struct History {
    pub logs: Vec<PastLog>,
    /// What could not be listed. Totals are then partial.
    pub problems: Vec<Check>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PastLog {
    pub log: Log,
    /// The session that it counts for: a subagent's parent, or its own.
    pub session: String,
    /// The session's folder, if the log has no `Folder` event.
    pub folder: Option<String>,
    /// For a log with a key: changes whenever its usage may have. A file goes by its size and time.
    pub revision: Option<u64>,
}

impl PastLog {
    /// A file of one session, which tells its own folder.
    pub fn of_file(path: PathBuf, session: String) -> Self {
        Self {
            log: path.into(),
            session,
            folder: None,
            revision: None,
        }
    }
}

/// What a log is read for. A reader may skip what the purpose does not need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// What it is doing now. Totals are not used.
    State,
    Everything,
    /// Only `Billed`, `Copied`, `Folder` and `PartOf` are used. Most of the time goes here, so other lines go unparsed.
    Usage,
}

pub enum Reader {
    /// A file of JSON lines that is appended to. It gets a new reader each time that it is read from its start.
    Lines(Box<dyn Fn() -> Box<dyn LineReader> + Send>),
    /// Anything else, such as SQLite or a file that is written whole.
    Store(Box<dyn StoreReader>),
}

impl Reader {
    pub fn lines<R: LineReader + 'static>(new: impl Fn() -> R + Send + 'static) -> Self {
        Self::Lines(Box::new(move || Box::new(new())))
    }
}

/// Is given a file's complete lines, in order.
pub trait LineReader {
    /// An error costs this line alone. Unknown types of line are no error.
    fn line(&mut self, line: &Line<'_>, emit: Emit<'_>) -> Result<(), Damage>;

    /// Called after each batch of lines, for a reader that puts some off.
    fn finish_batch(&mut self, _file: &File, _emit: Emit<'_>) -> Vec<Damage> {
        Vec::new()
    }

    /// The middle of a long file is about to be skipped, for a first quick look at its end.
    fn skip(&mut self) {}

    /// What `Purpose::Usage` needs to go on after the last line in a later run. It is stored, so it holds no text
    /// of the session.
    fn checkpoint(&self) -> Value {
        Value::Null
    }

    /// Gives a new reader such a checkpoint, in place of the lines before it.
    fn resume(&mut self, _checkpoint: Value) {}
}

pub trait StoreReader {
    /// Emits what is new since the last call. Called at each look, so it must be cheap when nothing is.
    /// After an error, what was emitted before stands.
    fn read(&mut self, emit: Emit<'_>) -> Result<()>;
}

/// Where a line is, without its line break.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub offset: u64,
    pub length: u64,
}

pub struct Line<'a> {
    /// The line, or the first 256 KiB of it.
    pub bytes: &'a [u8],
    pub is_whole: bool,
    pub span: Span,
    pub file: &'a File,
}

/// A line that is not what its agent writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Damage {
    pub offset: u64,
    /// Never quotes the line.
    pub cause: String,
}

impl Line<'_> {
    pub fn damage(&self, cause: impl Into<String>) -> Damage {
        Damage {
            offset: self.span.offset,
            cause: cause.into(),
        }
    }
}
