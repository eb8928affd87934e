//! What we know of the daemon's threads, and the report that follows from it.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::iter;

use jiff::Timestamp;
use kit::folder::{Folders, Recorded};
use kit::process::Table;
use kit::text;
use listeners::{Protocol, get_process_by_port};
use plugins_api::{
    AccountId, ActionKind, Claim, Kind, Liveness, Process, Progress, Report, Standing, Witness,
};
use tokio::time::Instant;

use super::approval::Request;
use super::protocol::{Change, Item, Status, ThreadInfo, Turn};
use crate::agents::codex::claim_for;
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

struct ItemChanges {
    item_id: String,
    changes: Vec<Change>,
}

#[derive(Default)]
pub struct Thread {
    pub info: Option<ThreadInfo>,
    /// `None` until we have heard it on this connection.
    pub status: Option<Status>,
    pub since: Timestamp,
    /// The status was read and not announced, so it may be much older than `since`.
    pub is_found_late: bool,
    /// When something last happened that a further message should follow at once.
    pub follow_up_from: Option<Instant>,
    pub turn: Option<String>,
    pub subscribed: bool,
    pub asked: HashSet<Asked>,
    pub requests: Vec<Request>,
    /// Newest first.
    changes: VecDeque<ItemChanges>,
    /// The loopback port on which the thread's terminal listens, until it has been looked up.
    pub port: Option<u16>,
    pub terminal: Process,
}

impl Thread {
    pub fn is_active(&self) -> bool {
        self.status.as_ref().is_some_and(Status::is_active)
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.status
            .iter()
            .flat_map(|status| &status.active_flags)
            .any(|own| own == flag)
    }

    pub fn is_subagent(&self) -> bool {
        self.info.as_ref().is_some_and(|info| {
            info.parent_thread_id.is_some() || info.source.get("subAgent").is_some()
        })
    }

    pub fn log_found(&self) {
        let Some(info) = &self.info else {
            return;
        };
        let id = text::name(&info.id);
        if self.is_subagent() {
            log::debug!("daemon: {id} is not listed: it is a subagent");
        } else if info.ephemeral {
            log::debug!("daemon: {id} is not listed: it is ephemeral");
        } else {
            log::debug!("daemon: found the session {id}");
        }
    }

    pub fn set_status(&mut self, status: Status, now: Instant) {
        if self.status.as_ref() == Some(&status) {
            return;
        }
        self.status = Some(status);
        self.since = Timestamp::now();
        self.is_found_late = false;
        self.follow_up_from = Some(now);
        self.asked.retain(|asked| match asked {
            Asked::Info => true,
            Asked::Terminal => self.terminal != Process::Unknown,
            Asked::Join | Asked::Turn | Asked::Changes => false,
        });
        if !self.is_active() {
            self.turn = None;
            self.requests.clear();
            self.changes.clear();
        }
    }

    /// A request that is replayed to us says when it was made.
    pub fn date_wait(&mut self, asked_at: Timestamp) {
        if std::mem::take(&mut self.is_found_late) {
            self.since = asked_at.min(self.since);
        }
    }

    pub fn complete_turn(&mut self, turn: Option<Turn>) {
        if turn.map(|turn| turn.id) == self.turn {
            self.turn = None;
        }
        // This is the message that was to follow the thread's going idle.
        if self.status.is_some() && !self.is_active() {
            self.follow_up_from = None;
        }
    }

    pub fn keep_changes(&mut self, item: Item) {
        if let Some(changes) = item.changes {
            self.changes.retain(|kept| kept.item_id != item.id);
            self.changes.truncate(KEPT_CHANGES);
            self.changes.push_front(ItemChanges {
                item_id: item.id,
                changes,
            });
        }
        self.match_changes_to_requests();
    }

    pub fn match_changes_to_requests(&mut self) {
        for request in &mut self.requests {
            if request.lacks_changes()
                && let Some(kept) = self
                    .changes
                    .iter()
                    .find(|kept| request.is_about(&kept.item_id))
            {
                request.set_changes(&kept.changes);
            }
        }
    }

    fn progress(&self) -> Option<Progress> {
        self.status.as_ref()?;
        let asking = self.has_flag("waitingOnUserInput");
        let kind = if self.has_flag("waitingOnApproval") {
            Kind::Approval
        } else if self.is_active() && !asking {
            Kind::Thinking
        } else {
            Kind::Waiting
        };
        Some(Progress {
            asking,
            is_found_late: self.is_found_late,
            ..Progress::new(Witness::Daemon, kind, self.since)
        })
    }

    /// Makes a claim stand as a session of its own, unless the thread is none.
    fn describe_session(&self, claim: &mut Claim, account: &AccountId, folders: &mut Folders) {
        let Some(info) = &self.info else {
            return;
        };
        // Codex thinks up a session's name in an ephemeral thread.
        if self.is_subagent() || info.ephemeral {
            return;
        }
        claim.standing = Standing::Session;
        claim.liveness = Liveness::Live;
        claim.account = Some(account.clone());
        claim.offers.push(ActionKind::Focus);
        claim.process = self.terminal;
        claim.surface = Some(surface(info.originator.as_deref(), info.source.as_str()));
        claim.folder = info
            .cwd
            .as_deref()
            .map(|cwd| folders.get(cwd, &Recorded::default()));
        claim.model = info.model.as_deref().map(text::name);
        claim.started_at = info
            .created_at
            .and_then(|seconds| Timestamp::from_second(seconds).ok());
    }
}

#[derive(Default)]
pub struct Threads {
    pub by_id: BTreeMap<String, Thread>,
}

impl Threads {
    /// The thread at the top of a chain of subagents.
    fn root<'a>(&'a self, id: &'a str) -> &'a str {
        let parent = |id: &&'a str| {
            self.by_id
                .get(*id)?
                .info
                .as_ref()?
                .parent_thread_id
                .as_deref()
        };
        iter::successors(Some(id), parent)
            .take(64)
            .last()
            .unwrap_or(id)
    }

    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.by_id.values().flat_map(|thread| &thread.requests)
    }

    pub fn terminals(&self) -> impl Iterator<Item = u32> {
        self.by_id
            .values()
            .filter_map(|thread| match thread.terminal {
                Process::Terminal(pid) => Some(pid),
                _ => None,
            })
    }

    pub fn find_terminals(&mut self, table: &mut Table) {
        for (id, thread) in &mut self.by_id {
            let pid = match (thread.port.take(), thread.terminal) {
                (Some(port), _) => codex_listening_on(port),
                (None, Process::Terminal(pid)) => Some(pid),
                (None, _) => continue,
            };
            thread.terminal = match pid {
                Some(pid) if table.inspect(pid).is_some() => Process::Terminal(pid),
                _ => {
                    log::debug!("daemon: the terminal of {} has quit", text::name(id));
                    Process::Quit(Timestamp::now())
                }
            };
        }
    }

    /// Only threads that the daemon has loaded: a healthy socket says nothing about any other.
    pub fn report(&self, account: &AccountId, folders: &mut Folders) -> Report {
        let mut report = Report::default();
        for (id, thread) in &self.by_id {
            let root = self.root(id);
            for request in thread.requests.iter().filter(|request| !request.answered) {
                report.approvals.push(request.approval(text::name(root)));
            }
            let progress = thread.progress().map(|progress| Progress {
                thread: (root != id).then(|| id.clone()),
                ..progress
            });
            let mut claim = Claim {
                offers: vec![ActionKind::Answer, ActionKind::Steer, ActionKind::Interrupt],
                standing: Standing::Supplement,
                progress: progress.into_iter().collect(),
                ..claim_for(text::name(root))
            };
            thread.describe_session(&mut claim, account, folders);
            report.sessions.push(claim);
        }
        report
    }
}

/// The port is looked up in the system's tables, and never connected to.
fn codex_listening_on(port: u16) -> Option<u32> {
    let listener = get_process_by_port(port, Protocol::TCP).ok()?;
    listener
        .name
        .to_lowercase()
        .contains("codex")
        .then_some(listener.pid)
}
