//! Processes from `/proc`.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::future::pending;
use std::io::Read;
use std::mem;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use futures_util::future::select_all;
use jiff::Timestamp;
use plugins_api::ProcessInfo;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, getuid, pidfd_open};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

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

    /// The processes of all users.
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

    /// `None` if the process is gone.
    pub fn started_at(&mut self, pid: u32) -> Option<Timestamp> {
        self.start_of(&self.running(pid)?)
    }

    /// `None` if the process is gone or another user's.
    pub fn inspect(&mut self, pid: u32) -> Option<ProcessInfo> {
        let folder = self.root.join(pid.to_string());
        if folder.metadata().ok()?.uid() != getuid().as_raw() {
            return None;
        }
        let stat = self.running(pid)?;
        let command = fs::read(folder.join("cmdline")).ok()?;
        let words = command
            .split(|&byte| byte == 0)
            .filter(|word| !word.is_empty());
        let link = |name| fs::read_link(folder.join(name)).ok();
        Some(ProcessInfo {
            pid,
            parent: stat.parent,
            arguments: words
                .map(|word| String::from_utf8_lossy(word).into_owned())
                .collect(),
            executable: link("exe"),
            folder: link("cwd"),
            started_at: self.start_of(&stat)?,
            start_ticks: Some(stat.start_ticks),
            tty: link("fd/0").filter(|path| {
                path.starts_with("/dev/pts") || path.to_string_lossy().starts_with("/dev/tty")
            }),
        })
    }

    fn running(&self, pid: u32) -> Option<Stat> {
        let text = fs::read(self.root.join(format!("{pid}/stat"))).ok()?;
        Stat::parse(&String::from_utf8_lossy(&text)).filter(|stat| !stat.has_exited)
    }

    fn start_of(&mut self, stat: &Stat) -> Option<Timestamp> {
        let since_boot = stat.start_ticks as i64 * MILLISECONDS_PER_TICK;
        Timestamp::from_millisecond(self.boot_ms()? + since_boot).ok()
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

/// What we read of `/proc/PID/stat`.
struct Stat {
    has_exited: bool,
    parent: u32,
    start_ticks: u64,
}

impl Stat {
    fn parse(text: &str) -> Option<Self> {
        // The name is field 2, and may itself hold spaces and parentheses.
        let (_, after_name) = text.rsplit_once(')')?;
        // The numbers are those of proc_pid_stat(5).
        let field = |number: usize| after_name.split_whitespace().nth(number - 3);
        Some(Self {
            has_exited: matches!(field(3)?, "Z" | "X"),
            parent: field(4)?.parse().ok()?,
            start_ticks: field(22)?.parse().ok()?,
        })
    }
}

/// Each takes a descriptor, and the usual limit for all is 1,024. The tick notices the exits of the others.
const MOST_WATCHED: usize = 64;

/// Processes whose exit should wake a source.
#[derive(Default)]
pub struct Exits {
    /// A handle is `None` once the exit has been reported, or if it cannot be watched.
    handles: HashMap<u32, Option<AsyncFd<OwnedFd>>>,
    /// One had exited before it could be watched.
    missed: bool,
}

impl Exits {
    pub fn set(&mut self, pids: impl IntoIterator<Item = u32>) {
        let pids: BTreeSet<u32> = pids.into_iter().collect();
        self.handles.retain(|pid, _| pids.contains(pid));
        for pid in pids {
            if self.handles.len() < MOST_WATCHED && !self.handles.contains_key(&pid) {
                let handle = self.open(pid);
                self.handles.insert(pid, handle);
            }
        }
    }

    #[allow(unsafe_code)]
    fn open(&mut self, pid: u32) -> Option<AsyncFd<OwnedFd>> {
        let pid = Pid::from_raw(pid.try_into().ok()?)?;
        let handle = pidfd_open(pid, PidfdFlags::empty());
        if matches!(handle, Err(Errno::SRCH)) {
            self.missed = true;
        }
        let handle = handle.ok()?;
        // SAFETY: an `OwnedFd` is one open descriptor, the same for as long as the `AsyncFd` owns it.
        unsafe { AsyncFd::register_with_interest(handle, Interest::READABLE) }.ok()
    }

    /// Returns once for each exit. Cancel-safe.
    pub async fn any(&mut self) {
        if mem::take(&mut self.missed) {
            return;
        }
        let mut waits = Vec::new();
        for (&pid, handle) in &self.handles {
            if let Some(handle) = handle {
                waits.push(Box::pin(async move {
                    handle.readable().await.ok();
                    pid
                }));
            }
        }
        if waits.is_empty() {
            return pending().await;
        }
        let pid = select_all(waits).await.0;
        self.handles.insert(pid, None);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn many_processes_take_few_descriptors_and_one_that_leaves_makes_room() {
        let sleep = |_| {
            std::process::Command::new("sleep")
                .arg("60")
                .spawn()
                .unwrap()
        };
        let mut children: Vec<_> = (0..=MOST_WATCHED).map(sleep).collect();
        let mut pids: BTreeSet<u32> = children.iter().map(|child| child.id()).collect();
        let mut exits = Exits::default();
        let mut open_after = |pids: &BTreeSet<u32>| {
            exits.set(pids.iter().copied());
            exits.handles.values().flatten().count()
        };
        let at_first = open_after(&pids);
        pids.pop_first();
        let later = open_after(&pids);
        for child in &mut children {
            child.kill().unwrap();
            child.wait().unwrap();
        }
        assert_eq!([at_first, later], [MOST_WATCHED; 2]);
    }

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
