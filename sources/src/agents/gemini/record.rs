//! What we read of a chat file: its header, its messages and its edits.

use std::io::Read;
use std::path::Path;

use jiff::Timestamp;
use kit::files;
use plugins_api::{Activity, Response, Tokens};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::gist::Gist;
use crate::engine::listing::is_json_lines;
use crate::engine::summary::{Tool, ToolInput};
use crate::engine::tail::first_line;

/// The header of a chat that is written whole is within this many bytes.
const LONGEST_HEADER: u64 = 4096;

pub fn is_chat(name: &str) -> bool {
    is_json_lines(name) || name.ends_with(".json")
}

/// An id names the folder of its subagents, so it must be no path.
pub fn is_session_id(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    !text.is_empty() && text.chars().all(is_plain)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub session_id: String,
    pub project_hash: Option<String>,
    pub start_time: Timestamp,
    pub kind: Option<ChatKind>,
}

impl Header {
    pub fn of_file(path: &Path) -> Option<Self> {
        Self::before_messages(path)
            .or_else(|| first_line(path, |_: &Self| true))
            .filter(|header| is_session_id(&header.session_id))
    }

    /// A chat that is written whole has its messages in the same object, and they can run to megabytes.
    fn before_messages(path: &Path) -> Option<Self> {
        let mut start = Vec::new();
        let mut file = files::open(path).ok()?.take(LONGEST_HEADER);
        file.read_to_end(&mut start).ok()?;
        start.truncate(memchr::memmem::find(&start, br#""messages":"#)?);
        start.extend(br#""messages":[]}"#);
        serde_json::from_slice(&start).ok()
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChatKind {
    Subagent,
    #[serde(other)]
    Main,
}

/// Any line. Only the header has `start_time`, and only a message has `author`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub start_time: Option<Timestamp>,
    pub kind: Option<ChatKind>,
    #[serde(rename = "$set")]
    pub set: Option<Set>,
    #[serde(rename = "type")]
    pub author: Option<Author>,
    pub id: Option<String>,
    pub timestamp: Option<Timestamp>,
    pub content: Gist,
    pub model: Option<String>,
    pub tokens: Option<Usage>,
    pub tool_calls: Option<Vec<Call>>,
}

/// A change to the header.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Set {
    /// Is set again whenever the chat is loaded: on a resume, and after a compression.
    pub session_id: Option<IgnoredAny>,
    pub last_updated: Option<Timestamp>,
    pub summary: Option<IgnoredAny>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    User,
    Gemini,
    Error,
    #[serde(other)]
    Notice,
}

/// `input` includes `cached`. The others do not overlap.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    cached: u64,
    /// What the provider's own tools added to the prompt.
    tool: u64,
    output: u64,
    thoughts: u64,
}

impl Usage {
    pub fn response(self) -> Response {
        let input = self.input.saturating_add(self.tool);
        let output = self.output.saturating_add(self.thoughts);
        Response {
            tokens: Tokens::new(input, self.cached, 0, output, self.thoughts),
            ..Response::default()
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Call {
    pub id: String,
    name: String,
    args: Option<ToolInput>,
    pub status: Status,
    /// When it got its present status.
    pub timestamp: Option<Timestamp>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[serde(rename = "success", alias = "error")]
    Done,
    Cancelled,
    /// It runs or awaits permission; the file does not say which.
    #[default]
    #[serde(other)]
    Pending,
}

impl Call {
    pub fn activity(&self) -> Activity {
        let tool = match self.name.as_str() {
            "read_many_files" => Tool::Read,
            "replace" => Tool::Edit,
            "run_shell_command" => Tool::Shell,
            "grep_search" | "list_directory" | "search_file_content" => Tool::Search,
            "google_web_search" => Tool::Web,
            "exit_plan_mode" => Tool::Ask,
            "complete_task" | "enter_plan_mode" | "invoke_agent" | "update_topic"
            | "write_todos" => Tool::Plan,
            name if name.starts_with("tracker_") => Tool::Plan,
            name => Tool::named(name),
        };
        tool.activity(self.args.as_ref().unwrap_or(&ToolInput::default()))
    }
}
