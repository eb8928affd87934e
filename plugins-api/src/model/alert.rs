//! What alert sinks see.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{AgentId, Failure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    Approval,
    Question,
    Failed,
    /// A long turn has ended.
    Done,
    LimitLow,
    LimitReset,
    /// From `notify-test`.
    Test,
}

impl AlertKind {
    /// A turn stands still until the user answers.
    pub fn is_request(self) -> bool {
        matches!(self, Self::Approval | Self::Question)
    }

    pub fn needs_you(self) -> bool {
        self.is_request() || self == Self::Failed
    }
}

/// Serialized, it is what a webhook and a command get. An away sink's has had privacy applied to every field.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Alert {
    /// Hex digits that tell nothing of the session. Each attempt at one alert has the same.
    pub id: String,
    pub kind: AlertKind,
    pub agent: Option<AgentId>,
    pub project: Option<String>,
    pub failure: Option<Failure>,
    /// When it happened, or the wait began.
    pub at: Timestamp,
    /// `Codex needs you`.
    pub title: String,
    /// `shop: Needs approval`. It may be empty.
    pub body: String,
}
