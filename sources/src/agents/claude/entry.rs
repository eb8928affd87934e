//! The fields that we read from a transcript's lines. Prompts, replies and output have no field to land in.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::limits::Refusal;
use super::usage::Usage;
use crate::engine::summary::ToolBlocks;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    pub r#type: Option<String>,
    pub timestamp: Option<Timestamp>,
    pub is_sidechain: bool,
    pub is_meta: bool,
    pub is_compact_summary: bool,
    pub is_api_error_message: bool,
    pub api_error_status: Option<u16>,
    /// A code such as `rate_limit` on a failed reply, and an object on other lines.
    pub error: serde_json::Value,
    /// Boxed, since a parser moves what it builds several times.
    pub message: Option<Box<Message>>,
    pub effort: Option<String>,
    /// It follows `cd` in the Bash tool.
    pub cwd: Option<String>,
    pub uuid: Option<String>,
    /// The session that the line was first written in, or that its process began with.
    #[serde(rename = "session_id")]
    pub origin: Option<String>,
    pub session_id: Option<String>,
    /// On a reply that a fork copied: the session that asked for it.
    pub request_session_id: Option<String>,
    /// On a line that `/branch` copied.
    pub forked_from: Option<IgnoredAny>,
    pub compact_metadata: Option<Compaction>,
    pub quota_limits: Option<Box<Refusal>>,
    requested_model: Option<String>,
    attachment: Option<Attachment>,
}

impl Entry {
    pub fn requested_model(&self) -> Option<&str> {
        let attached = || {
            self.attachment
                .as_ref()?
                .identity
                .as_ref()?
                .model_id
                .as_deref()
        };
        self.requested_model.as_deref().or_else(attached)
    }
}

#[derive(Deserialize)]
pub struct Message {
    pub id: Option<String>,
    pub model: Option<String>,
    pub stop_reason: Option<String>,
    pub usage: Option<Usage>,
    #[serde(default)]
    pub content: ToolBlocks,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Compaction {
    pub trigger: Option<String>,
    pub pre_tokens: Option<u64>,
    pub post_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Attachment {
    identity: Option<Identity>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Identity {
    model_id: Option<String>,
}
