//! What a Codex thread is doing, from its turn events, tool calls and messages.

use jiff::Timestamp;
use plugins_api::{Activity, Kind, Progress, Step, Witness};

use super::line::StepType;
use super::record::{Message, ShellCall, ToolCall, ToolOutput, payload};
use crate::calls::Calls;
use crate::summary::script::{self, Call};
use crate::summary::{other_tool, shell, web_search};
use crate::tail::{Line, Unreadable};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    /// Between a start event and an end event. Files from before those events never are.
    open: bool,
    pub started_at: Option<Timestamp>,
    /// What holds while no call is pending.
    between_calls: Activity,
    calls: Calls,
    /// The command that the last early return left running.
    background: Option<Activity>,
    /// The newest line that told anything, and the first that told the present activity.
    times: Option<(Timestamp, Timestamp)>,
}

impl Turn {
    pub fn start(&mut self, at: Timestamp) {
        let between_calls = Kind::Thinking.into();
        *self = Self {
            open: true,
            started_at: Some(at),
            between_calls,
            times: Some((at, at)),
            ..Self::default()
        };
    }

    /// The turn's steps go too: a catch-up never reads those of finished turns.
    pub fn end(&mut self, at: Timestamp) {
        let between_calls = Kind::Waiting.into();
        *self = Self {
            started_at: self.started_at,
            between_calls,
            times: Some((at, at)),
            ..Self::default()
        };
    }

    pub fn step(
        &mut self,
        step: StepType,
        line: &Line<'_>,
        at: Timestamp,
    ) -> Result<(), Unreadable> {
        let before = self.activity();
        match step {
            StepType::Thought => self.between_calls = Kind::Thinking.into(),
            StepType::WebSearch => self.between_calls = web_search(),
            StepType::Message | StepType::AgentMessage => {
                let message: Message = payload(line)?;
                self.between_calls = match (step, message.phase.as_deref()) {
                    (StepType::Message, _) if message.role.as_deref() != Some("assistant") => {
                        return Ok(());
                    }
                    (_, Some("final_answer")) => Kind::Waiting.into(),
                    (StepType::Message, phase) if phase != Some("commentary") && !self.open => {
                        Kind::Waiting.into()
                    }
                    _ if self.between_calls.kind.is_working() => self.between_calls.clone(),
                    _ => Kind::Thinking.into(),
                };
                if self.between_calls.kind == Kind::Waiting && !self.open {
                    self.calls.abandon();
                }
            }
            StepType::Call => {
                let call: ToolCall = payload(line)?;
                let activity = match call.namespace.as_deref() {
                    Some(server) if server.starts_with("mcp__") => other_tool(),
                    Some("web") => web_search(),
                    Some("collaboration") => Kind::Thinking.into(),
                    _ => match script::direct(&call.name, &call.input) {
                        Call::Does(activity) => activity,
                        Call::Continues => self
                            .background
                            .clone()
                            .unwrap_or_else(|| Kind::Running.into()),
                        Call::Asks => Kind::Waiting.into(),
                    },
                };
                self.begin(call.call_id, activity, at);
            }
            StepType::ShellCall => {
                let call: ShellCall = payload(line)?;
                let folder = call.action.working_directory.as_deref().unwrap_or(".");
                self.begin(
                    call.call_id,
                    shell::summarize_words(&call.action.command).in_folder(folder),
                    at,
                );
            }
            StepType::Output => {
                let id = payload::<ToolOutput>(line)?.call_id.unwrap_or_default();
                // An output without its call is a late line, and reopens nothing.
                let Some(activity) = self.calls.finish(&id, at) else {
                    return Ok(());
                };
                if returned_early(line) {
                    self.between_calls = activity.clone();
                    self.background = Some(activity);
                }
            }
        }
        let since = self
            .times
            .filter(|_| self.activity() == before)
            .map_or(at, |(_, since)| since);
        self.times = Some((at, since));
        Ok(())
    }

    fn begin(&mut self, id: Option<String>, activity: Activity, at: Timestamp) {
        self.between_calls = Kind::Thinking.into();
        self.calls.begin(&id.unwrap_or_default(), activity, at);
    }

    fn activity(&self) -> Activity {
        self.calls.current().unwrap_or(&self.between_calls).clone()
    }

    pub fn progress(&self) -> Option<Progress> {
        let (at, since) = self.times?;
        let (asking, pending_calls) = (self.calls.asking(), self.calls.pending());
        Some(Progress {
            since,
            asking,
            pending_calls,
            ..Progress::new(Witness::Files, self.activity(), at)
        })
    }

    pub fn recent(&self) -> Vec<Step> {
        self.calls.recent()
    }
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
