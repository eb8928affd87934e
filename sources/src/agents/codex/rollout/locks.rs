//! Which threads are open, from their writer locks. We never open a lock file: while another process holds one,
//! however briefly, Codex refuses to resume that thread.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use kit::process::Table;

pub const FOLDER: &str = "thread-writer-locks";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lock {
    Held(u32),
    /// Left behind by a writer that was killed.
    Abandoned,
    Absent,
    /// There is no lock folder, or this system cannot say whether the file is held.
    Unknowable,
}

pub struct Locks {
    folder: PathBuf,
    /// `None` without the folder.
    files: Option<BTreeSet<String>>,
    /// `None` where the system does not tell.
    holders: Option<HashMap<String, u32>>,
    /// When each holder that is a Codex began.
    starts: HashMap<u32, Timestamp>,
}

impl Locks {
    pub fn new(codex_home: &Path) -> Self {
        Self {
            folder: codex_home.join(FOLDER),
            files: None,
            holders: None,
            starts: HashMap::new(),
        }
    }

    fn list(&self) -> Option<BTreeSet<String>> {
        let thread = |entry: std::fs::DirEntry| {
            Some(
                entry
                    .file_name()
                    .to_str()?
                    .strip_suffix(".lock")?
                    .to_owned(),
            )
        };
        let entries = std::fs::read_dir(&self.folder).ok()?.flatten();
        Some(
            entries
                .filter_map(thread)
                .filter(|id| !id.starts_with('.'))
                .collect(),
        )
    }

    /// Asking the kernel blocks for milliseconds, so this asks only if a file or a holder has come or gone.
    pub fn refresh_if_changed(&mut self) {
        let is_gone = |pid: &u32| !Path::new(&format!("/proc/{pid}")).exists();
        if self.list() != self.files || self.holders().collect::<BTreeSet<_>>().iter().any(is_gone)
        {
            self.refresh();
        }
    }

    pub fn refresh(&mut self) {
        let mut table = Table::new(None);
        self.files = self.list();
        self.holders = self
            .files
            .as_ref()
            .and_then(|files| holders(&self.folder, files, &mut table));
        let start = |pid| {
            table.name(pid).filter(|name| name.starts_with("codex"))?;
            Some((pid, table.inspect(pid)?.started_at))
        };
        self.starts = self
            .holders()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter_map(start)
            .collect();
    }

    pub fn of(&self, thread: &str) -> Lock {
        match (&self.files, &self.holders) {
            (Some(files), _) if !files.contains(thread) => Lock::Absent,
            (Some(_), Some(holders)) => holders
                .get(thread)
                .map_or(Lock::Abandoned, |&pid| Lock::Held(pid)),
            _ => Lock::Unknowable,
        }
    }

    pub fn writer_start(&self, thread: &str) -> Option<Timestamp> {
        self.starts
            .get(self.holders.as_ref()?.get(thread)?)
            .copied()
    }

    pub fn is_open(&self, thread: &str) -> bool {
        self.files.is_some() && matches!(self.of(thread), Lock::Held(_) | Lock::Unknowable)
    }

    /// The threads that are open, or may be.
    pub fn open(&self) -> impl Iterator<Item = &String> {
        self.files
            .iter()
            .flatten()
            .filter(|thread| self.is_open(thread))
    }

    pub fn holders(&self) -> impl Iterator<Item = u32> {
        self.holders
            .iter()
            .flat_map(|holders| holders.values().copied())
    }
}

/// The threads that process `pid` has open, as far as this system can tell.
pub fn open_threads(codex_home: &Path, pid: Option<u32>) -> usize {
    let mut locks = Locks::new(codex_home);
    locks.refresh();
    let is_own = |thread: &&String| !matches!((locks.of(thread), pid), (Lock::Held(holder), Some(pid)) if holder != pid);
    locks.open().filter(is_own).count()
}

#[cfg(not(target_os = "linux"))]
fn holders(_: &Path, _: &BTreeSet<String>, _: &mut Table) -> Option<HashMap<String, u32>> {
    None
}

#[cfg(target_os = "linux")]
fn holders(
    folder: &Path,
    threads: &BTreeSet<String>,
    table: &mut Table,
) -> Option<HashMap<String, u32>> {
    use std::os::unix::fs::MetadataExt;

    /// With more processes than this, the kernel's table is the quicker way.
    const FEW_PROCESSES: usize = 1000;

    let inode =
        |thread: &String| Some(folder.join(format!("{thread}.lock")).metadata().ok()?.ino());
    let mut wanted: HashMap<u64, &String> = threads
        .iter()
        .filter_map(|thread| Some((inode(thread)?, thread)))
        .collect();
    let mut found = HashMap::new();
    // Reading the kernel's table blocks for some 10 ms, so Codex's own processes are asked first.
    let pids = (!wanted.is_empty())
        .then(|| table.pids())
        .filter(|pids| pids.len() <= FEW_PROCESSES);
    for pid in pids.into_iter().flatten().rev() {
        if !wanted.is_empty()
            && table
                .name(pid)
                .is_some_and(|name| name.starts_with("codex"))
        {
            found.extend(
                locks_of(pid)
                    .filter_map(|(pid, inode)| Some((wanted.remove(&inode)?.clone(), pid))),
            );
        }
    }
    if !wanted.is_empty() {
        let listed = std::fs::read_to_string("/proc/locks").ok()?;
        found.extend(
            listed
                .lines()
                .filter_map(exclusive_lock)
                .filter_map(|(pid, inode)| Some((wanted.remove(&inode)?.clone(), pid))),
        );
    }
    Some(found)
}

/// The locks on a process's open writer lock files, from their descriptors' `lock:` lines.
#[cfg(target_os = "linux")]
fn locks_of(pid: u32) -> impl Iterator<Item = (u32, u64)> {
    let is_writer_lock = |descriptor: &PathBuf| {
        descriptor
            .read_link()
            .is_ok_and(|path| path.parent().is_some_and(|folder| folder.ends_with(FOLDER)))
    };
    kit::files::list(Path::new(&format!("/proc/{pid}/fd")))
        .filter(is_writer_lock)
        .filter_map(move |descriptor| {
            let about = std::fs::read_to_string(
                Path::new(&format!("/proc/{pid}/fdinfo")).join(descriptor.file_name()?),
            )
            .ok()?;
            about
                .lines()
                .find_map(|line| exclusive_lock(line.strip_prefix("lock:")?))
        })
}

/// The pid and inode in `3: FLOCK  ADVISORY  WRITE 77 fe:00:10010872 0 EOF`. A waiter's line has `->` before the
/// kind. The device is of no use: on btrfs and overlayfs it is another than `stat` gives.
#[cfg(target_os = "linux")]
fn exclusive_lock(line: &str) -> Option<(u32, u64)> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "FLOCK", _, "WRITE", pid, file, ..] => {
            Some((pid.parse().ok()?, file.rsplit(':').next()?.parse().ok()?))
        }
        _ => None,
    }
}
