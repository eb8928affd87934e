//! What we rely on in Codex's schemas, beside the methods that the daemon's `protocol` lists.

/// Each type's name, and its fields that we read or its words that we match or send, with spaces between.
pub type Needs = &'static [(&'static str, &'static str)];

pub const PROTOCOL_FIELDS: Needs = &[
    ("InitializeResponse", "userAgent"),
    (
        "InitializeCapabilities",
        "experimentalApi optOutNotificationMethods",
    ),
    (
        "Thread",
        "id status cwd model originator source ephemeral parentThreadId createdAt canAcceptDirectInput",
    ),
    ("ThreadResumeResponse", "thread initialTurnsPage"),
    ("ThreadLoadedListResponse", "data nextCursor"),
    ("ThreadStatusChangedNotification", "threadId status"),
    ("ServerRequestResolvedNotification", "threadId requestId"),
    ("Turn", "id status items"),
    ("FileUpdateChange", "path kind diff"),
    ("McpServerStatus", "name httpOrigin"),
    ("HookMetadata", "enabled trustStatus"),
    (
        "CommandExecutionRequestApprovalParams",
        "threadId command cwd reason networkApprovalContext additionalPermissions",
    ),
    (
        "FileChangeRequestApprovalParams",
        "threadId itemId grantRoot",
    ),
    ("PermissionsRequestApprovalParams", "threadId permissions"),
    ("PermissionsRequestApprovalResponse", "permissions scope"),
];
pub const PROTOCOL_WORDS: Needs = &[
    ("ThreadStatus", "active idle notLoaded"),
    ("ThreadActiveFlag", "waitingOnApproval waitingOnUserInput"),
    ("TurnStatus", "inProgress"),
    ("TurnItemsView", "notLoaded full"),
    ("CommandExecutionApprovalDecision", "accept decline"),
    ("FileChangeApprovalDecision", "accept decline"),
    ("PermissionGrantScope", "turn"),
    ("HookTrustStatus", "trusted managed"),
];
pub const ROLLOUT_FIELDS: Needs = &[
    (
        "SessionMetaLine",
        "id session_id cwd originator source cli_version parent_thread_id forked_from_id history_base git",
    ),
    ("TurnContextItem", "model effort cwd"),
    (
        "ThreadSettingsSnapshot",
        "model service_tier reasoning_effort",
    ),
    ("TokenUsageRecord", "usage model response_id"),
    (
        "TokenUsage",
        "input_tokens cached_input_tokens cache_write_input_tokens output_tokens reasoning_output_tokens total_tokens",
    ),
    (
        "TokenUsageInfo",
        "total_token_usage last_token_usage model_context_window",
    ),
    (
        "RateLimitSnapshot",
        "limit_id primary secondary credits plan_type",
    ),
    ("RateLimitWindow", "used_percent window_minutes resets_at"),
];
pub const ROLLOUT_WORDS: Needs = &[
    (
        "EventMsg",
        "task_started task_complete turn_aborted token_count thread_settings_applied",
    ),
    (
        "ResponseItem",
        "message reasoning function_call function_call_output custom_tool_call custom_tool_call_output",
    ),
];
/// So many of the first `LINE_TYPES` are those without which figures or activity are lost.
pub const NEEDED_LINES: usize = 5;
