//! The `hook` command. It prints nothing and exits 0 whatever happens: Codex sends a hook's output to the model,
//! and takes exit code 2 as a refusal.

use std::ffi::OsString;
use std::io::{self, BufReader, stdin};
use std::path::{Path, PathBuf};
use std::process::{self, ExitCode};
use std::time::Duration;
use std::{fs, panic};

use anyhow::{Result, ensure};
use clap::{Arg, ArgMatches, Command, value_parser};
use jiff::Timestamp;
use kit::files::{self, Keep};
use plugins_api::{Context, Subcommand};
use serde::{Deserialize, Serialize};

pub const COMMAND: &str = "hook";
const KEPT_FOR: Duration = Duration::from_secs(86_400);

inventory::submit! {
    Subcommand { name: COMMAND, define, run }
}

fn define(command: Command) -> Command {
    let anything = Arg::new("ignored")
        .num_args(..)
        .allow_hyphen_values(true)
        .value_parser(value_parser!(OsString));
    command.hide(true).disable_help_flag(true).arg(anything)
}

fn run(_: &ArgMatches, context: Result<Context>) -> Result<ExitCode> {
    panic::set_hook(Box::new(|_| process::exit(0)));
    context.and_then(|context| record(&context)).ok();
    // Codex may still be writing.
    io::copy(&mut stdin(), &mut io::sink()).ok();
    Ok(ExitCode::SUCCESS)
}

/// All that is read of a payload. Prompts, commands and output stream past.
#[derive(Deserialize)]
struct Payload {
    hook_event_name: String,
    session_id: String,
    agent_id: Option<String>,
    tool_name: Option<String>,
}

impl Payload {
    fn event(&self) -> Option<Event> {
        match (self.hook_event_name.as_str(), self.tool_name.as_deref()) {
            ("PermissionRequest", _) | ("PreToolUse", Some("request_permissions")) => {
                Some(Event::Approval)
            }
            ("PreToolUse", Some("request_user_input")) => Some(Event::Question),
            ("UserPromptSubmit" | "PreToolUse" | "PostToolUse" | "SubagentStart", _) => {
                Some(Event::Working)
            }
            ("Stop" | "Interrupt" | "SubagentStop", _) => Some(Event::Stopped),
            ("SessionEnd", _) => Some(Event::Ended),
            _ => None,
        }
    }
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
    let mut input = serde_json::Deserializer::from_reader(BufReader::new(stdin()));
    let payload = Payload::deserialize(&mut input)?;
    let Some(event) = payload.event() else {
        return Ok(());
    };
    let note = Note {
        session: payload.session_id,
        agent: payload.agent_id,
        event,
        at,
    };
    ensure!(is_id(&note.session) && note.agent.as_deref().is_none_or(is_id));
    let folder = folder(context);
    let path = folder
        .join(note.agent.as_ref().unwrap_or(&note.session))
        .with_extension("note");
    match files::read_json::<Note>(&path) {
        // Hooks run side by side, and a later one has finished first. A time far ahead means the clock was set back.
        Some(newer) if newer.at > at && newer.at.duration_since(at).as_secs() < 10 => return Ok(()),
        Some(_) => {}
        None => remove_old_notes(&folder),
    }
    files::replace(&path, &serde_json::to_vec(&note)?, Keep::Derived)?;
    Ok(())
}

/// An id becomes a file's name, so it may hold nothing that leads out of the folder.
fn is_id(id: &str) -> bool {
    (1..=64).contains(&id.len()) && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

fn remove_old_notes(folder: &Path) {
    let age = |path: &Path| path.metadata().ok()?.modified().ok()?.elapsed().ok();
    for path in files::list(folder) {
        if age(&path).is_some_and(|age| age > KEPT_FOR) {
            fs::remove_file(path).ok();
        }
    }
}
