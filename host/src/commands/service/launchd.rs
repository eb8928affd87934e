//! A launchd agent.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use kit::files::{self, Keep};
use kit::program;
use kit::text::escape_markup;
use plugins_api::{Context, PROGRAM};

use super::{ARGUMENTS, environment};

fn path(context: &Context) -> PathBuf {
    context
        .home
        .join(format!("Library/LaunchAgents/{PROGRAM}.plist"))
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

/// Fails if the agent is not loaded, which is as good.
async fn unload() {
    program::run(
        "launchctl",
        &["bootout", &format!("{}/{PROGRAM}", domain())],
    )
    .await
    .ok();
}

pub fn installed(context: &Context) -> Option<String> {
    Some(path(context))
        .filter(|path| path.exists())
        .map(|path| path.display().to_string())
}

pub async fn install(context: &Context, own: &str) -> Result<()> {
    let string = |text: &str| format!("<string>{}</string>", escape_markup(text));
    let arguments: String = [own].into_iter().chain(ARGUMENTS).map(string).collect();
    let variables: String = environment(context)
        .iter()
        .map(|(name, value)| format!("<key>{}</key>{}", escape_markup(name), string(value)))
        .collect();
    let agent = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n\
         <key>Label</key><string>{PROGRAM}</string>\n\
         <key>ProgramArguments</key><array>{arguments}</array>\n\
         <key>EnvironmentVariables</key><dict>{variables}</dict>\n\
         <key>RunAtLoad</key><true/>\n\
         <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>\n\
         </dict></plist>\n"
    );
    let path = path(context);
    files::replace(&path, agent.as_bytes(), Keep::Settings)?;
    unload().await;
    let started = program::run(
        "launchctl",
        &["bootstrap", &domain(), &path.to_string_lossy()],
    )
    .await;
    started
        .map(drop)
        .with_context(|| format!("wrote {}, but could not start it", path.display()))
}

pub async fn uninstall(context: &Context) -> Result<()> {
    unload().await;
    Ok(std::fs::remove_file(path(context))?)
}
