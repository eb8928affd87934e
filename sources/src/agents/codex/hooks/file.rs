//! Codex's `hooks.json`: where it is, and which of its hooks are ours.
//!
//! Codex ignores the whole file if that has a key it does not know, so ours are recognized by their command alone.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use kit::text;
use plugins_api::Context;
use serde_json::Value;

use super::note::COMMAND;
use crate::engine::installing::{Handler, own_program};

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

const PROGRAM_NAMES: [&str; 2] = ["codex-discord-presence", "codex-discord-rich-presence"];
const WINDOWS_CALL: &str = "cmd /d /c call ";
const IGNORE_FAILURE: &str = " >/dev/null 2>&1 || true";

pub fn path(context: &Context) -> PathBuf {
    context.codex_home.join("hooks.json")
}

/// It never changes between releases, since a changed hook must be trusted anew.
pub fn own_command() -> Result<String> {
    let program = own_program()?;
    if cfg!(windows) {
        // This works the same from cmd and from PowerShell, whichever Codex uses.
        Ok(format!("{WINDOWS_CALL}\"{program}\" {COMMAND}"))
    } else {
        let program = shlex::try_quote(&program)?;
        Ok(format!("{program} {COMMAND}{IGNORE_FAILURE}"))
    }
}

pub fn is_ours(handler: &Value) -> bool {
    let command = handler["command"].as_str().unwrap_or_default();
    program_name(command).is_some_and(|name| PROGRAM_NAMES.contains(&name))
        || own_command().is_ok_and(|own| own == command)
}

/// The name of the program in a command that has the form of ours.
fn program_name(command: &str) -> Option<&str> {
    let program = command
        .trim_end_matches(IGNORE_FAILURE)
        .strip_suffix(COMMAND)?;
    let name = text::basename(program.trim_end_matches([' ', '\'', '"']))?;
    Some(name.trim_end_matches(".exe"))
}

/// The program that a handler of ours runs.
pub fn program(handler: &Handler<'_>) -> Option<String> {
    let command = is_ours(handler.value).then_some(handler.command())?;
    match command.strip_prefix(WINDOWS_CALL) {
        Some(rest) => rest.split('"').nth(1).map(String::from),
        None => shlex::Shlex::new(command).next(),
    }
}

/// We read more forms of JSON than Codex does.
pub fn require_plain_json(bytes: &[u8]) -> Result<()> {
    serde_json::from_slice::<Value>(bytes)
        .map(drop)
        .context("Codex reads only plain JSON in UTF-8, with no comments, trailing commas or byte-order mark")
}
