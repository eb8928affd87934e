//! Adds our hooks to Codex's `hooks.json`, and takes them out again. Both return what to tell the user.
//!
//! Codex ties its trust in a hook to the hook's position, so ours are only ever appended or changed in place.

use anyhow::Result;
use kit::jsonc::Document;
use kit::text;
use serde_json::{Value, json};

use super::file::{EVENTS, is_ours, own_command, require_plain_json};
use crate::engine::installing::{Handler, handlers};

pub const NOT_INSTALLED: &str = "The hooks are not installed.";

pub fn install(document: &Document) -> Result<String> {
    let before = document.value();
    let command = own_command()?;
    for event in EVENTS {
        match handlers(&before, event)
            .into_iter()
            .find(|handler| is_ours(handler.value))
        {
            Some(ours) if ours.value["command"] == command => {}
            // The program has moved.
            Some(ours) => {
                let group = ours.group.to_string();
                let index = ours.index.to_string();
                document.set(
                    &["hooks", event, &group, "hooks", &index, "command"],
                    &json!(command),
                )?;
            }
            None => document.append(&["hooks", event], &own_group(event, &command))?,
        }
    }
    require_plain_json(document.text().as_bytes())?;
    let message = if document.value() == before {
        "The hooks are already installed. `hooks status` says whether Codex trusts them."
    } else {
        "Installed. Codex runs them once you trust them: start `codex` and accept, or review them with /hooks."
    };
    Ok(message.into())
}

fn own_group(event: &str, command: &str) -> Value {
    // Codex warns about a `SessionEnd` in the background.
    let in_background = event != "SessionEnd";
    let handler = json!({"type": "command", "command": command, "async": in_background, "timeout": timeout_seconds(event)});
    let mut group = json!({"hooks": [handler]});
    if event == "PreToolUse" {
        group["matcher"] = "^(request_permissions|request_user_input)$".into();
    }
    group
}

/// On Windows a hook starts through PowerShell, which can take many seconds when cold. Codex warns about more than
/// 3 s for the two events that it waits on as it stops.
fn timeout_seconds(event: &str) -> u32 {
    let is_limited = matches!(event, "SessionEnd" | "Interrupt");
    if cfg!(windows) && !is_limited { 30 } else { 3 }
}

pub fn uninstall(document: &Document) -> Result<String> {
    let before = document.value();
    let mut moved_events = Vec::new();
    for (event, _) in before["hooks"].as_object().into_iter().flatten() {
        let all = handlers(&before, event);
        // The last goes first, so that the positions of the others still hold.
        for ours in all.iter().rev().filter(|handler| is_ours(handler.value)) {
            if remove(document, event, ours, &all) == UsersHooks::MovedUp {
                moved_events.push(text::name(event));
            }
        }
    }
    if document.value() == before {
        Ok(NOT_INSTALLED.into())
    } else if moved_events.is_empty() {
        Ok("The hooks are removed.".into())
    } else {
        Ok(format!(
            "The hooks are removed. Your own hooks for {} have moved up, so Codex will ask you to trust them again.",
            moved_events.join(", ")
        ))
    }
}

#[derive(PartialEq)]
enum UsersHooks {
    Unmoved,
    MovedUp,
}

/// Removes one of our handlers, and its group and its event if nothing else is left in them.
fn remove(document: &Document, event: &str, ours: &Handler<'_>, all: &[Handler<'_>]) -> UsersHooks {
    let theirs = || all.iter().filter(|handler| !is_ours(handler.value));
    let group = ours.group.to_string();
    let empties_group = ours.index == 0 && theirs().all(|other| other.group != ours.group);
    let moves_theirs = if empties_group {
        document.remove(&["hooks", event, &group]);
        theirs().any(|other| other.group > ours.group)
    } else {
        document.remove(&["hooks", event, &group, "hooks", &ours.index.to_string()]);
        theirs().any(|other| other.group == ours.group && other.index > ours.index)
    };
    if document.value()["hooks"][event] == json!([]) {
        document.remove(&["hooks", event]);
    }
    if moves_theirs {
        UsersHooks::MovedUp
    } else {
        UsersHooks::Unmoved
    }
}
