//! `hooks install|uninstall|status claude`.

mod entries;
mod file;
mod shell;
mod undo;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use entries::{StatusLine, own_hooks};
use file::SettingsFile;
use kit::{files, text};
use plugins_api::{Check, Context, Installer, InstallerPlugin};
use serde_json::Value;
use shell::{Invocation, Shell};

use super::ID;
use super::folders::{config_folder, name_for, readings_folder, usual_config_folder};
use crate::engine::installing::{lock_path, missing_programs};

const REINSTALL: &str = "run `hooks install claude`";
const NOT_INSTALLED: &str = "The hooks for Claude Code are not installed.";

inventory::submit! {
    InstallerPlugin { agent: ID, installer: &ClaudeHooks }
}

struct ClaudeHooks;

#[async_trait(?Send)]
impl Installer for ClaudeHooks {
    fn install(&self, context: &Context) -> Result<String> {
        change_settings(context, &config_folder(context), install)
    }

    fn uninstall(&self, context: &Context) -> Result<String> {
        let folder = config_folder(context);
        if !file::path(&folder).exists() {
            return Ok(NOT_INSTALLED.into());
        }
        change_settings(context, &folder, uninstall)
    }

    fn uninstall_everywhere(&self, context: &Context) -> Vec<Result<String>> {
        let mut folders =
            BTreeSet::from([config_folder(context), usual_config_folder(&context.home)]);
        folders.extend(file::changed_folders(context));
        folders.retain(|folder| file::path(folder).exists());
        let uninstall_from = |folder: &PathBuf| {
            let said = change_settings(context, folder, uninstall)?;
            Ok(format!("{said} ({})", folder.display()))
        };
        folders.iter().map(uninstall_from).collect()
    }

    async fn check(&self, context: &Context) -> Vec<Check> {
        check(context)
    }
}

fn change_settings(
    context: &Context,
    folder: &Path,
    change: fn(&Context, &SettingsFile) -> Result<String>,
) -> Result<String> {
    let lock = lock_path(context);
    let held = files::open_lock(&lock).with_context(|| lock.display().to_string())?;
    held.lock()?;
    SettingsFile::read(context, folder)
        .and_then(|settings| change(context, &settings))
        .with_context(|| file::path(folder).display().to_string())
}

fn install(context: &Context, settings: &SettingsFile) -> Result<String> {
    let document = settings.document()?;
    settings.require_plain_json()?;
    let before = document.value();
    entries::add(&document, &Invocation::own(context)?)?;
    let after = document.value();
    let path = text::line(&settings.path.to_string_lossy());
    if after == before {
        return Ok(format!("The hooks are already installed in {path}."));
    }
    settings.save_with_our_entries(&document)?;
    // A running instance watches the folder only if it exists.
    files::create_private_folder(&readings_folder(context))?;
    let line = match StatusLine::of(&after) {
        StatusLine::Ours(_) => {
            "Claude Code now has a status line with your limits. It takes the place of the `? for shortcuts` hint."
        }
        StatusLine::OursBeforeTheirs(..) | StatusLine::Customized => {
            "Your status line looks as before, and now also tells us your limits."
        }
        _ => "We cannot add to your status line, so we learn your limits only when you run /usage.",
    };
    let mut lines = vec![format!("Installed in {path}."), line.into()];
    lines.push("You can answer its requests in the dashboard, or with `approvals`.".into());
    lines.extend(switched_off(&after).map(|check| format!("But {}.", check.message)));
    lines.push("`hooks uninstall claude` undoes this.".into());
    Ok(lines.join("\n"))
}

fn uninstall(context: &Context, settings: &SettingsFile) -> Result<String> {
    let had_entries = settings.remove_our_entries()?;
    fs::remove_file(readings_folder(context).join(name_for(&settings.folder))).ok();
    let left = SettingsFile::read(context, &settings.folder)?
        .document()?
        .value();
    Ok(match StatusLine::of(&left) {
        StatusLine::Customized => {
            "The hook is removed. Your status line still runs us, in a command that you have changed: edit it by hand."
        }
        _ if had_entries => "The hooks for Claude Code are removed.",
        _ => NOT_INSTALLED,
    }
    .into())
}

/// For `hooks status claude` and `doctor`.
pub fn check(context: &Context) -> Vec<Check> {
    try_check(context).unwrap_or_else(|error| {
        vec![Check::warning(
            format!(
                "{}: {error:#}",
                file::path(&config_folder(context)).display()
            ),
            "correct it; Claude Code ignores the whole file",
        )]
    })
}

fn try_check(context: &Context) -> Result<Vec<Check>> {
    let file = SettingsFile::read(context, &config_folder(context))?;
    let settings = file.document()?.value();
    let hooks = own_hooks(&settings).into_iter().map(|hook| hook.invocation);
    let entries: Vec<_> = hooks
        .chain(StatusLine::of(&settings).invocation())
        .collect();
    if entries.is_empty() {
        return Ok(vec![Check::info(
            "not installed for Claude Code; `hooks install claude` shows its limits and lets you answer its requests",
        )]);
    }
    file.require_plain_json()?;
    let own = Invocation::own(context)?;
    let mut checks = vec![completeness(&settings, own.shell, &file.path)];
    let programs = entries.iter().map(|entry| entry.program.clone());
    checks.extend(missing_programs(programs, REINSTALL));
    let has_other_home =
        |entry: &&Invocation| Path::new(&entry.codex_home) != Path::new(&own.codex_home);
    if let Some(entry) = entries.iter().find(has_other_home) {
        let home = &entry.codex_home;
        let message = format!("Claude Code reports to another Codex home, {home}");
        checks.push(Check::warning(message, REINSTALL));
    }
    if entries.iter().any(|entry| entry.shell != own.shell) {
        let message = "our hooks were written for another shell than Claude Code now uses";
        checks.push(Check::warning(message, REINSTALL));
    }
    checks.extend(switched_off(&settings));
    Ok(checks)
}

fn completeness(settings: &Value, shell: Shell, path: &Path) -> Check {
    let installed = format!("installed for Claude Code in {}", path.display());
    let lacking = |part| Check::warning(format!("{installed}, but {part} is missing"), REINSTALL);
    match StatusLine::of(settings) {
        _ if own_hooks(settings).is_empty() => lacking("the permission hook"),
        StatusLine::Missing => lacking("the status line"),
        StatusLine::Theirs(_) if shell == Shell::Posix => lacking("the status line"),
        StatusLine::Theirs(_) | StatusLine::Unknown => Check::info(format!(
            "{installed}; we cannot add to your status line, so limits come only from /usage"
        )),
        _ => Check::ok(installed),
    }
}

fn switched_off(settings: &Value) -> Option<Check> {
    (settings["disableAllHooks"] == true).then(|| {
        Check::warning(
            "`disableAllHooks` keeps Claude Code from running any hook or status line",
            "take it out of Claude Code's settings",
        )
    })
}
