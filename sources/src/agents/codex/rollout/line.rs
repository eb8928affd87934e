//! Tells what a rollout line is from its first bytes, so that most lines are never parsed.

use jiff::Timestamp;
use plugins_api::{Damage, Line};
use serde::Deserialize;

use crate::engine::tail::ParseLine;

/// Every line type of the newest verified Codex. Others are ignored, and `doctor` mentions them.
pub const LINE_TYPES: [&str; 13] = [
    "session_meta",
    "turn_context",
    "token_usage_record",
    "event_msg",
    "response_item",
    "compacted",
    "dynamic_tools_updated",
    "inter_agent_communication",
    "inter_agent_communication_metadata",
    "realtime_item",
    "retained_context",
    "security_risk_score",
    "world_state",
];

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Header,
    TurnContext,
    Settings,
    Usage,
    TokenCount,
    TurnStarted,
    TurnEnded,
    TurnAborted,
    Step(StepType),
    Ignored,
    Unknown(String),
}

/// Lines that say what the agent is doing within a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepType {
    Thought,
    Message,
    AgentMessage,
    Call,
    ShellCall,
    Output,
    WebSearch,
}

fn line_type(outer: &[u8], inner: &[u8]) -> Type {
    match (outer, inner) {
        (b"response_item", b"reasoning") | (b"event_msg", b"agent_reasoning" | b"user_message") => {
            Type::Step(StepType::Thought)
        }
        (b"response_item", b"function_call" | b"custom_tool_call") => Type::Step(StepType::Call),
        (b"response_item", b"function_call_output" | b"custom_tool_call_output") => {
            Type::Step(StepType::Output)
        }
        (b"response_item", b"local_shell_call") => Type::Step(StepType::ShellCall),
        (b"response_item", b"message") => Type::Step(StepType::Message),
        (b"response_item", b"web_search_call" | b"web_search_result") => {
            Type::Step(StepType::WebSearch)
        }
        (b"event_msg", b"agent_message") => Type::Step(StepType::AgentMessage),
        (b"event_msg", b"token_count") => Type::TokenCount,
        (b"event_msg", b"task_started" | b"turn_started") => Type::TurnStarted,
        (b"event_msg", b"task_complete" | b"turn_complete") => Type::TurnEnded,
        (b"event_msg", b"turn_aborted") => Type::TurnAborted,
        (b"event_msg", b"thread_settings_applied") => Type::Settings,
        (b"token_usage_record", _) => Type::Usage,
        (b"turn_context", _) => Type::TurnContext,
        (b"session_meta", _) => Type::Header,
        _ if LINE_TYPES.iter().any(|known| known.as_bytes() == outer) => Type::Ignored,
        _ => Type::Unknown(kit::text::clean(&String::from_utf8_lossy(outer), 64)),
    }
}

/// A line's timestamp, parsed only if someone asks.
pub enum LineTime<'a> {
    Text(&'a [u8]),
    Parsed(Timestamp),
}

impl LineTime<'_> {
    pub fn parse(&self, line: &Line<'_>) -> Result<Timestamp, Damage> {
        match self {
            Self::Text(text) => jiff::fmt::temporal::DateTimeParser::new()
                .parse_timestamp(text)
                .map_err(|_| line.damage("its timestamp is not a time")),
            Self::Parsed(time) => Ok(*time),
        }
    }
}

pub fn classify<'a>(line: &Line<'a>) -> Result<(Type, LineTime<'a>), Damage> {
    #[derive(Deserialize)]
    struct Envelope {
        timestamp: Timestamp,
        r#type: String,
        payload: Option<Payload>,
    }
    #[derive(Deserialize)]
    struct Payload {
        r#type: Option<String>,
    }

    if let Some(found) = as_codex_writes_it(line.bytes) {
        return Ok(found);
    }
    let envelope: Envelope = line.parse()?;
    let inner = envelope
        .payload
        .and_then(|payload| payload.r#type)
        .unwrap_or_default();
    Ok((
        line_type(envelope.r#type.as_bytes(), inner.as_bytes()),
        LineTime::Parsed(envelope.timestamp),
    ))
}

/// `{"timestamp":"…","ordinal":7,"type":"…","payload":{"type":"…"`, where the ordinal is optional.
fn as_codex_writes_it(mut rest: &[u8]) -> Option<(Type, LineTime<'_>)> {
    fn string_after<'a>(rest: &mut &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
        let after = rest.strip_prefix(prefix)?;
        let end = memchr::memchr(b'"', after)?;
        *rest = &after[end + 1..];
        Some(&after[..end])
    }

    let timestamp = string_after(&mut rest, br#"{"timestamp":""#)?;
    if let Some(after) = rest.strip_prefix(br#","ordinal":"#) {
        rest = &after[after.iter().position(|byte| !byte.is_ascii_digit())?..];
    }
    let outer = string_after(&mut rest, br#","type":""#)?;
    let inner = match outer {
        b"event_msg" | b"response_item" => string_after(&mut rest, br#","payload":{"type":""#)?,
        _ => b"",
    };
    Some((line_type(outer, inner), LineTime::Text(timestamp)))
}
