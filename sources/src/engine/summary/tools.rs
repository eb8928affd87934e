//! The tools that most agents have, under their usual names.

use plugins_api::{Activity, Kind};
use serde::Deserialize;
use serde_json::Value;

use super::{on_file, other_tool, patch, shell, web_search};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Read,
    Edit,
    /// An edit in Codex's patch format.
    Patch,
    Shell,
    Search,
    Web,
    /// Waits for the user's answer.
    Ask,
    /// Lists of tasks, and handing work to a subagent.
    Plan,
    Other,
}

/// The arguments that a summary needs. Models get types wrong, so each may be any value.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ToolInput {
    #[serde(alias = "filePath", alias = "notebook_path")]
    pub file_path: Value,
    pub path: Value,
    pub command: Value,
    /// The folder that a command runs in.
    #[serde(alias = "workdir", alias = "dir_path")]
    pub cwd: Value,
    #[serde(alias = "patchText")]
    pub input: Value,
}

impl Tool {
    /// An agent with names of its own matches those first, and leaves the rest to this.
    pub fn named(name: &str) -> Self {
        match name.to_ascii_lowercase().replace('_', "").as_str() {
            "read" | "readfile" | "view" => Self::Read,
            "edit" | "multiedit" | "notebookedit" | "write" | "writefile" => Self::Edit,
            "applypatch" | "patch" => Self::Patch,
            "bash" | "powershell" | "shell" => Self::Shell,
            "find" | "glob" | "grep" | "list" | "ls" | "search" => Self::Search,
            "fetch" | "webfetch" | "websearch" => Self::Web,
            "ask" | "askuser" | "askuserquestion" | "question" => Self::Ask,
            "agent" | "task" | "taskcreate" | "taskget" | "tasklist" | "taskupdate" | "todo"
            | "todoread" | "todowrite" => Self::Plan,
            _ => Self::Other,
        }
    }

    pub fn activity(self, input: &ToolInput) -> Activity {
        let file = input.file_path.as_str().or(input.path.as_str());
        let activity = match self {
            Self::Read => on_file(Kind::Reading, file),
            Self::Edit => on_file(Kind::Editing, file),
            Self::Patch => patch(input.input.as_str().unwrap_or_default()),
            Self::Shell => shell::summarize(input.command.as_str().unwrap_or_default()),
            Self::Search => Kind::Searching.into(),
            Self::Web => web_search(),
            Self::Ask => Kind::Waiting.into(),
            Self::Plan => Kind::Thinking.into(),
            Self::Other => other_tool(),
        };
        match input.cwd.as_str() {
            Some(folder) => activity.in_folder(folder),
            None => activity,
        }
    }
}
