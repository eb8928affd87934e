//! Keeps the system's file watches in line with the folders that are wanted and those that exist.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use plugins_api::Stamp;

use super::inbox::Inbox;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    /// Every write, for files that their writer keeps open.
    Appends,
    /// Only finished writes. Codex's home holds databases that are written to all the time.
    Saves,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct WantedFolder {
    pub path: PathBuf,
    pub mode: RecursiveMode,
}

/// A folder that exists and should be watched.
struct Target {
    inode: u64,
    mode: RecursiveMode,
}

pub struct Watches {
    interest: Interest,
    inbox: Arc<Inbox>,
    watcher: Option<RecommendedWatcher>,
    /// Each watched folder, with the inode that it had when its watch was set.
    watched: HashMap<PathBuf, u64>,
    /// Some folder gives no events, or not all.
    pub needs_polling: bool,
}

impl Watches {
    pub fn new(interest: Interest, inbox: Arc<Inbox>) -> Self {
        Self {
            interest,
            inbox,
            watcher: None,
            watched: HashMap::new(),
            needs_polling: false,
        }
    }

    /// A removed folder has lost its watch, and a new one in its place may get the same inode.
    pub fn forget(&mut self, removed: &Path) {
        self.watched.remove(removed);
    }

    /// Returns how many watches were added.
    pub fn update(&mut self, wanted: &[WantedFolder]) -> usize {
        let targets = targets(wanted);
        let paths = || wanted.iter().map(|folder| folder.path.clone());
        let missing = paths().filter(|path| !targets.contains_key(path.as_path()));
        self.inbox.set_folders(paths().collect(), missing.collect());
        if self.watcher.is_none() && !targets.is_empty() {
            self.watcher = self.start_watcher().ok();
        }
        let Some(watcher) = &mut self.watcher else {
            self.needs_polling = true;
            return 0;
        };
        let is_outdated = |path: &PathBuf, inode: &mut u64| {
            targets
                .get(path.as_path())
                .is_none_or(|target| target.inode != *inode)
        };
        for (path, _) in self.watched.extract_if(is_outdated) {
            watcher.unwatch(&path).ok();
        }
        let mut added = 0;
        for (path, target) in targets {
            if self.watched.contains_key(path) {
                continue;
            }
            let watch = watcher.watch(path, target.mode);
            if let Err(error) = &watch {
                self.inbox.note_error(error);
            }
            if watch.is_err() || !gives_events(path) {
                self.needs_polling = true;
            }
            self.watched.insert(path.into(), target.inode);
            added += 1;
        }
        added
    }

    fn start_watcher(&self) -> notify::Result<RecommendedWatcher> {
        let mut kinds = EventKindMask::CREATE
            | EventKindMask::REMOVE
            | EventKindMask::MODIFY_NAME
            | EventKindMask::ACCESS_CLOSE;
        // Only Linux reports that a file was closed.
        if self.interest == Interest::Appends || !cfg!(target_os = "linux") {
            kinds |= EventKindMask::MODIFY_DATA;
        }
        let inbox = self.inbox.clone();
        let config = Config::default().with_event_kinds(kinds);
        RecommendedWatcher::new(move |event| inbox.receive(event), config)
    }
}

/// Each wanted folder or, if it does not exist, its nearest ancestor that does.
fn targets(wanted: &[WantedFolder]) -> HashMap<&Path, Target> {
    let mut targets = HashMap::new();
    for folder in wanted {
        let nearest = folder
            .path
            .ancestors()
            .find_map(|path| Some((path, path.metadata().ok()?)));
        let Some((path, metadata)) = nearest else {
            continue;
        };
        let target = targets.entry(path).or_insert(Target {
            inode: Stamp::of(&metadata).inode,
            mode: RecursiveMode::NonRecursive,
        });
        if path == folder.path && folder.mode == RecursiveMode::Recursive {
            target.mode = RecursiveMode::Recursive;
        }
    }
    targets
}

/// Whether every write below `folder` gives an event, also one made by another machine or through an open handle.
#[cfg(target_os = "linux")]
pub fn gives_events(folder: &Path) -> bool {
    use rustix::fs::statfs;

    /// The file system types, from statfs(2), that others can write to unseen.
    const SHARED: [u32; 11] = [
        0x0000_6969, // NFS
        0x0000_517b, // SMB
        0xfe53_4d42, // SMB2
        0xff53_4d42, // CIFS
        0x6573_5546, // FUSE
        0x0102_1997, // 9P, as WSL's /mnt/c
        0x5346_4846, // WSL 1
        0x00c3_6400, // Ceph
        0x5346_414f, // AFS
        0x786f_4256, // VirtualBox
        0x0bd0_0bd0, // Lustre
    ];
    statfs(folder).is_ok_and(|system| !SHARED.contains(&(system.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn gives_events(_folder: &Path) -> bool {
    false
}
