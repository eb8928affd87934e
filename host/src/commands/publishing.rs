//! `pause`, `resume`, `hide` and `unhide`.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use kit::control::{Connection, Request};
use kit::folder::{Folders, Recorded, without_symlinks};
use kit::system::print;
use plugins_api::config::{Edit, FolderRule, RuleMode};
use plugins_api::{Context, PROGRAM, Snapshot, split_drive};
use tokio::time::{sleep, timeout};

use super::editing::{edit, print_remarks};
use crate::run::instance;

/// An instance hangs up on a Discord that has not confirmed a clear within about a second.
const CLEAR_WAIT: Duration = Duration::from_secs(4);
const RETRY: Duration = Duration::from_millis(50);

pub async fn pause(context: &Context) -> Result<()> {
    let edited = edit(context, Edit::set("presence_enabled", false)).await;
    let is_gone = timeout(CLEAR_WAIT, card_gone(context)).await.is_ok();
    let remarks = edited?;
    if !is_gone {
        let pid = instance::running_pid(context)
            .map(|pid| format!(" (pid {pid})"))
            .unwrap_or_default();
        bail!(
            "the pause is saved, but the card may still be up: the running instance{pid} has not confirmed that it \
            is gone. If that is stopped, as by Ctrl+Z, continue or end it"
        );
    }
    print(format!(
        "Paused: nothing is published until `{PROGRAM} resume`."
    ))?;
    Ok(print_remarks(&remarks)?)
}

/// Returns when no instance runs, or the one that does is paused and has had Discord's word.
async fn card_gone(context: &Context) {
    loop {
        match Connection::open(context, &Request::Watch).await {
            Some(mut instance) => {
                while let Ok(snapshot) = instance.receive::<Snapshot>().await {
                    if snapshot.paused && snapshot.discord.is_none() {
                        return;
                    }
                }
            }
            None if instance::running_pid(context).is_none() => return,
            None => {}
        }
        sleep(RETRY).await;
    }
}

pub async fn resume(context: &Context) -> Result<()> {
    let remarks = edit(context, Edit::set("presence_enabled", true)).await?;
    print("Publishing is on.")?;
    Ok(print_remarks(&remarks)?)
}

#[derive(clap::Args)]
pub struct HideOptions {
    /// The folder. A worktree stands for its repository
    path: String,
    /// Show privacy mode's card for it, instead of none
    #[arg(long)]
    private: bool,
    /// Show this name for it, and no branch or file
    #[arg(long, value_name = "NAME", conflicts_with = "private")]
    alias: Option<String>,
}

pub async fn hide(context: &Context, options: HideOptions) -> Result<()> {
    let mode = match options {
        HideOptions { alias: Some(_), .. } => RuleMode::Alias,
        HideOptions { private: true, .. } => RuleMode::Private,
        _ => RuleMode::Hide,
    };
    let folder = whole_path(context, &options.path)?;
    let rule = FolderRule {
        path: repository_of_worktree(&folder).unwrap_or(folder),
        mode,
        alias: options.alias,
    };
    Ok(print_remarks(&edit(context, Edit::AddRule(rule)).await?)?)
}

pub async fn unhide(context: &Context, path: &str) -> Result<()> {
    let folder = whole_path(context, path)?;
    let folders = repository_of_worktree(&folder)
        .into_iter()
        .chain([folder])
        .collect();
    Ok(print_remarks(
        &edit(context, Edit::RemoveRules(folders)).await?,
    )?)
}

/// Another system's path, and a pattern for any place, stay as they are.
fn whole_path(context: &Context, typed: &str) -> Result<String> {
    if typed.starts_with(['/', '\\']) && !Path::new(typed).is_absolute()
        || typed.starts_with("**")
        || split_drive(typed).is_some() && cfg!(unix)
    {
        return Ok(typed.into());
    }
    let path = std::path::absolute(context.expand(typed))?;
    let path = if path.iter().any(|part| part == "..") {
        without_symlinks(&path)
    } else {
        path.components().collect()
    };
    Ok(path.to_string_lossy().into_owned())
}

fn repository_of_worktree(path: &str) -> Option<String> {
    let folder = Folders::default().get(path, &Recorded::default());
    let is_top = Path::new(path).join(".git").exists();
    folder.checkout.filter(|_| folder.is_worktree && is_top)
}
