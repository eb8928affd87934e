//! Agents found by their processes: Claude Code, pi and OMP with their transcripts, and Codex's terminals.
//!
//! A file alone never makes a row, and a process whose file cannot be proved is `pid:<pid>`.

mod classify;
mod claude;
mod claude_lines;
mod matching;
mod omp;
mod pi;
mod pi_lines;
mod scan;
mod transcript;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use classify::Agent;
use kit::folder::{Folders, Recorded};
use kit::label;
use kit::wake::{Changes, Interest, Waker};
use plugins_api::{
    Action, Check, Claim, Context, Depth, Kind, Liveness, Process, Progress, Provider, Report,
    Source, SourcePlugin, Standing, Witness,
};
use scan::Scanner;
use schemars::JsonSchema;
use serde::Deserialize;
use transcript::Transcripts;

use crate::tail::Budget;

const NAME: &str = "agents";
const LONGEST_TITLE: usize = 64;

inventory::submit! {
    SourcePlugin::new(NAME, "Claude Code, pi, OMP and Codex processes, and focus", create).settings::<Settings>()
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

/// A session that a process provably runs.
#[derive(Clone, Debug, PartialEq)]
struct Link {
    id: String,
    /// It need not exist yet.
    transcript: Option<PathBuf>,
}

struct Agents {
    context: Context,
    settings: Settings,
    scanner: Scanner,
    agents: Vec<Agent>,
    claude: claude::Claude,
    matcher: matching::Matcher,
    links: HashMap<u32, Link>,
    transcripts: HashMap<PathBuf, Transcripts>,
    folders: Folders,
    waker: Waker,
    changes: Changes,
    first: bool,
    partial: bool,
}

fn create(context: &Context) -> Result<Box<dyn Source>> {
    let settings: Settings = context.config().section(NAME)?;
    let ours = |path: &std::path::Path| {
        let in_folder = |name| path.parent().is_some_and(|folder| folder.ends_with(name));
        path.extension()
            .is_some_and(|extension| extension == "jsonl")
            || in_folder("sessions")
            || in_folder("terminal-sessions")
    };
    Ok(Box::new(Agents {
        scanner: Scanner::new(settings.proc_root.clone()),
        claude: claude::Claude::new(context),
        waker: Waker::new(context.timing, Interest::Appends, ours),
        context: context.clone(),
        settings,
        agents: Vec::new(),
        matcher: matching::Matcher::default(),
        links: HashMap::new(),
        transcripts: HashMap::new(),
        folders: Folders::default(),
        changes: Changes {
            lost: true,
            ..Changes::default()
        },
        first: true,
        partial: false,
    }))
}

impl Agents {
    /// Finds the processes and their sessions anew. `thorough` also looks again at processes already ruled out.
    fn discover(&mut self, thorough: bool) {
        self.agents = self.scanner.scan(thorough);
        self.claude.discover(&mut self.agents, &mut self.scanner);
        self.links.clear();
        omp::link_by_breadcrumb(&self.context, &self.agents, &mut self.links);
        self.matcher.link(&self.agents, &mut self.links, |agent| {
            match agent.provider {
                Provider::Pi => pi::session_folders(&self.context, agent),
                _ => omp::session_folders(&self.context, agent),
            }
        });
        // A launcher runs the real program with its own arguments.
        let launched = |parent: &Agent| {
            self.agents.iter().any(|child| {
                child.parent == parent.pid
                    && (child.provider, child.signature) == (parent.provider, parent.signature)
            })
        };
        let launchers: Vec<u32> = self
            .agents
            .iter()
            .filter(|agent| !self.claude.knows(agent.pid) && launched(agent))
            .map(|agent| agent.pid)
            .collect();
        self.agents.retain(|agent| !launchers.contains(&agent.pid));
    }

    fn claim(
        &mut self,
        agent: &Agent,
        link: Option<Link>,
        budget: &mut Budget,
        kept: &mut HashMap<PathBuf, Transcripts>,
    ) -> Claim {
        let mut claim = Claim {
            id: format!("pid:{}", agent.pid),
            provider: agent.provider,
            standing: Standing::Process,
            surface: Some(agent.surface),
            folder: agent.folder.as_deref().map(|folder| {
                self.folders
                    .get(&folder.to_string_lossy(), &Recorded::default())
            }),
            started_at: Some(agent.started_at),
            liveness: Liveness::Live,
            process: Process::Terminal(agent.pid),
            resumes: agent.resumes.clone(),
            ..Claim::default()
        };
        let Some(link) = link else { return claim };
        (claim.id, claim.standing) = (link.id, Standing::Session);
        if let Some((modified, path)) = link
            .transcript
            .and_then(|path| Some((path.metadata().ok()?.modified().ok()?, path)))
        {
            claim.transcript = Some(path.to_string_lossy().into_owned());
            claim.title = (agent.provider == Provider::Omp)
                .then(|| omp::title(&path))
                .flatten();
            if self.settings.transcripts {
                let old = self.transcripts.remove(&path);
                let transcripts = kept.entry(path.clone()).or_insert_with(|| {
                    old.unwrap_or_else(|| {
                        Transcripts::new(agent.provider, path, self.context.depth)
                    })
                });
                transcripts.refresh(budget);
                transcripts.describe(&mut claim, agent.started_at);
            } else {
                claim.last_activity = modified.try_into().ok();
            }
        }
        self.claude.describe(agent.pid, &mut claim);
        if let Some(at) = claim.last_activity.filter(|_| claim.progress.is_empty()) {
            claim
                .progress
                .push(Progress::new(Witness::Files, Kind::Idle, at));
        }
        claim.title = claim
            .title
            .map(|title| kit::text::clean(&title, LONGEST_TITLE))
            .filter(|title| !title.is_empty());
        claim
    }

    /// Where a new session shows first, and where the present ones are written.
    fn watch(&mut self) {
        let mut folders = self.claude.state_folders();
        folders.extend(omp::breadcrumb_folders(&self.context));
        folders.push(pi::default_root(&self.context));
        folders.extend(self.matcher.searched.iter().cloned());
        let links = self.agents.iter().filter_map(|agent| {
            self.claude
                .link(agent.pid)
                .or_else(|| self.links.get(&agent.pid).cloned())
        });
        folders.extend(links.filter_map(|link| Some(link.transcript?.parent()?.to_owned())));
        folders.extend(
            self.transcripts
                .values()
                .flat_map(Transcripts::helper_folders),
        );
        self.waker.watch(folders, Vec::new());
        self.waker
            .watch_exits(self.agents.iter().map(|agent| agent.pid));
    }
}

#[async_trait(?Send)]
impl Source for Agents {
    async fn read(&mut self) -> Result<Report> {
        let changes = std::mem::take(&mut self.changes);
        let known = |path: &PathBuf| {
            self.claude.reads(path) || self.transcripts.values().any(|own| own.follows(path))
        };
        let unknown_file = !changes.paths.iter().all(known);
        if changes.due || changes.lost || changes.exited || unknown_file {
            self.folders.forget_all();
            self.discover(unknown_file && changes.structural);
        } else {
            self.claude.reread();
        }

        let mut budget = Budget::new(self.context.depth, std::mem::take(&mut self.first));
        let (mut report, mut kept) = (Report::default(), HashMap::new());
        for agent in self.agents.clone() {
            let link = self
                .claude
                .link(agent.pid)
                .or_else(|| self.links.get(&agent.pid).cloned());
            report
                .sessions
                .push(self.claim(&agent, link, &mut budget, &mut kept));
        }
        self.transcripts = kept;
        self.partial = self.context.depth == Depth::Whole
            && !self.transcripts.values().all(Transcripts::is_exact);
        report.problems = self
            .transcripts
            .values()
            .flat_map(Transcripts::problems)
            .collect();
        report.problems.sort_by(|a, b| a.message.cmp(&b.message));
        Ok(Report {
            partial: self.partial,
            ..report
        })
    }

    async fn changed(&mut self) -> Result<()> {
        if !self.partial {
            self.watch();
            self.changes = self.waker.wait().await;
        }
        Ok(())
    }

    async fn act(&mut self, action: &Action) -> Option<Result<String>> {
        let Action::Focus {
            host: None,
            pid,
            project,
            ..
        } = action
        else {
            return None;
        };
        let lineage = pid
            .map(|pid| self.scanner.table.lineage(pid))
            .filter(|lineage| !lineage.is_empty());
        Some(
            match lineage.context("no running process is known for this session") {
                Ok(lineage) => crate::focus::focus(&lineage, project.as_deref()).await,
                Err(error) => Err(error),
            },
        )
    }

    async fn check(&mut self, report: &Report) -> Vec<Check> {
        vec![Check::ok(format!(
            "{} running",
            label::count(report.sessions.len() as u64, "agent")
        ))]
    }
}
