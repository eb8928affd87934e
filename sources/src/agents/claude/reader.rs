//! The lines of a Claude Code transcript. Most are ruled out by a search for a key, and never parsed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::Timestamp;
use kit::system::fingerprint;
use memchr::memmem::{self, Finder};
use plugins_api::{Billed, Damage, Emit, Event, Failure, Kind, Line, LineReader, Purpose};

use super::entry::{Entry, Message};
use super::outline::{Bill, Outline};
use super::usage::Usage;
use super::window::WindowEvidence;
use crate::engine::failure;
use crate::engine::summary::{Tool, ToolBlocks, without_file};
use crate::engine::tail::{Budget, ParseLine, Parser, Tail};

// With their quotes these cannot occur inside a JSON string, where a quote is escaped.
static ASSISTANT: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""assistant""#));
static USER: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""user""#));
static TOOL_RESULT: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""tool_result""#));
static ANSWERED_CALL: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""tool_use_id":"#));
static COMPACTED: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""compact_boundary""#));
static MODEL_ID: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""modelId""#));

/// What kind of line it is shows within this many bytes.
const LINE_START: usize = 2048;
/// The model of a reply that Claude Code makes up after a resume or an error, with no usage.
const MADE_UP: &str = "<synthetic>";
const MOST_ANCESTORS: usize = 16;
/// Lines in the user's name that start no turn.
const LOCAL_COMMANDS: [&str; 3] = ["<command-name>", "<local-command-", "<bash-"];

pub struct TranscriptReader {
    path: PathBuf,
    purpose: Purpose,
    is_subagent: bool,
    /// A workflow may give its agents further prompts, so a last reply does not end one.
    is_in_workflow: bool,
    knows_model: bool,
    window: WindowEvidence,
    last_reply: Option<u64>,
    last_bill: Option<Bill>,
    /// The present reply has run a command, which may have changed the folder for its next one.
    ran_a_command: bool,
    last_time: Timestamp,
    /// The sessions that lines say they come from, and all of their replies.
    ancestors: HashSet<String>,
    ancestors_replies: HashSet<u64>,
}

impl LineReader for TranscriptReader {
    fn line(&mut self, line: &Line<'_>, emit: Emit<'_>) -> Result<(), Damage> {
        let start = &line.bytes[..line.bytes.len().min(LINE_START)];
        if TOOL_RESULT.find(start).is_some() && self.end_calls(line, emit) {
            return Ok(());
        }
        if self.purpose == Purpose::Usage {
            return self.read_usage(line, emit);
        }
        let starts_with = |key: &Finder<'_>| key.find(start).is_some();
        let tells_state =
            || starts_with(&USER) || starts_with(&COMPACTED) || starts_with(&MODEL_ID);
        if line.may_contain(&ASSISTANT) || tells_state() {
            self.read_entry(line.parse()?, start, emit);
        }
        Ok(())
    }

    fn skip(&mut self) {
        self.purpose = Purpose::State;
    }
}

impl TranscriptReader {
    pub fn new(path: &Path, purpose: Purpose) -> Self {
        Self {
            path: path.into(),
            purpose,
            is_subagent: path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"agent-")),
            is_in_workflow: path
                .ancestors()
                .nth(2)
                .is_some_and(|folder| folder.ends_with("subagents/workflows")),
            knows_model: false,
            window: WindowEvidence::default(),
            last_reply: None,
            last_bill: None,
            ran_a_command: false,
            last_time: Timestamp::default(),
            ancestors: HashSet::new(),
            ancestors_replies: HashSet::new(),
        }
    }

    fn read_usage(&mut self, line: &Line<'_>, emit: Emit<'_>) -> Result<(), Damage> {
        if !line.may_contain(&ASSISTANT) {
            return Ok(());
        }
        let outline = Outline::of(line);
        let bill = outline.as_ref().and_then(Outline::bill);
        if bill.is_some() && bill == self.last_bill {
            return Ok(());
        }
        let entry = match outline.as_ref().and_then(Outline::parse) {
            Some(entry) => entry,
            None => line.parse()?,
        };
        // Other lines can quote a reply, and bill nothing.
        self.last_bill = bill.filter(|_| entry.r#type.as_deref() == Some("assistant"));
        self.read_entry(entry, line.bytes, emit);
        Ok(())
    }

    /// Returns whether the line holds results. A result's id comes before its text, so a long line's start is enough.
    fn end_calls(&self, line: &Line<'_>, emit: Emit<'_>) -> bool {
        let mut found = false;
        for key in ANSWERED_CALL.find_iter(line.bytes) {
            found = true;
            if self.purpose == Purpose::Usage {
                break;
            }
            let id = line.bytes[key + ANSWERED_CALL.needle().len()..]
                .split(|&byte| byte == b'"')
                .nth(1);
            emit(Event::CallEnded(
                &String::from_utf8_lossy(id.unwrap_or_default()),
                self.last_time,
            ));
        }
        found
    }

    fn read_entry(&mut self, mut entry: Entry, start: &[u8], emit: Emit<'_>) {
        self.last_time = entry.timestamp.unwrap_or(self.last_time);
        if let Some(folder) = &entry.cwd {
            emit(Event::Folder(folder));
        }
        let refusal = entry.quota_limits.as_ref();
        if let Some(limits) = refusal.and_then(|row| row.limits(self.last_time)) {
            emit(Event::Limits(Box::new(limits)));
        }
        if let Some(compaction) = &entry.compact_metadata {
            let is_automatic = compaction.trigger.as_deref() == Some("auto");
            self.window
                .compacted_at(compaction.pre_tokens.filter(|_| is_automatic));
            emit(Event::ContextUsed(compaction.post_tokens));
        }
        if let Some(model) = entry.requested_model().filter(|_| self.is_own(&entry)) {
            self.window.request(model);
            if !std::mem::replace(&mut self.knows_model, true) {
                emit(Event::Model(model));
            }
        }
        match (entry.message.take(), entry.r#type.as_deref()) {
            (Some(message), Some("assistant")) if message.model.as_deref() == Some(MADE_UP) => {
                self.read_made_up_reply(&entry, start, emit)
            }
            (Some(message), Some("assistant")) => self.read_reply(&entry, *message, emit),
            (Some(_), Some("user")) if self.is_own(&entry) => self.read_prompt(&entry, start, emit),
            _ => {}
        }
    }

    /// Older releases repeat a subagent's lines in its parent's file.
    fn is_own(&self, entry: &Entry) -> bool {
        !entry.is_sidechain || self.is_subagent
    }

    fn read_prompt(&self, entry: &Entry, start: &[u8], emit: Emit<'_>) {
        let says = |text: &str| memmem::find(start, text.as_bytes()).is_some();
        if says("\"[Request interrupted by user") {
            emit(Event::TurnStopped(self.last_time));
        } else if !entry.is_meta
            && !entry.is_compact_summary
            && !LOCAL_COMMANDS.into_iter().any(says)
        {
            emit(Event::TurnBegan(self.last_time));
        }
    }

    fn read_made_up_reply(&self, entry: &Entry, start: &[u8], emit: Emit<'_>) {
        if !entry.is_api_error_message || !self.is_own(entry) {
            return;
        }
        // A full context has the code of any invalid request.
        let failure = if memmem::find(start, b"\"Prompt is too long").is_some() {
            Failure::Context
        } else {
            let code = entry.error.as_str().unwrap_or_default();
            failure::classify(entry.api_error_status, code)
        };
        emit(Event::TurnFailed(failure, self.last_time));
    }

    fn read_reply(&mut self, entry: &Entry, message: Message, emit: Emit<'_>) {
        let at = self.last_time;
        let id = message.id.as_deref().or(entry.uuid.as_deref());
        let usage = message.usage.unwrap_or_default();
        let is_copy = self.is_copy(entry, id);
        for (index, request) in usage.requests().enumerate() {
            let further_id = id.filter(|_| index > 0).map(|id| format!("{id} {index}"));
            let model = request.model.or(message.model.as_deref());
            let billed = Billed {
                id: further_id.as_deref().or(id),
                at,
                model,
                response: request.response,
            };
            emit(if is_copy {
                Event::Copied(billed)
            } else {
                Event::Billed(billed)
            });
        }
        if let Some(session) = entry.session_id.as_deref().filter(|_| self.is_subagent) {
            emit(Event::PartOf(session));
        }
        if self.purpose == Purpose::Usage || !self.is_own(entry) {
            return;
        }
        self.describe_model(entry, message.model.as_deref(), &usage, emit);
        let id = id.map(fingerprint);
        if std::mem::replace(&mut self.last_reply, id) != id {
            // An interrupted call may never get its result.
            emit(Event::CallsDropped);
            self.ran_a_command = false;
        }
        match message.stop_reason.as_deref() {
            Some("end_turn" | "stop_sequence") if self.is_in_workflow => {
                emit(Event::Doing(Kind::Idle.into(), at))
            }
            Some("end_turn" | "stop_sequence") => emit(Event::TurnEnded(at)),
            _ => emit(Event::Continued(at)),
        }
        self.begin_calls(message.content, emit);
    }

    fn describe_model(
        &mut self,
        entry: &Entry,
        model: Option<&str>,
        usage: &Usage,
        emit: Emit<'_>,
    ) {
        let context = usage.context();
        let Some(model) = model.filter(|_| context > 0) else {
            return;
        };
        self.knows_model = true;
        emit(Event::Model(model));
        emit(Event::Effort(entry.effort.as_deref()));
        emit(Event::Tier(usage.tier()));
        emit(Event::ContextUsed(Some(context)));
        emit(self.window.after_reply(model, context));
    }

    fn begin_calls(&mut self, blocks: ToolBlocks, emit: Emit<'_>) {
        for block in blocks.0 {
            let tool = Tool::named(block.name.as_deref().unwrap_or_default());
            let mut activity = tool.activity(&block.input.unwrap_or_default());
            if tool == Tool::Shell && std::mem::replace(&mut self.ran_a_command, true) {
                activity = without_file(activity);
            }
            emit(Event::CallBegan(
                block.id.as_deref().unwrap_or_default(),
                activity,
                self.last_time,
            ));
        }
    }

    /// A fork begins with copies of its parent's replies. `--fork-session` in 2.1.291 marks them only by their
    /// origin, which also differs after `/clear`, so there the parent's file is looked through.
    fn is_copy(&mut self, entry: &Entry, id: Option<&str>) -> bool {
        let is_other = |session: &&String| Some(*session) != entry.session_id.as_ref();
        if entry.forked_from.is_some()
            || entry.request_session_id.as_ref().filter(is_other).is_some()
        {
            return true;
        }
        let Some(origin) = entry.origin.as_ref().filter(is_other) else {
            return false;
        };
        match self.purpose {
            // History compares the ids of all files, and counts a seeming copy that has no original.
            Purpose::Usage => true,
            Purpose::State => false,
            Purpose::Everything => {
                self.read_ancestor(origin);
                id.is_some_and(|id| self.ancestors_replies.contains(&fingerprint(id)))
            }
        }
    }

    fn read_ancestor(&mut self, session: &str) {
        if session.contains(['/', '\\'])
            || self.ancestors.len() >= MOST_ANCESTORS
            || self.ancestors.contains(session)
        {
            return;
        }
        self.ancestors.insert(session.into());
        let mut tail = Tail::new(
            self.path.with_file_name(format!("{session}.jsonl")),
            ReplyIds::default,
        );
        tail.refresh(&mut { Budget::UNLIMITED });
        self.ancestors_replies.extend(&tail.parser().0);
    }
}

#[derive(Default)]
struct ReplyIds(Vec<u64>);

impl Parser for ReplyIds {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Damage> {
        if line.may_contain(&ASSISTANT) {
            let entry: Entry = line.parse()?;
            let id = entry.message.and_then(|message| message.id).or(entry.uuid);
            self.0.extend(id.as_deref().map(fingerprint));
        }
        Ok(())
    }
}
