//! One row of `sessions --json`: CodexBar's format, with our additions in keys of their own.
//!
//! CodexBar decodes the whole array or nothing, so its enums must not gain values and its dates no fractions.

use jiff::Timestamp;
use plugins_api::{
    Activity, AgentId, Attention, ContextUse, Failure, Folder, Kind, ModelUsage, Session, Surface,
    Tokens, Verdict,
};
use serde::{Deserialize, Deserializer, Serialize};

/// Set for `sessions` by a machine that sends its folder rules on standard input, and wants each row's verdict.
pub const RULES_ON_STDIN: &str = "CODEX_PRESENCE_RULES_ON_STDIN";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub id: String,
    /// Before the third protocol, OMP is a dialect of `pi`.
    pub provider: AgentId,
    /// `active` or `idle`.
    pub state: String,
    #[serde(flatten)]
    pub more: More,
}

/// The optional keys, and those that we can do without when reading.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct More {
    pub dialect: Option<AgentId>,
    pub source: Option<String>,
    pub pid: Option<u32>,
    pub cwd: Option<String>,
    pub project_name: Option<String>,
    pub session_name: Option<String>,
    pub started_at: Option<Timestamp>,
    pub last_activity_at: Option<Timestamp>,
    pub transcript_path: Option<String>,
    pub host: Option<String>,

    /// Only for a wait within a turn: version 2.0 takes any other for a question.
    pub needs_you: Option<bool>,
    #[serde(deserialize_with = "known_attention")]
    pub attention: Option<Attention>,
    pub failure: Option<Failure>,
    pub tmux: Option<String>,
    pub activity: Option<Activity>,
    pub activity_since: Option<Timestamp>,
    pub folder: Option<Folder>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub fast: Option<bool>,
    pub subagents: Option<u32>,
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
    pub cost_partial: Option<bool>,
    pub models: Option<Vec<ModelUsage>>,
    pub context: Option<ContextUse>,
    pub verdict: Option<Verdict>,
}

/// A kind that only a newer host knows must not cost the row.
fn known_attention<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Attention>, D::Error> {
    Ok(serde_json::from_value(Deserialize::deserialize(input)?).ok())
}

const CLAUDE: AgentId = AgentId::new("claude");
const PI: AgentId = AgentId::new("pi");
const OMP: AgentId = AgentId::new("omp");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// CodexBar's first: Codex and Claude Code.
    V1,
    /// CodexBar's second, which adds pi and OMP.
    V2,
    /// Ours: every agent, under its own id.
    V3,
}

impl Protocol {
    pub fn can_name(self, agent: &AgentId) -> bool {
        match self {
            Self::V1 => [super::CODEX, CLAUDE].contains(agent),
            Self::V2 => [super::CODEX, CLAUDE, PI, OMP].contains(agent),
            Self::V3 => true,
        }
    }
}

/// Which optional parts a row carries.
#[derive(Clone, Copy, Debug)]
pub struct Parts {
    pub protocol: Protocol,
    pub titles: bool,
    pub details: bool,
    pub verdict: bool,
}

fn whole_seconds(time: Option<Timestamp>) -> Option<Timestamp> {
    Timestamp::from_second(time?.as_second()).ok()
}

impl More {
    fn details(session: &Session) -> Self {
        Self {
            activity: Some(session.activity.clone()),
            folder: session.folder.clone(),
            model: session.model.clone(),
            effort: session.effort.clone(),
            fast: Some(session.fast),
            subagents: Some(session.subagents),
            tokens: session.tokens,
            cost_usd: session.cost_usd,
            cost_partial: Some(session.cost_partial),
            models: session.tokens.map(|_| session.models.clone()),
            context: session.context,
            ..Self::default()
        }
    }
}

impl Row {
    pub fn new(session: &Session, own_host: &str, parts: Parts) -> Self {
        let pi_family = parts.protocol != Protocol::V3 && [PI, OMP].contains(&session.provider);
        let source = match session.surface {
            Some(Surface::Cli) => "cli",
            Some(Surface::Ide) => "ide",
            Some(Surface::Desktop) => "desktopApp",
            None => "unknown",
        };
        let details = parts.details.then(|| More::details(session));
        Self {
            id: session.id.clone(),
            provider: if pi_family {
                PI
            } else {
                session.provider.clone()
            },
            state: if session.is_in_turn() {
                "active"
            } else {
                "idle"
            }
            .into(),
            more: More {
                dialect: pi_family.then(|| session.provider.clone()),
                source: Some(source.into()),
                pid: session.pid.filter(|&pid| i32::try_from(pid).is_ok()),
                cwd: session.folder.as_ref().map(|folder| folder.path.clone()),
                project_name: session.project.clone(),
                session_name: session.title.clone().filter(|_| parts.titles),
                started_at: whole_seconds(session.started_at),
                last_activity_at: whole_seconds(session.last_activity),
                transcript_path: session.transcript.clone().filter(|_| parts.titles),
                host: Some(session.host.as_deref().unwrap_or(own_host).into()),
                needs_you: Some(session.attention.is_some_and(Attention::is_request)),
                attention: session.attention,
                failure: session.failure,
                tmux: session.tmux.clone(),
                activity_since: whole_seconds(session.since)
                    .filter(|_| parts.details || session.attention.is_some()),
                verdict: parts.verdict.then(|| session.verdict.clone()),
                ..details.unwrap_or_default()
            },
        }
    }

    /// Absent values are left out.
    pub fn to_json(&self) -> serde_json::Value {
        let mut row = serde_json::json!(self);
        if let Some(row) = row.as_object_mut() {
            row.retain(|_, value| !value.is_null());
        }
        row
    }

    pub fn agent(&self) -> AgentId {
        let dialect = self.more.dialect.as_ref().filter(|_| self.provider == PI);
        crate::text::clean(dialect.unwrap_or(&self.provider).as_str(), 32).into()
    }

    pub fn surface(&self) -> Option<Surface> {
        match self.more.source.as_deref()? {
            "cli" => Some(Surface::Cli),
            "ide" => Some(Surface::Ide),
            "desktopApp" => Some(Surface::Desktop),
            _ => None,
        }
    }

    /// A peer without details says only whether the agent is busy.
    pub fn activity(&self) -> Activity {
        let coarse = match self.more.attention {
            Some(Attention::Approval) => Kind::Approval,
            _ if self.state == "active" => Kind::Thinking,
            _ => Kind::Waiting,
        };
        self.more.activity.clone().unwrap_or_else(|| coarse.into())
    }
}
