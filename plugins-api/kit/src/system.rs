//! Our own process's surroundings.

use std::io::{ErrorKind, Write};

use jiff::tz::TimeZone;
use plugins_api::variable;
use sha2::{Digest, Sha256};

pub fn inside_wsl() -> bool {
    // A systemd service inside WSL has no WSL_DISTRO_NAME.
    cfg!(target_os = "linux")
        && (variable("WSL_DISTRO_NAME").is_some() || std::path::Path::new("/run/WSL").exists())
}

/// Twelve hex digits that are the same in every build and run.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes)[..6]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// A quick digest that is the same in every build and run, for telling ids apart.
pub fn fingerprint(bytes: impl AsRef<[u8]>) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes.as_ref())
}

/// `TimeZone::system` lists the whole zone database first, which takes as long as the rest of `status`.
pub fn local_zone() -> TimeZone {
    let file = variable("TZ")
        .is_none()
        .then(|| std::fs::read("/etc/localtime").ok())
        .flatten();
    file.and_then(|file| TimeZone::tzif("Local", &file).ok())
        .unwrap_or_else(TimeZone::system)
}

/// Runs `work` once on each core, but at most `most` times, and gives the first error. One of the threads is this one.
pub fn on_every_core<E: Send>(
    most: usize,
    work: impl Fn() -> Result<(), E> + Sync,
) -> Result<(), E> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..cores.min(most)).map(|_| scope.spawn(&work)).collect();
        let own = work();
        let others = others.into_iter().map(|thread| thread.join());
        others.fold(own, |first, other| {
            first.and(other.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
}

pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

/// Prints a line of a command's result. A reader that has gone away ends the program quietly.
pub fn print(line: impl std::fmt::Display) -> std::io::Result<()> {
    let line = crate::text::escape_for_output(&line.to_string()) + "\n";
    match std::io::stdout().write_all(line.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        result => result,
    }
}

/// Ready once nobody can read our output any more. On Windows only the next `print` finds that out.
pub async fn reader_gone() {
    #[cfg(unix)]
    if output_closed().await.is_ok() {
        return;
    }
    std::future::pending().await
}

/// Fails for an output that cannot be waited on, such as a file.
#[cfg(unix)]
async fn output_closed() -> std::io::Result<()> {
    use std::os::fd::AsFd;

    use tokio::io::Interest;
    use tokio::net::unix::pipe::Sender;

    // Nothing is written through this copy, so it may stay blocking, and need not be a pipe.
    let output = Sender::from_owned_fd_unchecked(std::io::stdout().as_fd().try_clone_to_owned()?)?;
    while !output.ready(Interest::WRITABLE).await?.is_write_closed() {
        // This makes the next wait last until the state changes.
        output
            .try_io(|| Err::<(), _>(ErrorKind::WouldBlock.into()))
            .ok();
    }
    Ok(())
}
