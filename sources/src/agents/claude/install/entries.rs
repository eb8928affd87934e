//! Our two entries in Claude Code's settings: the status line and the permission hook.

use anyhow::Result;
use kit::jsonc::Document;
use serde_json::{Value, json};

use super::shell::{Invocation, Shell};
use crate::agents::claude::limits::STATUS_LINE_COMMAND;
use crate::engine::installing::{Handler, handlers};

const PERMISSION_COMMAND: &str = "claude-permission";
const EVENT: &str = "PermissionRequest";
/// A request can be answered from outside only while its hook runs.
const HOOK_TIMEOUT_SECONDS: u32 = 86_400;
const LINE_COMMAND_KEY: [&str; 2] = ["statusLine", "command"];

pub enum StatusLine<'a> {
    Missing,
    Theirs(&'a str),
    Ours(Invocation),
    OursBeforeTheirs(Invocation, &'a str),
    /// The user has built our subcommand into a command of their own.
    Customized,
    /// Not a command.
    Unknown,
}

impl<'a> StatusLine<'a> {
    pub fn of(settings: &'a Value) -> Self {
        let line = &settings["statusLine"];
        let command = line["command"].as_str().unwrap_or_default();
        if line.is_null() {
            Self::Missing
        } else if line["type"] != "command" || command.trim().is_empty() {
            Self::Unknown
        } else if let Some(ours) = Invocation::parse(command, STATUS_LINE_COMMAND) {
            Self::Ours(ours)
        } else if let Some((ours, theirs)) = Invocation::parse_before(command, STATUS_LINE_COMMAND)
        {
            Self::OursBeforeTheirs(ours, theirs)
        } else if command.contains(STATUS_LINE_COMMAND) && command.contains("CODEX_HOME=") {
            Self::Customized
        } else {
            Self::Theirs(command)
        }
    }

    pub fn invocation(self) -> Option<Invocation> {
        match self {
            Self::Ours(ours) | Self::OursBeforeTheirs(ours, _) => Some(ours),
            _ => None,
        }
    }
}

pub struct OwnHook<'a> {
    handler: Handler<'a>,
    pub invocation: Invocation,
}

pub fn own_hooks(settings: &Value) -> Vec<OwnHook<'_>> {
    let mut ours = Vec::new();
    for handler in handlers(settings, EVENT) {
        if let Some(invocation) = Invocation::parse(handler.command(), PERMISSION_COMMAND) {
            ours.push(OwnHook {
                handler,
                invocation,
            });
        }
    }
    ours
}

pub fn add(document: &Document, own: &Invocation) -> Result<()> {
    let settings = document.value();
    let alone = own.command(STATUS_LINE_COMMAND)?;
    match StatusLine::of(&settings) {
        StatusLine::Missing => {
            let line = json!({"type": "command", "command": alone});
            document.set(&["statusLine"], &line)?;
        }
        StatusLine::Ours(_) => document.set(&LINE_COMMAND_KEY, &alone.into())?,
        StatusLine::Theirs(theirs) | StatusLine::OursBeforeTheirs(_, theirs)
            if own.shell == Shell::Posix =>
        {
            let both = own.command_before(STATUS_LINE_COMMAND, theirs)?;
            document.set(&LINE_COMMAND_KEY, &both.into())?;
        }
        _ => {}
    }
    let command = own.command(PERMISSION_COMMAND)?;
    let installed = own_hooks(&settings);
    for OwnHook { handler, .. } in &installed {
        let [group, index] = [handler.group, handler.index].map(|n| n.to_string());
        let key = ["hooks", EVENT, &group, "hooks", &index, "command"];
        document.set(&key, &json!(command))?;
    }
    if installed.is_empty() {
        let hook = json!({"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS});
        document.append(&["hooks", EVENT], &json!({"hooks": [hook]}))?;
    }
    name_shell(document, own.shell)
}

/// Claude Code turns to Git Bash once that is installed, which would fail on a command written for PowerShell.
fn name_shell(document: &Document, shell: Shell) -> Result<()> {
    for OwnHook { handler, .. } in &own_hooks(&document.value()) {
        let [group, index] = [handler.group, handler.index].map(|n| n.to_string());
        let key = ["hooks", EVENT, &group, "hooks", &index, "shell"];
        match shell {
            Shell::PowerShell => document.set(&key, &json!("powershell"))?,
            Shell::Posix => _ = document.remove(&key),
        }
    }
    Ok(())
}

pub fn remove(document: &Document) -> Result<()> {
    let settings = document.value();
    match StatusLine::of(&settings) {
        StatusLine::Ours(_) => {
            document.remove(&["statusLine"]);
        }
        StatusLine::OursBeforeTheirs(_, theirs) => {
            document.set(&LINE_COMMAND_KEY, &theirs.into())?;
        }
        _ => {}
    }
    // The last goes first, so that the positions of the others still hold.
    for OwnHook { handler, .. } in own_hooks(&settings).iter().rev() {
        let [group, index] = [handler.group, handler.index].map(|n| n.to_string());
        document.remove(&["hooks", EVENT, &group, "hooks", &index]);
        if document.value()["hooks"][EVENT][handler.group]["hooks"] == json!([]) {
            document.remove(&["hooks", EVENT, &group]);
        }
        if document.value()["hooks"][EVENT] == json!([]) {
            document.remove(&["hooks", EVENT]);
        }
        if document.value()["hooks"] == json!({}) {
            document.remove(&["hooks"]);
        }
    }
    Ok(())
}
