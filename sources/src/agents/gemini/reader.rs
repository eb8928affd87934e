//! From the records of a chat to events. A message is written again whole each time that it changes.
//!
//! The replies that rewinds and patches remove were billed, and still count. The summary is the model's own text,
//! and is not kept.

use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem::Finder;
use plugins_api::{Billed, Damage, Emit, Event, Line, LineReader, Purpose};
use serde_json::{Value, json};

use super::gist::Gist;
use super::record::{Author, Call, ChatKind, Record, Set, Status};
use crate::engine::tail::ParseLine;

// With their quotes these cannot occur inside a JSON string, where a quote is escaped.
static TOKENS: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""tokens""#));
static START_TIME: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""startTime""#));

pub struct ChatReader {
    purpose: Purpose,
    started_at: Option<Timestamp>,
    is_subagent: bool,
    last_time: Timestamp,
    /// The turn was cancelled or has failed, and results that come late do not reopen it.
    is_stopped: bool,
    reload: Option<Reload>,
}

/// After a compression, the messages that were kept are written again as if they were new, and then comes a patch.
#[derive(Default)]
struct Reload {
    /// The last line was a prompt. It is a real one if the chat's time is set next.
    prompt_at: Option<Timestamp>,
}

impl LineReader for ChatReader {
    fn line(&mut self, line: &Line<'_>, emit: Emit<'_>) -> Result<(), Damage> {
        if line.bytes.starts_with(br#"{"$patch""#) {
            self.read_patch(emit);
        } else if self.purpose != Purpose::Usage
            || line.may_contain(&TOKENS)
            || line.may_contain(&START_TIME)
        {
            self.read(&line.parse()?, emit);
        }
        Ok(())
    }

    fn skip(&mut self) {
        self.is_stopped = false;
        self.reload = None;
    }

    fn checkpoint(&self) -> Value {
        json!(self.started_at)
    }

    fn resume(&mut self, checkpoint: Value) {
        self.started_at = serde_json::from_value(checkpoint).ok();
    }
}

impl ChatReader {
    pub fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            started_at: None,
            is_subagent: false,
            last_time: Timestamp::default(),
            is_stopped: false,
            reload: None,
        }
    }

    pub fn read(&mut self, record: &Record, emit: Emit<'_>) {
        if let Some(at) = record.start_time {
            self.started_at = Some(at);
            self.is_subagent = record.kind == Some(ChatKind::Subagent);
            emit(Event::Began(at));
            emit(Event::Active(at));
        }
        self.bill(record, emit);
        if self.purpose == Purpose::Usage {
            return;
        }
        self.last_time = self.last_time.max(record.timestamp.unwrap_or_default());
        if let Some(set) = &record.set {
            self.read_set(set, emit);
        }
        match (record.author, record.content) {
            (Some(Author::User), Gist::Background | Gist::ToolResult) => {}
            (Some(Author::User), _) => match &mut self.reload {
                Some(reload) => reload.prompt_at = Some(self.last_time),
                None => self.begin_turn(self.last_time, emit),
            },
            (Some(Author::Gemini), _) => self.read_reply(record, emit),
            (Some(Author::Error), Gist::ApiError(failure)) => {
                self.stop(Event::TurnFailed(failure, self.last_time), emit)
            }
            // Other errors are also written for a mistyped command.
            (Some(Author::Error), _) | (Some(Author::Notice), Gist::Cancelled) => {
                self.stop(Event::TurnStopped(self.last_time), emit)
            }
            _ => {}
        }
    }

    fn bill(&self, record: &Record, emit: Emit<'_>) {
        let (Some(usage), Some(at)) = (record.tokens, record.timestamp.or(self.started_at)) else {
            return;
        };
        let billed = Billed {
            id: record.id.as_deref(),
            at,
            model: record.model.as_deref(),
            response: usage.response(),
        };
        // `--session-file` begins a chat with the replies of another.
        emit(if self.started_at.is_some_and(|start| at < start) {
            Event::Copied(billed)
        } else {
            Event::Billed(billed)
        });
    }

    /// An aborted subagent writes only a patch. After any other, its next reply reopens the turn.
    fn read_patch(&mut self, emit: Emit<'_>) {
        self.reload = None;
        if self.is_subagent && self.purpose != Purpose::Usage {
            self.stop(Event::TurnStopped(self.last_time), emit);
        }
    }

    fn read_set(&mut self, set: &Set, emit: Emit<'_>) {
        let prompt_at = self.reload.take().and_then(|reload| reload.prompt_at);
        if let Some(at) = prompt_at {
            self.begin_turn(at, emit);
        }
        if set.session_id.is_some() {
            self.reload = Some(Reload::default());
        }
        // A subagent's summary is its result.
        if self.is_subagent && set.summary.is_some() {
            self.stop(Event::TurnEnded(self.last_time), emit);
        }
    }

    fn begin_turn(&mut self, at: Timestamp, emit: Emit<'_>) {
        self.is_stopped = false;
        emit(Event::TurnBegan(at));
    }

    fn stop(&mut self, end: Event<'_>, emit: Emit<'_>) {
        self.is_stopped = true;
        emit(end);
    }

    fn read_reply(&mut self, reply: &Record, emit: Emit<'_>) {
        // Gemini CLI makes up replies of its own, which have neither.
        if reply.model.is_none() && reply.tokens.is_none() {
            return;
        }
        if let Some(model) = &reply.model {
            emit(Event::Model(model));
        }
        if let Some(usage) = reply.tokens.filter(|usage| usage.input > 0) {
            emit(Event::ContextUsed(Some(usage.input)));
        }
        let calls = reply.tool_calls.as_deref().unwrap_or_default();
        if calls.is_empty() {
            // A reply is first written without its calls, so ending the turn here would lose the earlier steps.
            emit(Event::Replied(self.last_time));
            self.is_stopped = false;
        } else if !self.is_stopped {
            self.read_calls(calls, emit);
        }
    }

    fn read_calls(&mut self, calls: &[Call], emit: Emit<'_>) {
        for call in calls {
            self.last_time = self.last_time.max(call.timestamp.unwrap_or_default());
            // Older releases write a call only once it has ended.
            emit(Event::CallBegan(&call.id, call.activity(), self.last_time));
            if call.status != Status::Pending {
                emit(Event::CallEnded(&call.id, self.last_time));
            }
        }
        if calls.iter().all(|call| call.status == Status::Cancelled) {
            self.stop(Event::TurnStopped(self.last_time), emit);
        }
    }
}
