//! Selects the tmux pane that a process runs in.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use kit::{files, program};
use plugins_api::{ProcessInfo, variable};

pub struct SelectedPane {
    pub id: String,
    /// A client that now shows the pane.
    pub client_pid: Option<u32>,
}

/// `None` for a process outside tmux.
pub async fn select(lineage: &[ProcessInfo]) -> Result<Option<SelectedPane>> {
    let Some(server) = lineage.iter().find(|process| is_tmux(process)) else {
        return Ok(None);
    };
    let is_in_lineage = |pid: &str| lineage.iter().any(|process| process.pid.to_string() == pid);
    for socket in sockets(server) {
        let format = "#{pane_pid} #{pane_id} #{session_id}";
        let Ok(panes) = tmux(&socket, &["list-panes", "-a", "-F", format]).await else {
            continue;
        };
        let Some([_, pane, session]) = rows(&panes).find(|[pid, _, _]| is_in_lineage(pid)) else {
            continue;
        };
        tmux(
            &socket,
            &["select-window", "-t", pane, ";", "select-pane", "-t", pane],
        )
        .await?;
        return Ok(Some(SelectedPane {
            id: pane.into(),
            client_pid: show_session(&socket, session).await?,
        }));
    }
    bail!("it runs in tmux, but that server's socket was not found")
}

pub fn is_tmux(process: &ProcessInfo) -> bool {
    let name = process
        .executable
        .as_ref()
        .and_then(|path| path.file_name()?.to_str());
    name.is_some_and(|name| name.starts_with("tmux"))
}

async fn tmux(socket: &Path, arguments: &[&str]) -> Result<String> {
    let socket = socket.to_string_lossy();
    program::run("tmux", &[&["-S", &socket], arguments].concat()).await
}

struct Client<'a> {
    session: &'a str,
    last_active: &'a str,
    pid: &'a str,
    name: &'a str,
}

/// Returns the pid of a client that shows the session. If none does, the last one used is switched to it.
async fn show_session(socket: &Path, session: &str) -> Result<Option<u32>> {
    let format = "#{session_id} #{client_activity} #{client_pid} #{client_name}";
    let listing = tmux(socket, &["list-clients", "-F", format]).await?;
    let clients = rows(&listing).map(|[session, last_active, pid, name]| Client {
        session,
        last_active,
        pid,
        name,
    });
    let Some(client) = clients.max_by_key(|client| (client.session == session, client.last_active))
    else {
        return Ok(None);
    };
    if client.session != session {
        tmux(socket, &["switch-client", "-c", client.name, "-t", session]).await?;
    }
    Ok(client.pid.parse().ok())
}

/// The lines that have `N` fields. The last field may hold spaces.
pub fn rows<const N: usize>(output: &str) -> impl Iterator<Item = [&str; N]> {
    output
        .lines()
        .filter_map(|line| line.splitn(N, ' ').collect::<Vec<_>>().try_into().ok())
}

/// The socket that the server was started with, or else all of this user's.
pub fn sockets(server: &ProcessInfo) -> Vec<PathBuf> {
    let option = |name: &str| {
        server
            .arguments
            .iter()
            .skip_while(|word| *word != name)
            .nth(1)
    };
    if let Some(path) = option("-S") {
        return vec![server.folder.as_deref().unwrap_or(Path::new("")).join(path)];
    }
    let is_tmux_folder = |path: &PathBuf| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"tmux-"))
    };
    let bases = variable("TMUX_TMPDIR").into_iter().chain(["/tmp".into()]);
    let usual = bases
        .flat_map(|base| files::list(Path::new(&base)))
        .filter(is_tmux_folder)
        .map(|folder| folder.join(option("-L").map_or("default", String::as_str)));
    let own = variable("TMUX").and_then(|value| value.split(',').next().map(PathBuf::from));
    usual.chain(own).collect()
}
