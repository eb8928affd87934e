//! Sleeping until something may have changed: a file event, a process exit, or the clock.
//!
//! Events are hints. Where they cannot be trusted (other systems than Linux, network and WSL mounts, a watch
//! that failed) the waker also returns at the poll interval, and everywhere it returns on the shared tick.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use notify::event::ModifyKind;
use notify::{EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use plugins_api::{Stamp, Timing};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::process::Exits;

pub const TICK: Duration = Duration::from_secs(10);
/// Every sixth tick.
pub const SLOW_TICK: Duration = Duration::from_secs(60);
/// A file made right after its folder gives no event, and a lock is taken just after its file is made. So each
/// event other than an append is reported a second time, this much later.
const ECHO: Duration = Duration::from_millis(100);
/// Each watcher is a thread, and each new watch means a second look. Both wait this long, so that the first card does not.
const FIRST_WATCH: Duration = Duration::from_millis(20);
/// Past this many paths it is cheaper to look at everything.
const MOST_PATHS: usize = 1024;

/// The next multiple of `period` on the wall clock, so that all periodic work shares one wake-up.
pub fn next_multiple(period: Duration) -> Instant {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Instant::now() + period - Duration::from_millis((now.as_millis() % period.as_millis()) as u64)
}

pub async fn tick() {
    sleep_until(next_multiple(TICK)).await;
}

/// Sleeps until a moment, or for ever without one.
pub async fn until(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment).await,
        None => std::future::pending().await,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    /// Every write, for files that their writer keeps open.
    Appends,
    /// Only finished writes. Codex's home holds databases that are written to all the time.
    Saves,
}

/// Why the waker returned.
#[derive(Debug, Default)]
pub struct Changes {
    pub paths: HashSet<PathBuf>,
    /// Something was created, removed, renamed or closed, not just appended to.
    pub structural: bool,
    /// Events may have been missed: look at everything.
    pub lost: bool,
    /// The tick or the poll interval came.
    pub due: bool,
    pub exited: bool,
}

#[derive(Default)]
struct Inbox {
    changes: Changes,
    echo: HashSet<PathBuf>,
    removed: HashSet<PathBuf>,
    /// Wanted folders that do not exist yet; their ancestors are watched instead.
    missing: Vec<PathBuf>,
    /// For a waker that wants every file in its folders: those folders.
    whole_folders: Option<HashSet<PathBuf>>,
}

#[derive(Default)]
struct Shared {
    inbox: Mutex<Inbox>,
    bell: Notify,
}

impl Shared {
    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn receive(&self, event: notify::Result<notify::Event>, wanted: &Filter) {
        let mut inbox = self.inbox();
        match event {
            Ok(event) if !event.need_rescan() => {
                let on_the_way =
                    |path: &PathBuf| inbox.missing.iter().any(|folder| folder.starts_with(path));
                let in_whole_folder = |path: &PathBuf| {
                    let is_whole = |folder: &Path| {
                        inbox
                            .whole_folders
                            .iter()
                            .any(|whole| whole.contains(folder))
                    };
                    path.ancestors().take(2).any(is_whole)
                };
                let paths: Vec<_> = event
                    .paths
                    .into_iter()
                    .filter(|path| wanted(path) || in_whole_folder(path) || on_the_way(path))
                    .collect();
                if paths.is_empty() {
                    return;
                }
                if matches!(event.kind, EventKind::Remove(_)) {
                    inbox.removed.extend(paths.iter().cloned());
                }
                if !matches!(
                    event.kind,
                    EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Any)
                ) {
                    inbox.changes.structural = true;
                    inbox.echo.extend(paths.iter().cloned());
                }
                inbox.changes.paths.extend(paths);
            }
            _ => inbox.changes.lost = true,
        }
        if inbox
            .changes
            .paths
            .len()
            .max(inbox.echo.len())
            .max(inbox.removed.len())
            > MOST_PATHS
        {
            *inbox = Inbox {
                missing: std::mem::take(&mut inbox.missing),
                whole_folders: inbox.whole_folders.take(),
                ..Inbox::default()
            };
            inbox.changes.lost = true;
        }
        self.bell.notify_one();
    }
}

type Filter = Arc<dyn Fn(&Path) -> bool + Send + Sync>;

pub struct Waker {
    timing: Timing,
    interest: Interest,
    filter: Filter,
    shared: Arc<Shared>,
    watcher: Option<RecommendedWatcher>,
    wanted: Vec<(PathBuf, RecursiveMode)>,
    /// Watched folders, by the inode that they had then.
    armed: HashMap<PathBuf, u64>,
    must_arm: bool,
    arm_from: Instant,
    polling: bool,
    also_poll: bool,
    tick: Duration,
    /// For `wait_for_save`: each file as it was at the last look.
    files: Vec<(PathBuf, Option<Stamp>)>,
    due: Option<Instant>,
    echo_due: Option<Instant>,
    exits: Exits,
}

impl Waker {
    /// Costs nothing until the first `wait`, so one-shot commands set up no watches.
    pub fn new(
        timing: Timing,
        interest: Interest,
        filter: impl Fn(&Path) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self {
            timing,
            interest,
            filter: Arc::new(filter),
            shared: Arc::default(),
            watcher: None,
            wanted: Vec::new(),
            armed: HashMap::new(),
            must_arm: true,
            arm_from: Instant::now() + FIRST_WATCH,
            polling: false,
            also_poll: false,
            tick: TICK,
            files: Vec::new(),
            due: None,
            echo_due: None,
            exits: Exits::default(),
        }
    }

    /// For [`Self::wait_for_save`]. Create it before reading the files, so that no save is missed.
    pub fn for_files(timing: Timing, files: Vec<PathBuf>) -> Self {
        // Editors replace a file, so its folder is watched; and that of its target, if it is a link.
        let targets: Vec<_> = files
            .iter()
            .filter_map(|file| {
                file.read_link()
                    .and_then(|_| dunce::canonicalize(file))
                    .ok()
            })
            .collect();
        let names = [files.clone(), targets].concat();
        let folders = names
            .iter()
            .filter_map(|file| file.parent())
            .map(Path::to_owned)
            .collect();
        let mut waker = Self::new(timing, Interest::Saves, move |path| {
            names.iter().any(|name| name == path)
        });
        waker.watch(folders, Vec::new());
        waker.files = files
            .into_iter()
            .map(|file| (file.clone(), Stamp::of_file(&file)))
            .collect();
        waker
    }

    /// Wakes for any file in the folders that are given to `watch`.
    pub fn for_folders(timing: Timing, interest: Interest) -> Self {
        let waker = Self::new(timing, interest, |_| false);
        waker.shared.inbox().whole_folders = Some(HashSet::new());
        waker
    }

    /// Returns when one of the files has been saved, replaced or removed. Cancel-safe.
    pub async fn wait_for_save(&mut self) {
        loop {
            let mut saved = !self.wait().await.paths.is_empty();
            for (file, seen) in &mut self.files {
                let now = Stamp::of_file(file);
                saved |= std::mem::replace(seen, now) != now;
            }
            if saved {
                return;
            }
        }
    }

    /// For files where a lost event costs little: while events work, only the slow tick looks too.
    pub fn seldom(self) -> Self {
        Self {
            tick: SLOW_TICK,
            ..self
        }
    }

    /// Polls too, for something that cannot be watched.
    pub fn also_poll(&mut self, poll: bool) {
        self.also_poll = poll;
    }

    /// Sets what is watched: `folders` alone, and `trees` with all below them. None of them need exist.
    pub fn watch(&mut self, folders: Vec<PathBuf>, trees: Vec<PathBuf>) {
        let flat = folders
            .into_iter()
            .map(|folder| (folder, RecursiveMode::NonRecursive));
        let mut wanted: Vec<_> = flat
            .chain(
                trees
                    .into_iter()
                    .map(|tree| (tree, RecursiveMode::Recursive)),
            )
            .collect();
        wanted.sort();
        wanted.dedup();
        self.must_arm |= wanted != self.wanted;
        self.wanted = wanted;
    }

    pub fn watch_exits(&mut self, pids: impl IntoIterator<Item = u32>) {
        self.exits.set(pids);
    }

    /// Whether events are not enough here. Known after the first `wait`.
    pub fn polling(&self) -> bool {
        self.polling
    }

    /// Cancel-safe.
    pub async fn wait(&mut self) -> Changes {
        if Instant::now() < self.arm_from {
            sleep_until(self.arm_from).await;
        }
        if std::mem::take(&mut self.must_arm) && self.arm() {
            // Something may have changed between the caller's last look and the new watch.
            return Changes {
                lost: true,
                ..Changes::default()
            };
        }
        let period = if self.polling || self.also_poll {
            self.timing.poll.min(TICK)
        } else {
            self.tick
        };
        let due = *self.due.get_or_insert_with(|| next_multiple(period));
        let exited = tokio::select! {
            () = self.shared.bell.notified() => false,
            () = sleep_until(self.echo_due.map_or(due, |echo| echo.min(due))) => false,
            () = self.exits.any() => true,
        };
        let now = Instant::now();
        let mut inbox = self.shared.inbox();
        let mut changes = Changes {
            exited,
            ..std::mem::take(&mut inbox.changes)
        };
        changes.due = self.due.take_if(|due| *due <= now).is_some();
        if self.echo_due.take_if(|echo| *echo <= now).is_some() {
            changes.structural = true;
            changes.paths.extend(inbox.echo.drain());
        } else if !inbox.echo.is_empty() {
            self.echo_due.get_or_insert(now + ECHO);
        }
        for folder in inbox.removed.drain() {
            self.armed.remove(&folder);
        }
        self.must_arm |= changes.structural || changes.lost || changes.due;
        changes
    }

    /// Brings the watches in line with what is wanted and what exists. Returns whether any was added.
    fn arm(&mut self) -> bool {
        if !self.timing.file_events {
            self.polling = true;
            return false;
        }
        let mut targets: HashMap<&Path, (u64, RecursiveMode)> = HashMap::new();
        let mut missing = Vec::new();
        for (folder, mode) in &self.wanted {
            let nearest = folder
                .ancestors()
                .find_map(|path| Some((path, path.metadata().ok()?)));
            let Some((path, metadata)) = nearest else {
                continue;
            };
            let target = targets
                .entry(path)
                .or_insert((Stamp::of(&metadata).inode, RecursiveMode::NonRecursive));
            if path != folder {
                missing.push(folder.clone());
            } else if *mode == RecursiveMode::Recursive {
                target.1 = *mode;
            }
        }
        let mut inbox = self.shared.inbox();
        inbox.missing = missing;
        if let Some(whole) = &mut inbox.whole_folders {
            *whole = self
                .wanted
                .iter()
                .map(|(folder, _)| folder.clone())
                .collect();
        }
        drop(inbox);
        if self.watcher.is_none() && !targets.is_empty() {
            let (shared, filter) = (self.shared.clone(), self.filter.clone());
            let mut kinds = EventKindMask::CREATE
                | EventKindMask::REMOVE
                | EventKindMask::MODIFY_NAME
                | EventKindMask::ACCESS_CLOSE;
            // Only Linux reports that a file was closed.
            kinds.set(
                EventKindMask::MODIFY_DATA,
                self.interest == Interest::Appends || !cfg!(target_os = "linux"),
            );
            let config = notify::Config::default().with_event_kinds(kinds);
            self.watcher =
                RecommendedWatcher::new(move |event| shared.receive(event, &filter), config).ok();
        }
        let Some(watcher) = &mut self.watcher else {
            self.polling = true;
            return false;
        };
        for (path, _) in self
            .armed
            .extract_if(|path, inode| targets.get(&**path).is_none_or(|now| now.0 != *inode))
        {
            watcher.unwatch(&path).ok();
        }
        let before = self.armed.len();
        for (path, (inode, mode)) in targets {
            if !self.armed.contains_key(path) {
                self.polling |= watcher.watch(path, mode).is_err() || !gives_events(path);
                self.armed.insert(path.into(), inode);
            }
        }
        self.armed.len() > before
    }
}

/// Whether every write below `folder` gives an event, also one made by another machine or through an open handle.
fn gives_events(_folder: &Path) -> bool {
    cfg_select! {
        target_os = "linux" => {
            // From statfs(2): NFS, SMB, SMB2, CIFS, FUSE, 9P (WSL's /mnt/c), WSL 1, Ceph, AFS, VirtualBox, Lustre.
            const SHARED: [u32; 11] = [
                0x6969, 0x517b, 0xfe53_4d42, 0xff53_4d42, 0x6573_5546, 0x0102_1997, 0x5346_4846, 0x00c3_6400,
                0x5346_414f, 0x786f_4256, 0x0bd0_0bd0,
            ];
            rustix::fs::statfs(_folder).is_ok_and(|system| !SHARED.contains(&(system.f_type as u32)))
        }
        _ => { false }
    }
}
