//! Which tmux window each agent's process is in. tmux is asked only when an agent in it has come or gone.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::Duration;

use kit::process::Table;
use kit::{program, text};
use plugins_api::ProcessInfo;

use super::tmux::{is_tmux, rows, sockets};

/// A server that is stuck must not hold the sessions back.
const PATIENCE: Duration = Duration::from_millis(500);

struct Pane {
    server: ProcessInfo,
    /// The pane's first process, which tmux knows it by.
    pid: u32,
}

impl Pane {
    fn of(lineage: &[ProcessInfo]) -> Option<Self> {
        let pair = lineage.windows(2).find(|pair| is_tmux(&pair[1]))?;
        Some(Self {
            server: pair[1].clone(),
            pid: pair[0].pid,
        })
    }
}

#[derive(Default)]
pub struct TmuxWindows {
    /// By an agent's pid. `None` outside tmux.
    panes: HashMap<u32, Option<Pane>>,
    /// By a pane's pid.
    names: HashMap<u32, String>,
    is_outdated: bool,
}

impl TmuxWindows {
    /// Looks at the parents of those processes that are new.
    pub fn track(&mut self, pids: impl IntoIterator<Item = u32>, table: &mut Table) {
        let mut before = std::mem::take(&mut self.panes);
        for pid in pids {
            self.panes.entry(pid).or_insert_with(|| {
                before.remove(&pid).unwrap_or_else(|| {
                    let pane = Pane::of(&table.lineage(pid));
                    self.is_outdated |= pane.is_some();
                    pane
                })
            });
        }
        // A window that closes may renumber the others.
        self.is_outdated |= before.values().any(Option::is_some);
    }

    /// Has tmux asked again, in case a window was moved or renamed.
    pub fn doubt(&mut self) {
        self.is_outdated = true;
    }

    pub async fn refresh(&mut self) {
        if !std::mem::take(&mut self.is_outdated) {
            return;
        }
        let panes = self.panes.values().flatten();
        let servers: BTreeMap<_, _> = panes.map(|pane| (pane.server.pid, &pane.server)).collect();
        self.names.clear();
        for server in servers.into_values() {
            for socket in sockets(server) {
                let names = window_names(&socket, server.pid).await;
                if !names.is_empty() {
                    self.names.extend(names);
                    break;
                }
            }
        }
    }

    /// `work:3`
    pub fn name(&self, pid: u32) -> Option<String> {
        let pane = self.panes.get(&pid)?.as_ref()?;
        self.names.get(&pane.pid).cloned()
    }
}

/// By a pane's pid. There are none if the socket is another server's.
async fn window_names(socket: &Path, server: u32) -> HashMap<u32, String> {
    let format = "#{pid} #{pane_pid} #{session_name}:#{window_index}";
    let mut tmux = program::quiet("tmux");
    // Without `-u`, a service that has no locale gets `_` for each letter outside ASCII.
    tmux.args(["-u", "-S"]).arg(socket);
    tmux.args(["list-panes", "-a", "-F", format]);
    let listing = program::output(&mut tmux, PATIENCE)
        .await
        .unwrap_or_default();
    rows(&String::from_utf8_lossy(&listing))
        .filter(|[own_server, _, _]| own_server.parse() == Ok(server))
        .filter_map(|[_, pane, name]| Some((pane.parse().ok()?, text::name(name))))
        .collect()
}
