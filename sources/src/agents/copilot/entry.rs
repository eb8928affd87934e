//! The fields that we read from the lines of `events.jsonl`. Prompts, replies and output have no field to land in.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plugins_api::{Damage, Line, Tokens};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde::de::value::{Error, StrDeserializer};

use crate::engine::summary::ToolInput;
use crate::engine::tail::ParseLine;

#[derive(Clone, Copy, PartialEq, Deserialize)]
pub enum EntryType {
    #[serde(rename = "session.start")]
    Start,
    #[serde(rename = "session.resume")]
    Resume,
    #[serde(rename = "session.shutdown")]
    Shutdown,
    #[serde(rename = "session.model_change")]
    ModelChange,
    #[serde(rename = "session.context_changed")]
    FolderChange,
    #[serde(rename = "session.usage_record")]
    UsageRecord,
    #[serde(rename = "session.compaction_complete")]
    Compacted,
    #[serde(rename = "session.error")]
    Error,
    #[serde(rename = "abort")]
    Abort,
    #[serde(rename = "user.message")]
    Prompt,
    /// What Copilot calls a turn is one request to the model, with the calls that it leads to.
    #[serde(rename = "assistant.turn_start")]
    StepStart,
    #[serde(rename = "assistant.turn_end")]
    StepEnd,
    #[serde(rename = "assistant.message")]
    Reply,
    #[serde(rename = "tool.execution_start")]
    CallStart,
    #[serde(rename = "tool.execution_complete")]
    CallEnd,
    #[serde(rename = "permission.requested")]
    PermissionAsked,
    #[serde(rename = "permission.completed")]
    PermissionAnswered,
    #[serde(rename = "subagent.completed", alias = "subagent.failed")]
    SubagentEnd,
    #[serde(other)]
    Other,
}

impl EntryType {
    /// Copilot writes the type first, so a line is seldom parsed to learn it.
    pub fn of(line: &Line<'_>) -> Result<Self, Damage> {
        #[derive(Deserialize)]
        struct Typed {
            r#type: EntryType,
        }
        match Self::at_start(line.bytes) {
            Some(found) => Ok(found),
            None => line.parse().map(|typed: Typed| typed.r#type),
        }
    }

    fn at_start(bytes: &[u8]) -> Option<Self> {
        let rest = bytes.strip_prefix(br#"{"type":""#)?;
        let name = str::from_utf8(&rest[..memchr::memchr(b'"', rest)?]).ok()?;
        Self::deserialize(StrDeserializer::<Error>::new(name)).ok()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub r#type: EntryType,
    /// A fork's copy of a line has the same id and time.
    pub id: Option<String>,
    pub timestamp: Timestamp,
    /// The subagent that the line is about.
    pub agent_id: Option<String>,
    #[serde(default)]
    pub data: Data,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    pub start_time: Option<Timestamp>,
    /// A start or a resume has its folder in here, and a change of folder in `cwd`.
    pub context: Option<Place>,
    pub cwd: Option<String>,
    pub model: Option<String>,
    #[serde(alias = "newModel")]
    pub selected_model: Option<String>,
    pub reasoning_effort: Option<String>,

    #[serde(alias = "compactionTokensUsed")]
    pub usage: Option<Usage>,
    pub post_compaction_tokens: Option<u64>,
    pub model_metrics: Option<BTreeMap<String, Metrics>>,
    /// Only in the shutdown of a version that records each response.
    pub accounting_snapshot: Option<IgnoredAny>,

    pub tool_requests: Option<Vec<IgnoredAny>>,
    pub tool_call_id: Option<String>,
    pub tool_name: Option<String>,
    pub arguments: Option<Arguments>,
    pub request_id: Option<String>,
    pub permission_request: Option<PermissionRequest>,

    pub error_type: Option<String>,
    pub status_code: Option<u16>,
}

#[derive(Deserialize)]
pub struct Place {
    pub cwd: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionRequest {
    pub tool_call_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Arguments {
    Named(Box<ToolInput>),
    /// A patch is passed as bare text.
    Text(String),
    Other(IgnoredAny),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub model: Option<String>,
    pub max_prompt_tokens: Option<u64>,
    /// With the cache.
    input_tokens: Option<u64>,
    cache_read_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    /// With reasoning.
    output_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl Usage {
    pub fn tokens(&self) -> Tokens {
        Tokens::new(
            self.input_tokens.unwrap_or(0),
            self.cache_read_tokens.unwrap_or(0),
            self.cache_write_tokens.unwrap_or(0),
            self.output_tokens.unwrap_or(0),
            self.reasoning_tokens.unwrap_or(0),
        )
    }
}

/// One model's totals at a shutdown.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Metrics {
    pub requests: Requests,
    pub usage: Usage,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Requests {
    pub count: u64,
}
