//! A systemd user unit.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use kit::files::{self, Keep};
use kit::program;
use plugins_api::{Context, PROGRAM, variable};

use super::{ARGUMENTS, environment};

pub const WHY_IT_STOPPED: &str =
    "`journalctl --user -u codex-discord-presence` says why it stopped";

/// The unit says all that the service needs.
pub fn prepare(_context: &Context) {}

/// What the service leaves outside the Codex home. Its log is the journal's.
pub fn files(_context: &Context) -> Vec<PathBuf> {
    Vec::new()
}

fn path(context: &Context) -> PathBuf {
    let config =
        variable("XDG_CONFIG_HOME").map_or_else(|| context.home.join(".config"), PathBuf::from);
    config.join(format!("systemd/user/{PROGRAM}.service"))
}

/// As systemd.syntax(7) has it; `%` begins a specifier in systemd.unit(5).
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('%', "%%")
    )
}

async fn systemctl(arguments: &[&str]) -> Result<String> {
    program::run("systemctl", &[&["--user"], arguments].concat()).await
}

pub fn installed(context: &Context) -> Option<String> {
    Some(path(context))
        .filter(|path| path.exists())
        .map(|path| path.display().to_string())
}

pub async fn is_running() -> bool {
    systemctl(&["is-active", &format!("{PROGRAM}.service")])
        .await
        .is_ok()
}

pub async fn install(context: &Context, program: &str) -> Result<()> {
    let variables: String = environment(context)
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
        .collect();
    let unit = format!(
        "[Unit]\nDescription=Coding agent presence for Discord\n\n\
         [Service]\nExecStart={} {}\n{variables}Restart=on-failure\nRestartSec=10\n\n\
         [Install]\nWantedBy=default.target\n",
        quoted(program),
        ARGUMENTS.join(" "),
    );
    files::replace(&path(context), unit.as_bytes(), Keep::Settings)?;
    let name = format!("{PROGRAM}.service");
    for step in [
        &["daemon-reload"][..],
        &["enable", &name],
        &["restart", &name],
    ] {
        systemctl(step).await.with_context(|| {
            format!("wrote {}, but could not start it", path(context).display())
        })?;
    }
    Ok(())
}

pub async fn uninstall(context: &Context) -> Result<()> {
    // Without a user manager there is nothing to stop, and the files must still go.
    systemctl(&["disable", "--now", &format!("{PROGRAM}.service")])
        .await
        .ok();
    let unit = path(context);
    std::fs::remove_file(unit.with_file_name(format!("default.target.wants/{PROGRAM}.service")))
        .ok();
    std::fs::remove_file(unit)?;
    systemctl(&["daemon-reload"]).await.ok();
    Ok(())
}
