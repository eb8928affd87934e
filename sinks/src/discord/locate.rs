//! Finds a Discord that answers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kit::system::inside_wsl;
use kit::wake::{Interest, Waker};
use plugins_api::{Stamp, Timing, variable};
use tokio::time::{sleep, timeout};

use super::ipc::{Link, Transport};
use super::relay;

const READY_TIME: Duration = Duration::from_secs(70);
/// A socket that says nothing gets this long to itself before the next one is tried beside it.
const HEAD_START: Duration = Duration::from_secs(2);
const PROBE_TIME: Duration = Duration::from_secs(2);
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

enum Place {
    Socket(PathBuf),
    Relay(Vec<String>),
}

impl Place {
    fn name(&self) -> String {
        match self {
            Self::Socket(path) => path.display().to_string(),
            Self::Relay(command) => format!("the relay {}", command.join(" ")),
        }
    }

    async fn open(&self) -> Result<Link> {
        Ok(Link::new(match self {
            Self::Socket(path) => open_socket(path).await?,
            Self::Relay(command) => relay::start(command)?,
        }))
    }

    async fn greet(&self, application: &str) -> Result<Link> {
        let mut link = self.open().await?;
        link.handshake(application).await?;
        Ok(link)
    }
}

pub async fn open_socket(path: &Path) -> Result<Box<dyn Transport>> {
    cfg_select! {
        unix => { Ok(Box::new(tokio::net::UnixStream::connect(path).await?)) }
        _ => {
            const ACCESS_DENIED: i32 = 5;
            const PIPE_BUSY: i32 = 231;
            for _ in 0..20 {
                match tokio::net::windows::named_pipe::ClientOptions::new().open(path) {
                    Err(error) if error.raw_os_error() == Some(PIPE_BUSY) => sleep(Duration::from_millis(50)).await,
                    Err(error) if error.raw_os_error() == Some(ACCESS_DENIED) => anyhow::bail!("Discord runs as administrator, and we do not"),
                    pipe => return Ok(Box::new(pipe?)),
                }
            }
            anyhow::bail!("the pipe stays busy")
        }
    }
}

/// The sockets or pipes to try, in order.
pub fn usual_sockets() -> Vec<PathBuf> {
    let names =
        |folder: PathBuf| (0..10).map(move |number| folder.join(format!("discord-ipc-{number}")));
    cfg_select! {
        unix => {
            use std::os::unix::fs::MetadataExt;
            // Anyone can put a socket in /tmp, and the card is only for this user's Discord.
            let own = |path: &PathBuf| path.metadata().is_ok_and(|socket| socket.uid() == rustix::process::getuid().as_raw());
            folders().into_iter().filter(|folder| folder.is_dir()).flat_map(names).filter(own).collect()
        }
        _ => { names(r"\\.\pipe\".into()).collect() }
    }
}

/// Discord picks by its own environment, which need not be ours, so all are tried.
fn folders() -> Vec<PathBuf> {
    let runtime = variable("XDG_RUNTIME_DIR").map(PathBuf::from);
    let outside_snap = runtime
        .as_deref()
        .filter(|_| variable("SNAP").is_some())
        .and_then(Path::parent)
        .map(Path::to_owned);
    let temporary = ["TMPDIR", "TMP", "TEMP"].map(|name| variable(name).map(PathBuf::from));
    let mut bases = Vec::new();
    for base in [runtime, outside_snap]
        .into_iter()
        .chain(temporary)
        .flatten()
        .chain(["/tmp".into()])
    {
        if !bases.contains(&base) {
            bases.push(base);
        }
    }
    bases
        .iter()
        .flat_map(|base| SANDBOXES.map(|sandbox| base.join(sandbox).components().collect()))
        .collect()
}

pub struct Locator {
    socket: Option<PathBuf>,
    relay: Vec<String>,
    /// The sockets as they were at the last attempt.
    tried: Vec<Stamp>,
}

impl Locator {
    pub fn new(socket: Option<String>, relay: Vec<String>) -> Self {
        Self {
            socket: socket.map(PathBuf::from),
            relay,
            tried: Vec::new(),
        }
    }

    fn sockets(&self) -> Vec<PathBuf> {
        self.socket
            .clone()
            .map_or_else(usual_sockets, |socket| vec![socket])
    }

    /// Looking at a named pipe would use it up, so there are none on Windows.
    fn stamps(&self) -> Vec<Stamp> {
        self.sockets()
            .iter()
            .filter(|_| cfg!(unix))
            .filter_map(|path| path.metadata().ok())
            .map(|socket| Stamp::of(&socket))
            .collect()
    }

    fn places(&self) -> Vec<Place> {
        let found = || {
            (inside_wsl() && self.socket.is_none())
                .then(relay::find)
                .flatten()
        };
        let relay = Some(self.relay.clone())
            .filter(|relay| !relay.is_empty())
            .or_else(found);
        self.sockets()
            .into_iter()
            .map(Place::Socket)
            .chain(relay.map(Place::Relay))
            .collect()
    }

    /// The first success, or else the most telling failure.
    async fn first<T>(
        &self,
        head_start: Duration,
        attempt: impl AsyncFn(&Place) -> Result<T>,
    ) -> Result<T> {
        let places = self.places();
        let (mut waiting, mut running) = (places.iter(), FuturesUnordered::new());
        let mut failure = anyhow!("no Discord socket was found");
        let attempt = &attempt;
        loop {
            running.extend(
                waiting
                    .next()
                    .map(|place| async move { attempt(place).await.with_context(|| place.name()) }),
            );
            tokio::select! {
                result = running.next() => match result {
                    Some(Ok(found)) => return Ok(found),
                    Some(Err(error)) if self.socket.is_some() || !is_absent(&error) => failure = error,
                    Some(Err(_)) => {}
                    None => return Err(failure),
                },
                () = sleep(head_start), if waiting.len() > 0 => {}
            }
        }
    }

    pub async fn connect(&mut self, application: &str) -> Result<Link> {
        self.tried = self.stamps();
        self.first(HEAD_START, async |place| {
            timeout(READY_TIME, place.greet(application))
                .await
                .context("it did not answer")?
        })
        .await
    }

    /// Names a place where Discord answers.
    pub async fn probe(&self, application: &str) -> Result<String> {
        let answers = async |place: &Place| {
            if !matches!(
                timeout(PROBE_TIME, async { place.open().await?.ping().await }).await,
                Ok(Ok(()))
            ) {
                // Not every server answers a ping before the handshake.
                timeout(PROBE_TIME, place.greet(application))
                    .await
                    .context("it did not answer")??;
            }
            Ok(place.name())
        };
        self.first(Duration::from_millis(200), answers).await
    }

    pub fn advice(&self) -> &'static str {
        if self.socket.is_some() {
            "start Discord, or correct discord.socket"
        } else if inside_wsl() && self.relay.is_empty() && relay::find().is_none() {
            "install the Windows build, codex-discord-rich-presence.exe, in a folder on your Windows PATH: it relays to Discord on Windows"
        } else {
            "start the Discord desktop app (the browser has no socket), or set discord.socket"
        }
    }

    /// Returns when a socket has appeared since the last attempt, so that a Discord just started is not kept waiting.
    pub async fn new_socket(&self) {
        if cfg!(windows) {
            return std::future::pending().await;
        }
        let named = |path: &Path| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"discord-ipc-"))
        };
        let own = self.socket.clone();
        let mut waker = Waker::new(Timing::default(), Interest::Saves, move |path| {
            named(path) || own.as_deref() == Some(path)
        });
        // The first folder is where Discord nearly always is. The others are looked at on the tick.
        let folder = self
            .socket
            .as_deref()
            .and_then(Path::parent)
            .map(Path::to_owned)
            .or_else(|| folders().into_iter().next());
        waker.watch(folder.into_iter().collect(), Vec::new());
        while self.stamps().iter().all(|stamp| self.tried.contains(stamp)) {
            waker.wait().await;
        }
        // A socket is bound just before it listens.
        sleep(Duration::from_millis(20)).await;
    }
}

fn is_absent(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}
