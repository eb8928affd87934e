//! What the installers of hooks share. Codex and Claude Code lay out their hooks alike.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use plugins_api::{Check, Context};
use serde_json::Value;

/// Held while an agent's settings are changed.
pub fn lock_path(context: &Context) -> PathBuf {
    context.state_folder().join("hooks.lock")
}

pub fn own_program() -> Result<String> {
    let program = env::current_exe()?;
    let program = program
        .to_str()
        .context("this program's path is not Unicode")?;
    Ok(program.into())
}

/// A warning for each of the programs that our entries name and that has been moved or deleted.
pub fn missing_programs(programs: impl Iterator<Item = String>, fix: &str) -> Vec<Check> {
    let is_gone = |program: &String| {
        let path = Path::new(program);
        path.is_absolute() && !path.is_file()
    };
    let gone: BTreeSet<String> = programs.filter(is_gone).collect();
    gone.iter()
        .map(|program| Check::warning(format!("our hooks run {program}, which is gone"), fix))
        .collect()
}

/// An event has a list of groups, and each group has a list of handlers.
pub struct Handler<'a> {
    pub group: usize,
    pub index: usize,
    pub value: &'a Value,
}

impl Handler<'_> {
    pub fn command(&self) -> &str {
        self.value["command"].as_str().unwrap_or_default()
    }
}

pub fn handlers<'a>(file: &'a Value, event: &str) -> Vec<Handler<'a>> {
    let items = |list: &'a Value| list.as_array().into_iter().flatten().enumerate();
    let mut handlers = Vec::new();
    for (group, content) in items(&file["hooks"][event]) {
        for (index, value) in items(&content["hooks"]) {
            handlers.push(Handler {
                group,
                index,
                value,
            });
        }
    }
    handlers
}
