//! Reads a session's `events.jsonl`: the session's own state, and the usage of it and its subagents.

use plugins_api::{Damage, Emit, Event, Line, LineReader, Purpose};
use serde_json::Value;

use super::billing::Billing;
use super::entry::{Entry, EntryType};
use super::turn::TurnReader;
use crate::engine::tail::ParseLine;

pub struct EventReader {
    purpose: Purpose,
    billing: Billing,
    turn: TurnReader,
}

impl EventReader {
    pub fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            billing: Billing::default(),
            turn: TurnReader::default(),
        }
    }

    fn needs(&self, entry_type: EntryType) -> bool {
        match entry_type {
            EntryType::Start
            | EntryType::Resume
            | EntryType::Shutdown
            | EntryType::ModelChange
            | EntryType::FolderChange
            | EntryType::UsageRecord
            | EntryType::Compacted => true,
            EntryType::Other => false,
            _ => self.purpose != Purpose::Usage,
        }
    }
}

impl LineReader for EventReader {
    fn line(&mut self, line: &Line<'_>, emit: Emit<'_>) -> Result<(), Damage> {
        let entry_type = EntryType::of(line)?;
        if entry_type == EntryType::Reply {
            self.billing.count_reply();
        }
        if !self.needs(entry_type) {
            return Ok(());
        }
        let entry: Entry = line.parse()?;
        let is_own = entry.agent_id.is_none();
        if is_own {
            describe_session(&entry, emit);
        }
        // An answer is matched by its request's id, whoever it is said to be for.
        if is_own || entry_type == EntryType::PermissionAnswered {
            self.turn.read(&entry, emit);
        }
        self.billing.read(&entry, emit);
        Ok(())
    }

    fn skip(&mut self) {
        self.turn = TurnReader::default();
    }

    fn checkpoint(&self) -> Value {
        serde_json::to_value(&self.billing).unwrap_or_default()
    }

    fn resume(&mut self, checkpoint: Value) {
        self.billing = serde_json::from_value(checkpoint).unwrap_or_default();
    }
}

/// Tells of the session's folder, model and context.
fn describe_session(entry: &Entry, emit: Emit<'_>) {
    let data = &entry.data;
    let starts_in = data.context.as_ref().and_then(|place| place.cwd.as_ref());
    if let Some(folder) = starts_in.or(data.cwd.as_ref()) {
        emit(Event::Folder(folder));
    }
    if let Some(model) = &data.selected_model {
        emit(Event::Model(model));
        emit(Event::Effort(data.reasoning_effort.as_deref()));
    }
    match (entry.r#type, &data.usage, &data.model) {
        (EntryType::Start, ..) => emit(Event::Began(data.start_time.unwrap_or(entry.timestamp))),
        (EntryType::Reply, _, Some(model)) => emit(Event::Model(model)),
        (EntryType::UsageRecord, Some(usage), _) => {
            emit(Event::ContextUsed(Some(usage.tokens().input)));
            if let Some(window) = usage.max_prompt_tokens {
                emit(Event::ContextWindow(window));
            }
        }
        // A compaction that failed leaves the context as it was.
        (EntryType::Compacted, ..) if data.post_compaction_tokens.is_some() => {
            emit(Event::ContextUsed(data.post_compaction_tokens));
        }
        _ => {}
    }
}
