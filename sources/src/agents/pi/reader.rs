//! The lines of a pi or OMP transcript.

use jiff::Timestamp;
use plugins_api::{
    Activity, Billed, Cost, Damage, Emit, Event, Line, LineReader, Purpose, Response, Tokens,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::engine::failure;
use crate::engine::summary::{Block, Tool, ToolBlocks};
use crate::engine::tail::ParseLine;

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
    error_message: Option<String>,
    tool_call_id: Option<String>,
    tool_name: Option<String>,
    usage: Option<Usage>,
    context_snapshot: Option<ContextSnapshot>,
    #[serde(default)]
    content: ToolBlocks,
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
            ..Cost::default()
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

/// pi's tools take a path with an `@` before it too.
pub fn summarize(block: Block) -> Activity {
    let mut input = block.input.unwrap_or_default();
    if let Some(path) = input.path.as_str().and_then(|path| path.strip_prefix('@')) {
        input.path = path.into();
    }
    Tool::named(block.name.as_deref().unwrap_or_default()).activity(&input)
}

pub struct SessionReader {
    purpose: Purpose,
    summarize: fn(Block) -> Activity,
    billing: Billing,
}

#[derive(Default, Serialize, Deserialize)]
struct Billing {
    /// For usage that names no model, such as a compaction's.
    model: Option<String>,
    /// Entries from before this were copied from a parent session.
    forked_at: Option<Timestamp>,
}

impl LineReader for SessionReader {
    fn line(&mut self, line: &Line<'_>, emit: Emit<'_>) -> Result<(), Damage> {
        let mut entry: Entry = line.parse()?;
        let at = entry.timestamp.unwrap_or_default();
        let response = self.bill(&entry, emit);
        match entry.r#type.as_str() {
            "session" => self.read_header(&entry, emit),
            "session_info" | "title_change" => {
                emit(Event::Title(entry.name.as_deref().unwrap_or_default()))
            }
            "model_change" => self.set_model(entry.own_model(), emit),
            "thinking_level_change" => emit(Event::Effort(
                entry
                    .thinking_level
                    .as_deref()
                    .filter(|level| *level != "off"),
            )),
            "compaction" => emit(Event::ContextUsed(None)),
            "custom" if entry.custom_type.as_deref() == Some("session_exit") => {
                emit(Event::TurnStopped(at))
            }
            _ => {
                if let Some(message) = entry.message.take() {
                    self.read_message(message, response, at, emit);
                }
            }
        }
        Ok(())
    }

    fn checkpoint(&self) -> Value {
        json!(self.billing)
    }

    fn resume(&mut self, checkpoint: Value) {
        self.billing = serde_json::from_value(checkpoint).unwrap_or_default();
    }
}

impl Entry {
    /// OMP writes `provider/id`.
    fn own_model(&self) -> Option<&str> {
        self.model
            .as_deref()
            .map(|id| id.split_once('/').map_or(id, |(_, id)| id))
    }
}

impl SessionReader {
    pub fn new(purpose: Purpose, summarize: fn(Block) -> Activity) -> Self {
        Self {
            purpose,
            summarize,
            billing: Billing::default(),
        }
    }

    fn read_header(&mut self, entry: &Entry, emit: Emit<'_>) {
        self.billing.forked_at = entry.timestamp.filter(|_| entry.parent_session.is_some());
        let events = [
            entry.timestamp.map(Event::Began),
            entry.name.as_deref().map(Event::Title),
            entry.cwd.as_deref().map(Event::Folder),
        ];
        events.into_iter().flatten().for_each(emit);
    }

    fn set_model(&mut self, model: Option<&str>, emit: Emit<'_>) {
        if let Some(model) = model {
            self.billing.model = Some(model.into());
            emit(Event::Model(model));
        }
    }

    fn bill(&self, entry: &Entry, emit: Emit<'_>) -> Option<Response> {
        let (usage, model, response_id) = match &entry.message {
            // A task's usage is in its own file.
            Some(message) if message.tool_name.as_deref() == Some("task") => return None,
            Some(message) => (
                &message.usage,
                message.model.as_deref(),
                message.response_id.as_deref(),
            ),
            None => (&entry.usage, entry.own_model(), None),
        };
        let response = usage
            .as_ref()
            .map(Usage::response)
            .filter(|response| response.tokens.total > 0)?;
        let at = entry.timestamp.unwrap_or_default();
        // An entry's id is short, and some providers give no response id, or always the same one.
        let id = entry.id.as_ref().map(|id| {
            format!(
                "{id} {} {}",
                at.as_millisecond(),
                response_id.unwrap_or_default()
            )
        });
        let billed = Billed {
            id: id.as_deref(),
            at,
            model: model.or(self.billing.model.as_deref()),
            response,
        };
        let is_copy = self.billing.forked_at.is_some_and(|forked| at < forked);
        emit(if is_copy {
            Event::Copied(billed)
        } else {
            Event::Billed(billed)
        });
        Some(response)
    }

    fn read_message(
        &mut self,
        message: Message,
        response: Option<Response>,
        at: Timestamp,
        emit: Emit<'_>,
    ) {
        match message.role.as_str() {
            "user" => emit(Event::TurnBegan(at)),
            // An OMP subagent ends by calling this tool.
            "toolResult" if message.tool_name.as_deref() == Some("yield") => {
                emit(Event::TurnEnded(at))
            }
            "toolResult" => {
                emit(Event::CallEnded(
                    message.tool_call_id.as_deref().unwrap_or_default(),
                    at,
                ));
                emit(Event::Continued(at));
            }
            "assistant" => {
                self.set_model(message.model.as_deref(), emit);
                let stated = message
                    .context_snapshot
                    .as_ref()
                    .and_then(|snapshot| snapshot.prompt_tokens);
                if let Some(used) = stated
                    .filter(|&used| used > 0)
                    .or(response.map(|response| response.tokens.input))
                {
                    emit(Event::ContextUsed(Some(used)));
                }
                self.end_reply(message, at, emit);
            }
            _ => {}
        }
    }

    fn end_reply(&self, message: Message, at: Timestamp, emit: Emit<'_>) {
        match message.stop_reason.as_deref() {
            _ if self.purpose == Purpose::Usage => {}
            Some("toolUse") => {
                emit(Event::CallsDropped);
                emit(Event::Continued(at));
                for mut block in message.content.0 {
                    let id = block.id.take().unwrap_or_default();
                    emit(Event::CallBegan(&id, (self.summarize)(block), at));
                }
            }
            Some("error") => {
                let words = message.error_message.unwrap_or_default();
                emit(Event::TurnFailed(failure::classify(None, &words), at));
            }
            Some("aborted") => emit(Event::TurnStopped(at)),
            _ => emit(Event::TurnEnded(at)),
        }
    }
}
