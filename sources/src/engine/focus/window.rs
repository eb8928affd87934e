//! Chooses, among a desktop's windows, the one that a process runs in.

use anyhow::{Context, Result};
use plugins_api::ProcessInfo;

pub struct Window<Id> {
    pub id: Id,
    pub pid: u32,
    pub title: String,
}

/// A window of the nearest process that has any. One terminal process often owns many windows, so a title with
/// the project's name breaks the tie.
pub fn choose<Id>(
    mut windows: Vec<Window<Id>>,
    lineage: &[ProcessInfo],
    project: Option<&str>,
) -> Result<Id> {
    let owner = lineage
        .iter()
        .find(|process| windows.iter().any(|window| window.pid == process.pid))
        .context("no window on this desktop belongs to it or to its parents")?;
    windows.retain(|window| window.pid == owner.pid);
    let names_project =
        |window: &Window<Id>| project.is_some_and(|name| window.title.contains(name));
    let best = windows.iter().position(names_project).unwrap_or(0);
    Ok(windows.remove(best).id)
}
