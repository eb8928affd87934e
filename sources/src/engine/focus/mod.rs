//! Brings a process's terminal to the front: its tmux pane first, then the window of its nearest ancestor.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod desktop;
mod tmux;

use anyhow::{Result, bail, ensure};
use kit::process::Table;
use plugins_api::{Action, ProcessInfo, Task};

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
    let Some((pane, client)) = tmux::select(lineage).await? else {
        return desktop::raise(lineage, project)
            .await
            .map(|()| "Brought its window to the front.".into());
    };
    // The parents end at the tmux server, so the window is that of a client.
    let Some(client) = client else {
        return Ok(format!(
            "Selected tmux pane {pane}; no client is attached to show it."
        ));
    };
    Ok(
        match desktop::raise(&Table::new(None).lineage(client), project).await {
            Ok(()) => format!("Selected tmux pane {pane}, and brought its window to the front."),
            Err(error) => {
                format!("Selected tmux pane {pane}. Its window stays where it is: {error}.")
            }
        },
    )
}

#[cfg(not(target_os = "macos"))]
struct Window<Id> {
    id: Id,
    pid: u32,
    title: String,
}

/// One terminal process often owns many windows, so a title with the project's name breaks the tie.
#[cfg(not(target_os = "macos"))]
fn choose<Id>(
    windows: Vec<Window<Id>>,
    lineage: &[ProcessInfo],
    project: Option<&str>,
) -> Result<Id> {
    let owned = windows.into_iter().filter_map(|window| {
        Some((
            lineage
                .iter()
                .position(|process| process.pid == window.pid)?,
            window,
        ))
    });
    let best = owned.min_by_key(|(distance, window)| {
        (
            *distance,
            !project.is_some_and(|project| window.title.contains(project)),
        )
    });
    best.map(|(_, window)| window.id)
        .ok_or_else(|| anyhow::anyhow!("no window on this desktop belongs to it or to its parents"))
}
