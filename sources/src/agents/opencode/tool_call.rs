//! The tool calls among the parts of a reply.

use jiff::Timestamp;
use plugins_api::Activity;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::session::time;
use crate::engine::summary::{Tool, ToolInput};

/// How a call's error begins when the user's "no" has ended the turn. With feedback, the sentence goes on.
const REFUSALS: [&str; 2] = [
    "\"The user rejected permission to use this specific tool call.",
    "\"The user dismissed this question",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// The model is still writing its arguments.
    Drafted,
    /// It runs or waits for permission; the store does not say which.
    Called,
    /// It has reported progress, which a tool does only once it is permitted.
    UnderWay,
    Ended,
    Refused,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub id: String,
    pub tool: Tool,
    pub activity: Activity,
    pub stage: Stage,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Part<'a> {
    r#type: String,
    id: Option<String>,
    #[serde(alias = "name")]
    tool: Option<String>,
    #[serde(borrow)]
    state: Option<State<'a>>,
    time: Option<Times>,
}

#[derive(Deserialize)]
struct State<'a> {
    status: Option<String>,
    /// Not yet an object while it is being written.
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    metadata: Option<IgnoredAny>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Times {
    created: Option<i64>,
    completed: Option<i64>,
}

impl Part<'_> {
    /// For OpenCode 2, whose parts hold their own id and times.
    pub fn into_timed_call(mut self) -> Option<ToolCall> {
        let (id, times) = self.id.take().zip(self.time.take())?;
        let created = times.created?;
        self.into_call(id, time(created), time(times.completed.unwrap_or(created)))
    }

    pub fn into_call(
        self,
        id: String,
        created_at: Timestamp,
        updated_at: Timestamp,
    ) -> Option<ToolCall> {
        let state = self.state.filter(|_| self.r#type == "tool")?;
        let tool = match self.tool.as_deref()? {
            "subagent" => Tool::Plan,
            "plan_enter" | "plan_exit" => Tool::Ask,
            name => Tool::named(name),
        };
        let input = state
            .input
            .and_then(|input| serde_json::from_str::<ToolInput>(input.get()).ok());
        Some(ToolCall {
            id,
            tool,
            activity: tool.activity(&input.unwrap_or_default()),
            stage: state.stage(),
            created_at,
            updated_at,
        })
    }
}

impl State<'_> {
    fn stage(&self) -> Stage {
        let error = self.error.map(RawValue::get).unwrap_or_default();
        match self.status.as_deref() {
            Some("running") if self.metadata.is_some() => Stage::UnderWay,
            Some("running") => Stage::Called,
            Some("error") if REFUSALS.iter().any(|start| error.starts_with(start)) => {
                Stage::Refused
            }
            Some("completed" | "error") => Stage::Ended,
            _ => Stage::Drafted,
        }
    }
}
