//! Finds a Discord that answers.

use std::future::pending;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kit::system::inside_wsl;
use kit::wake::{Interest, Waker};
use plugins_api::{Stamp, Timing};
use tokio::time::{sleep, timeout};

use super::ipc::IpcClient;
use super::relay;
use super::sockets::{folders, open_socket, usual_sockets};

const READY_TIME: Duration = Duration::from_secs(70);
/// A socket that says nothing gets this long to itself before the next one is tried beside it.
const HEAD_START: Duration = Duration::from_secs(2);
const PROBE_TIME: Duration = Duration::from_secs(2);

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

    async fn open(&self) -> Result<IpcClient> {
        Ok(IpcClient::new(match self {
            Self::Socket(path) => open_socket(path).await?,
            Self::Relay(command) => relay::start(command)?,
        }))
    }

    async fn greet(&self, application: &str) -> Result<IpcClient> {
        let mut client = self.open().await?;
        client.handshake(application).await?;
        Ok(client)
    }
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
        if cfg!(windows) {
            return Vec::new();
        }
        self.sockets()
            .iter()
            .filter_map(|path| path.metadata().ok())
            .map(|socket| Stamp::of(&socket))
            .collect()
    }

    fn places(&self) -> Vec<Place> {
        let mut places: Vec<_> = self.sockets().into_iter().map(Place::Socket).collect();
        if !self.relay.is_empty() {
            places.push(Place::Relay(self.relay.clone()));
        } else if inside_wsl() && self.socket.is_none() {
            places.extend(relay::find().map(Place::Relay));
        }
        places
    }

    /// The first success, or else the most telling failure.
    async fn first<T>(
        &self,
        head_start: Duration,
        attempt: impl AsyncFn(&Place) -> Result<T>,
    ) -> Result<T> {
        let places = self.places();
        let mut waiting = places.iter();
        let mut running = FuturesUnordered::new();
        let mut failure = anyhow!("no Discord socket was found");
        let attempt = &attempt;
        loop {
            if let Some(place) = waiting.next() {
                running.push(async move { attempt(place).await.with_context(|| place.name()) });
            }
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

    pub async fn connect(&mut self, application: &str) -> Result<IpcClient> {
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
            let ping = async { place.open().await?.ping().await };
            if !matches!(timeout(PROBE_TIME, ping).await, Ok(Ok(()))) {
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
            return pending().await;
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
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::NotFound)
}
