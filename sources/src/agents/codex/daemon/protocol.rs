//! The part of the app-server protocol that we use. `audit` checks all of it against Codex's own schemas.

use plugins_api::VERSION;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The daemon versions whose messages a fixture replays, and that the end-to-end script shows us harmless to.
pub const VERIFIED_DAEMONS: [&str; 1] = ["0.177.4"];

/// Any other name would become the originator of the user's sessions, or the tail of their User-Agent.
pub const CLIENT_NAME: &str = "codex_app_server_daemon";
pub const OVERLOADED: i64 = -32001;

pub const OPTED_OUT: [&str; 9] = [
    "item/agentMessage/delta",
    "item/plan/delta",
    "item/reasoning/summaryTextDelta",
    "item/reasoning/summaryPartAdded",
    "item/reasoning/textDelta",
    "item/commandExecution/outputDelta",
    "item/fileChange/outputDelta",
    "item/fileChange/patchUpdated",
    "turn/diff/updated",
];

pub const LIST: &str = "thread/loaded/list";
pub const READ: &str = "thread/read";
pub const RESUME: &str = "thread/resume";
pub const UNSUBSCRIBE: &str = "thread/unsubscribe";
pub const TURNS: &str = "thread/turns/list";
pub const TERMINAL: &str = "mcpServerStatus/list";
pub const STEER: &str = "turn/steer";
pub const INTERRUPT: &str = "turn/interrupt";
pub const HOOKS: &str = "hooks/list";

/// The only calls that are ever repeated, and only after an overload.
pub const RETRIED: [&str; 4] = [LIST, READ, TURNS, TERMINAL];

pub const COMMAND_APPROVAL: &str = "item/commandExecution/requestApproval";
pub const FILE_APPROVAL: &str = "item/fileChange/requestApproval";
pub const PERMISSIONS_APPROVAL: &str = "item/permissions/requestApproval";
pub const QUESTION: &str = "item/tool/requestUserInput";
pub const MCP_FORM: &str = "mcpServer/elicitation/request";

pub struct Method {
    pub name: &'static str,
    /// The name of its parameters' type in Codex's schemas.
    pub params_type: &'static str,
    pub params: &'static [&'static str],
}

/// Each method that we call, with the parameters that we send.
pub const CALLS: [Method; 10] = [
    Method {
        name: "initialize",
        params_type: "InitializeParams",
        params: &["clientInfo", "capabilities"],
    },
    Method {
        name: LIST,
        params_type: "ThreadLoadedListParams",
        params: &["cursor"],
    },
    Method {
        name: READ,
        params_type: "ThreadReadParams",
        params: &["threadId"],
    },
    Method {
        name: RESUME,
        params_type: "ThreadResumeParams",
        params: &["threadId", "excludeTurns", "initialTurnsPage"],
    },
    Method {
        name: UNSUBSCRIBE,
        params_type: "ThreadUnsubscribeParams",
        params: &["threadId"],
    },
    Method {
        name: TURNS,
        params_type: "ThreadTurnsListParams",
        params: &["threadId", "limit", "itemsView"],
    },
    Method {
        name: TERMINAL,
        params_type: "ListMcpServerStatusParams",
        params: &["threadId", "serverName"],
    },
    Method {
        name: STEER,
        params_type: "TurnSteerParams",
        params: &["threadId", "expectedTurnId", "input"],
    },
    Method {
        name: INTERRUPT,
        params_type: "TurnInterruptParams",
        params: &["threadId", "turnId"],
    },
    Method {
        name: HOOKS,
        params_type: "HooksListParams",
        params: &["cwds"],
    },
];

pub const NOTIFICATIONS: [&str; 7] = [
    "thread/started",
    "thread/status/changed",
    "thread/closed",
    "turn/started",
    "turn/completed",
    "item/started",
    "serverRequest/resolved",
];

/// What every approval request may carry, and that says nothing about what is granted.
pub const REQUEST_IDS: [&str; 4] = ["threadId", "turnId", "itemId", "startedAtMs"];

/// The requests that we can answer, with every other parameter that we understand.
pub const ANSWERABLE: [Method; 3] = [
    Method {
        name: COMMAND_APPROVAL,
        params_type: "CommandExecutionRequestApprovalParams",
        params: &[
            "kind",
            "command",
            "cwd",
            "reason",
            "environmentId",
            "networkApprovalContext",
            "additionalPermissions",
            "availableDecisions",
            "approvalId",
            "commandActions",
            "proposedExecpolicyAmendment",
            "proposedNetworkPolicyAmendments",
        ],
    },
    Method {
        name: FILE_APPROVAL,
        params_type: "FileChangeRequestApprovalParams",
        params: &["reason", "grantRoot"],
    },
    Method {
        name: PERMISSIONS_APPROVAL,
        params_type: "PermissionsRequestApprovalParams",
        params: &["cwd", "reason", "environmentId", "permissions"],
    },
];

/// Requests that are for the client that owns the thread, and are no wait of the user's.
pub const NOT_FOR_PEOPLE: [&str; 4] = [
    "item/tool/call",
    "account/chatgptAuthTokens/refresh",
    "attestation/generate",
    "currentTime/read",
];

pub fn initialize() -> Value {
    let client =
        json!({"name": CLIENT_NAME, "title": "Codex Discord Presence", "version": VERSION});
    let capabilities = json!({"experimentalApi": true, "optOutNotificationMethods": OPTED_OUT});
    let params = json!({"clientInfo": client, "capabilities": capabilities});
    json!({"id": 0, "method": "initialize", "params": params})
}

/// With `method` and `id` it is a request, with `method` alone a notification, and otherwise a reply.
#[derive(Deserialize)]
pub struct Message<'a> {
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(borrow)]
    pub params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    pub error: Option<Refusal>,
}

#[derive(Debug, Deserialize)]
pub struct Refusal {
    pub code: i64,
    #[serde(default)]
    pub message: String,
}

/// The fields that we read of any notification or reply. Prompts and output have none to land in.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Body {
    pub thread_id: Option<String>,
    pub request_id: Value,
    pub thread: Option<ThreadInfo>,
    pub turn: Option<Turn>,
    pub item: Option<Item>,
    pub initial_turns_page: Option<Page<Turn>>,
}

#[derive(Deserialize)]
pub struct StatusChange {
    pub status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    pub data: Vec<T>,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub r#type: String,
    pub active_flags: Vec<String>,
}

impl Status {
    pub fn is_active(&self) -> bool {
        self.r#type == "active"
    }

    pub fn is_loaded(&self) -> bool {
        self.r#type != "notLoaded"
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ThreadInfo {
    pub id: String,
    pub status: Status,
    pub cwd: Option<String>,
    pub model: Option<String>,
    pub originator: Option<String>,
    pub source: Value,
    pub ephemeral: bool,
    pub parent_thread_id: Option<String>,
    pub created_at: Option<i64>,
    pub can_accept_direct_input: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub id: String,
    pub status: String,
    pub items: Vec<Item>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Item {
    pub id: String,
    /// Only a file change has these. Its approval request names neither paths nor diff.
    pub changes: Option<Vec<Change>>,
}

#[derive(Deserialize)]
pub struct Change {
    pub path: String,
    pub kind: Value,
    pub diff: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct McpServer {
    pub name: String,
    pub http_origin: Option<String>,
}
