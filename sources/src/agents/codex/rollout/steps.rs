//! The lines that say what a Codex thread is doing within a turn: tool calls and messages.

use jiff::Timestamp;
use plugins_api::{Damage, Emit, Event, Kind, Line};

use super::line::StepType;
use super::record::{Message, ShellCall, ToolCall, ToolOutput, payload};
use crate::agents::codex::script::{self, Call};
use crate::engine::summary::{other_tool, shell, web_search};

/// Files from before Codex wrote the start and the end of a turn are always `Outside`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TurnPlace {
    Inside,
    #[default]
    Outside,
}

pub fn read(
    step: StepType,
    line: &Line<'_>,
    at: Timestamp,
    place: TurnPlace,
    emit: Emit<'_>,
) -> Result<(), Damage> {
    match step {
        StepType::Thought => emit(Event::Doing(Kind::Thinking.into(), at)),
        StepType::WebSearch => emit(Event::Doing(web_search(), at)),
        StepType::Message | StepType::AgentMessage => {
            read_message(step, &payload(line)?, at, place, emit)
        }
        StepType::Call => read_call(&payload(line)?, at, emit),
        StepType::ShellCall => {
            let ShellCall { call_id, action } = payload(line)?;
            let folder = action.working_directory.as_deref().unwrap_or(".");
            let activity = shell::summarize_words(&action.command).in_folder(folder);
            emit(Event::CallBegan(&call_id.unwrap_or_default(), activity, at));
        }
        StepType::Output => {
            let id = payload::<ToolOutput>(line)?.call_id.unwrap_or_default();
            emit(if returned_early(line) {
                Event::CallLeftRunning(&id, at)
            } else {
                Event::CallEnded(&id, at)
            });
        }
    }
    Ok(())
}

fn read_message(
    step: StepType,
    message: &Message,
    at: Timestamp,
    place: TurnPlace,
    emit: Emit<'_>,
) {
    if step == StepType::Message && message.role.as_deref() != Some("assistant") {
        return;
    }
    let is_final = match message.phase.as_deref() {
        Some("final_answer") => true,
        Some("commentary") => false,
        _ => step == StepType::Message && place == TurnPlace::Outside,
    };
    emit(match place {
        _ if !is_final => Event::Continued(at),
        TurnPlace::Outside => Event::Replied(at),
        TurnPlace::Inside => Event::Doing(Kind::Waiting.into(), at),
    });
}

fn read_call(call: &ToolCall, at: Timestamp, emit: Emit<'_>) {
    let id = call.call_id.as_deref().unwrap_or_default();
    let activity = match call.namespace.as_deref() {
        Some(server) if server.starts_with("mcp__") => other_tool(),
        Some("web") => web_search(),
        Some("collaboration") => Kind::Thinking.into(),
        _ => match script::direct(&call.name, &call.input) {
            Call::Does(activity) => activity,
            Call::Asks => Kind::Waiting.into(),
            Call::Continues => return emit(Event::CallWaits(id, at)),
        },
    };
    emit(Event::CallBegan(id, activity, at));
}

/// Whether an output only says that its command is still running. Codex says so before any of the command's text.
fn returned_early(line: &Line<'_>) -> bool {
    let start = &line.bytes[..line.bytes.len().min(640)];
    let find = |text: &str| memchr::memmem::find(start, text.as_bytes());
    let in_preamble =
        |text| find(text).is_some_and(|at| find("Output:").is_none_or(|output| at < output));
    let in_result = find(r#"{\"chunk_id\":"#).is_some() && find(r#",\"session_id\":"#).is_some();
    in_preamble("Script running with cell ID")
        || in_preamble("Process running with session ID")
        || in_result
}
