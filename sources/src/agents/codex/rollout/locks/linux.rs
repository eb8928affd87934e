//! Who holds a lock on Linux, from `/proc`.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use kit::process::Table;
use kit::system::inside_wsl;

use super::{FOLDER, Lock, file_of, is_codex};

/// With more processes than this, the kernel's table is the quicker way.
const FEW_PROCESSES: usize = 1000;
/// The kernel's fixed name for the pid namespace that contains all others.
const OUTERMOST_NAMESPACE: &str = "pid:[4026531836]";
/// From statfs(2).
const OVERLAY_FILE_SYSTEM: u32 = 0x794c_7630;

#[derive(Default)]
pub struct Inquiry {}

impl Inquiry {
    pub fn ask(
        &mut self,
        folder: &Path,
        threads: &BTreeSet<String>,
        table: &mut Table,
    ) -> HashMap<String, Lock> {
        let inode = |thread| Some(file_of(folder, thread).metadata().ok()?.ino());
        let mut wanted: HashMap<u64, &String> = threads
            .iter()
            .filter_map(|thread| Some((inode(thread)?, thread)))
            .collect();
        let answer = |flock: Flock, wanted: &mut HashMap<u64, &String>| {
            Some((wanted.remove(&flock.inode)?.clone(), Lock::Held(flock.pid)))
        };
        let mut answers = HashMap::new();
        // Reading the kernel's table blocks for some 10 ms, so Codex's own processes are asked first.
        let pids = Some(table.pids()).filter(|pids| pids.len() <= FEW_PROCESSES);
        for pid in pids.into_iter().flatten().rev() {
            if !wanted.is_empty() && is_codex(table, pid) {
                answers.extend(locks_of(pid).filter_map(|flock| answer(flock, &mut wanted)));
            }
        }
        if !wanted.is_empty()
            && let Ok(listed) = std::fs::read_to_string("/proc/locks")
        {
            let flocks = listed.lines().filter_map(Flock::parse);
            answers.extend(flocks.filter_map(|flock| answer(flock, &mut wanted)));
            let unheld = wanted.into_values().cloned();
            answers.extend(unheld.map(|thread| (thread, Lock::Abandoned)));
        }
        answers
    }
}

/// Whether a process that `/proc` does not show could hold a lock in `folder`: one on another machine, or outside
/// our container. A WSL distribution is a container too, but its files and a container's own layer are private.
pub fn may_miss_holders(folder: &Path) -> bool {
    if inside_wsl() {
        return false;
    }
    let is_contained = Path::new("/proc/self/ns/pid")
        .read_link()
        .is_ok_and(|namespace| namespace != Path::new(OUTERMOST_NAMESPACE));
    let is_own_layer =
        rustix::fs::statfs(folder).is_ok_and(|system| system.f_type as u32 == OVERLAY_FILE_SYSTEM);
    // The file systems that give no events are those that other machines write to.
    !kit::wake::gives_events(folder) || (is_contained && !is_own_layer)
}

/// The locks on a process's open writer lock files, from their descriptors' `lock:` lines.
fn locks_of(pid: u32) -> impl Iterator<Item = Flock> {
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
                .find_map(|line| Flock::parse(line.strip_prefix("lock:")?))
        })
}

/// An exclusive lock. The device is of no use: on btrfs and overlayfs it is another than `stat` gives.
struct Flock {
    pid: u32,
    inode: u64,
}

impl Flock {
    /// Reads `3: FLOCK  ADVISORY  WRITE 77 fe:00:10010872 0 EOF`. A waiter's line has `->` before the kind.
    fn parse(line: &str) -> Option<Self> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "FLOCK", _, "WRITE", pid, file, ..] => Some(Self {
                pid: pid.parse().ok()?,
                inode: file.rsplit(':').next()?.parse().ok()?,
            }),
            _ => None,
        }
    }
}
