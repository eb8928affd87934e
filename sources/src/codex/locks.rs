//! Which threads are open, from their writer locks. We never open a lock file: while another process holds one,
//! however briefly, Codex refuses to resume that thread.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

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
}

impl Locks {
    pub fn new(codex_home: &Path) -> Self {
        Self { folder: codex_home.join(FOLDER), files: None, holders: None }
    }

    /// Asking the kernel blocks for milliseconds, so it is asked only if `suspect` or if something has changed.
    pub fn refresh(&mut self, suspect: bool) {
        let thread = |entry: std::fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".lock")?.to_owned());
        let threads = |entries: std::fs::ReadDir| {
            entries.flatten().filter_map(thread).filter(|id| !id.starts_with('.')).collect()
        };
        let files = std::fs::read_dir(&self.folder).ok().map(threads);
        let holder_gone =
            || self.holders().collect::<BTreeSet<_>>().iter().any(|pid| !Path::new(&format!("/proc/{pid}")).exists());
        if suspect || files != self.files || holder_gone() {
            self.holders = files.as_ref().and_then(|files| holders(&self.folder, files));
            self.files = files;
        }
    }

    pub fn of(&self, thread: &str) -> Lock {
        match (&self.files, &self.holders) {
            (Some(files), _) if !files.contains(thread) => Lock::Absent,
            (Some(_), Some(holders)) => holders.get(thread).map_or(Lock::Abandoned, |&pid| Lock::Held(pid)),
            _ => Lock::Unknowable,
        }
    }

    /// The threads that are open, or may be.
    pub fn open(&self) -> impl Iterator<Item = &String> {
        self.files.iter().flatten().filter(|thread| self.of(thread) != Lock::Abandoned)
    }

    pub fn holders(&self) -> impl Iterator<Item = u32> {
        self.holders.iter().flat_map(|holders| holders.values().copied())
    }
}

/// The threads that process `pid` has open, as far as this system can tell.
pub fn open_threads(codex_home: &Path, pid: Option<u32>) -> usize {
    let mut locks = Locks::new(codex_home);
    locks.refresh(true);
    let is_own =
        |thread: &&String| !matches!((locks.of(thread), pid), (Lock::Held(holder), Some(pid)) if holder != pid);
    locks.open().filter(is_own).count()
}

#[cfg(not(target_os = "linux"))]
fn holders(_folder: &Path, _threads: &BTreeSet<String>) -> Option<HashMap<String, u32>> {
    None
}

#[cfg(target_os = "linux")]
fn holders(folder: &Path, threads: &BTreeSet<String>) -> Option<HashMap<String, u32>> {
    use std::os::unix::fs::MetadataExt;

    use plugins_api::sys::files::list;
    use rustix::fs::{major, minor};

    if threads.is_empty() {
        return Some(HashMap::new());
    }
    let table = std::fs::read_to_string("/proc/locks").ok()?;
    // `3: FLOCK  ADVISORY  WRITE 77 fe:00:10010872 0 EOF`; a waiter's line has `->` in place of the kind.
    let held = table.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "FLOCK", _, "WRITE", pid, file, ..] => {
            let (device, inode) = file.rsplit_once(':')?;
            Some((inode.parse::<u64>().ok()?, device, pid.parse::<u32>().ok()?))
        }
        _ => None,
    });
    let held: Vec<_> = held.collect();
    let holder = |thread: &String| {
        let name = format!("{thread}.lock");
        let file = folder.join(&name).metadata().ok()?;
        let own_device = format!("{:02x}:{:02x}", major(file.dev()), minor(file.dev()));
        // On btrfs and overlayfs the table names another device than `stat` does.
        let has_open = |pid| {
            list(Path::new(&format!("/proc/{pid}/fd"))).any(|fd| fd.read_link().is_ok_and(|path| path.ends_with(&name)))
        };
        let found =
            held.iter().find(|(inode, device, pid)| *inode == file.ino() && (*device == own_device || has_open(pid)));
        Some((thread.clone(), found?.2))
    };
    Some(threads.iter().filter_map(holder).collect())
}
