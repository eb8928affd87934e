//! Changes to the config.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::FolderRule;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// Settings by dotted key, in one write.
    Set(Vec<(String, Value)>),
    Unset(String),
    /// A rule whose path is a folder's own, not yet written as a rule's. It replaces any other for that folder.
    AddRule(FolderRule),
    /// Removes the rules for exactly these folders, which are names of one project.
    RemoveRules(Vec<String>),
}

impl Edit {
    pub fn set(key: &str, value: impl Into<Value>) -> Self {
        Self::Set(vec![(key.into(), value.into())])
    }
}

/// Changes that hide more and could not be saved. They hold in memory, and pass from one instance to the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unsaved {
    pub edits: Vec<Edit>,
    /// A digest of the content that they lie over; `None` if the file could not be read then.
    pub over: Option<String>,
}

/// What one instance tells the next, so that a takeover never shows more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Handover {
    pub unsaved: Unsaved,
    /// The config's last good content, in case the file has been lost.
    pub last_good: Option<Arc<Value>>,
}
