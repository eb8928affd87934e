//! The fields that we read from rollout lines. Prompts, replies and output have no field to land in.

use kit::folder::Recorded;
use plugins_api::{Credits, Damage, Line, Surface, Tier, Tokens};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::engine::tail::ParseLine;

#[derive(Deserialize)]
pub struct Envelope<T> {
    pub payload: T,
}

pub fn payload<T: DeserializeOwned>(line: &Line<'_>) -> Result<T, Damage> {
    line.parse::<Envelope<T>>().map(|envelope| envelope.payload)
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Header {
    pub id: String,
    /// The root thread, which subagents share.
    pub session_id: Option<String>,
    pub parent_thread_id: Option<String>,
    pub forked_from_id: Option<String>,
    /// Present when earlier history stays in another file instead of being copied into this one.
    pub history_base: Option<Empty>,
    pub cwd: Option<String>,
    pub originator: Option<String>,
    pub source: Value,
    pub cli_version: Option<String>,
    pub git: Option<Recorded>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Empty {}

impl Header {
    /// A subagent, a review or one of Codex's own chores.
    pub fn is_helper(&self) -> bool {
        self.parent_thread_id.is_some()
            || ["subagent", "internal"]
                .iter()
                .any(|key| self.source.get(key).is_some())
    }

    /// The thread that a helper works for: the root itself, where Codex recorded it.
    pub fn works_for(&self) -> Option<&str> {
        let spawner = || {
            self.source
                .pointer("/subagent/thread_spawn/parent_thread_id")?
                .as_str()
        };
        let root = self.session_id.as_deref().filter(|root| *root != self.id);
        root.or(self.parent_thread_id.as_deref())
            .or_else(spawner)
            .filter(|_| self.is_helper())
    }
}

/// `source` alone misleads: the TUI says `vscode` when it runs through the daemon.
pub fn surface(originator: Option<&str>, source: Option<&str>) -> Surface {
    let originator = originator.unwrap_or_default().to_lowercase();
    let source = source.unwrap_or_default().to_lowercase();
    let says = |word: &str| {
        originator
            .split(|c: char| !c.is_alphanumeric())
            .any(|own| own == word)
    };
    if originator.contains("desktop") || source.contains("desktop") {
        Surface::Desktop
    } else if says("tui") || says("cli") || says("exec") {
        Surface::Cli
    } else if source == "vscode" || says("vscode") {
        Surface::Ide
    } else {
        Surface::Cli
    }
}

/// Both a `turn_context` and the body of a `thread_settings_applied`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub model: Option<String>,
    #[serde(alias = "reasoning_effort")]
    effort: Option<String>,
    collaboration_mode: Option<Mode>,
    service_tier: Option<String>,
    pub cwd: Option<String>,
    pub approvals_reviewer: Option<String>,
}

#[derive(Deserialize)]
struct Mode {
    settings: Option<Box<Settings>>,
}

impl Settings {
    pub fn effort(&self) -> Option<&str> {
        self.effort.as_deref().or_else(|| {
            self.collaboration_mode
                .as_ref()?
                .settings
                .as_ref()?
                .effort
                .as_deref()
        })
    }

    pub fn tier(&self) -> Tier {
        match self.service_tier.as_deref() {
            None | Some("default" | "auto" | "standard") => Tier::Standard,
            Some("priority" | "fast") => Tier::Fast,
            Some("ultrafast") => Tier::Ultrafast,
            Some(_) => Tier::Other,
        }
    }
}

#[derive(Deserialize)]
pub struct SettingsApplied {
    pub thread_id: Option<String>,
    pub thread_settings: Settings,
}

#[derive(Deserialize)]
pub struct TurnStarted {
    pub turn_id: Option<String>,
    pub model_context_window: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    cached_input_tokens: u64,
    cache_write_input_tokens: Option<u64>,
    output_tokens: u64,
    reasoning_output_tokens: u64,
    total_tokens: u64,
}

impl Usage {
    pub fn tokens(&self) -> Tokens {
        let cache_write = self.cache_write_input_tokens.unwrap_or(0);
        Tokens::new(
            self.input_tokens,
            self.cached_input_tokens,
            cache_write,
            self.output_tokens,
            self.reasoning_output_tokens,
        )
    }

    /// After a compaction or an overflow, Codex puts a figure here that is not the sum of the others.
    pub fn total(&self) -> u64 {
        self.total_tokens.max(self.tokens().total)
    }
}

#[derive(Deserialize)]
pub struct UsageRecord {
    pub response_id: Option<String>,
    pub model: Option<String>,
    pub usage: Usage,
}

#[derive(Deserialize)]
pub struct TokenCount {
    pub info: Option<TokenInfo>,
    pub rate_limits: Option<RateLimits>,
}

#[derive(Deserialize)]
pub struct TokenInfo {
    pub total_token_usage: Option<Usage>,
    pub last_token_usage: Option<Usage>,
    pub model_context_window: Option<u64>,
}

#[derive(Deserialize)]
pub struct RateLimits {
    pub limit_id: Option<String>,
    pub limit_name: Option<String>,
    pub primary: Option<RateWindow>,
    pub secondary: Option<RateWindow>,
    pub credits: Option<Credits>,
    pub individual_limit: Option<MonthlyCap>,
    pub plan_type: Option<String>,
}

/// What a workspace allows one member to spend.
#[derive(Deserialize)]
pub struct MonthlyCap {
    pub remaining_percent: Option<f64>,
    pub resets_at: Option<i64>,
}

#[derive(Deserialize)]
pub struct RateWindow {
    pub used_percent: f64,
    pub window_minutes: Option<u32>,
    pub resets_at: Option<i64>,
}

#[derive(Deserialize)]
pub struct Message {
    pub role: Option<String>,
    pub phase: Option<String>,
}

#[derive(Deserialize)]
pub struct ToolCall {
    pub call_id: Option<String>,
    pub name: String,
    pub namespace: Option<String>,
    #[serde(alias = "arguments", default)]
    pub input: String,
}

#[derive(Deserialize)]
pub struct ShellCall {
    pub call_id: Option<String>,
    pub action: ShellAction,
}

#[derive(Deserialize)]
pub struct ShellAction {
    pub command: Vec<String>,
    pub working_directory: Option<String>,
}

#[derive(Deserialize)]
pub struct ToolOutput {
    pub call_id: Option<String>,
}
