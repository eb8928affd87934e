//! What a source tells the host.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    AccountId, ActionKind, Activity, AgentId, Approval, Attention, Check, ContextUse, Ending, Kind,
    Ledger, Limits, Mounts, PlanSignal, SessionKey, Step, Surface, Verdict,
};

/// Whether a recorded time is too far in the future to be put down to two clocks that differ a little.
pub fn is_far_ahead(time: Timestamp, now: Timestamp) -> bool {
    time.duration_since(now).as_mins() >= 5
}

/// Orders times from oldest to newest. One from before the clock was set back is older than any real one.
pub fn recency(time: Timestamp, now: Timestamp) -> impl Ord {
    (!is_far_ahead(time, now), time)
}

/// The newest by [`recency`].
pub fn latest(times: impl IntoIterator<Item = Timestamp>, now: Timestamp) -> Option<Timestamp> {
    times.into_iter().max_by_key(|&time| recency(time, now))
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// More is on its way, such as the totals of a large file. One-shot commands wait for it, up to a deadline.
    pub partial: bool,
    pub roots: Vec<String>,
    pub sessions: Vec<Claim>,
    pub accounts: Vec<AccountClaim>,
    pub approvals: Vec<Approval>,
    pub problems: Vec<Check>,
}

/// What one source knows about one account.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccountClaim {
    pub id: AccountId,
    pub provider: AgentId,
    /// The newest readings for each limit id: with windows, and with credits alone.
    pub limits: Vec<Limits>,
    pub plan: Option<PlanSignal>,
    /// Whether a session that never recorded its tier is labelled fast.
    pub fast_by_default: bool,
}

/// What one source knows about one session. The host merges the claims that share a provider, host and id.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claim {
    pub id: String,
    pub provider: AgentId,
    pub host: Option<String>,
    pub account: Option<AccountId>,
    /// What this source can do for the session.
    pub offers: Vec<ActionKind>,
    pub standing: Standing,
    pub surface: Option<Surface>,
    pub folder: Option<Folder>,
    /// Every folder that it has worked in.
    pub visited: BTreeSet<String>,
    /// Only the ends of its file have been read so far, so `folder` and `visited` may be out of date.
    pub is_skimmed: bool,
    /// The subagents that have worked in a folder which is not in `visited`.
    pub subagents_elsewhere: Vec<SubagentWork>,
    /// Set by the host. Only a source of sessions on another host passes one on, from that host.
    pub verdict: Option<Verdict>,
    pub title: Option<String>,
    pub transcript: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub fast: Option<bool>,
    pub started_at: Option<Timestamp>,
    /// When the present stretch of work began, if a long pause separates it from the start.
    pub resumed_at: Option<Timestamp>,
    pub last_activity: Option<Timestamp>,
    pub liveness: Liveness,
    /// When the source saw the session end, if it was watching then.
    pub ended_at: Option<Timestamp>,
    pub process: Process,
    /// `work:3`: the tmux session and window of that process.
    pub tmux: Option<String>,
    /// For a bare process: the session that its command line names.
    pub resumes: Option<String>,
    pub progress: Vec<Progress>,
    pub recent: Vec<Step>,
    /// A model reviews approvals, so a request does not mean that anyone is asked.
    pub auto_review: bool,
    /// Those that are at work or wait for the user.
    pub subagents: u32,
    /// `None` until it is exact.
    pub usage: Option<Ledger>,
    pub context: Option<ContextUse>,
}

impl Claim {
    pub fn key(&self) -> SessionKey {
        SessionKey {
            provider: self.provider.clone(),
            host: self.host.clone(),
            id: self.id.clone(),
        }
    }
}

/// Where one subagent has worked, and its part of the session's usage.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SubagentWork {
    pub visited: BTreeSet<String>,
    pub usage: Ledger,
}

/// Whether a claim is enough for a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Only adds to a session that another claim establishes.
    Supplement,
    /// An agent process whose session is not known. It joins the session that it proves to run, if any.
    Process,
    #[default]
    Session,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Liveness {
    #[default]
    Unknown,
    Ended,
    Live,
}

/// The process that the user sits in front of. Later variants are the stronger evidence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Process {
    /// Not to be looked for here: the session is on another system.
    Elsewhere,
    #[default]
    Unknown,
    /// Writes the session, and may be a daemon that no terminal shows.
    Writer(u32),
    /// The session had a terminal, which has quit.
    Quit(Timestamp),
    Terminal(u32),
}

impl Process {
    pub fn pid(self) -> Option<u32> {
        match self {
            Self::Terminal(pid) | Self::Writer(pid) => Some(pid),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Folder {
    pub path: String,
    /// Other names for it, which folder rules also see: without symlinks, and in a worktree's main checkout.
    pub aliases: Vec<String>,
    /// What `~` means on the system that the folder is on.
    pub home: Option<String>,
    pub branch: Option<String>,
    /// The repository's web address, without credentials.
    pub repository: Option<String>,
    /// The top folder of its repository: for a worktree, that of the main checkout.
    pub checkout: Option<String>,
    pub is_worktree: bool,
    #[serde(skip)]
    pub mounts: Mounts,
}

/// Who saw a thread's progress.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Witness {
    #[default]
    Files,
    Hook,
    Daemon,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// A subagent's id, or `None` for the session's own thread.
    pub thread: Option<String>,
    pub witness: Witness,
    pub activity: Activity,
    /// The agent has put a question to the user, as opposed to having finished.
    pub asking: bool,
    /// How the last turn ended, while no other has begun.
    pub ending: Option<Ending>,
    /// The time of the newest evidence.
    pub at: Timestamp,
    /// When this activity began.
    pub since: Timestamp,
    /// `since` is only when the witness first looked, so the activity may be much older.
    pub is_found_late: bool,
    pub pending_calls: u32,
}

impl Progress {
    /// What the agent has asked of the user, if anything.
    pub fn request(&self) -> Option<Attention> {
        match self.activity.kind {
            Kind::Approval => Some(Attention::Approval),
            _ => self.asking.then_some(Attention::Question),
        }
    }

    pub fn attention(&self) -> Option<Attention> {
        self.request().or(self.ending.map(Ending::attention))
    }

    pub fn is_in_turn(&self) -> bool {
        self.activity.kind.is_working() || self.request().is_some()
    }

    pub fn new(witness: Witness, activity: impl Into<Activity>, at: Timestamp) -> Self {
        Self {
            witness,
            activity: activity.into(),
            at,
            since: at,
            ..Self::default()
        }
    }
}
