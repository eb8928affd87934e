//! Where Discord's sockets or pipes usually are on this system, and how one is opened.

use std::path::{Path, PathBuf};

use anyhow::Result;
use plugins_api::variable;

use super::ipc::Transport;

/// The subfolders that Flatpak and Snap builds use, after the folder itself.
const SANDBOXES: [&str; 8] = [
    "",
    "app/com.discordapp.Discord",
    "app/com.discordapp.DiscordCanary",
    "app/dev.vencord.Vesktop",
    ".flatpak/com.discordapp.Discord/xdg-run",
    ".flatpak/dev.vencord.Vesktop/xdg-run",
    "snap.discord",
    "snap.discord-canary",
];

#[cfg(unix)]
pub async fn open_socket(path: &Path) -> Result<Box<dyn Transport>> {
    use tokio::net::UnixStream;

    Ok(Box::new(UnixStream::connect(path).await?))
}

#[cfg(windows)]
pub async fn open_socket(path: &Path) -> Result<Box<dyn Transport>> {
    use std::time::Duration;

    use anyhow::bail;
    use tokio::net::windows::named_pipe::ClientOptions;
    use tokio::time::sleep;

    const ACCESS_DENIED: i32 = 5;
    const PIPE_BUSY: i32 = 231;
    for _ in 0..20 {
        match ClientOptions::new().open(path) {
            Ok(pipe) => return Ok(Box::new(pipe)),
            Err(error) => match error.raw_os_error() {
                Some(PIPE_BUSY) => sleep(Duration::from_millis(50)).await,
                Some(ACCESS_DENIED) => bail!("Discord runs as administrator, and we do not"),
                _ => return Err(error.into()),
            },
        }
    }
    bail!("the pipe stays busy")
}

/// The sockets to try, in order.
#[cfg(unix)]
pub fn usual_sockets() -> Vec<PathBuf> {
    use std::os::unix::fs::MetadataExt;

    use rustix::process::getuid;

    // Anyone can put a socket in /tmp, and the card is only for this user's Discord.
    let is_own = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|socket| socket.uid() == getuid().as_raw())
    };
    folders()
        .into_iter()
        .filter(|folder| folder.is_dir())
        .flat_map(sockets_in)
        .filter(is_own)
        .collect()
}

/// The pipes to try, in order.
#[cfg(windows)]
pub fn usual_sockets() -> Vec<PathBuf> {
    sockets_in(r"\\.\pipe".into()).collect()
}

fn sockets_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    (0..10).map(move |number| folder.join(format!("discord-ipc-{number}")))
}

/// Discord picks by its own environment, which need not be ours, so all are tried.
pub fn folders() -> Vec<PathBuf> {
    let path_in = |name| variable(name).map(PathBuf::from);
    let runtime = path_in("XDG_RUNTIME_DIR");
    let outside_snap = match &runtime {
        Some(runtime) if variable("SNAP").is_some() => runtime.parent().map(Path::to_owned),
        _ => None,
    };
    let candidates = [
        runtime,
        outside_snap,
        path_in("TMPDIR"),
        path_in("TMP"),
        path_in("TEMP"),
        Some("/tmp".into()),
    ];
    let mut bases = Vec::new();
    for base in candidates.into_iter().flatten() {
        if !bases.contains(&base) {
            bases.push(base);
        }
    }
    bases
        .iter()
        .flat_map(|base| SANDBOXES.map(|sandbox| base.join(sandbox).components().collect()))
        .collect()
}
