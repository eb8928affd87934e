//! Collects file events on the watcher's thread, until the waker takes them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use notify::event::ModifyKind;
use notify::{ErrorKind, Event, EventKind};
use tokio::sync::Notify;

/// Past this many paths it is cheaper to look at everything.
const MOST_PATHS: usize = 1024;

/// Why the waker returned.
#[derive(Debug, Default)]
pub struct Changes {
    /// Polling names the folder, and not the file, when a file has come or gone.
    pub paths: HashSet<PathBuf>,
    /// Something was created, removed, renamed or closed, not just appended to.
    pub structural: bool,
    /// Events may have been missed: look at everything.
    pub lost: bool,
    /// The tick came.
    pub due: bool,
    /// The poll interval came, for a caller of `also_poll`.
    pub polled: bool,
    pub exited: bool,
}

#[derive(Default)]
pub struct Events {
    pub changes: Changes,
    /// The paths that are to be reported a second time.
    pub to_repeat: HashSet<PathBuf>,
    pub removed: HashSet<PathBuf>,
}

impl Events {
    fn add(&mut self, kind: EventKind, paths: Vec<PathBuf>) {
        if matches!(kind, EventKind::Remove(_)) {
            self.removed.extend(paths.iter().cloned());
        }
        let is_append = matches!(
            kind,
            EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Any)
        );
        if !is_append {
            self.changes.structural = true;
            self.to_repeat.extend(paths.iter().cloned());
        }
        self.changes.paths.extend(paths);
        let sets = [&self.changes.paths, &self.to_repeat, &self.removed];
        if sets.iter().any(|set| set.len() > MOST_PATHS) {
            *self = Self::default();
            self.changes.lost = true;
        }
    }
}

/// The folders whose events count even if the filter refuses them.
#[derive(Default)]
struct Folders {
    wanted: HashSet<PathBuf>,
    /// Whether every file in a wanted folder counts.
    accepts_every_file: bool,
    /// Wanted folders that do not exist yet. Their ancestors are watched instead.
    missing: Vec<PathBuf>,
}

impl Folders {
    fn accept(&self, path: &Path) -> bool {
        let is_wanted = |folder: &Path| self.wanted.contains(folder);
        let is_in_wanted = is_wanted(path) || path.parent().is_some_and(is_wanted);
        let leads_to_missing = self.missing.iter().any(|folder| folder.starts_with(path));
        (self.accepts_every_file && is_in_wanted) || leads_to_missing
    }
}

type Filter = Box<dyn Fn(&Path) -> bool + Send + Sync>;

pub struct Inbox {
    filter: Filter,
    folders: Mutex<Folders>,
    events: Mutex<Events>,
    arrived: Notify,
    is_out_of_watches: AtomicBool,
}

impl Inbox {
    pub fn new(filter: Filter) -> Self {
        Self {
            filter,
            folders: Mutex::default(),
            events: Mutex::default(),
            arrived: Notify::new(),
            is_out_of_watches: AtomicBool::new(false),
        }
    }

    pub fn accept_whole_folders(&self) {
        lock(&self.folders).accepts_every_file = true;
    }

    pub fn set_folders(&self, wanted: HashSet<PathBuf>, missing: Vec<PathBuf>) {
        let mut folders = lock(&self.folders);
        folders.wanted = wanted;
        folders.missing = missing;
    }

    pub fn receive(&self, event: notify::Result<Event>) {
        if let Err(error) = &event {
            self.note_error(error);
        }
        match event {
            Ok(mut event) if !event.need_rescan() => {
                event
                    .paths
                    .retain(|path| (self.filter)(path) || lock(&self.folders).accept(path));
                if event.paths.is_empty() {
                    return;
                }
                self.events().add(event.kind, event.paths);
            }
            _ => self.events().changes.lost = true,
        }
        self.arrived.notify_one();
    }

    /// For the poller, which looks only at paths that are wanted.
    pub fn deliver(&self, changes: Vec<(EventKind, PathBuf)>) {
        let mut events = self.events();
        for (kind, path) in changes {
            events.add(kind, vec![path]);
        }
        self.arrived.notify_one();
    }

    /// Watches can also run out long after they were set, since each new folder in a tree needs another.
    pub fn note_error(&self, error: &notify::Error) {
        if matches!(error.kind, ErrorKind::MaxFilesWatch) {
            self.is_out_of_watches.store(true, Ordering::Relaxed);
        }
    }

    pub fn is_out_of_watches(&self) -> bool {
        self.is_out_of_watches.load(Ordering::Relaxed)
    }

    /// Returns when there is something new in [`Self::events`]. Cancel-safe.
    pub async fn arrival(&self) {
        self.arrived.notified().await;
    }

    pub fn events(&self) -> MutexGuard<'_, Events> {
        lock(&self.events)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
