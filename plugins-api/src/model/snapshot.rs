//! What local sinks see. Serialized, it is the output of `status --json`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::Handover;
use crate::{
    AccountId, Activity, AgentId, Approval, Card, Check, ContextUse, Delivery, Folder, Kind,
    Limits, Liveness, ModelUsage, Plan, SessionKey, Step, Surface, Tokens, Verdict,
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
    pub transcript: Option<String>,
    pub exposure: Exposure,
    #[serde(skip)]
    pub verdict: Verdict,
    pub liveness: Liveness,
    pub activity: Activity,
    /// It waits for an approval or for the answer to a question.
    pub needs_you: bool,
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
    /// `Thinking`, or `Has a question` for the one state that the kinds do not tell apart.
    pub fn doing(&self) -> String {
        match self.activity.kind {
            _ if self.liveness == Liveness::Ended => "Ended".into(),
            Kind::Waiting if self.needs_you => "Has a question".into(),
            _ => self.activity.to_string(),
        }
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
        self.activity.kind.is_working() || self.needs_you
    }
}

/// How many sessions are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub open: usize,
    pub needs_you: usize,
    pub working: usize,
    pub waiting: usize,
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
        }
        counts
    }
}
