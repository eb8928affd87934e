//! `hooks install|uninstall|status`.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::{ArgMatches, Command};
use kit::system::{print, runtime};
use kit::{jsonc, label};
use plugins_api::{Check, Context, Subcommand};

use super::file::{self, require_plain_json};
use super::install::{NOT_INSTALLED, install, uninstall};
use super::trust;

inventory::submit! {
    Subcommand { name: "hooks", define, run }
}

fn define(command: Command) -> Command {
    command
        .about("See the waits of Codex sessions that run outside its daemon")
        .subcommand_required(true)
        .subcommands([
            Command::new("install").about("Add our hooks to Codex's hooks.json, after your own"),
            Command::new("uninstall").about("Take them out again"),
            Command::new("status")
                .about("Say whether they are installed, and whether Codex trusts them"),
        ])
}

fn run(arguments: &ArgMatches, context: Result<Context>) -> Result<ExitCode> {
    let context = context?;
    let path = file::path(&context);
    let lock = context.state_folder().join("hooks.lock");
    let message = match arguments.subcommand_name() {
        Some("install") => {
            let message = jsonc::edit(&path, &lock, install)?;
            // A file that needed no change keeps its encoding.
            require_plain_json(&fs::read(&path)?).with_context(|| path.display().to_string())?;
            message
        }
        Some("uninstall") if path.exists() => jsonc::edit(&path, &lock, uninstall)?,
        Some("uninstall") => NOT_INSTALLED.into(),
        _ => return status(&context),
    };
    print(message)?;
    Ok(ExitCode::SUCCESS)
}

fn status(context: &Context) -> Result<ExitCode> {
    let checks = runtime()?.block_on(trust::check(context));
    for check in &checks {
        print(label::check(check))?;
    }
    Ok(if checks.iter().any(Check::failed) {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}
