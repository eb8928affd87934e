//! The lines of a Claude Code transcript. Most are ruled out by a search for a key, and never parsed.

use std::sync::LazyLock;

use jiff::Timestamp;
use kit::text;
use memchr::memmem::{self, Finder};
use plugins_api::{Kind, Response, Tier, Tokens};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::transcript::{Content, Transcript};
use crate::tail::{Line, Unreadable};

// With their quotes these cannot occur inside a JSON string, where a quote is escaped.
static ASSISTANT: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""assistant""#));
static TOOL_RESULT: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""tool_result""#));
static COMPACTED: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""compact_boundary""#));
static MODEL_ID: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""modelId""#));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    r#type: Option<String>,
    timestamp: Option<Timestamp>,
    #[serde(default)]
    is_sidechain: bool,
    message: Option<Message>,
    effort: Option<String>,
    cwd: Option<String>,
    uuid: Option<String>,
    /// The session that the line was first written in, or that its process began with.
    #[serde(rename = "session_id")]
    origin: Option<String>,
    session_id: Option<String>,
    /// On a reply that a fork copied: the session that asked for it.
    request_session_id: Option<String>,
    /// On a line that `/branch` copied.
    forked_from: Option<IgnoredAny>,
    compact_metadata: Option<Compaction>,
    attachment: Option<Attachment>,
}

#[derive(Deserialize)]
struct Message {
    id: Option<String>,
    model: Option<String>,
    stop_reason: Option<String>,
    usage: Option<Usage>,
    #[serde(default)]
    content: Content,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<Details>,
    output_tokens_details: Option<Details>,
    speed: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    ephemeral_1h_input_tokens: u64,
    thinking_tokens: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Compaction {
    post_tokens: Option<u64>,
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

pub fn read(transcript: &mut Transcript, line: &Line<'_>) -> Result<(), Unreadable> {
    // A result's id comes before its text, so the start of a long line is enough.
    if TOOL_RESULT.find(line.bytes).is_some() && transcript.calls.pending() > 0 {
        let answered = transcript
            .calls
            .pending_ids()
            .filter(|id| memmem::find(line.bytes, id.as_bytes()).is_some());
        let (answered, at) = (
            answered.map(String::from).collect::<Vec<_>>(),
            transcript.state.map(|(_, at)| at).unwrap_or_default(),
        );
        answered
            .iter()
            .for_each(|id| _ = transcript.calls.finish(id, at));
        if !answered.is_empty() {
            return Ok(());
        }
    }
    let starts_with = |key: &Finder<'_>| {
        key.find(&line.bytes[..line.bytes.len().min(2048)])
            .is_some()
    };
    if !(line.may_contain(&ASSISTANT)
        || starts_with(&COMPACTED)
        || transcript.model.is_none() && starts_with(&MODEL_ID))
    {
        return Ok(());
    }
    let mut entry: Entry = line.parse()?;
    transcript.move_to(entry.cwd.take());
    if let Some(compaction) = entry.compact_metadata.take() {
        transcript.context = compaction.post_tokens;
    }
    if let Some(id) = entry
        .attachment
        .take()
        .and_then(|attachment| attachment.identity?.model_id)
    {
        transcript.model.get_or_insert(text::name(&id));
    }
    match entry
        .message
        .take()
        .filter(|_| entry.r#type.as_deref() == Some("assistant"))
    {
        // Made up by Claude Code after a resume or an error, with no usage.
        Some(message) if message.model.as_deref() != Some("<synthetic>") => {
            reply(transcript, entry, message)
        }
        _ => {}
    }
    Ok(())
}

fn reply(transcript: &mut Transcript, entry: Entry, message: Message) {
    let id = message.id.or(entry.uuid).unwrap_or_default();
    let is_other = |session: &String| Some(session) != entry.session_id.as_ref();
    // A fork begins with copies of its parent's replies. `--fork-session` in 2.1.291 leaves them unmarked, so the
    // parent is read. After `/clear` the origin differs too, but has no such ids.
    if entry.forked_from.is_some() || entry.request_session_id.as_ref().is_some_and(is_other) {
        transcript.disown_reply(&id);
    } else if let Some(origin) = entry
        .origin
        .filter(|origin| is_other(origin) && !origin.contains(['/', '\\']))
    {
        transcript.disown_session(origin);
    }
    let usage = message.usage.unwrap_or_default();
    let (cached, written) = (
        usage.cache_read_input_tokens.unwrap_or(0),
        usage.cache_creation_input_tokens.unwrap_or(0),
    );
    let input = usage
        .input_tokens
        .saturating_add(cached)
        .saturating_add(written);
    let fast = usage.speed.as_deref() == Some("fast");
    let response = Response {
        tier: if fast { Tier::Fast } else { Tier::Standard },
        tokens: Tokens::new(
            input,
            cached,
            written,
            usage.output_tokens,
            usage
                .output_tokens_details
                .unwrap_or_default()
                .thinking_tokens,
        ),
        cache_write_hour: usage
            .cache_creation
            .unwrap_or_default()
            .ephemeral_1h_input_tokens,
        recorded: None,
    };
    let is_new = transcript.bill(&id, message.model.clone(), response);
    let at = entry
        .timestamp
        .or(transcript.state.map(|(_, at)| at))
        .unwrap_or_default();
    let kind = if matches!(
        message.stop_reason.as_deref(),
        Some("end_turn" | "stop_sequence")
    ) {
        Kind::Waiting
    } else {
        Kind::Thinking
    };
    if entry.is_sidechain && !transcript.is_helper {
        return;
    } else if is_new {
        // An interrupted call may never get its result.
        transcript.calls.abandon();
    }
    transcript.state = Some((kind, at));
    transcript.begin_calls(message.content, at);
    if input > 0 {
        (transcript.model, transcript.effort) = (
            message.model.as_deref().map(text::name),
            entry.effort.as_deref().map(text::name),
        );
        (transcript.context, transcript.fast) = (Some(input), fast);
    }
}
