//! A launchd agent.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result};
use kit::files::{self, Keep, MIB};
use kit::program;
use kit::text::escape_markup;
use plugins_api::{Context, PROGRAM};

use super::{ARGUMENTS, environment};

pub const WHY_IT_STOPPED: &str = "it must be allowed under Login Items, and its log is ~/Library/Logs/codex-discord-presence.log";
const LARGEST_LOG: u64 = 8 * MIB;
/// `bootstrap` fails for up to 5 s after `bootout`, until launchd has let go of the old job.
const BOOTSTRAP_RETRIES: u32 = 20;
const BOOTSTRAP_PAUSE: Duration = Duration::from_millis(500);

/// Empties a log that has grown large, since launchd only ever appends to it.
pub fn prepare(context: &Context) {
    let log = log_path(context);
    if fs::metadata(&log).is_ok_and(|log| log.len() > LARGEST_LOG) {
        fs::write(log, "").ok();
    }
}

/// What the service leaves outside the Codex home.
pub fn files(context: &Context) -> Vec<PathBuf> {
    vec![log_path(context)]
}

fn path(context: &Context) -> PathBuf {
    context
        .home
        .join(format!("Library/LaunchAgents/{PROGRAM}.plist"))
}

fn log_path(context: &Context) -> PathBuf {
    context.home.join(format!("Library/Logs/{PROGRAM}.log"))
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

async fn launchctl_on_agent(verb: &str) -> Result<String> {
    program::run("launchctl", &[verb, &format!("{}/{PROGRAM}", domain())]).await
}

/// Fails if the agent is not loaded, which is as good.
async fn unload() {
    launchctl_on_agent("bootout").await.ok();
}

pub fn installed(context: &Context) -> Option<String> {
    Some(path(context))
        .filter(|path| path.exists())
        .map(|path| path.display().to_string())
}

/// Unlike `list`, `print` finds the desktop's agents from an SSH login too.
pub async fn is_running() -> bool {
    launchctl_on_agent("print")
        .await
        .is_ok_and(|job| has_pid(&job))
}

fn has_pid(job: &str) -> bool {
    job.lines()
        .any(|line| line.trim_start().starts_with("pid = "))
}

pub async fn install(context: &Context, own: &str) -> Result<()> {
    let path = path(context);
    files::replace(&path, definition(context, own).as_bytes(), Keep::Settings)?;
    // The log names projects, and launchd would create it readable by all.
    let log = log_path(context);
    files::open_lock(&log).with_context(|| format!("cannot create {}", log.display()))?;
    unload().await;
    // A job that was once disabled stays so, and cannot be bootstrapped.
    launchctl_on_agent("enable").await.ok();
    let arguments = ["bootstrap", &domain(), &path.to_string_lossy()];
    retry(BOOTSTRAP_PAUSE, async || {
        program::run("launchctl", &arguments).await.map(drop)
    })
    .await
    .with_context(|| format!("wrote {}, but could not start it", path.display()))
}

async fn retry(pause: Duration, mut attempt: impl AsyncFnMut() -> Result<()>) -> Result<()> {
    for _ in 0..BOOTSTRAP_RETRIES {
        if attempt().await.is_ok() {
            return Ok(());
        }
        tokio::time::sleep(pause).await;
    }
    attempt().await
}

fn definition(context: &Context, own: &str) -> String {
    let string = |text: &str| format!("<string>{}</string>", escape_markup(text));
    let arguments: String = [own].into_iter().chain(ARGUMENTS).map(string).collect();
    let variables: String = environment(context)
        .iter()
        .map(|(name, value)| format!("<key>{}</key>{}", escape_markup(name), string(value)))
        .collect();
    let log = string(&log_path(context).to_string_lossy());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n\
         <key>Label</key><string>{PROGRAM}</string>\n\
         <key>ProgramArguments</key><array>{arguments}</array>\n\
         <key>EnvironmentVariables</key><dict>{variables}</dict>\n\
         <key>StandardOutPath</key>{log}\n\
         <key>StandardErrorPath</key>{log}\n\
         <key>RunAtLoad</key><true/>\n\
         <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>\n\
         </dict></plist>\n"
    )
}

pub async fn uninstall(context: &Context) -> Result<()> {
    unload().await;
    Ok(fs::remove_file(path(context))?)
}

#[cfg(test)]
mod tests {
    use anyhow::ensure;

    use super::*;

    fn context(home: impl Into<PathBuf>) -> Context {
        Context {
            home: home.into(),
            ..Context::from_environment().unwrap()
        }
    }

    #[test]
    fn both_outputs_go_to_the_log() {
        let agent = definition(&context("/Users/a&b"), "/bin/ours");
        for key in ["StandardOutPath", "StandardErrorPath"] {
            let entry = format!(
                "<key>{key}</key><string>/Users/a&amp;b/Library/Logs/{PROGRAM}.log</string>"
            );
            assert!(agent.contains(&entry), "{agent}");
        }
    }

    #[test]
    fn only_a_large_log_is_emptied() {
        let home = tempfile::tempdir().unwrap();
        let context = context(home.path());
        let log = files::open_lock(&log_path(&context)).unwrap();
        for (before, after) in [(LARGEST_LOG, LARGEST_LOG), (LARGEST_LOG + 1, 0)] {
            log.set_len(before).unwrap();
            prepare(&context);
            assert_eq!(log.metadata().unwrap().len(), after);
        }
    }

    #[tokio::test]
    async fn bootstrap_is_retried_but_not_for_ever() {
        for (failures, succeeds) in [(3, true), (u32::MAX, false)] {
            let mut attempts = 0;
            let result = retry(Duration::ZERO, async || {
                attempts += 1;
                ensure!(attempts > failures, "Bootstrap failed: 5");
                Ok(())
            });
            assert_eq!(result.await.is_ok(), succeeds);
        }
    }

    #[test]
    fn a_job_that_is_loaded_but_has_no_process_is_not_running() {
        assert!(has_pid("job = {\n\tstate = running\n\tpid = 812\n}"));
        assert!(!has_pid(
            "job = {\n\tstate = not running\n\tlast exit code = 1\n}"
        ));
    }
}
