//! What an agent is doing.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Surface {
    #[default]
    Cli,
    Ide,
    Desktop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Thinking,
    Reading,
    Editing,
    Running,
    Searching,
    Approval,
    Waiting,
    #[default]
    Idle,
}

impl Kind {
    pub fn is_working(self) -> bool {
        !matches!(self, Self::Approval | Self::Waiting | Self::Idle)
    }

    pub fn on(self, target: Option<String>) -> Activity {
        Activity {
            kind: self,
            target,
            path: None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub kind: Kind,
    /// A file's basename, a known program and subcommand, or what an approval is for. Never free text.
    pub target: Option<String>,
    /// The whole path of the file that `target` names, for the folder rules alone: absolute, from `~`, or relative
    /// to the session's folder.
    #[serde(skip)]
    pub path: Option<String>,
}

impl Activity {
    /// The same, for a call that ran in `folder`.
    pub fn in_folder(mut self, folder: &str) -> Self {
        if let Some(path) = self.path.as_mut().filter(|path| is_relative(path)) {
            *path = format!("{folder}/{path}");
        }
        self
    }
}

/// On any system: `~/a`, `/a`, `\a` and `C:\a` are not.
fn is_relative(path: &str) -> bool {
    !path.starts_with(['/', '\\', '~']) && path.as_bytes().get(1) != Some(&b':')
}

impl From<Kind> for Activity {
    fn from(kind: Kind) -> Self {
        kind.on(None)
    }
}

impl std::fmt::Display for Activity {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (alone, before_target) = match self.kind {
            Kind::Thinking => ("Thinking", None),
            Kind::Reading => ("Reading", Some("Reading")),
            Kind::Editing => ("Editing", Some("Editing")),
            Kind::Running => ("Running command", Some("Running")),
            Kind::Searching => ("Searching", Some("Searching")),
            Kind::Approval => ("Waiting for approval", Some("Needs approval:")),
            Kind::Waiting => ("Waiting for input", None),
            Kind::Idle => ("Idle", None),
        };
        match before_target.zip(self.target.as_deref()) {
            Some((verb, target)) => write!(out, "{verb} {target}"),
            None => out.write_str(alone),
        }
    }
}

/// One tool call of the present turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// When it ended, or began if it has not.
    pub at: Timestamp,
    pub activity: Activity,
}
