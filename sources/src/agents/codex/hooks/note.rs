//! The `hook` command. It prints nothing and exits 0 whatever happens: Codex sends a hook's output to the model,
//! and takes exit code 2 as a refusal.

use std::io::{BufReader, stdin};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Arg;
use jiff::Timestamp;
use kit::files::{self, Keep};
use plugins_api::{Context, Subcommand};
use serde::{Deserialize, Serialize};

pub const COMMAND: &str = "hook";
const KEPT_FOR: Duration = Duration::from_secs(86_400);

inventory::submit! {
    Subcommand {
        name: COMMAND,
        define: |command| {
            let anything = Arg::new("ignored").num_args(..).allow_hyphen_values(true).value_parser(clap::value_parser!(std::ffi::OsString));
            command.hide(true).disable_help_flag(true).arg(anything)
        },
        run: |_, context| {
            std::panic::set_hook(Box::new(|_| std::process::exit(0)));
            context.and_then(|context| record(&context)).ok();
            // Codex may still be writing.
            std::io::copy(&mut stdin(), &mut std::io::sink()).ok();
            Ok(ExitCode::SUCCESS)
        },
    }
}

/// All that is read of a payload. Prompts, commands and output stream past.
#[derive(Deserialize)]
struct Payload {
    hook_event_name: String,
    session_id: String,
    agent_id: Option<String>,
    tool_name: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    Working,
    Approval,
    Question,
    Stopped,
    Ended,
}

/// The last event of one thread.
#[derive(Serialize, Deserialize)]
pub struct Note {
    pub session: String,
    pub agent: Option<String>,
    pub event: Event,
    pub at: Timestamp,
}

pub fn folder(context: &Context) -> PathBuf {
    context.state_folder().join("hooks")
}

pub fn is_note(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "note")
}

fn record(context: &Context) -> Result<()> {
    let at = Timestamp::now();
    let payload = Payload::deserialize(&mut serde_json::Deserializer::from_reader(
        BufReader::new(stdin()),
    ))?;
    let event = match (
        payload.hook_event_name.as_str(),
        payload.tool_name.as_deref(),
    ) {
        ("PermissionRequest", _) | ("PreToolUse", Some("request_permissions")) => Event::Approval,
        ("PreToolUse", Some("request_user_input")) => Event::Question,
        ("UserPromptSubmit" | "PreToolUse" | "PostToolUse" | "SubagentStart", _) => Event::Working,
        ("Stop" | "Interrupt" | "SubagentStop", _) => Event::Stopped,
        ("SessionEnd", _) => Event::Ended,
        _ => return Ok(()),
    };
    let note = Note {
        session: payload.session_id,
        agent: payload.agent_id,
        event,
        at,
    };
    let is_id = |id: &String| {
        (1..=64).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    ensure!(note.agent.iter().chain([&note.session]).all(is_id));
    let folder = folder(context);
    let path = folder
        .join(note.agent.as_ref().unwrap_or(&note.session))
        .with_extension("note");
    match files::read_json::<Note>(&path) {
        // Hooks run side by side, and a later one has finished first. A time far ahead means the clock was set back.
        Some(newer) if newer.at > at && newer.at.duration_since(at).as_secs() < 10 => return Ok(()),
        Some(_) => {}
        None => {
            let is_old = |path: &PathBuf| {
                path.metadata()
                    .and_then(|file| file.modified())
                    .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR))
            };
            files::list(&folder)
                .filter(is_old)
                .for_each(|old| _ = std::fs::remove_file(old));
        }
    }
    Ok(files::replace(
        &path,
        &serde_json::to_vec(&note)?,
        Keep::Derived,
    )?)
}
