//! `hooks install|uninstall|status`.
//!
//! Codex ties its trust in a hook to the hook's position, so ours are only ever appended or changed in place. It
//! ignores the whole file if that has a key it does not know, so ours are recognized by their command alone.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::Command;
use kit::jsonc::{self, Document};
use kit::system::{print, runtime};
use plugins_api::{Check, Context, Subcommand};
use serde_json::{Value, json};

use super::{note, trust};

/// The events that begin or end a wait. The rollout tells the rest.
pub const EVENTS: [&str; 8] = [
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "Stop",
    "Interrupt",
    "SubagentStop",
    "SessionEnd",
];

inventory::submit! {
    Subcommand {
        name: "hooks",
        define: |command| {
            command.about("See the waits of Codex sessions that run outside its daemon").subcommand_required(true).subcommands([
                Command::new("install").about("Add our hooks to Codex's hooks.json, after your own"),
                Command::new("uninstall").about("Take them out again"),
                Command::new("status").about("Say whether they are installed, and whether Codex trusts them"),
            ])
        },
        run: |arguments, context| {
            let context = context?;
            match arguments.subcommand_name() {
                Some("install") => {
                    let (said, path) = (edit(&context, install)?, path(&context));
                    // A file that needed no change keeps its encoding.
                    require_plain_json(&std::fs::read(&path)?).with_context(|| path.display().to_string())?;
                    print(said)?;
                }
                Some("uninstall") if !path(&context).exists() => print("The hooks are not installed.")?,
                Some("uninstall") => print(edit(&context, uninstall)?)?,
                _ => {
                    let checks = runtime()?.block_on(trust::check(&context));
                    checks.iter().map(kit::label::check).try_for_each(print)?;
                    return Ok(ExitCode::from(u8::from(checks.iter().any(Check::failed))));
                }
            }
            Ok(ExitCode::SUCCESS)
        },
    }
}

pub fn path(context: &Context) -> PathBuf {
    context.codex_home.join("hooks.json")
}

fn edit(context: &Context, change: fn(&Document) -> Result<String>) -> Result<String> {
    jsonc::edit(
        &path(context),
        &context.state_folder().join("hooks.lock"),
        change,
    )
}

/// It never changes between releases, since a changed hook must be trusted anew.
fn own_command() -> Result<String> {
    let program = std::env::current_exe()?
        .into_os_string()
        .into_string()
        .ok()
        .context("this program's path is not Unicode")?;
    Ok(match cfg!(windows) {
        // The same from cmd and from PowerShell, whichever Codex uses.
        true => format!("cmd /d /c call \"{program}\" {}", note::COMMAND),
        false => format!(
            "{} {} >/dev/null 2>&1 || true",
            shlex::try_quote(&program)?,
            note::COMMAND
        ),
    })
}

pub fn is_ours(handler: &Value) -> bool {
    let command = handler["command"].as_str().unwrap_or_default();
    let program = command
        .trim_end_matches(" >/dev/null 2>&1 || true")
        .strip_suffix(note::COMMAND)
        .map(|program| program.trim_end_matches([' ', '\'', '"']));
    let named = |name: &str| {
        ["codex-discord-presence", "codex-discord-rich-presence"]
            .contains(&name.trim_end_matches(".exe"))
    };
    program.and_then(kit::text::basename).is_some_and(named)
        || own_command().is_ok_and(|own| own == command)
}

/// Every handler of an event, with the index of its group and its index in that.
pub fn handlers<'a>(file: &'a Value, event: &str) -> Vec<(usize, usize, &'a Value)> {
    let groups = file["hooks"][event]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate();
    let of_group = |(group, value): (usize, &'a Value)| {
        value["hooks"]
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .map(move |(index, handler)| (group, index, handler))
    };
    groups.flat_map(of_group).collect()
}

/// We read more forms of JSON than Codex does.
pub fn require_plain_json(bytes: &[u8]) -> Result<()> {
    serde_json::from_slice::<Value>(bytes)
        .map(drop)
        .context("Codex reads only plain JSON in UTF-8, with no comments, trailing commas or byte-order mark")
}

fn install(document: &Document) -> Result<String> {
    let (before, command) = (document.value(), own_command()?);
    for event in EVENTS {
        match handlers(&before, event)
            .into_iter()
            .find(|(.., handler)| is_ours(handler))
        {
            Some((.., handler)) if handler["command"] == command => {}
            // The program has moved.
            Some((group, index, _)) => document.set(
                &[
                    "hooks",
                    event,
                    &group.to_string(),
                    "hooks",
                    &index.to_string(),
                    "command",
                ],
                &json!(command),
            )?,
            None => {
                // Codex warns about a `SessionEnd` in the background, and about a longer timeout on it.
                let handler = json!({"type": "command", "command": command, "async": event != "SessionEnd", "timeout": 3});
                let mut group = json!({"hooks": [handler]});
                if event == "PreToolUse" {
                    group["matcher"] = "^(request_permissions|request_user_input)$".into();
                }
                document.append(&["hooks", event], &group)?;
            }
        }
    }
    require_plain_json(document.text().as_bytes())?;
    Ok(match document.value() == before {
        true => "The hooks are already installed. `hooks status` says whether Codex trusts them.".into(),
        false => {
            "Installed. Codex runs them once you trust them: start `codex` and accept, or review them with /hooks."
                .into()
        }
    })
}

fn uninstall(document: &Document) -> Result<String> {
    let before = document.value();
    let mut shifted = Vec::new();
    for event in before["hooks"]
        .as_object()
        .into_iter()
        .flat_map(|events| events.keys())
    {
        let all = handlers(&before, event);
        for (position, (group, index, _)) in all
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, (.., handler))| is_ours(handler))
        {
            let alone = all
                .iter()
                .all(|(other, _, handler)| other != group || is_ours(handler))
                && *index == 0;
            let (group_index, index) = (group.to_string(), index.to_string());
            document.remove(
                &["hooks", event, &group_index, "hooks", &index][..if alone { 3 } else { 5 }],
            );
            if all[position..]
                .iter()
                .any(|(other, _, handler)| !is_ours(handler) && (alone || other == group))
            {
                shifted.push(kit::text::name(event));
            }
            if document.value()["hooks"][event] == json!([]) {
                document.remove(&["hooks", event]);
            }
        }
    }
    Ok(match (document.value() == before, shifted.is_empty()) {
        (true, _) => "The hooks are not installed.".into(),
        (false, true) => "The hooks are removed.".into(),
        (false, false) => format!(
            "The hooks are removed. Your own hooks for {} have moved up, so Codex will ask you to trust them again.",
            shifted.join(", ")
        ),
    })
}
