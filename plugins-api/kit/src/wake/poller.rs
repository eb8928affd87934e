//! Stands in for file events where there are none: one thread compares the stamps of a few paths for all wakers.
//!
//! A wake-up costs more than a stamp, so the wakers share it, and each is woken only when a path of its own has
//! changed. If a path hangs, as on a lost mount, the others still have their tick.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, LazyLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use notify::EventKind;
use notify::event::{CreateKind, ModifyKind};
use plugins_api::Stamp;

use super::clock::next_multiple;
use super::inbox::Inbox;

/// As long as it can be for a step to reach the card within 200 ms. Windows' timers may be 16 ms late.
const BEAT: Duration = Duration::from_millis(180);
const BUSY_FOR: Duration = Duration::from_secs(60);

/// How often a path is looked at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// On every beat.
    Quick,
    /// On every beat for a minute after it has changed, and otherwise at the poll interval.
    QuickWhileBusy,
    /// At the poll interval.
    Slow,
}

pub type Paces = BTreeMap<PathBuf, Pace>;

/// One waker's side of the thread, which starts when there is first something to poll.
pub struct Poller {
    inbox: Arc<Inbox>,
    interval: Duration,
    paces: Paces,
}

impl Poller {
    pub fn new(inbox: Arc<Inbox>, interval: Duration) -> Self {
        Self {
            inbox,
            interval,
            paces: Paces::new(),
        }
    }

    /// A path that is new here is reported at once, since it may have changed after the caller's last look.
    pub fn set(&mut self, paces: Paces) {
        static ORDERS: LazyLock<Sender<Order>> = LazyLock::new(start_thread);
        if paces != self.paces {
            self.paces = paces.clone();
            let order = Order {
                inbox: Arc::downgrade(&self.inbox),
                interval: self.interval,
                paces,
            };
            ORDERS.send(order).ok();
        }
    }
}

struct Order {
    inbox: Weak<Inbox>,
    interval: Duration,
    paces: Paces,
}

/// With no thread to be had, the tick is left.
fn start_thread() -> Sender<Order> {
    let (sender, orders) = mpsc::channel();
    let spawned = thread::Builder::new()
        .name("poller".into())
        .spawn(move || run(&orders));
    if let Err(error) = spawned {
        log::warn!("cannot start the thread that polls files: {error}");
    }
    sender
}

fn run(orders: &Receiver<Order>) {
    let mut lists: Vec<PollList> = Vec::new();
    loop {
        let now = Instant::now();
        lists.retain(|list| list.inbox.strong_count() > 0 && !list.paths.is_empty());
        lists.iter_mut().for_each(|list| list.look(now));
        let pause = pause_after(now, &lists);
        let Ok(order) = orders.recv_timeout(pause) else {
            continue;
        };
        let before = lists
            .extract_if(.., |list| list.inbox.ptr_eq(&order.inbox))
            .next();
        lists.push(PollList::new(order, before));
    }
}

/// While there are beats, a full look waits for the next, and so costs no wake-up.
fn pause_after(now: Instant, lists: &[PollList]) -> Duration {
    if lists.iter().any(|list| list.needs_beats) {
        return BEAT;
    }
    let next_look = lists.iter().map(|list| list.next_full_look).min();
    next_look.map_or(Duration::MAX, |next| next - now)
}

/// What is polled for one waker.
struct PollList {
    inbox: Weak<Inbox>,
    interval: Duration,
    next_full_look: Instant,
    needs_beats: bool,
    paths: BTreeMap<PathBuf, Polled>,
}

impl PollList {
    fn new(order: Order, before: Option<Self>) -> Self {
        let next_full_look = before
            .as_ref()
            .map_or_else(Instant::now, |before| before.next_full_look);
        let mut known = before.map(|before| before.paths).unwrap_or_default();
        let polled = |(path, pace)| {
            let last = known.remove(&path).and_then(|polled| polled.last);
            (path, Polled { pace, last })
        };
        Self {
            inbox: order.inbox,
            interval: order.interval,
            next_full_look,
            needs_beats: true,
            paths: order.paces.into_iter().map(polled).collect(),
        }
    }

    fn look(&mut self, now: Instant) {
        let is_full_look = now >= self.next_full_look;
        if is_full_look {
            self.next_full_look = next_multiple(self.interval).into_std();
        } else if !self.needs_beats {
            return;
        }
        self.needs_beats = false;
        let mut changes = Vec::new();
        for (path, polled) in &mut self.paths {
            if is_full_look || polled.is_quick(now) {
                changes.extend(polled.look(path, now).map(|kind| (kind, path.clone())));
                self.needs_beats |= polled.is_quick(now);
            }
        }
        if !changes.is_empty()
            && let Some(inbox) = self.inbox.upgrade()
        {
            inbox.deliver(changes);
        }
    }
}

struct Polled {
    pace: Pace,
    /// `None` before the first look.
    last: Option<Look>,
}

struct Look {
    /// `None` if there was no such path.
    stamp: Option<Stamp>,
    changed_at: Option<Instant>,
}

impl Polled {
    fn is_quick(&self, now: Instant) -> bool {
        let Some(last) = &self.last else { return true };
        match self.pace {
            Pace::Quick => true,
            Pace::QuickWhileBusy => last.changed_at.is_some_and(|at| now - at < BUSY_FOR),
            Pace::Slow => false,
        }
    }

    /// The event that a watcher would have given since the last look.
    fn look(&mut self, path: &Path, now: Instant) -> Option<EventKind> {
        const WRITTEN: EventKind = EventKind::Modify(ModifyKind::Any);
        let stamp = Stamp::of_file(path);
        let Some(last) = &mut self.last else {
            self.last = Some(Look {
                stamp,
                changed_at: None,
            });
            return Some(WRITTEN);
        };
        if stamp == last.stamp {
            return None;
        }
        let is_same_file = stamp
            .zip(last.stamp)
            .is_some_and(|(new, old)| new.inode == old.inode);
        last.stamp = stamp;
        last.changed_at = Some(now);
        // A folder changes when a file in it comes or goes.
        Some(if is_same_file && !path.is_dir() {
            WRITTEN
        } else {
            EventKind::Create(CreateKind::Any)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, mem, slice};

    use super::super::Changes;
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    /// A folder with a file for each pace, after the first look.
    struct Stage {
        folder: tempfile::TempDir,
        inbox: Arc<Inbox>,
        list: PollList,
        start: Instant,
    }

    impl Stage {
        fn new(paces: &[(&str, Pace)]) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let inbox = Arc::new(Inbox::new(Box::new(|_| false)));
            let path_of = |&(name, pace): &(&str, Pace)| (folder.path().join(name), pace);
            let order = Order {
                inbox: Arc::downgrade(&inbox),
                interval: HOUR,
                paces: paces.iter().map(path_of).collect(),
            };
            let mut stage = Self {
                list: PollList::new(order, None),
                folder,
                inbox,
                start: Instant::now(),
            };
            assert_eq!(stage.full_look().paths.len(), paces.len());
            stage
        }

        fn write(&self, name: &str, text: &str) {
            fs::write(self.folder.path().join(name), text).unwrap();
        }

        fn full_look(&mut self) -> Changes {
            self.list.next_full_look = self.start;
            self.list.look(self.start);
            mem::take(&mut self.inbox.events().changes)
        }

        /// The names that a beat reports.
        fn beat(&mut self, after: Duration) -> Vec<String> {
            self.list.next_full_look = self.start + HOUR;
            self.list.look(self.start + after);
            let paths = mem::take(&mut self.inbox.events().changes.paths);
            let name = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().to_owned();
            let mut names: Vec<_> = paths.iter().map(name).collect();
            names.sort();
            names
        }
    }

    #[test]
    fn a_beat_looks_at_quick_files_and_at_those_that_have_just_changed() {
        let paces = [
            ("busy", Pace::QuickWhileBusy),
            ("quick", Pace::Quick),
            ("slow", Pace::Slow),
        ];
        let mut stage = Stage::new(&paces);
        let write_all = |stage: &Stage, text| {
            for (name, _) in paces {
                stage.write(name, text);
            }
        };
        assert_eq!(stage.beat(BEAT), [""; 0]);
        write_all(&stage, "a");
        assert_eq!(stage.beat(BEAT), ["quick"]);
        assert_eq!(stage.full_look().paths.len(), 2);
        write_all(&stage, "ab");
        assert_eq!(stage.beat(BEAT), ["busy", "quick"]);
        write_all(&stage, "abc");
        assert_eq!(stage.beat(BEAT + BUSY_FOR), ["quick"]);
    }

    #[test]
    fn there_are_no_beats_without_a_file_that_needs_them() {
        let mut stage = Stage::new(&[("busy", Pace::QuickWhileBusy), ("slow", Pace::Slow)]);
        let pause = |stage: &Stage| pause_after(stage.start, slice::from_ref(&stage.list));
        stage.beat(BEAT);
        assert_eq!(pause(&stage), HOUR);
        stage.write("busy", "a");
        stage.full_look();
        assert_eq!(pause(&stage), BEAT);
        stage.beat(BUSY_FOR);
        assert_eq!(pause(&stage), HOUR);
    }

    #[test]
    fn an_append_is_told_from_a_file_that_comes_or_goes() {
        let mut stage = Stage::new(&[("log", Pace::Slow)]);
        stage.write("log", "a");
        assert!(stage.full_look().structural);
        stage.write("log", "ab");
        let appended = stage.full_look();
        assert_eq!((appended.paths.len(), appended.structural), (1, false));
        fs::remove_file(stage.folder.path().join("log")).unwrap();
        assert!(stage.full_look().structural);
    }
}
