//! What local sinks see. Serialized, it is the output of `status --json`.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::Handover;
use crate::{
    AccountId, Activity, AgentId, Approval, Attention, Card, Check, ContextUse, Delivery, Failure,
    Folder, Limits, Liveness, ModelUsage, Plan, SessionKey, Step, Surface, Tokens, Verdict,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub running: Option<Running>,
    /// Every local source has reported once, or has been waited for long enough.
    pub scanned: bool,
    pub roots: Vec<Root>,
    /// In rank order.
    pub sessions: Vec<Session>,
    pub accounts: Vec<Account>,
    /// Those of the Codex account in use.
    pub limits: Option<Limits>,
    pub plan: Option<Plan>,
    pub card: Option<Card>,
    /// The id of the session on the card.
    pub leader: Option<String>,
    pub paused: bool,
    pub private: bool,
    pub discord: Option<Delivery>,
    pub approvals: Vec<Approval>,
    /// When the running instance last raised an alert for the desktop.
    pub last_alert_at: Option<Timestamp>,
    /// Remarks on how the leading session's labels came about.
    pub notes: Vec<String>,
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub handover: Handover,
}

impl Snapshot {
    pub fn account_of(&self, session: &Session) -> Option<&Account> {
        self.accounts
            .iter()
            .find(|account| session.account.as_ref() == Some(&account.id))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub id: AccountId,
    pub provider: AgentId,
    pub plan: Option<Plan>,
    pub limits: Option<Limits>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Running {
    pub pid: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Root {
    pub source: String,
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub plugin: String,
    #[serde(flatten)]
    pub check: Check,
}

impl Problem {
    /// Whether it is shown unasked, and not by `doctor` alone. All that concerns the config is.
    pub fn is_noteworthy(&self) -> bool {
        self.check.failed() || self.plugin == "config"
    }
}

/// What the folder rules make of a session.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Exposure {
    #[default]
    Shown,
    Alias(String),
    Private,
    Hidden,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub id: String,
    pub provider: AgentId,
    pub surface: Option<Surface>,
    pub host: Option<String>,
    pub account: Option<AccountId>,
    pub pid: Option<u32>,
    pub project: Option<String>,
    pub branch: Option<String>,
    pub folder: Option<Folder>,
    pub title: Option<String>,
    /// `work:3`: the tmux session and window that it runs in.
    pub tmux: Option<String>,
    pub transcript: Option<String>,
    pub exposure: Exposure,
    #[serde(skip)]
    pub verdict: Verdict,
    pub liveness: Liveness,
    pub activity: Activity,
    pub attention: Option<Attention>,
    /// Set while `attention` is `Failed`.
    pub failure: Option<Failure>,
    /// It waits for an approval or for the answer to a question, or its turn has failed.
    pub needs_you: bool,
    /// When the present state began.
    pub since: Option<Timestamp>,
    pub pending_calls: u32,
    pub recent: Vec<Step>,
    pub started_at: Option<Timestamp>,
    pub resumed_at: Option<Timestamp>,
    pub last_activity: Option<Timestamp>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub fast: bool,
    /// It recorded no tier, and `fast` is its account's default.
    #[serde(skip)]
    pub is_fast_by_default: bool,
    pub subagents: u32,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
    /// Some responses have no price, so `cost_usd` is a lower bound.
    pub cost_partial: bool,
    pub models: Vec<ModelUsage>,
    pub context: Option<ContextUse>,
}

impl Session {
    /// The label of its state, which is the same everywhere on the user's own screen.
    pub fn doing(&self) -> String {
        match (self.attention, &self.activity.target) {
            _ if self.liveness == Liveness::Ended => "Ended".into(),
            (Some(Attention::Approval), Some(target)) => format!("Needs approval: {target}"),
            (Some(Attention::Approval), None) => "Needs approval".into(),
            (Some(Attention::Question), _) => "Has a question".into(),
            (Some(Attention::Failed), _) => {
                format!("Failed: {}", self.failure.unwrap_or(Failure::Error))
            }
            (Some(Attention::Done), _) => "Done".into(),
            (None, _) if self.activity.kind.is_working() => self.activity.to_string(),
            (None, _) => "Idle".into(),
        }
    }

    /// Sorts those that need the user first, longest wait first, then the done, working, idle and ended ones.
    /// It does not change with each line that an agent writes.
    pub fn inbox_order(&self) -> impl Ord + use<'_> {
        let group = match self.attention {
            _ if self.liveness == Liveness::Ended => 4,
            Some(Attention::Done) => 1,
            Some(_) => 0,
            None if self.activity.kind.is_working() => 2,
            None => 3,
        };
        let waits_since = self.attention.and(self.since);
        (group, waits_since, Reverse(self.started_at), &self.id)
    }

    /// `shop`, or `api @build` on another host.
    pub fn place(&self) -> String {
        let project = self.project.as_deref().unwrap_or("?");
        match &self.host {
            Some(host) => format!("{project} @{}", host.rsplit('@').next().unwrap_or(host)),
            None => project.into(),
        }
    }

    /// Its own model or, if it has only had subagents work, theirs.
    pub fn shown_model(&self) -> Option<&str> {
        self.model
            .as_deref()
            .or_else(|| self.models.first()?.model.as_deref())
    }

    pub fn key(&self) -> SessionKey {
        SessionKey {
            provider: self.provider.clone(),
            host: self.host.clone(),
            id: self.id.clone(),
        }
    }

    /// It is at work, or waits for the user in the middle of its work.
    pub fn is_in_turn(&self) -> bool {
        self.activity.kind.is_working() || self.attention.is_some_and(Attention::is_request)
    }
}

/// How many sessions are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub open: usize,
    /// The sum of the next three.
    pub needs_you: usize,
    pub approvals: usize,
    pub questions: usize,
    pub failed: usize,
    pub working: usize,
    /// Those between turns that do not need the user, the `done` ones included.
    pub waiting: usize,
    pub done: usize,
}

impl Counts {
    pub fn of<'a>(sessions: impl IntoIterator<Item = &'a Session>) -> Self {
        let mut counts = Self::default();
        for session in sessions
            .into_iter()
            .filter(|session| session.liveness != Liveness::Ended)
        {
            counts.open += 1;
            match session.activity.kind {
                _ if session.needs_you => counts.needs_you += 1,
                kind if kind.is_working() => counts.working += 1,
                _ => counts.waiting += 1,
            }
            match session.attention {
                Some(Attention::Approval) => counts.approvals += 1,
                Some(Attention::Question) => counts.questions += 1,
                Some(Attention::Failed) => counts.failed += 1,
                Some(Attention::Done) => counts.done += 1,
                None => {}
            }
        }
        counts
    }
}
