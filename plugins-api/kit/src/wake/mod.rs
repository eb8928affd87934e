//! Sleeping until something may have changed: a file event, a process exit, or the clock.
//!
//! Events are hints. Where they cannot be trusted (other systems than Linux, network and WSL mounts, a watch
//! that failed) the folders and the followed files are polled too. Everywhere the waker returns on the shared tick.

mod clock;
mod inbox;
mod poller;
mod watches;

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use clock::{SLOW_TICK, TICK, next_multiple, tick, until};
pub use inbox::Changes;
use inbox::Inbox;
use notify::RecursiveMode;
use plugins_api::{Check, Stamp, Timing};
use poller::{Pace, Paces, Poller};
use tokio::time::{Instant, sleep_until};
pub use watches::{Interest, gives_events};
use watches::{WantedFolder, Watches};

use crate::process::Exits;

/// A file made right after its folder gives no event, and a lock is taken just after its file is made. So each
/// event other than an append is reported a second time, this much later.
const REPEAT_AFTER: Duration = Duration::from_millis(100);
/// Each watcher is a thread, and each new watch means a second look. Both wait this long, so that the first card does not.
const FIRST_WATCH: Duration = Duration::from_millis(20);
/// So many followed files are polled quickly even while they are silent.
const QUICK_FILES: usize = 6;

pub struct Waker {
    timing: Timing,
    inbox: Arc<Inbox>,
    watches: Watches,
    wanted: Vec<WantedFolder>,
    /// What is wanted, or what exists, may have changed since the watches were set.
    watches_are_stale: bool,
    first_watch_at: Instant,
    poller: Poller,
    /// The most urgent first.
    followed: Vec<PathBuf>,
    /// Folders inside the watched trees.
    busy_folders: Vec<PathBuf>,
    also_poll: bool,
    tick: Duration,
    /// The files of `wait_for_save`.
    files: Vec<SeenFile>,
    tick_due: Option<Instant>,
    poll_due: Option<Instant>,
    repeat_due: Option<Instant>,
    exits: Exits,
}

struct SeenFile {
    path: PathBuf,
    /// The file as it was at the last look.
    stamp: Option<Stamp>,
}

impl Waker {
    /// Costs nothing until the first `wait`, so one-shot commands set up no watches.
    pub fn new(
        timing: Timing,
        interest: Interest,
        filter: impl Fn(&Path) -> bool + Send + Sync + 'static,
    ) -> Self {
        let inbox = Arc::new(Inbox::new(Box::new(filter)));
        let poll = timing.poll.min(TICK);
        Self {
            timing,
            watches: Watches::new(interest, inbox.clone()),
            poller: Poller::new(inbox.clone(), poll),
            inbox,
            wanted: Vec::new(),
            watches_are_stale: true,
            first_watch_at: Instant::now() + FIRST_WATCH,
            followed: Vec::new(),
            busy_folders: Vec::new(),
            also_poll: false,
            tick: TICK,
            files: Vec::new(),
            tick_due: None,
            poll_due: None,
            repeat_due: None,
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
            .map(|path| SeenFile {
                stamp: Stamp::of_file(&path),
                path,
            })
            .collect();
        waker
    }

    /// Wakes for any file in the folders that are given to `watch`.
    pub fn for_folders(timing: Timing, interest: Interest) -> Self {
        let waker = Self::new(timing, interest, |_| false);
        waker.inbox.accept_whole_folders();
        waker
    }

    /// Returns when one of the files has been saved, replaced or removed. Cancel-safe.
    pub async fn wait_for_save(&mut self) {
        loop {
            let mut saved = !self.wait().await.paths.is_empty();
            for file in &mut self.files {
                let stamp = Stamp::of_file(&file.path);
                if stamp != file.stamp {
                    file.stamp = stamp;
                    saved = true;
                }
            }
            if saved {
                return;
            }
        }
    }

    /// For files where a lost event costs little: besides events and polling, only the slow tick looks.
    pub fn seldom(self) -> Self {
        Self {
            tick: SLOW_TICK,
            ..self
        }
    }

    /// Returns at each poll interval too, for something that neither a watch nor a stamp can show.
    pub fn also_poll(&mut self, poll: bool) {
        self.also_poll = poll;
    }

    /// Sets what is watched: `folders` alone, and `trees` with all below them. None of them need exist.
    pub fn watch(&mut self, folders: Vec<PathBuf>, trees: Vec<PathBuf>) {
        let mut wanted = Vec::new();
        for path in folders {
            wanted.push(WantedFolder {
                path,
                mode: RecursiveMode::NonRecursive,
            });
        }
        for path in trees {
            wanted.push(WantedFolder {
                path,
                mode: RecursiveMode::Recursive,
            });
        }
        wanted.sort();
        wanted.dedup();
        if wanted != self.wanted {
            self.wanted = wanted;
            self.watches_are_stale = true;
        }
    }

    /// Sets the files that are written to in place, which polling their folders would miss. The first few are
    /// polled several times a second, and so is any other for a while after it has changed.
    pub fn follow(&mut self, most_urgent_first: Vec<PathBuf>) {
        self.followed = most_urgent_first;
    }

    /// Sets where new files are expected in the watched trees, of which only the tops are polled otherwise.
    pub fn expect_files_in(&mut self, folders: Vec<PathBuf>) {
        self.busy_folders = folders;
    }

    pub fn watch_exits(&mut self, pids: impl IntoIterator<Item = u32>) {
        self.exits.set(pids);
    }

    /// Whether events are not enough here. Known after the first `wait`.
    pub fn polling(&self) -> bool {
        self.watches.needs_polling || self.inbox.is_out_of_watches()
    }

    pub fn problem(&self) -> Option<Check> {
        self.inbox.is_out_of_watches().then(|| {
            Check::warning(
                "the system has no file watches left, so files are polled, which is slower",
                "raise fs.inotify.max_user_watches with sysctl, then start this program again",
            )
        })
    }

    fn paces(&self) -> Paces {
        let mut paces = Paces::new();
        for file in &self.followed {
            let pace = if paces.len() < QUICK_FILES {
                Pace::Quick
            } else {
                Pace::QuickWhileBusy
            };
            paces.entry(file.clone()).or_insert(pace);
        }
        // The folders of `for_files` are only a means to get events.
        let slow: Vec<&PathBuf> = if self.files.is_empty() {
            let watched = self.wanted.iter().map(|folder| &folder.path);
            watched.chain(&self.busy_folders).collect()
        } else {
            self.files.iter().map(|file| &file.path).collect()
        };
        for path in slow {
            paces.entry(path.clone()).or_insert(Pace::Slow);
        }
        paces
    }

    /// Cancel-safe.
    pub async fn wait(&mut self) -> Changes {
        if Instant::now() < self.first_watch_at {
            sleep_until(self.first_watch_at).await;
        }
        if !self.timing.file_events {
            self.watches.needs_polling = true;
        } else if mem::take(&mut self.watches_are_stale) && self.watches.update(&self.wanted) > 0 {
            // Something may have changed between the caller's last look and the new watch.
            return Changes {
                lost: true,
                ..Changes::default()
            };
        }
        if self.polling() || self.also_poll {
            self.poller.set(self.paces());
        }
        if self.also_poll {
            let interval = self.timing.poll.min(TICK);
            self.poll_due.get_or_insert_with(|| next_multiple(interval));
        }
        let tick_due = *self
            .tick_due
            .get_or_insert_with(|| next_multiple(self.tick));
        let exited = tokio::select! {
            () = self.inbox.arrival() => false,
            () = sleep_until(tick_due) => false,
            () = until(self.poll_due) => false,
            () = until(self.repeat_due) => false,
            () = self.exits.any() => true,
        };
        Changes {
            exited,
            ..self.take_changes(Instant::now())
        }
    }

    fn take_changes(&mut self, now: Instant) -> Changes {
        let mut events = self.inbox.events();
        let mut changes = mem::take(&mut events.changes);
        changes.due = self.tick_due.take_if(|due| *due <= now).is_some();
        changes.polled = self.poll_due.take_if(|due| *due <= now).is_some();
        if self.repeat_due.take_if(|due| *due <= now).is_some() {
            changes.structural = true;
            changes.paths.extend(events.to_repeat.drain());
        } else if !events.to_repeat.is_empty() {
            self.repeat_due.get_or_insert(now + REPEAT_AFTER);
        }
        for folder in events.removed.drain() {
            self.watches.forget(&folder);
        }
        if changes.structural || changes.lost || changes.due {
            self.watches_are_stale = true;
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use notify::{Error, ErrorKind};

    use super::*;

    #[tokio::test]
    async fn when_watches_run_out_it_says_so_and_polls() {
        let folder = tempfile::tempdir().unwrap();
        let unwatched = folder.path().join("unwatched");
        let mut waker = Waker::new(Timing::default(), Interest::Appends, |_| false);
        waker.watch(Vec::new(), vec![folder.path().into()]);
        waker.follow(vec![unwatched.clone()]);
        waker.wait().await;
        assert_eq!(waker.problem(), None);
        let error = Error::new(ErrorKind::MaxFilesWatch);
        waker.inbox.receive(Err(error));
        assert!(waker.problem().is_some());
        let polled = async { while !waker.wait().await.paths.contains(&unwatched) {} };
        tokio::time::timeout(4 * TICK, polled).await.unwrap();
    }
}
