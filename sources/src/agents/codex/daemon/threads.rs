//! What we know of the daemon's threads, and the report that follows from it.

use std::collections::{BTreeMap, HashSet, VecDeque};

use jiff::Timestamp;
use kit::folder::{Folders, Recorded};
use kit::process::Table;
use kit::text;
use plugins_api::{
    AccountId, ActionKind, Approval, Claim, Kind, Liveness, Process, Progress, Report, Standing,
    Witness,
};
use tokio::time::Instant;

use super::approval::Request;
use super::protocol::{Change, Item, Status, ThreadInfo};
use crate::agents::codex::rollout::surface;

const KEPT_CHANGES: usize = 4;

/// What has been asked about a thread. Each is asked once, until a change of status makes it worth asking again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Asked {
    Info,
    Join,
    Turn,
    Changes,
    Terminal,
}

#[derive(Default)]
pub struct Thread {
    pub info: Option<ThreadInfo>,
    /// `None` until we have heard it on this connection.
    pub status: Option<Status>,
    pub since: Timestamp,
    /// When something last happened that a further message should follow at once.
    pub stirred: Option<Instant>,
    pub turn: Option<String>,
    pub subscribed: bool,
    pub asked: HashSet<Asked>,
    pub requests: Vec<Request>,
    /// The newest file changes, by item id.
    changes: VecDeque<(String, Vec<Change>)>,
    /// The loopback port on which the thread's terminal listens, until it has been looked up.
    pub port: Option<u16>,
    pub terminal: Process,
}

impl Thread {
    pub fn is_active(&self) -> bool {
        self.status
            .as_ref()
            .is_some_and(|status| status.r#type == "active")
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.status
            .iter()
            .flat_map(|status| &status.active_flags)
            .any(|own| own == flag)
    }

    pub fn is_helper(&self) -> bool {
        self.info.as_ref().is_some_and(|info| {
            info.parent_thread_id.is_some() || info.source.get("subAgent").is_some()
        })
    }

    pub fn set_status(&mut self, status: Status, now: Instant) {
        if self.status.replace(status.clone()) == Some(status) {
            return;
        }
        (self.since, self.stirred) = (Timestamp::now(), Some(now));
        self.asked.retain(|asked| {
            *asked == Asked::Info || *asked == Asked::Terminal && self.terminal != Process::Unknown
        });
        if !self.is_active() {
            (self.turn, self.requests, self.changes) = Default::default();
        }
    }

    pub fn keep_changes(&mut self, item: Item) {
        if let Some(changes) = item.changes {
            self.changes.retain(|(id, _)| *id != item.id);
            self.changes.truncate(KEPT_CHANGES);
            self.changes.push_front((item.id, changes));
        }
        self.describe_requests();
    }

    pub fn describe_requests(&mut self) {
        for request in self
            .requests
            .iter_mut()
            .filter(|request| request.lacks_changes())
        {
            if let Some((_, changes)) = self.changes.iter().find(|(id, _)| request.is_about(id)) {
                request.describe(Some(changes));
            }
        }
    }

    fn progress(&self) -> Option<Progress> {
        self.status.as_ref()?;
        let asking = self.has_flag("waitingOnUserInput");
        let activity = match () {
            () if self.has_flag("waitingOnApproval") => Kind::Approval.on(self
                .requests
                .first()
                .map(|request| request.shown.kind.replace('_', " "))),
            () if self.is_active() && !asking => Kind::Thinking.into(),
            () => Kind::Waiting.into(),
        };
        Some(Progress {
            asking,
            ..Progress::new(Witness::Daemon, activity, self.since)
        })
    }
}

#[derive(Default)]
pub struct Threads(pub BTreeMap<String, Thread>);

impl Threads {
    pub fn root<'a>(&'a self, id: &'a str) -> &'a str {
        let parent = |id: &&'a str| self.0.get(*id)?.info.as_ref()?.parent_thread_id.as_deref();
        std::iter::successors(Some(id), parent)
            .take(64)
            .last()
            .unwrap_or(id)
    }

    pub fn terminals(&self) -> impl Iterator<Item = u32> {
        self.0.values().filter_map(|thread| {
            if let Process::Terminal(pid) = thread.terminal {
                Some(pid)
            } else {
                None
            }
        })
    }

    /// The port is looked up in the system's tables, and never connected to.
    pub fn find_terminals(&mut self, table: &mut Table) {
        for thread in self.0.values_mut() {
            let pid = match (thread.port.take(), thread.terminal) {
                (Some(port), _) => {
                    let listener =
                        listeners::get_process_by_port(port, listeners::Protocol::TCP).ok();
                    listener
                        .filter(|listener| listener.name.to_lowercase().contains("codex"))
                        .map(|listener| listener.pid)
                }
                (None, Process::Terminal(pid)) => Some(pid),
                _ => continue,
            };
            thread.terminal = pid
                .filter(|&pid| table.inspect(pid).is_some())
                .map_or(Process::Quit(Timestamp::now()), Process::Terminal);
        }
    }

    /// Only threads that the daemon has loaded: a healthy socket says nothing about any other.
    pub fn report(&self, account: &AccountId, folders: &mut Folders) -> Report {
        let mut report = Report::default();
        for (id, thread) in &self.0 {
            let root = self.root(id);
            let pending = thread.requests.iter().filter(|request| !request.answered);
            report.approvals.extend(pending.map(|request| Approval {
                session_id: text::name(root),
                ..request.shown.clone()
            }));
            let progress = thread.progress().map(|progress| Progress {
                thread: (root != id).then(|| id.clone()),
                ..progress
            });
            let mut claim = Claim {
                offers: vec![ActionKind::Answer, ActionKind::Steer, ActionKind::Interrupt],
                standing: Standing::Supplement,
                progress: progress.into_iter().collect(),
                ..crate::agents::codex::claim_for(text::name(root))
            };
            // The thread that names a session is ephemeral, and no session itself.
            if let Some(info) = thread
                .info
                .as_ref()
                .filter(|info| !thread.is_helper() && !info.ephemeral)
            {
                claim = Claim {
                    standing: Standing::Session,
                    liveness: Liveness::Live,
                    account: Some(account.clone()),
                    offers: [claim.offers, vec![ActionKind::Focus]].concat(),
                    process: thread.terminal,
                    surface: Some(surface(info.originator.as_deref(), info.source.as_str())),
                    folder: info
                        .cwd
                        .as_deref()
                        .map(|cwd| folders.get(cwd, &Recorded::default())),
                    model: info.model.as_deref().map(text::name),
                    started_at: info
                        .created_at
                        .and_then(|seconds| Timestamp::from_second(seconds).ok()),
                    ..claim
                };
            }
            report.sessions.push(claim);
        }
        report
    }
}
