//! An agent's request in words, for the user to decide on.

use kit::text;
use plugins_api::{Approval, Detail};
use serde_json::Value;

#[derive(Clone, Default)]
pub struct Description {
    pub kind: &'static str,
    pub details: Vec<Detail>,
    /// Why the request can only be answered in the agent, if so.
    pub read_only: Option<String>,
}

impl Description {
    /// Adds nothing for a null.
    pub fn add_value(&mut self, label: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::String(value) => self.add_text(label, value),
            other => self.add_text(label, &other.to_string()),
        }
    }

    /// A line break at the end adds no empty line.
    pub fn add_text(&mut self, label: &str, value: &str) {
        self.add_exact_text(label, value.strip_suffix('\n').unwrap_or(value));
    }

    pub fn add_exact_text(&mut self, label: &str, value: &str) {
        self.details.extend(text::details(label, value));
    }

    /// The first reason given stands.
    pub fn make_read_only(&mut self, reason: &str) {
        self.read_only.get_or_insert(reason.into());
    }
}

impl From<Description> for Approval {
    fn from(description: Description) -> Self {
        Self {
            kind: description.kind.into(),
            details: description.details,
            read_only: description.read_only,
            ..Self::default()
        }
    }
}
