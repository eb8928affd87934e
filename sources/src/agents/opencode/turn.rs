//! From a session's messages to events.

use jiff::Timestamp;
use plugins_api::{Billed, Emit, Event};

use super::message::{Author, Message, Outcome};
use super::session::Session;
use super::tool_call::{Stage, ToolCall};
use crate::engine::summary::Tool;

pub fn tell_usage(session: &Session, messages: &[Message], emit: Emit<'_>) {
    let mut model = None;
    for message in messages {
        // A failed compaction names no model.
        model = message.model.as_deref().or(model);
        // A fork begins with copies of its parent's messages, which have new ids and their old times.
        let is_own = message.author == Author::Model && message.created_at >= session.created_at;
        if let Some(response) = message.response.filter(|_| is_own) {
            emit(Event::Billed(Billed {
                id: Some(&message.id),
                at: message.created_at,
                model,
                response,
            }));
        }
    }
}

/// Telling the messages from the last reply on again leaves the same state.
pub fn tell_state(messages: &[Message], emit: Emit<'_>) {
    let mut is_replying = false;
    let mut queued_at: Option<Timestamp> = None;
    for message in messages {
        tell_model(message, emit);
        match message.author {
            // A prompt that is sent during a reply waits for it.
            Author::User if is_replying => queued_at = Some(message.created_at),
            Author::User => emit(Event::TurnBegan(message.created_at)),
            Author::Model => {
                if let Some(at) = queued_at.take() {
                    emit(Event::TurnBegan(at));
                }
                is_replying = message.outcome == Outcome::Open;
                tell_reply(message, emit);
            }
            Author::TurnEnd => {
                is_replying = false;
                emit(match message.outcome {
                    Outcome::Finished(at) => Event::TurnEnded(at),
                    Outcome::Failed(failure, at) => Event::TurnFailed(failure, at),
                    _ => Event::TurnStopped(message.created_at),
                });
            }
            Author::Other => {}
        }
    }
}

fn tell_model(message: &Message, emit: Emit<'_>) {
    if let Some(model) = message.model.as_deref().filter(|_| !message.is_compaction) {
        emit(Event::Model(model));
        emit(Event::Effort(message.effort.as_deref()));
    }
    if let Some(response) = message.response {
        emit(Event::ContextUsed(Some(response.tokens.input)));
    }
}

fn tell_reply(reply: &Message, emit: Emit<'_>) {
    emit(Event::CallsDropped);
    emit(Event::Continued(reply.created_at));
    for call in &reply.calls {
        tell_call(call, emit);
    }
    let was_refused = reply.calls.iter().any(|call| call.stage == Stage::Refused);
    match reply.outcome {
        Outcome::Open => {}
        Outcome::CalledTools(at) if !was_refused => emit(Event::Continued(at)),
        Outcome::CalledTools(at) | Outcome::Aborted(at) => emit(Event::TurnStopped(at)),
        Outcome::Finished(at) => emit(Event::TurnEnded(at)),
        Outcome::Failed(failure, at) => emit(Event::TurnFailed(failure, at)),
    }
}

fn tell_call(call: &ToolCall, emit: Emit<'_>) {
    // Nobody is asked while the question is still being written.
    if call.stage == Stage::Drafted && call.tool == Tool::Ask {
        return;
    }
    emit(Event::CallBegan(
        &call.id,
        call.activity.clone(),
        call.created_at,
    ));
    match call.stage {
        Stage::Ended | Stage::Refused => emit(Event::CallEnded(&call.id, call.updated_at)),
        Stage::Drafted | Stage::Called | Stage::UnderWay => emit(Event::Active(call.updated_at)),
    }
}
