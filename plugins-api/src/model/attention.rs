//! Why a session wants its user, and the one label of each state.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Attention {
    /// A permission is asked.
    Approval,
    /// A question, a plan or a folder's trust is asked.
    Question,
    /// The last turn ended in an error or at a limit. An interrupt is no failure.
    Failed,
    /// The last turn finished, and the user has not looked since.
    Done,
}

impl Attention {
    pub fn needs_you(self) -> bool {
        self != Self::Done
    }

    /// The turn stands still until the user answers.
    pub fn is_request(self) -> bool {
        matches!(self, Self::Approval | Self::Question)
    }
}

/// How a turn ended by itself. One that was interrupted has no ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    Failed(Failure),
}

impl Ending {
    /// What it is to a user who has not seen it.
    pub fn attention(self) -> Attention {
        match self {
            Self::Finished => Attention::Done,
            Self::Failed(_) => Attention::Failed,
        }
    }

    pub fn failure(self) -> Option<Failure> {
        match self {
            Self::Finished => None,
            Self::Failed(failure) => Some(failure),
        }
    }
}

/// What a turn failed at. It never holds the error's own words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Failure {
    /// A usage limit, a rate limit, or no credits left.
    Limit,
    Login,
    /// The conversation no longer fits the model's window.
    Context,
    /// The provider is down, overloaded or out of reach.
    Server,
    /// Any other, and a kind that only a newer host knows.
    #[serde(other)]
    Error,
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Limit => "limit",
            Self::Login => "login",
            Self::Context => "context full",
            Self::Server => "server",
            Self::Error => "error",
        })
    }
}
