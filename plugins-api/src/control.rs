//! The control socket, for its owner only: one request in, lines of JSON out.

use std::io;
use std::time::Duration;

use anyhow::{Context as _, Result};
pub use interprocess::local_socket::tokio::{Listener, Stream, prelude::*};
use interprocess::local_socket::{ListenerOptions, Name};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::sys::digest;
use crate::{Action, Context, PROGRAM};

/// Room for a daemon message of the largest size, shown as an approval.
const LONGEST_LINE: u64 = 256 << 20;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Answered by the snapshot, and then by each later one for as long as the client stays.
    Watch,
    /// The rest are answered by one [`crate::Outcome`].
    Yield,
    Set(String, serde_json::Value),
    Act(Action),
}

pub struct Connection {
    stream: BufReader<Stream>,
    line: Vec<u8>,
}

impl Connection {
    pub fn new(stream: Stream) -> Self {
        Self { stream: BufReader::new(stream), line: Vec::new() }
    }

    /// Sends `request` to the running instance, if there is one.
    pub async fn open(context: &Context, request: &Request) -> Option<Self> {
        let stream = tokio::time::timeout(Duration::from_secs(1), Stream::connect(address(context, false).ok()?));
        let mut connection = Self::new(stream.await.ok()?.ok()?);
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
        (&mut self.stream).take(LONGEST_LINE).read_until(b'\n', &mut self.line).await?;
        serde_json::from_slice(&std::mem::take(&mut self.line)).context("the running instance did not answer")
    }
}

/// Only the holder of the instance lock may call this: it replaces a socket left behind.
pub fn listen(context: &Context) -> io::Result<Listener> {
    // By the time that this listener is dropped, the name may be its successor's.
    let options = ListenerOptions::new().name(address(context, true)?).reclaim_name(false).try_overwrite(true);
    cfg_select! {
        windows => {
            use interprocess::os::windows::local_socket::ListenerOptionsExt;
            use interprocess::os::windows::security_descriptor::SecurityDescriptor;
            // Full access for the pipe's owner, and no inherited entries.
            let owner_only = SecurityDescriptor::deserialize(widestring::u16cstr!("D:P(A;;GA;;;OW)"))?;
            options.security_descriptor(owner_only).create_tokio()
        }
        _ => {
            let listener = options.create_tokio()?;
            std::fs::set_permissions(socket_path(context, false)?, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
            Ok(listener)
        }
    }
}

fn address(context: &Context, _create: bool) -> io::Result<Name<'static>> {
    cfg_select! {
        windows => {
            let home = digest(context.codex_home.to_string_lossy().to_lowercase().as_bytes());
            format!("{PROGRAM}-{home}").to_ns_name::<interprocess::local_socket::GenericNamespaced>()
        }
        _ => { socket_path(context, _create)?.to_fs_name::<interprocess::local_socket::GenericFilePath>() }
    }
}

#[cfg(unix)]
fn socket_path(context: &Context, create: bool) -> io::Result<std::path::PathBuf> {
    use std::os::unix::fs::MetadataExt;

    let user = rustix::process::getuid().as_raw();
    let mut path = context.state_folder().join("control.sock");
    // A socket's path has room for about 100 bytes, and a Windows drive inside WSL cannot hold one.
    if path.as_os_str().len() > 100 || path.starts_with("/mnt") && crate::sys::inside_wsl() {
        path = format!("/tmp/{PROGRAM}-{user}/{}.sock", digest(path.as_os_str().as_encoded_bytes())).into();
    }
    let folder = path.parent().unwrap_or(&path);
    if create {
        crate::sys::files::create_private_folder(folder)?;
    }
    let metadata = folder.symlink_metadata()?;
    if metadata.uid() != user || metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other(format!("{} is not private to this user", folder.display())));
    }
    Ok(path)
}
