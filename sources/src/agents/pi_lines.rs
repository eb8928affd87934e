//! The lines of a pi or OMP transcript.

use jiff::Timestamp;
use kit::text;
use plugins_api::{Cost, Kind, Response, Tokens};
use serde::Deserialize;

use super::transcript::{Content, Transcript};
use crate::tail::{Line, Unreadable};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    r#type: String,
    id: Option<String>,
    timestamp: Option<Timestamp>,
    parent_session: Option<String>,
    cwd: Option<String>,
    #[serde(alias = "title")]
    name: Option<String>,
    #[serde(alias = "modelId")]
    model: Option<String>,
    thinking_level: Option<String>,
    custom_type: Option<String>,
    usage: Option<Usage>,
    message: Option<Message>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    role: String,
    model: Option<String>,
    response_id: Option<String>,
    stop_reason: Option<String>,
    tool_call_id: Option<String>,
    tool_name: Option<String>,
    usage: Option<Usage>,
    context_snapshot: Option<ContextSnapshot>,
    #[serde(default)]
    content: Content,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ContextSnapshot {
    prompt_tokens: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Usage {
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
    cache_write1h: u64,
    cttl: Lifetimes,
    cost: RecordedCost,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lifetimes {
    ephemeral1h: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RecordedCost {
    output: f64,
    cache_read: f64,
    cache_write: f64,
    total: f64,
}

impl Usage {
    fn response(&self) -> Response {
        let input = self
            .input
            .saturating_add(self.cache_read)
            .saturating_add(self.cache_write);
        let RecordedCost {
            output,
            cache_read,
            cache_write,
            total,
        } = self.cost;
        let cost = Cost {
            input: (total - output - cache_read - cache_write).max(0.0),
            cached_input: cache_read,
            cache_write,
            output,
        };
        Response {
            tokens: Tokens::new(input, self.cache_read, self.cache_write, self.output, 0),
            cache_write_hour: self.cache_write1h.max(self.cttl.ephemeral1h),
            // These agents write 0 for a model whose price they do not know.
            recorded: (total > 0.0).then_some(cost),
            ..Response::default()
        }
    }
}

pub fn read(transcript: &mut Transcript, line: &Line<'_>) -> Result<(), Unreadable> {
    let mut entry: Entry = line.parse()?;
    // OMP writes `provider/id`.
    let named = entry
        .model
        .as_deref()
        .map(|id| text::name(id.split_once('/').map_or(id, |(_, id)| id)));
    let message = entry.message.as_mut();
    let (id, model, usage) = match message {
        // A task's usage is in its own file.
        Some(message) if message.tool_name.as_deref() == Some("task") => (None, None, None),
        Some(message) => (
            message.response_id.take(),
            message.model.clone(),
            message.usage.take(),
        ),
        None => (None, named.clone(), entry.usage.take()),
    };
    let response = usage
        .map(|usage| usage.response())
        .filter(|response| response.tokens.total > 0);
    if let Some(response) = response.filter(|_| {
        transcript
            .forked_at
            .is_none_or(|forked| entry.timestamp >= Some(forked))
    }) {
        // Some providers give no response id, or always the same one.
        let id = format!(
            "{:?}{id:?}{}",
            entry.id,
            if entry.id.is_none() {
                line.span.offset
            } else {
                0
            }
        );
        transcript.bill(&id, model.or_else(|| transcript.model.clone()), response);
    }
    let at = entry.timestamp.unwrap_or_default();
    match entry.r#type.as_str() {
        "session" => {
            (transcript.started_at, transcript.title) = (entry.timestamp, entry.name);
            transcript.move_to(entry.cwd);
            transcript.forked_at = entry.parent_session.and(entry.timestamp);
        }
        "session_info" | "title_change" => transcript.title = entry.name,
        "model_change" => transcript.model = named.or(transcript.model.take()),
        "thinking_level_change" => {
            transcript.effort = entry
                .thinking_level
                .as_deref()
                .filter(|level| *level != "off")
                .map(text::name)
        }
        "compaction" => transcript.context = None,
        "custom" if entry.custom_type.as_deref() == Some("session_exit") => {
            transcript.calls.abandon();
            transcript
                .state
                .iter_mut()
                .for_each(|(kind, _)| *kind = Kind::Waiting);
        }
        _ => entry
            .message
            .into_iter()
            .for_each(|message| follow(transcript, message, response, at)),
    }
    Ok(())
}

fn follow(
    transcript: &mut Transcript,
    message: Message,
    response: Option<Response>,
    at: Timestamp,
) {
    let kind = match message.role.as_str() {
        "user" => {
            transcript.calls.abandon();
            Kind::Thinking
        }
        "toolResult" => {
            transcript
                .calls
                .finish(&message.tool_call_id.unwrap_or_default(), at);
            // An OMP subagent ends by calling this tool.
            if message.tool_name.as_deref() == Some("yield") {
                Kind::Waiting
            } else {
                Kind::Thinking
            }
        }
        "assistant" => {
            transcript.calls.abandon();
            transcript.model = message
                .model
                .as_deref()
                .map(text::name)
                .or(transcript.model.take());
            let stated = message
                .context_snapshot
                .and_then(|snapshot| snapshot.prompt_tokens)
                .filter(|&used| used > 0);
            transcript.context = stated
                .or(response.map(|response| response.tokens.input))
                .or(transcript.context);
            if message.stop_reason.as_deref() == Some("toolUse") {
                transcript.begin_calls(message.content, at);
                Kind::Thinking
            } else {
                Kind::Waiting
            }
        }
        _ => return,
    };
    transcript.state = Some((kind, at));
}
