//! The source that runs every registered agent: it finds their processes, asks which sessions those run, and
//! follows the sessions' logs.
//!
//! A file alone never makes a row, and a process whose session cannot be proved is `pid:<pid>`.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use kit::folder::{Folders, Recorded};
use kit::wake::{Changes, Interest, Waker};
use kit::{label, text};
use plugins_api::{
    AccountClaim, AccountId, Action, ActionKind, Agent, AgentId, AgentPlugin, AgentProcess, Check,
    Claim, Context, Depth, History, Kind, Launch, LiveSession, Liveness, Log, Process, Progress,
    Report, Role, Source, SourcePlugin, Standing, Witness,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::focus::{self, TmuxWindows};
use super::listing::modified_at;
use super::scan::{Found, Scanner, Thoroughness, agent_process};
use super::session::{FollowedSession, apply_live_state, clean_title};
use super::tail::Budget;
use super::urgency::{self, LiveFile};

const NAME: &str = "agents";

inventory::submit! {
    SourcePlugin::new(NAME, "Every agent's processes, and the sessions of all but Codex", create).settings::<Settings>()
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// Read transcripts for activity, model, tokens, cost and context. Only numbers and tool summaries are kept.
    transcripts: bool,
    /// Where Linux's process table is mounted, if not at `/proc`.
    proc_root: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            transcripts: true,
            proc_root: None,
        }
    }
}

/// An agent's process, with one session that it runs or with none.
#[derive(Clone)]
struct Row {
    /// An index into the agents.
    agent: usize,
    process: AgentProcess,
    session: Option<LiveSession>,
}

struct Agents {
    plugins: Vec<&'static AgentPlugin>,
    agents: Vec<Box<dyn Agent>>,
    settings: Settings,
    depth: Depth,
    scanner: Scanner,
    processes: Vec<Found>,
    rows: Vec<Row>,
    followed: HashMap<Log, FollowedSession>,
    folders: Folders,
    windows: TmuxWindows,
    waker: Waker,
    changes: Changes,
    budget: Budget,
    partial: bool,
}

fn create(context: &Context) -> Result<Box<dyn Source>> {
    let settings: Settings = context.config().section(NAME)?;
    let plugins = AgentPlugin::all();
    Ok(Box::new(Agents {
        agents: plugins
            .iter()
            .map(|plugin| (plugin.create)(context))
            .collect(),
        plugins,
        scanner: Scanner::new(settings.proc_root.clone()),
        settings,
        depth: context.depth,
        processes: Vec::new(),
        rows: Vec::new(),
        followed: HashMap::new(),
        folders: Folders::default(),
        windows: TmuxWindows::default(),
        waker: Waker::for_folders(context.timing, Interest::Appends),
        changes: Changes {
            lost: true,
            ..Changes::default()
        },
        budget: Budget::for_first_report(context.depth),
        partial: false,
    }))
}

impl Agents {
    /// Looks again at whatever `changes` may have touched.
    fn look(&mut self, changes: &Changes) {
        let has_state_in = |row: &Row, path: &PathBuf| {
            row.session
                .iter()
                .any(|live| live.state_files.contains(path))
        };
        let is_known = |path: &PathBuf| {
            self.followed.values().any(|session| session.follows(path))
                || self.rows.iter().any(|row| has_state_in(row, path))
        };
        let has_unknown_file = !changes.paths.iter().all(is_known);
        let touched: BTreeSet<usize> =
            if changes.due || changes.lost || changes.exited || has_unknown_file {
                let may_have_begun = has_unknown_file && changes.structural;
                let thoroughness = if may_have_begun {
                    Thoroughness::Everything
                } else {
                    Thoroughness::Routine
                };
                self.processes = self.scanner.scan(thoroughness, &self.agents);
                self.folders.forget_all();
                (0..self.agents.len()).collect()
            } else {
                let is_touched =
                    |row: &&Row| changes.paths.iter().any(|path| has_state_in(row, path));
                let with_new_state = self.rows.iter().filter(is_touched).map(|row| row.agent);
                let awaited = self.agents_awaiting_session().filter(|_| changes.polled);
                with_new_state.chain(awaited).collect()
            };
        self.rows.retain(|row| !touched.contains(&row.agent));
        for agent in touched {
            self.add_rows(agent);
        }
        self.rows
            .sort_by_key(|row| (row.process.started_at, row.process.pid));
    }

    /// Those with a process that has no session yet. It may begin one in an old file, which changes no folder.
    fn agents_awaiting_session(&self) -> impl Iterator<Item = usize> {
        let has_session = |pid| {
            let mut rows = self.rows.iter();
            rows.any(|row| row.process.pid == pid && row.session.is_some())
        };
        self.processes
            .iter()
            .filter(move |found| !has_session(found.process.pid))
            .map(|found| found.agent)
            .filter(|&agent| !self.agents[agent].watched_folders().is_empty())
    }

    fn add_rows(&mut self, agent: usize) {
        let own = self.processes.iter().filter(|found| found.agent == agent);
        let processes: Vec<AgentProcess> = own.map(|found| found.process.clone()).collect();
        let table = &mut self.scanner.table;
        let mut sessions =
            self.agents[agent].live_sessions(&processes, &mut |pid| table.inspect(pid));
        // Two agents can be told to share a folder of sessions.
        let taken = || {
            self.rows
                .iter()
                .filter_map(|row| row.session.as_ref()?.log.as_ref())
        };
        sessions.retain(|session| !taken().any(|log| session.log.as_ref() == Some(log)));
        let id = &self.plugins[agent].id;
        for process in &processes {
            if process.launch.role == Role::Session
                && !sessions.iter().any(|session| session.pid == process.pid)
            {
                log::debug!(
                    "{id}: pid {} is a session, but no file of its own proves which",
                    process.pid
                );
                self.rows.push(Row {
                    agent,
                    process: process.clone(),
                    session: None,
                });
            }
        }
        for session in sessions {
            let recognized = processes
                .iter()
                .find(|process| process.pid == session.pid)
                .cloned();
            let named_by_file = || {
                Some(agent_process(
                    &table.inspect(session.pid)?,
                    Launch::default(),
                ))
            };
            if let Some(process) = recognized.or_else(named_by_file) {
                log::debug!(
                    "{id}: pid {} runs {}, with {:?}",
                    session.pid,
                    text::name(&session.id),
                    session.log
                );
                self.rows.push(Row {
                    agent,
                    process,
                    session: Some(session),
                });
            }
        }
    }

    fn process_claim(&mut self, row: &Row) -> Claim {
        let process = &row.process;
        let folder = row
            .session
            .as_ref()
            .and_then(|session| session.folder.as_ref())
            .or(process.folder.as_ref());
        Claim {
            id: format!("pid:{}", process.pid),
            provider: self.plugins[row.agent].id.clone(),
            offers: vec![ActionKind::Focus],
            standing: Standing::Process,
            surface: Some(process.launch.surface),
            folder: folder.map(|folder| {
                self.folders
                    .get(&folder.to_string_lossy(), &Recorded::default())
            }),
            started_at: Some(process.started_at),
            liveness: Liveness::Live,
            process: Process::Terminal(process.pid),
            resumes: process.launch.resumes.clone(),
            ..Claim::default()
        }
    }

    fn claim(&mut self, row: &Row) -> Claim {
        let bare = self.process_claim(row);
        let Some(session) = &row.session else {
            return bare;
        };
        let mut claim = Claim {
            id: text::name(&session.id),
            standing: Standing::Session,
            account: Some(AccountId::new(&bare.provider, &session.home)),
            title: session.title.clone(),
            surface: session.surface.or(bare.surface),
            ..bare
        };
        if let Some((log, modified)) = session
            .log
            .as_ref()
            .and_then(|log| Some((log, modified_at(&log.path)?)))
        {
            claim.transcript = Some(log.path.to_string_lossy().into_owned());
            if self.settings.transcripts {
                claim.offers.push(ActionKind::Preview);
                claim = self
                    .follow(row, log)
                    .describe(claim, row.process.started_at);
            } else {
                claim.last_activity = Some(modified);
            }
        }
        if let Some(state) = session.state {
            apply_live_state(&mut claim, state);
        }
        if let Some(at) = claim.last_activity.filter(|_| claim.progress.is_empty()) {
            claim
                .progress
                .push(Progress::new(Witness::Files, Kind::Idle, at));
        }
        Claim {
            title: claim.title.as_deref().and_then(clean_title),
            ..claim
        }
    }

    /// tmux is asked while the logs are read.
    async fn claims(&mut self) -> Vec<Claim> {
        let (rows, mut windows) = (self.rows.clone(), std::mem::take(&mut self.windows));
        windows.track(
            rows.iter().map(|row| row.process.pid),
            &mut self.scanner.table,
        );
        let read_logs = async { rows.iter().map(|row| self.claim(row)).collect() };
        let ((), mut claims): (_, Vec<Claim>) = tokio::join!(windows.refresh(), read_logs);
        for (claim, row) in claims.iter_mut().zip(&rows) {
            claim.tmux = windows.name(row.process.pid);
        }
        self.windows = windows;
        claims
    }

    fn follow(&mut self, row: &Row, log: &Log) -> &FollowedSession {
        let agent = &mut *self.agents[row.agent];
        let open = |log: &Log| FollowedSession::open(agent, log.clone(), self.depth);
        let followed = self.followed.entry(log.clone()).or_insert_with_key(open);
        // A state from outside the log already tells whether subagents work.
        if self.depth == Depth::Whole || row.session.iter().all(|session| session.state.is_none()) {
            followed.find_subagents(agent);
        }
        followed.refresh(&mut self.budget);
        followed
    }

    /// The account of each session, with what its log says, and those that the agents know of besides.
    fn accounts(&mut self) -> Vec<AccountClaim> {
        let of_row = |row: &Row| {
            let session = row.session.as_ref()?;
            let provider = self.plugins[row.agent].id.clone();
            let followed = session.log.as_ref().and_then(|log| self.followed.get(log));
            let quota = followed.map(FollowedSession::quota).unwrap_or_default();
            Some(AccountClaim {
                id: AccountId::new(&provider, &session.home),
                provider,
                limits: quota.limits,
                plan: quota.plan,
                ..AccountClaim::default()
            })
        };
        let mut accounts: Vec<_> = self.rows.iter().filter_map(of_row).collect();
        if self.settings.transcripts {
            accounts.extend(self.agents.iter_mut().flat_map(|agent| agent.accounts()));
        }
        accounts
    }

    fn live_logs(&self) -> impl Iterator<Item = &Log> {
        self.rows
            .iter()
            .filter_map(|row| row.session.as_ref()?.log.as_ref())
    }

    fn live_files(&self) -> Vec<LiveFile> {
        let mut files = Vec::new();
        for session in self.rows.iter().filter_map(|row| row.session.as_ref()) {
            let followed = session.log.as_ref().and_then(|log| self.followed.get(log));
            let urgency = followed.map(FollowedSession::urgency).unwrap_or_default();
            let log = session.log.iter().map(|log| &log.path);
            let paths = log.chain(&session.state_files).cloned();
            files.extend(paths.map(|path| LiveFile { urgency, path }));
            files.extend(
                followed
                    .into_iter()
                    .flat_map(FollowedSession::subagent_files),
            );
        }
        files
    }

    /// Where a new session shows first, and where the present ones are written.
    fn watch(&mut self) {
        let mut folders: Vec<PathBuf> = self
            .agents
            .iter()
            .flat_map(|agent| agent.watched_folders())
            .collect();
        folders.extend(
            self.live_logs()
                .filter_map(|log| log.path.parent())
                .map(Path::to_owned),
        );
        folders.extend(
            self.followed
                .values()
                .flat_map(|session| session.subagent_folders.iter().cloned()),
        );
        self.waker.watch(folders, Vec::new());
        self.waker.follow(urgency::in_order(self.live_files()));
        let must_ask = self.waker.polling() && self.agents_awaiting_session().next().is_some();
        self.waker.also_poll(must_ask);
        self.waker
            .watch_exits(self.rows.iter().map(|row| row.process.pid));
    }

    fn problems(&self) -> Vec<Check> {
        let of_agents = self.agents.iter().flat_map(|agent| agent.problems());
        let mut problems: Vec<_> = of_agents
            .chain(self.followed.values().flat_map(FollowedSession::problems))
            .chain(self.waker.problem())
            .collect();
        problems.sort_by(|a, b| a.message.cmp(&b.message));
        problems.dedup_by(|a, b| a.message == b.message);
        problems
    }
}

#[async_trait(?Send)]
impl Source for Agents {
    async fn read(&mut self) -> Result<Report> {
        let changes = std::mem::take(&mut self.changes);
        self.look(&changes);
        let sessions = self.claims().await;
        let live: BTreeSet<Log> = self.live_logs().cloned().collect();
        self.followed.retain(|log, _| live.contains(log));
        self.budget = Budget::for_later_report(self.depth);
        self.partial =
            self.depth == Depth::Whole && self.followed.values().any(FollowedSession::is_skimmed);
        Ok(Report {
            partial: self.partial,
            accounts: self.accounts(),
            problems: self.problems(),
            sessions,
            ..Report::default()
        })
    }

    async fn changed(&mut self) -> Result<()> {
        if !self.partial {
            self.watch();
            self.changes = self.waker.wait().await;
        }
        Ok(())
    }

    async fn act(&mut self, action: &Action) -> Result<String> {
        self.windows.doubt();
        focus::act(action, &mut self.scanner.table).await
    }

    fn preview(&mut self, claim: &Claim) -> Result<String> {
        let log_in = |row: &Row| {
            let session = row.session.as_ref()?;
            let is_meant = self.plugins[row.agent].id == claim.provider && session.id == claim.id;
            Some((row.agent, session.log.clone().filter(|_| is_meant)?))
        };
        match self.rows.iter().find_map(log_in) {
            Some((agent, log)) => self.agents[agent].preview(&log),
            None => Ok(String::new()),
        }
    }

    async fn history(&mut self) -> Result<Vec<(AgentId, History)>> {
        ensure!(
            self.settings.transcripts,
            "plugins.agents.transcripts is off, so only Codex's new usage is counted"
        );
        let agents = self.plugins.iter().zip(&mut self.agents);
        Ok(agents
            .map(|(plugin, agent)| (plugin.id.clone(), agent.history()))
            .collect())
    }

    async fn check(&mut self, report: &Report) -> Vec<Check> {
        let running = label::count(report.sessions.len() as u64, "agent");
        let mut checks = vec![Check::ok(format!("{running} running"))];
        checks.extend(self.agents.iter().flat_map(|agent| agent.check()));
        checks
    }
}
