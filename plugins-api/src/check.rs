//! One row of `doctor`.

use serde::{Deserialize, Serialize};

/// `Warning` and `Fault` make `doctor` exit 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// Worth knowing, nothing to repair.
    Info,
    /// Something cannot be read or reached.
    Warning,
    /// Something was read and is wrong.
    Fault,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub level: Level,
    pub message: String,
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(message: impl Into<String>) -> Self {
        Self {
            level: Level::Ok,
            message: message.into(),
            fix: None,
        }
    }

    pub fn info(message: impl Into<String>) -> Self {
        Self {
            level: Level::Info,
            message: message.into(),
            fix: None,
        }
    }

    pub fn warning(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Warning,
            message: message.into(),
            fix: Some(fix.into()),
        }
    }

    pub fn fault(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Fault,
            message: message.into(),
            fix: Some(fix.into()),
        }
    }

    pub fn failed(&self) -> bool {
        self.level >= Level::Warning
    }
}
