//! Which rules have applied to which sessions, so that a rule outlasts the symlink or worktree that it applied
//! through, and a restart.

use std::collections::VecDeque;
use std::path::PathBuf;

use kit::files::{self, Keep};
use kit::system::digest;
use plugins_api::config::FolderRule;
use plugins_api::{Context, SessionKey};
use serde::{Deserialize, Serialize};

/// Far more than are ever open at once. The longest forgotten go first.
const MOST_SESSIONS: usize = 2048;

/// Holds digests, and no names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuledSessions(VecDeque<Entry>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    session: String,
    rules: Vec<String>,
}

pub fn session_digest(key: &SessionKey) -> String {
    digest(
        format!(
            "{} {} {}",
            key.provider.as_str(),
            key.host.as_deref().unwrap_or_default(),
            key.id
        )
        .as_bytes(),
    )
}

impl RuledSessions {
    /// Those of `rules` that have applied to the session.
    pub fn recall<'a>(&self, key: &SessionKey, rules: &'a [FolderRule]) -> Vec<&'a FolderRule> {
        let session = session_digest(key);
        let Some(entry) = self.0.iter().rfind(|entry| entry.session == session) else {
            return Vec::new();
        };
        rules
            .iter()
            .filter(|rule| entry.rules.contains(&digest(rule.path.as_bytes())))
            .collect()
    }

    pub fn remember(&mut self, key: &SessionKey, rule: &FolderRule) {
        let session = session_digest(key);
        let known = self.0.iter().rposition(|entry| entry.session == session);
        let mut entry = known
            .and_then(|index| self.0.remove(index))
            .unwrap_or(Entry {
                session,
                rules: Vec::new(),
            });
        entry.rules.push(digest(rule.path.as_bytes()));
        if self.0.len() == MOST_SESSIONS {
            self.0.pop_front();
        }
        self.0.push_back(entry);
    }

    fn path(context: &Context) -> PathBuf {
        context.state_folder().join("ruled-sessions.json")
    }

    pub fn read(context: &Context) -> Self {
        files::read_json(&Self::path(context)).unwrap_or_default()
    }

    /// If this fails, a session whose folder is gone is still private after a restart.
    pub fn write(&self, context: &Context) {
        files::replace(
            &Self::path(context),
            &serde_json::to_vec(self).unwrap_or_default(),
            Keep::Derived,
        )
        .ok();
    }
}
