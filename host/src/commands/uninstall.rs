//! `uninstall`: takes out the service and every agent's hooks, and with `--purge` our own files.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use kit::system::print;
use kit::text;
use plugins_api::{AgentPlugin, Context, InstallerPlugin};
use tokio::time::timeout;

use super::service;
use crate::run::instance::Lease;

/// Our files in the Codex home, besides the config and the state folder. Whole names: the folder is Codex's, and
/// the user may keep a backup there.
const OTHER_FILES: [&str; 5] = [
    "discord-presence-plan-cache.json",
    "discord-presence-metrics.json",
    "discord-presence-metrics.md",
    "codex-discord-presence.instance.json",
    "codex-discord-presence.lock",
];
/// For the service, which has just been told to stop.
const EXIT_TIME: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Options {
    /// Also delete your settings and usage history
    #[arg(long)]
    purge: bool,
}

pub async fn run(context: &Context, options: Options) -> Result<()> {
    let mut is_complete = true;
    for outcome in remove_service_and_hooks(context).await {
        is_complete &= outcome.is_ok();
        let line = outcome.unwrap_or_else(|error| format!("error: {error:#}"));
        print(text::visible(&line))?;
    }
    // Our files say how to undo what is left.
    ensure!(
        is_complete,
        "not all could be removed, and your settings and history are kept: correct that, and run this again"
    );
    if options.purge {
        purge(context).await?;
    }
    say_what_is_kept(context)
}

/// One failure does not keep the rest from being removed.
async fn remove_service_and_hooks(context: &Context) -> Vec<Result<String>> {
    let mut outcomes = vec![service::uninstall(context).await.map(String::from)];
    for plugin in InstallerPlugin::all() {
        let title =
            AgentPlugin::find(&plugin.agent).map_or(plugin.agent.as_str(), |agent| agent.title);
        for outcome in plugin.installer.uninstall_everywhere(context) {
            outcomes.push(outcome.map(|said| format!("{title}: {said}")));
        }
    }
    outcomes
}

fn own_files(context: &Context) -> Vec<PathBuf> {
    [context.config_path(), context.state_folder()]
        .into_iter()
        .chain(service::files(context))
        .chain(OTHER_FILES.map(|name| context.codex_home.join(name)))
        .filter(|path| path.symlink_metadata().is_ok())
        .collect()
}

async fn purge(context: &Context) -> Result<()> {
    if own_files(context).is_empty() {
        return Ok(());
    }
    // An instance that went on would lose its privacy rules, and write its files again.
    let _lease = timeout(EXIT_TIME, Lease::wait(context)).await.ok().context(
        "an instance is still running, so your settings and history are kept: quit it, and run this again",
    )?;
    for path in own_files(context) {
        delete(&path).with_context(|| format!("cannot delete {}", path.display()))?;
    }
    Ok(print("Your settings and history are deleted.")?)
}

/// Of a link, only the link goes.
fn delete(path: &Path) -> std::io::Result<()> {
    if path.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    }
}

fn say_what_is_kept(context: &Context) -> Result<()> {
    let shown = |path: &Path| text::visible(&path.to_string_lossy());
    let files = own_files(context);
    if !files.is_empty() {
        print("Kept your settings and history, which `uninstall --purge` deletes:")?;
    }
    for path in files {
        print(format!("  {}", shown(&path)))?;
    }
    let program = shown(&std::env::current_exe()?);
    Ok(print(format!(
        "Kept the program, which you can now delete: {program}"
    ))?)
}
