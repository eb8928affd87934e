//! The running instance's sockets, for their owner only, which carry lines of JSON. The control socket takes one
//! [`Request`] from each client.

use std::io;
use std::time::Duration;

use anyhow::{Context as _, Result};
pub use interprocess::local_socket::tokio::prelude::*;
pub use interprocess::local_socket::tokio::{Listener, Stream};
use interprocess::local_socket::{ListenerOptions, Name};
use jiff::Timestamp;
use plugins_api::config::Edit;
use plugins_api::{Action, Context, SessionKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

/// Room for a daemon message of the largest size, shown as an approval.
const LONGEST_LINE: u64 = 256 << 20;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Answered by the snapshot, and then by each later one for as long as the client stays.
    Watch,
    /// Answered in the same way by what a successor must know.
    WatchHandover,
    /// The rest are answered by one [`plugins_api::Outcome`].
    Yield,
    /// A stopped instance finds the request when it wakes, long after the client gave up, and must not act on it.
    Edit {
        edit: Edit,
        deadline: Timestamp,
    },
    Act(Action),
    StartSource(String),
    MarkSeen(SessionKey),
}

/// A socket's name, which is its file's on Unix.
#[derive(Clone, Copy, PartialEq)]
pub struct Socket(pub &'static str);

impl Socket {
    pub const CONTROL: Self = Self("control");
}

pub struct Connection {
    stream: BufReader<Stream>,
    line: Vec<u8>,
}

impl Connection {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream: BufReader::new(stream),
            line: Vec::new(),
        }
    }

    /// `None` if nothing listens there.
    pub async fn to(context: &Context, socket: Socket) -> Option<Self> {
        let stream = tokio::time::timeout(Duration::from_secs(1), connect(context, socket));
        Some(Self::new(stream.await.ok()??))
    }

    /// Whether the listener runs as this user. Ask before taking its word for anything that matters.
    pub fn is_to_own_user(&self) -> bool {
        platform::is_to_own_user(self.stream.get_ref())
    }

    /// Sends `request` to the running instance, if there is one.
    pub async fn open(context: &Context, request: &Request) -> Option<Self> {
        let mut connection = Self::to(context, Socket::CONTROL).await?;
        connection.send(request).await.ok()?;
        Some(connection)
    }

    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        Ok(self.stream.write_all(&line).await?)
    }

    /// Cancel-safe.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        (&mut self.stream)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut self.line)
            .await?;
        serde_json::from_slice(&std::mem::take(&mut self.line))
            .context("the running instance did not answer")
    }
}

async fn connect(context: &Context, socket: Socket) -> Option<Stream> {
    for name in platform::addresses(context, socket) {
        if let Ok(stream) = Stream::connect(name).await {
            return Some(stream);
        }
    }
    None
}

fn options(name: Name<'static>) -> ListenerOptions<'static> {
    // By the time that this listener is dropped, the name may be its successor's.
    ListenerOptions::new()
        .name(name)
        .reclaim_name(false)
        .try_overwrite(true)
}

/// Only the holder of the instance lock may call this: it replaces a socket left behind.
pub fn listen(context: &Context, socket: Socket) -> io::Result<Listener> {
    platform::listen(context, socket)
}

#[cfg(windows)]
mod platform {
    use interprocess::local_socket::GenericNamespaced;
    use interprocess::os::windows::local_socket::ListenerOptionsExt;
    use interprocess::os::windows::security_descriptor::SecurityDescriptor;

    use super::*;

    fn address(context: &Context, socket: Socket) -> io::Result<Name<'static>> {
        let home = crate::system::digest(
            context
                .codex_home
                .to_string_lossy()
                .to_lowercase()
                .as_bytes(),
        );
        let mut name = format!("{}-{home}", plugins_api::PROGRAM);
        if socket != Socket::CONTROL {
            name = format!("{name}-{}", socket.0);
        }
        name.to_ns_name::<GenericNamespaced>()
    }

    /// Any user can create a pipe whose name is still free.
    pub fn is_to_own_user(stream: &Stream) -> bool {
        let pid = stream.peer_creds().ok().and_then(|peer| peer.pid());
        pid.is_some_and(|pid| crate::process::Table::new(None).inspect(pid).is_some())
    }

    pub fn addresses(context: &Context, socket: Socket) -> Vec<Name<'static>> {
        address(context, socket).into_iter().collect()
    }

    pub fn listen(context: &Context, socket: Socket) -> io::Result<Listener> {
        // Full access for this user, and no inherited entries. The pipe's owner would not do: under
        // "Run as administrator" that is the Administrators group, which an ordinary shell does not act for.
        let rights = format!("D:P(A;;GA;;;{})", crate::process::own_sid()?);
        let user_only =
            SecurityDescriptor::deserialize(&widestring::U16CString::from_str_truncate(rights))?;
        options(address(context, socket)?)
            .security_descriptor(user_only)
            .create_tokio()
    }
}

#[cfg(unix)]
mod platform {
    use std::os::unix::fs::PermissionsExt;
    use std::path::{Path, PathBuf};

    use interprocess::local_socket::GenericFilePath;

    use super::*;
    use crate::files;

    /// The usual place, then the spare one. The first is of no use on a full or read-only disk, on a Windows drive
    /// inside WSL, or if it is longer than the 100 bytes or so that a socket's path may have.
    fn paths(context: &Context, socket: Socket) -> [PathBuf; 2] {
        let usual = context.state_folder().join(format!("{}.sock", socket.0));
        let spare = files::spare_path(&usual, "sock");
        [usual, spare]
    }

    pub fn addresses(context: &Context, socket: Socket) -> Vec<Name<'static>> {
        let private = paths(context, socket)
            .into_iter()
            .filter(|path| files::check_private_parent(path).is_ok());
        private
            .filter_map(|path| path.to_fs_name::<GenericFilePath>().ok())
            .collect()
    }

    pub fn listen(context: &Context, socket: Socket) -> io::Result<Listener> {
        let [usual, spare] = paths(context, socket);
        listen_at(&usual).or_else(|_| listen_at(&spare))
    }

    pub fn is_to_own_user(stream: &Stream) -> bool {
        let user = stream.peer_creds().ok().and_then(|peer| peer.euid());
        user == Some(rustix::process::geteuid().as_raw())
    }

    fn listen_at(path: &Path) -> io::Result<Listener> {
        files::create_private_folder(path.parent().unwrap_or(path))?;
        files::check_private_parent(path)?;
        let listener = options(path.to_owned().to_fs_name::<GenericFilePath>()?).create_tokio()?;
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o600))?;
        Ok(listener)
    }
}
