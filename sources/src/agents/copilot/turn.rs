//! What a session, or one of its subagents, is doing.

use std::collections::{HashMap, HashSet};

use plugins_api::{Activity, Emit, Event};

use super::entry::{Arguments, Data, Entry, EntryType};
use crate::engine::failure;
use crate::engine::summary::{Tool, ToolInput};

#[derive(Default)]
pub struct TurnReader {
    /// The last reply asked for tools, so another step follows this one.
    goes_on: bool,
    /// This step was aborted or has failed, so its end does not finish the turn.
    is_cut_short: bool,
    /// The calls of this step, by id.
    calls: HashMap<String, Activity>,
    /// The ids of the permission requests that have no answer yet.
    requests: HashSet<String>,
}

impl TurnReader {
    pub fn read(&mut self, entry: &Entry, emit: Emit<'_>) {
        let (data, at) = (&entry.data, entry.timestamp);
        let call = data.tool_call_id.as_deref().unwrap_or_default();
        match entry.r#type {
            EntryType::Prompt => self.start_afresh(Event::TurnBegan(at), emit),
            EntryType::StepStart => {
                self.goes_on = false;
                self.is_cut_short = false;
                self.calls.clear();
                emit(Event::Continued(at));
            }
            EntryType::Reply => {
                self.goes_on |= data.tool_requests.iter().any(|tools| !tools.is_empty());
                emit(Event::Active(at));
            }
            EntryType::CallStart => {
                let activity = activity_of(data);
                self.calls.insert(call.into(), activity.clone());
                emit(Event::CallBegan(call, activity, at));
            }
            EntryType::CallEnd => {
                self.calls.remove(call);
                emit(Event::CallEnded(call, at));
            }
            EntryType::PermissionAsked => self.ask(entry, emit),
            EntryType::PermissionAnswered => {
                let request = data.request_id.as_deref().unwrap_or_default();
                if self.requests.remove(request) && self.requests.is_empty() {
                    emit(Event::ApprovalEnded(at));
                }
            }
            EntryType::StepEnd if self.is_cut_short => {}
            EntryType::StepEnd if self.goes_on => emit(Event::CallsDropped),
            EntryType::StepEnd | EntryType::SubagentEnd => {
                self.start_afresh(Event::TurnEnded(at), emit)
            }
            EntryType::Abort | EntryType::Resume | EntryType::Shutdown => {
                self.cut_short(Event::TurnStopped(at), emit)
            }
            EntryType::Error => {
                let code = data.error_type.as_deref().unwrap_or_default();
                let failure = failure::classify(data.status_code, code);
                self.cut_short(Event::TurnFailed(failure, at), emit);
            }
            _ => {}
        }
    }

    fn start_afresh(&mut self, event: Event<'_>, emit: Emit<'_>) {
        *self = Self::default();
        emit(event);
    }

    fn cut_short(&mut self, event: Event<'_>, emit: Emit<'_>) {
        self.start_afresh(event, emit);
        self.is_cut_short = true;
    }

    fn ask(&mut self, entry: &Entry, emit: Emit<'_>) {
        let (data, at) = (&entry.data, entry.timestamp);
        // An approval is shown with the newest call, so of several the one that asks is told again.
        let request = data.permission_request.as_ref();
        let call = request.and_then(|request| request.tool_call_id.as_ref());
        if let Some((id, activity)) = call.and_then(|id| self.calls.get_key_value(id)) {
            emit(Event::CallBegan(id, activity.clone(), at));
        }
        self.requests
            .insert(data.request_id.clone().unwrap_or_default());
        emit(Event::ApprovalAsked(at));
    }
}

fn activity_of(call: &Data) -> Activity {
    let tool = match call.tool_name.as_deref().unwrap_or_default() {
        "create" => Tool::Edit,
        "rg" => Tool::Search,
        "report_intent" | "update_todo" => Tool::Plan,
        name => Tool::named(name),
    };
    match &call.arguments {
        Some(Arguments::Named(input)) => tool.activity(input),
        Some(Arguments::Text(text)) => tool.activity(&ToolInput {
            input: text.as_str().into(),
            ..ToolInput::default()
        }),
        Some(Arguments::Other(_)) | None => tool.activity(&ToolInput::default()),
    }
}
