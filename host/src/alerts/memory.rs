//! What is remembered of alerts, between looks and between runs: digests, kinds and times, and no names.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use kit::system::{digest, fingerprint};
use plugins_api::{Account, AgentId, AlertKind, Failure, Limits, Session, Window};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// The newest alert about each subject.
    pub records: BTreeMap<Subject, Record>,
    /// The turns under way.
    pub turns: BTreeMap<Subject, Turn>,
    /// The sinks that were on at the last look.
    pub channels: BTreeSet<String>,
}

/// A digest of a session, or of one window of an account's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Subject(u64);

impl Subject {
    pub fn of_session(session: &Session) -> Self {
        let host = session.host.as_deref().unwrap_or_default();
        Self(fingerprint(format!(
            "{} {host} {}",
            session.provider, session.id
        )))
    }

    pub fn of_window(account: &Account, limits: &Limits, window: &Window) -> Self {
        let name = limits.window_name(window);
        Self(fingerprint(format!("{} {name}", account.id.as_str())))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub began: Timestamp,
    /// To within some minutes, so that it is seldom written.
    pub seen_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: String,
    pub agent: AgentId,
    pub cause: Cause,
    /// When it happened, or the wait began.
    pub at: Timestamp,
    pub raised_at: Timestamp,
    /// A state that began no later than this is the one that was announced.
    pub covers: Timestamp,
    pub state: State,
    /// It was old news, or its kind was turned off. It is remembered so that it is not announced later.
    pub is_muted: bool,
    /// The sinks that were turned on after it was due.
    pub missed_by: BTreeSet<String>,
}

impl Record {
    pub fn new(
        subject: Subject,
        agent: &AgentId,
        cause: Cause,
        at: Timestamp,
        now: Timestamp,
    ) -> Self {
        Self {
            id: digest(format!("{subject:?} {:?} {now}", cause.kind()).as_bytes()),
            agent: agent.clone(),
            cause,
            at,
            raised_at: now,
            covers: now,
            state: State::Stands,
            is_muted: false,
            missed_by: BTreeSet::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Approval,
    Question,
    Failed(Option<Failure>),
    Finished(SignedDuration),
    /// The agent exited in, or at the end of, a turn of this length.
    Exited(SignedDuration),
    LimitLow(LowWindow),
    /// With the window's name.
    LimitReset(String),
}

impl Cause {
    pub fn kind(&self) -> AlertKind {
        match self {
            Self::Approval => AlertKind::Approval,
            Self::Question => AlertKind::Question,
            Self::Failed(_) => AlertKind::Failed,
            Self::Finished(_) | Self::Exited(_) => AlertKind::Done,
            Self::LimitLow(_) => AlertKind::LimitLow,
            Self::LimitReset(_) => AlertKind::LimitReset,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LowWindow {
    /// `5h`, after a model's name if the window is that model's.
    pub name: String,
    pub left_percent: u8,
    pub resets_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Stands,
    /// It stands without its subject: the agent has exited by itself, or the limit has reset.
    Lasts,
    /// Its subject has not been listed since then, as when a host is out of reach.
    Absent(Timestamp),
    Over(Timestamp),
}
