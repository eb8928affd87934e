//! The `privacy` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Privacy {
    /// Privacy mode: the card says `Using Codex` and `In a coding session`, and nothing else.
    pub enabled: bool,
    /// Off: the project reads `private project`, and the branch and buttons go.
    pub show_project_name: bool,
    /// The git branch.
    pub show_git_branch: bool,
    /// The model, with its effort, fast mode and the plan.
    pub show_model: bool,
    /// The session's tokens.
    pub show_tokens: bool,
    /// The session's estimated cost.
    pub show_cost: bool,
    /// The rate limits.
    pub show_limits: bool,
    /// What the agent is doing.
    pub show_activity: bool,
    /// The file or command that it is doing it to.
    pub show_activity_target: bool,
    /// The context left.
    pub show_context: bool,
    /// The small activity icon.
    pub show_systems: bool,
    /// The credit balance.
    pub show_credits: bool,
    /// Rules by folder: `{"path": "~/clients/**", "mode": "hide" | "private" | "alias", "alias": "…"}`.
    pub projects: Vec<FolderRule>,
}

impl Privacy {
    /// The `show_` switches, in a fixed order.
    pub fn switches(&self) -> [bool; 11] {
        [
            self.show_project_name,
            self.show_git_branch,
            self.show_model,
            self.show_tokens,
            self.show_cost,
            self.show_limits,
            self.show_activity,
            self.show_activity_target,
            self.show_context,
            self.show_systems,
            self.show_credits,
        ]
    }
}

impl Default for Privacy {
    fn default() -> Self {
        Self {
            enabled: false,
            show_project_name: true,
            show_git_branch: true,
            show_model: true,
            show_tokens: true,
            show_cost: true,
            show_limits: true,
            show_activity: true,
            show_activity_target: true,
            show_context: true,
            show_systems: true,
            show_credits: true,
            projects: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FolderRule {
    pub path: String,
    pub mode: RuleMode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RuleMode {
    Hide,
    Private,
    Alias,
}

impl RuleMode {
    /// Of several rules for a folder, the strictest wins.
    pub fn strictness(self) -> u8 {
        match self {
            Self::Alias => 0,
            Self::Private => 1,
            Self::Hide => 2,
        }
    }
}
