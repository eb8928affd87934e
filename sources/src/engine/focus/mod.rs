//! Brings a process's terminal to the front: its tmux pane first, then the window of its nearest ancestor.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod desktop;
mod tmux;
mod tmux_windows;
#[cfg(not(target_os = "macos"))]
mod window;

use anyhow::{Result, bail, ensure};
use kit::process::Table;
use plugins_api::{Action, ProcessInfo, Task};
pub use tmux_windows::TmuxWindows;

/// Runs a focus action for a session of this machine.
pub async fn act(action: &Action, table: &mut Table) -> Result<String> {
    let Task::Focus { pid, project } = &action.task else {
        bail!("only focus is offered")
    };
    let lineage = pid.map(|pid| table.lineage(pid)).unwrap_or_default();
    ensure!(
        !lineage.is_empty(),
        "no running process is known for this session"
    );
    focus(&lineage, project.as_deref()).await
}

/// `lineage` is the process and its parents.
pub async fn focus(lineage: &[ProcessInfo], project: Option<&str>) -> Result<String> {
    let Some(pane) = tmux::select(lineage).await? else {
        desktop::raise(lineage, project).await?;
        return Ok("Brought its window to the front.".into());
    };
    let selected = format!("Selected tmux pane {}", pane.id);
    // The parents end at the tmux server, so the window is that of a client.
    let Some(client) = pane.client_pid else {
        return Ok(format!("{selected}; no client is attached to show it."));
    };
    let client_lineage = Table::new(None).lineage(client);
    match desktop::raise(&client_lineage, project).await {
        Ok(()) => Ok(format!("{selected}, and brought its window to the front.")),
        Err(error) => Ok(format!(
            "{selected}. Its window stays where it is: {error}."
        )),
    }
}
