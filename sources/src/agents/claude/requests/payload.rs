//! What Claude Code gives the hook. `permission_suggestions` holds lasting grants, and has no field to land in.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

pub const QUESTION_TOOL: &str = "AskUserQuestion";
pub const PLAN_TOOL: &str = "ExitPlanMode";

#[derive(Deserialize)]
pub struct Payload {
    pub session_id: String,
    /// The session's, also if a subagent asks.
    pub transcript_path: PathBuf,
    pub cwd: Option<String>,
    /// Set if a subagent asks.
    pub agent_id: Option<String>,
    pub agent_type: Option<String>,
    pub tool_name: String,
    pub tool_input: Map<String, Value>,
    pub mcp_server: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub question: String,
    #[serde(default)]
    pub options: Vec<Choice>,
    #[serde(default)]
    pub multi_select: bool,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

#[derive(Deserialize)]
pub struct Choice {
    pub label: String,
    pub description: Option<String>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Payload {
    /// None if this is another tool's request, or if we cannot read them.
    pub fn questions(&self) -> Vec<Question> {
        self.tool_input
            .get("questions")
            .filter(|_| self.tool_name == QUESTION_TOOL)
            .and_then(|questions| Vec::deserialize(questions).ok())
            .unwrap_or_default()
    }
}
