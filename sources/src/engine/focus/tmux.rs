//! Selects the tmux pane that a process runs in.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use kit::{files, program};
use plugins_api::{ProcessInfo, variable};

/// The pane, and the pid of a client that now shows it. `None` for a process outside tmux.
pub async fn select(lineage: &[ProcessInfo]) -> Result<Option<(String, Option<u32>)>> {
    let is_tmux = |process: &&ProcessInfo| {
        process
            .executable
            .as_ref()
            .and_then(|path| path.file_name()?.to_str())
            .is_some_and(|name| name.starts_with("tmux"))
    };
    let Some(server) = lineage.iter().find(is_tmux) else {
        return Ok(None);
    };
    for socket in sockets(server) {
        let socket = socket.to_string_lossy();
        let tmux = async |arguments: &[&str]| {
            program::run("tmux", &[&["-S", &socket], arguments].concat()).await
        };
        let Ok(panes) = tmux(&[
            "list-panes",
            "-a",
            "-F",
            "#{pane_pid} #{pane_id} #{session_id}",
        ])
        .await
        else {
            continue;
        };
        let is_ours = |[pid, ..]: &[&str; 3]| {
            lineage
                .iter()
                .any(|process| process.pid.to_string() == *pid)
        };
        let Some([_, pane, session]) = rows(&panes).find(is_ours) else {
            continue;
        };
        tmux(&["select-window", "-t", pane, ";", "select-pane", "-t", pane]).await?;
        let clients = tmux(&[
            "list-clients",
            "-F",
            "#{session_id} #{client_activity} #{client_pid} #{client_name}",
        ])
        .await?;
        let client = rows(&clients)
            .max_by_key(|[attached_to, activity, _, _]| (*attached_to == session, *activity));
        if let Some([_, _, _, name]) = client.filter(|[attached_to, ..]| *attached_to != session) {
            tmux(&["switch-client", "-c", name, "-t", session]).await?;
        }
        return Ok(Some((
            pane.into(),
            client.and_then(|[_, _, pid, _]| pid.parse().ok()),
        )));
    }
    bail!("it runs in tmux, but that server's socket was not found")
}

fn rows<const N: usize>(output: &str) -> impl Iterator<Item = [&str; N]> {
    output
        .lines()
        .filter_map(|line| line.splitn(N, ' ').collect::<Vec<_>>().try_into().ok())
}

/// The socket that the server was started with, or else all of this user's.
fn sockets(server: &ProcessInfo) -> Vec<PathBuf> {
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
