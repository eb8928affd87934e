//! A request that waits for the user, and the answers to one.

use serde::{Deserialize, Serialize};

use crate::{AgentId, SessionKey};

/// Its text is for the user's own terminal alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approval {
    /// Names this one request, and changes if anything shown does.
    pub id: String,
    pub provider: AgentId,
    pub session_id: String,
    /// `command`, `file_change`, `fetch`, `permissions`, `question`, `plan`, `mcp`, `tool` or `unknown`; or `wait`
    /// if we know only that the session waits.
    pub kind: String,
    /// The whole request, line by line, with hidden characters made visible.
    pub details: Vec<Detail>,
    /// Why it can only be answered in the agent itself, if so.
    pub read_only: Option<String>,
    /// The agent passes a reason for declining on to its model.
    pub takes_reason: bool,
    /// If there are any, the request is answered or declined, and never approved. `details` shows them too.
    pub questions: Vec<Question>,
}

impl Approval {
    pub fn session(&self) -> SessionKey {
        SessionKey {
            provider: self.provider.clone(),
            host: None,
            id: self.session_id.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    /// Empty on the further lines of one value.
    pub label: String,
    pub text: String,
}

/// One line each, with hidden characters made visible.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    pub choices: Vec<String>,
    pub takes_several: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// This once.
    Approve,
    Decline,
    /// For a request that `takes_reason`.
    DeclineBecause(String),
    /// One for each question, as the user typed it: free text, or the numbers of choices from 1, such as `1,3`.
    Answers(Vec<String>),
}
