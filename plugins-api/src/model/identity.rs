//! What tells agents, accounts and sessions apart.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::AgentPlugin;

/// `codex`, `claude` and so on. Any word will do: a newer host may name an agent that we do not have.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AgentId(Cow<'static, str>);

impl AgentId {
    pub const fn new(id: &'static str) -> Self {
        Self(Cow::Borrowed(id))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `Claude Code`. An agent that is not registered goes by its id.
    pub fn title(&self) -> &str {
        AgentPlugin::find(self).map_or(self.as_str(), |plugin| plugin.title)
    }
}

impl From<String> for AgentId {
    fn from(id: String) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for AgentId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.as_str())
    }
}

/// An agent's home on one machine, which has limits and a plan of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AccountId(String);

impl AccountId {
    /// `home` is the folder as this machine reaches it.
    pub fn new(agent: &AgentId, home: &Path) -> Self {
        Self(format!("{agent}:{}", home.display()))
    }

    pub fn home(&self) -> &str {
        self.0.split_once(':').map_or("", |(_, home)| home)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionKey {
    pub provider: AgentId,
    /// `None` for this machine.
    pub host: Option<String>,
    pub id: String,
}
