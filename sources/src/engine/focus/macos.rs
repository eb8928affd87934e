//! Activates the application that a process runs under, and raises its best window where that is permitted.

use anyhow::{Context, Result};
use kit::program::run;
use plugins_api::ProcessInfo;

/// Needs the Accessibility permission. The project's name is an argument, never part of the script.
const RAISE: &str = "on run argv
tell application \"System Events\" to tell (first process whose frontmost is true)
perform action \"AXRaise\" of (first window whose name contains (item 1 of argv))
end tell
end run";

pub async fn raise(lineage: &[ProcessInfo], project: Option<&str>) -> Result<()> {
    // An editor's helpers are bundles inside its own, so the outermost is taken.
    let bundle_of = |process: &ProcessInfo| bundle(process.executable.as_ref()?.to_str()?);
    let application = match lineage.iter().rev().find_map(bundle_of) {
        Some(application) => application,
        None => bundle_above_login(lineage)
            .await
            .context("it does not run under an application")?,
    };
    run("open", &["-a", &application]).await?;
    if let Some(project) = project {
        run("osascript", &["-e", RAISE, "--", project]).await.ok();
    }
    Ok(())
}

/// The outermost `.app` folder that holds an executable.
fn bundle(executable: &str) -> Option<String> {
    let (stem, _) = executable.split_once(".app/")?;
    Some(format!("{stem}.app"))
}

/// Terminal and iTerm2 start shells through `login`, which is root's, so `lineage` ends there. `ps` sees further.
async fn bundle_above_login(lineage: &[ProcessInfo]) -> Option<String> {
    let mut pid = lineage.last()?.parent.to_string();
    for _ in 0..4 {
        let row = run("ps", &["-o", "ppid=,comm=", "-p", &pid]).await.ok()?;
        let (parent, executable) = row.trim().split_once(' ')?;
        if let Some(application) = bundle(executable.trim()) {
            return Some(application);
        }
        pid = parent.into();
    }
    None
}
