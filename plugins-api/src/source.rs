//! The contract of a source.

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{
    AgentId, Approval, Check, Claim, Context, Decision, History, Info, Report, Section, Session,
    SessionKey,
};

/// Something that knows about sessions.
///
/// Each source has a thread of its own, so it may block on files, and its methods are never called at once.
/// The host alternates `read` and `changed`. After an error or a panic it drops the source with its claims,
/// and creates a new one after a pause.
#[async_trait(?Send)]
pub trait Source {
    /// The whole present state, never a delta.
    async fn read(&mut self) -> Result<Report>;

    /// Returns when another `read` may give something new, and promptly after a report marked `partial`.
    /// Must be cancel-safe: the host drops this future to run an action.
    async fn changed(&mut self) -> Result<()>;

    /// Runs an action that one of this source's claims offers, and says what happened.
    async fn act(&mut self, _action: &Action) -> Result<String> {
        anyhow::bail!("this source offers no actions")
    }

    /// Does [`Task::Preview`] for one of this source's claims. Unlike an action, it is followed by no `read`.
    fn preview(&mut self, _claim: &Claim) -> Result<String> {
        anyhow::bail!("this source offers no previews")
    }

    /// Every log that this source could read, live or ended, by agent. Asked of a source that is not running.
    async fn history(&mut self) -> Result<Vec<(AgentId, History)>> {
        Ok(Vec::new())
    }

    /// For a source of other machines: what each prints for `usage --json` with this question.
    async fn remote_usage(&mut self, _question: &UsageQuestion) -> Vec<RemoteUsage> {
        Vec::new()
    }

    /// Rows for `doctor`, beyond the problems in `report`, which is this source's complete report.
    async fn check(&mut self, _report: &Report) -> Vec<Check> {
        Vec::new()
    }
}

/// Something the user asks of one session. It goes to the one source whose claim offers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub session: SessionKey,
    pub task: Task,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Focus {
        pid: Option<u32>,
        project: Option<String>,
    },
    Answer {
        approval: String,
        decision: Decision,
    },
    Steer {
        text: String,
    },
    Interrupt,
    /// Gives the session's pending request or else its last reply, as lines of plain text. Empty if there is none.
    /// It is read now, shown on the user's own screen and kept nowhere.
    Preview,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionKind {
    Focus,
    Answer,
    Steer,
    Interrupt,
    Preview,
}

impl Action {
    pub fn focus(session: &Session) -> Self {
        Self {
            session: session.key(),
            task: Task::Focus {
                pid: session.pid,
                project: session.project.clone(),
            },
        }
    }

    pub fn answer(approval: &Approval, decision: Decision) -> Self {
        Self {
            session: approval.session(),
            task: Task::Answer {
                approval: approval.id.clone(),
                decision,
            },
        }
    }

    pub fn kind(&self) -> ActionKind {
        match self.task {
            Task::Focus { .. } => ActionKind::Focus,
            Task::Answer { .. } => ActionKind::Answer,
            Task::Steer { .. } => ActionKind::Steer,
            Task::Interrupt => ActionKind::Interrupt,
            Task::Preview => ActionKind::Preview,
        }
    }

    /// A bare process offers focus for the session that it turns out to run.
    pub fn is_offered_by(&self, claim: &Claim) -> bool {
        let same_process = matches!(self.task, Task::Focus { pid: Some(pid), .. } if claim.process.pid() == Some(pid));
        claim.offers.contains(&self.kind())
            && claim.host == self.session.host
            && (claim.key() == self.session || same_process)
    }
}

pub struct UsageQuestion {
    /// The value of `TZ` that days are counted in.
    pub zone: String,
    pub arguments: Vec<String>,
}

pub struct RemoteUsage {
    pub host: String,
    pub output: Result<Vec<u8>>,
}

/// Which runs a source belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Local,
    /// Slow by nature: nothing waits for it unless the user asked for remote sessions.
    Remote,
    /// Runs only in the instance that publishes, and only from when [`crate::Command::StartSource`] names it.
    OnDemand,
    /// Runs alone, under `--demo`.
    Demo,
}

pub type CreateSource = fn(&Context) -> Result<Box<dyn Source>>;

/// Registers a source: `inventory::submit! { SourcePlugin::new(…) }`.
pub struct SourcePlugin {
    pub info: Info,
    pub reach: Reach,
    /// Whether the source applies here at all. Must not block; asked again when the config changes.
    pub wanted: fn(&Context) -> bool,
    /// Validates, and never connects.
    pub create: CreateSource,
}

impl SourcePlugin {
    pub const fn new(name: &'static str, about: &'static str, create: CreateSource) -> Self {
        Self {
            info: Info {
                name,
                about,
                section: None,
            },
            reach: Reach::Local,
            wanted: |_| true,
            create,
        }
    }

    pub const fn settings<T: JsonSchema + DeserializeOwned>(mut self) -> Self {
        self.info.section = Some(Section::of::<T>());
        self
    }

    pub const fn reach(mut self, reach: Reach) -> Self {
        self.reach = reach;
        self
    }

    pub const fn when(mut self, wanted: fn(&Context) -> bool) -> Self {
        self.wanted = wanted;
        self
    }
}

inventory::collect!(SourcePlugin);
