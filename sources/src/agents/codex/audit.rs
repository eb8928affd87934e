//! `audit`: the installed Codex's own schemas against what we rely on. A schema cannot show who gets which
//! message or what a call sets off; only the end-to-end script does, and only for verified versions.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::{Arg, ArgAction};
use kit::compat::CodexProgram;
use kit::files::{self, MIB};
use kit::process::Table;
use kit::program::{self};
use kit::system::{print, runtime};
use kit::text;
use plugins_api::{Check, Context, Source, Subcommand};
use serde_json::{Value, json};

use crate::agents::codex::daemon::gate::Gate;
use crate::agents::codex::daemon::protocol::*;
use crate::agents::codex::daemon::{Daemon, VERIFIED_DAEMONS};
use crate::agents::codex::rollout::{LINE_TYPES, VERIFIED_ROLLOUTS};

/// Types with the fields that we read, or the words that we match or send.
type Needs = &'static [(&'static str, &'static str)];

const PROTOCOL_FIELDS: Needs = &[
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
const PROTOCOL_WORDS: Needs = &[
    ("ThreadStatus", "active idle notLoaded"),
    ("ThreadActiveFlag", "waitingOnApproval waitingOnUserInput"),
    ("TurnStatus", "inProgress"),
    ("TurnItemsView", "notLoaded full"),
    ("CommandExecutionApprovalDecision", "accept decline"),
    ("FileChangeApprovalDecision", "accept decline"),
    ("PermissionGrantScope", "turn"),
    ("HookTrustStatus", "trusted managed"),
];
const ROLLOUT_FIELDS: Needs = &[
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
const ROLLOUT_WORDS: Needs = &[
    (
        "EventMsg",
        "task_started task_complete turn_aborted token_count thread_settings_applied",
    ),
    (
        "ResponseItem",
        "message reasoning function_call function_call_output custom_tool_call custom_tool_call_output",
    ),
];
/// Line types without which figures or activity are lost.
const NEEDED_LINES: usize = 5;

inventory::submit! {
    Subcommand {
        name: "audit",
        define: |command| {
            let json = Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print JSON");
            command.about("Check the installed Codex's schemas, daemon and hook trust against what we rely on").arg(json)
        },
        run: |arguments, context| runtime()?.block_on(run(&context?, arguments.get_flag("json"))),
    }
}

async fn run(context: &Context, as_json: bool) -> Result<ExitCode> {
    let schema = schema(context).await.unwrap_or_else(|error| {
        vec![Check::warning(
            format!("{error:#}"),
            "install or update Codex",
        )]
    });
    let mut daemon = Daemon::new(context);
    daemon.read().await?;
    let parts = [
        ("schema", schema),
        ("connection", vec![daemon.health()]),
        (
            "trust",
            crate::agents::codex::hooks::trust::check(context).await,
        ),
    ];
    let healthy = !parts
        .iter()
        .flat_map(|(_, checks)| checks)
        .any(Check::failed);
    if as_json {
        let mut report = json!({"healthy": healthy});
        parts.iter().for_each(|(name, checks)| {
            report[name] = json!({"healthy": !checks.iter().any(Check::failed), "checks": checks})
        });
        print(format!("{report:#}"))?;
    } else {
        for (name, checks) in &parts {
            print(name)?;
            checks
                .iter()
                .try_for_each(|check| print(format!("  {}", kit::label::check(check))))?;
        }
    }
    Ok(ExitCode::from(u8::from(!healthy)))
}

async fn schema(context: &Context) -> Result<Vec<Check>> {
    let folder = tempfile::tempdir()?;
    let codex = CodexProgram::find()?;
    let run = async |codex: &CodexProgram, arguments: &[&str], out: Option<&Path>| {
        program::output(
            codex.quiet().args(arguments).args(out),
            Duration::from_secs(60),
        )
        .await
    };
    let version = text::name(
        String::from_utf8_lossy(&run(&codex, &["--version"], None).await?)
            .split_whitespace()
            .last()
            .unwrap_or_default(),
    );
    let mut checks = vec![drift("rollouts of Codex", &version, &VERIFIED_ROLLOUTS)];
    // The daemon updates itself, and then it is its protocol that we speak.
    let other = Gate::new(context)
        .find(&mut Table::new(None))
        .filter(|daemon| daemon.version != version && daemon.version.starts_with(char::is_numeric));
    let other = other.and_then(|daemon| {
        Some((
            CodexProgram {
                program: daemon.executable?,
                script: None,
            },
            daemon.version,
        ))
    });
    let (server, server_version) = other
        .as_ref()
        .map_or((&codex, &version), |(server, version)| (server, version));
    checks.push(drift(
        "the daemon of Codex",
        server_version,
        &VERIFIED_DAEMONS,
    ));

    run(
        server,
        &[
            "app-server",
            "generate-json-schema",
            "--experimental",
            "--out",
        ],
        Some(folder.path()),
    )
    .await?;
    run(
        &codex,
        &["app-server", "generate-internal-json-schema", "--out"],
        Some(folder.path()),
    )
    .await?;
    let read = |name: &str| -> Result<Value> {
        serde_json::from_slice(
            &files::read(&folder.path().join(name), 64 * MIB).context(name.to_owned())?,
        )
        .context(name.to_owned())
    };
    let protocol = [
        "ClientRequest.json",
        "ServerRequest.json",
        "ServerNotification.json",
        "codex_app_server_protocol.schemas.json",
    ];
    let mut findings = Findings::default();
    findings.protocol(&protocol.into_iter().map(read).collect::<Result<Vec<_>>>()?);
    findings.rollouts(&read("RolloutLine.json")?);
    checks.extend(findings.missing.iter().map(|what| {
        Check::fault(
            text::line(what),
            "update codex-discord-presence, or report this with your Codex version",
        )
    }));
    checks.extend(
        findings
            .new
            .iter()
            .map(|what| Check::info(text::line(what))),
    );
    checks.extend(
        findings.missing.is_empty().then(|| {
            Check::ok("every method, field, value and line type that we rely on is there")
        }),
    );
    Ok(checks)
}

fn drift(what: &str, version: &str, verified: &[&str]) -> Check {
    match verified.contains(&version) {
        true => Check::ok(format!("{what} {version}: verified")),
        false => Check::info(format!(
            "{what} {version}: unverified (verified: {})",
            verified.join(", ")
        )),
    }
}

#[derive(Default)]
struct Findings {
    missing: BTreeSet<String>,
    new: BTreeSet<String>,
}

/// The values of the tag `key` among a schema's alternatives.
fn tags<'a>(schema: &'a Value, key: &str) -> Vec<&'a str> {
    schema["oneOf"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|variant| variant["properties"][key]["enum"][0].as_str())
        .collect()
}

/// A type is defined again in each file that uses it.
fn definitions<'a>(files: &'a [Value], name: &str) -> Vec<&'a Value> {
    files
        .iter()
        .flat_map(|file| {
            [
                file["definitions"].get(name),
                file["definitions"]["v2"].get(name),
            ]
        })
        .flatten()
        .collect()
}

fn has_word(schema: &Value, word: &str) -> bool {
    let alternatives = ["oneOf", "anyOf"]
        .into_iter()
        .filter_map(|key| schema[key].as_array())
        .flatten();
    schema["enum"]
        .as_array()
        .is_some_and(|words| words.contains(&json!(word)))
        || tags(schema, "type").contains(&word)
        || { alternatives }.any(|own| has_word(own, word))
}

impl Findings {
    fn require<'a>(
        &mut self,
        files: &[Value],
        name: &str,
        parts: impl IntoIterator<Item = &'a str>,
        has: fn(&Value, &str) -> bool,
    ) {
        let copies = definitions(files, name);
        let lacking = parts
            .into_iter()
            .filter(|part| copies.is_empty() || !copies.iter().all(|copy| has(copy, part)));
        self.missing
            .extend(lacking.map(|part| format!("{name} lacks {part}")));
    }

    fn require_all(&mut self, files: &[Value], fields: Needs, words: Needs) {
        fields
            .iter()
            .for_each(|(name, fields)| self.require(files, name, fields.split(' '), has_field));
        words
            .iter()
            .for_each(|(name, words)| self.require(files, name, words.split(' '), has_word));
    }

    fn protocol(&mut self, files: &[Value]) {
        let requests = [
            COMMAND_APPROVAL,
            FILE_APPROVAL,
            PERMISSIONS_APPROVAL,
            QUESTION,
            MCP_FORM,
        ];
        let used = [
            CALLS.map(|(method, ..)| method).to_vec(),
            requests.to_vec(),
            [&NOTIFICATIONS[..], &OPTED_OUT].concat(),
        ];
        for (file, used) in files.iter().zip(used) {
            let offered = tags(file, "method");
            self.missing.extend(
                used.iter()
                    .filter(|method| !offered.contains(method))
                    .map(|method| format!("the method {method} is gone")),
            );
        }
        let is_known = |method: &&str| {
            requests.contains(method) || NOT_FOR_PEOPLE.contains(method) || !method.contains('/')
        };
        self.new.extend(
            tags(&files[1], "method")
                .into_iter()
                .filter(|method| !is_known(method))
                .map(|method| format!("the new request {method} is shown read-only")),
        );
        for (_, name, sent) in CALLS {
            self.require(files, name, sent.iter().copied(), has_field);
            let required = definitions(files, name)
                .into_iter()
                .filter_map(|copy| copy["required"].as_array())
                .flatten()
                .filter_map(Value::as_str);
            self.missing.extend(
                required
                    .filter(|field| !sent.contains(field))
                    .map(|field| format!("{name} now requires {field}")),
            );
        }
        for (_, name, known) in ANSWERABLE {
            let fields = definitions(files, name)
                .into_iter()
                .filter_map(|copy| copy["properties"].as_object())
                .flat_map(|fields| fields.keys());
            let unknown = fields.filter(|field| {
                !known.contains(&field.as_str()) && !REQUEST_IDS.contains(&field.as_str())
            });
            self.new.extend(unknown.map(|field| {
                format!("{name} has the new field {field}; a request that uses it is read-only")
            }));
        }
        self.require_all(files, PROTOCOL_FIELDS, PROTOCOL_WORDS);
    }

    fn rollouts(&mut self, file: &Value) {
        let written = tags(file, "type");
        self.missing.extend(
            LINE_TYPES[..NEEDED_LINES]
                .iter()
                .filter(|own| !written.contains(own))
                .map(|own| format!("the rollout line type {own} is gone")),
        );
        self.new.extend(
            written
                .iter()
                .filter(|own| !LINE_TYPES.contains(own))
                .map(|own| format!("the new rollout line type {own} is ignored")),
        );
        self.require_all(std::slice::from_ref(file), ROLLOUT_FIELDS, ROLLOUT_WORDS);
    }
}

fn has_field(schema: &Value, field: &str) -> bool {
    schema["properties"].get(field).is_some()
}
