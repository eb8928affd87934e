//! Processes from `/proc`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use futures_util::future::select_all;
use jiff::Timestamp;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, getuid, pidfd_open};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::ProcessInfo;

/// USER_HZ, the unit of start times, is 100 on every architecture that Rust supports.
const MILLISECONDS_PER_TICK: i64 = 10;

pub struct Table {
    root: PathBuf,
    boot_ms: i64,
}

impl Table {
    /// `root` stands in for `/proc`.
    pub fn new(root: Option<PathBuf>) -> Self {
        Self {
            root: root.unwrap_or_else(|| "/proc".into()),
            boot_ms: 0,
        }
    }

    /// Everyone's.
    pub fn pids(&mut self) -> Vec<u32> {
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect()
    }

    /// The id that was last given to a process or a thread. Ids count up until they wrap.
    pub fn last_pid(&self) -> Option<u32> {
        fs::read_to_string(self.root.join("sys/kernel/ns_last_pid"))
            .ok()?
            .trim()
            .parse()
            .ok()
    }

    /// The kernel's short name for a process: the cheapest thing to ask.
    pub fn name(&mut self, pid: u32) -> Option<String> {
        let mut name = [0; 64];
        let length = File::open(self.root.join(format!("{pid}/comm")))
            .ok()?
            .read(&mut name)
            .ok()?;
        Some(String::from_utf8_lossy(name[..length].trim_ascii_end()).into_owned())
    }

    /// `None` if the process is gone or another user's.
    pub fn inspect(&mut self, pid: u32) -> Option<ProcessInfo> {
        let folder = self.root.join(pid.to_string());
        if folder.metadata().ok()?.uid() != getuid().as_raw() {
            return None;
        }
        let stat = fs::read(folder.join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // Fields 3 and on, after the name, which may itself hold spaces and parentheses.
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        if matches!(*fields.first()?, "Z" | "X") {
            return None;
        }
        let ticks: u64 = fields.get(19)?.parse().ok()?;
        let command = fs::read(folder.join("cmdline")).ok()?;
        let words = command
            .split(|&byte| byte == 0)
            .filter(|word| !word.is_empty());
        let link = |name| fs::read_link(folder.join(name)).ok();
        Some(ProcessInfo {
            pid,
            parent: fields.get(1)?.parse().ok()?,
            arguments: words
                .map(|word| String::from_utf8_lossy(word).into_owned())
                .collect(),
            executable: link("exe"),
            folder: link("cwd"),
            started_at: Timestamp::from_millisecond(
                self.boot_ms()? + ticks as i64 * MILLISECONDS_PER_TICK,
            )
            .ok()?,
            start_ticks: Some(ticks),
            tty: link("fd/0").filter(|path| {
                path.starts_with("/dev/pts") || path.to_string_lossy().starts_with("/dev/tty")
            }),
        })
    }

    /// From the uptime, since the kernel's own boot time is rounded to a second. It moves only if the clock is set.
    fn boot_ms(&mut self) -> Option<i64> {
        let path = self.root.join("uptime");
        let uptime: f64 = fs::read_to_string(&path)
            .ok()?
            .split(' ')
            .next()?
            .parse()
            .ok()?;
        // A copy of `/proc` gives the uptime as of when it was made.
        let as_of = if self.root == Path::new("/proc") {
            SystemTime::now()
        } else {
            path.metadata().ok()?.modified().ok()?
        };
        let boot_ms = Timestamp::try_from(as_of).ok()?.as_millisecond() - (uptime * 1000.0) as i64;
        if boot_ms.abs_diff(self.boot_ms) > 1000 {
            self.boot_ms = boot_ms;
        }
        Some(self.boot_ms)
    }
}

/// Processes whose exit should wake a source.
#[derive(Default)]
pub struct Exits {
    handles: HashMap<u32, Option<AsyncFd<OwnedFd>>>,
    /// One had exited before it could be watched.
    missed: bool,
}

impl Exits {
    #[allow(unsafe_code)]
    pub fn set(&mut self, pids: impl IntoIterator<Item = u32>) {
        let mut open = |pid: u32| {
            let handle = pidfd_open(Pid::from_raw(pid.try_into().ok()?)?, PidfdFlags::empty());
            let handle = handle
                .inspect_err(|error| self.missed |= *error == Errno::SRCH)
                .ok()?;
            // SAFETY: an `OwnedFd` is one open descriptor, the same for as long as the `AsyncFd` owns it.
            unsafe { AsyncFd::register_with_interest(handle, Interest::READABLE) }.ok()
        };
        let mut old = std::mem::take(&mut self.handles);
        for pid in pids {
            self.handles
                .entry(pid)
                .or_insert_with(|| old.remove(&pid).unwrap_or_else(|| open(pid)));
        }
    }

    /// Returns once for each exit. Cancel-safe.
    pub async fn any(&mut self) {
        if std::mem::take(&mut self.missed) {
            return;
        }
        let waits = self
            .handles
            .iter()
            .filter_map(|(&pid, handle)| Some((pid, handle.as_ref()?)));
        let waits: Vec<_> = waits
            .map(|(pid, handle)| Box::pin(async move { (pid, handle.readable().await.is_ok()) }))
            .collect();
        if waits.is_empty() {
            return std::future::pending().await;
        }
        let (pid, _) = select_all(waits).await.0;
        self.handles.insert(pid, None);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_process_that_exits_before_it_is_watched_wakes_once() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        let mut exits = Exits::default();
        for wakes in [true, false] {
            exits.set([child.id()]);
            assert_eq!(exits.any().now_or_never().is_some(), wakes);
        }
    }
}
