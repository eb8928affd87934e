//! `service`: start at login, as a systemd user unit, a launchd agent or a Windows logon entry.
//!
//! The definitions are written here because the crates for this either do not quote paths or pass no environment.

#[cfg_attr(target_os = "linux", path = "systemd.rs")]
#[cfg_attr(target_os = "macos", path = "launchd.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod manager;

use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use kit::system::print;
use plugins_api::Context;

use super::observer::running_snapshot;

const ARGUMENTS: [&str; 4] = ["--headless", "--idle", "clear", "--service"];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start now and at every login. It yields to a dashboard, and resumes when that quits
    Install,
    /// Stop it, and remove it from login
    Uninstall,
    /// Say whether it is installed; exits 1 if not
    Status,
}

pub async fn run(context: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Install => {
            let program = std::env::current_exe()?
                .into_os_string()
                .into_string()
                .ok()
                .context("this program's path is not Unicode")?;
            ensure!(
                !program.contains(char::is_control),
                "this program's path has a control character in it"
            );
            manager::install(context, &program).await?;
            print(format!(
                "Installed and started: {}",
                manager::installed(context).unwrap_or_default()
            ))?;
        }
        Command::Uninstall if manager::installed(context).is_none() => {
            print("The service is not installed.")?
        }
        Command::Uninstall => {
            manager::uninstall(context).await?;
            print("The service is removed.")?;
        }
        Command::Status => {
            let installed = manager::installed(context);
            print(installed.as_ref().map_or("Not installed.".into(), |place| {
                format!("Installed: {place}")
            }))?;
            let running = running_snapshot(context)
                .await
                .and_then(|snapshot| snapshot.running);
            print(
                running.map_or("No instance holds presence.".into(), |running| {
                    format!("Presence is held by pid {}.", running.pid)
                }),
            )?;
            return Ok(if installed.is_some() {
                ExitCode::SUCCESS
            } else {
                ExitCode::FAILURE
            });
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The variables that the service would not otherwise get from the user's shell.
#[cfg(unix)]
fn environment(context: &Context) -> Vec<(String, String)> {
    let wanted = |name: &str| {
        name.starts_with("CODEX_PRESENCE_")
            || name.starts_with("CODEX_DISCORD_")
            || name == "PATH"
            || plugins_api::AgentPlugin::all()
                .iter()
                .any(|agent| agent.variables.contains(&name))
                && name != "CODEX_HOME"
    };
    let own = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let home = (
        "CODEX_HOME".to_owned(),
        context.codex_home.to_string_lossy().into_owned(),
    );
    own.filter(|(name, _)| wanted(name))
        .chain([home])
        .filter(|(_, value)| !value.contains(char::is_control))
        .collect()
}
