//! `service`: start at login, as a systemd user unit, a launchd agent or a Windows logon entry.
//!
//! The definitions are written here because the crates for this either do not quote paths or pass no environment.

#[cfg_attr(target_os = "linux", path = "systemd.rs")]
#[cfg_attr(target_os = "macos", path = "launchd.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod manager;
// Most of it is text, which can be tested anywhere.
#[cfg(all(test, target_os = "linux"))]
#[allow(dead_code)]
mod launchd;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use kit::system::print;
pub use manager::{files, prepare};
use plugins_api::{AgentPlugin, Check, Context, PROGRAM};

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
        Command::Uninstall => print(uninstall(context).await?)?,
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

/// Returns what to tell the user.
pub async fn uninstall(context: &Context) -> Result<&'static str> {
    let Some(place) = manager::installed(context) else {
        return Ok("The service is not installed.");
    };
    manager::uninstall(context)
        .await
        .with_context(|| format!("cannot remove {place}"))?;
    Ok("The service is removed.")
}

/// A row for `doctor`, if the service is installed. One that has yielded to a dashboard still runs.
pub async fn check(context: &Context) -> Option<Check> {
    let place = manager::installed(context)?;
    Some(if manager::is_running().await {
        Check::ok(format!("running; installed as {place}"))
    } else {
        Check::warning(
            format!("installed, but not running: {place}"),
            format!(
                "run `{PROGRAM} service install`; {}",
                manager::WHY_IT_STOPPED
            ),
        )
    })
}

/// The variables that the service would not otherwise get from the user's shell.
fn environment(context: &Context) -> BTreeMap<String, String> {
    let mut variables: BTreeMap<_, _> = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        // Windows ignores the case of names.
        .map(|(name, value)| {
            if cfg!(windows) {
                (name.to_uppercase(), value)
            } else {
                (name, value)
            }
        })
        .filter(|(name, _)| is_kept(name))
        .collect();
    // The shell's may be relative to its folder. A logon entry without one follows the user's present setting.
    if cfg!(unix) || variables.contains_key("CODEX_HOME") {
        let home = context.codex_home.to_string_lossy();
        variables.insert("CODEX_HOME".into(), home.into_owned());
    }
    variables.retain(|_, value| !value.contains(char::is_control));
    variables
}

/// Those of one login, such as `XDG_RUNTIME_DIR`, are left to the system.
fn is_kept(name: &str) -> bool {
    name.starts_with("CODEX_PRESENCE_")
        || name.starts_with("CODEX_DISCORD_")
        || name.starts_with("XDG_") && name.ends_with("_HOME")
        || name == "TMUX_TMPDIR"
        // A logon entry gets the user's present one.
        || name == "PATH" && cfg!(unix)
        || AgentPlugin::all().iter().any(|agent| agent.variables.contains(&name))
}
