//! Which threads are open, from their writer locks. We never take one: while another process holds a lock, however
//! briefly, Codex refuses to resume that thread. Each system has its own way to ask who the holder is.

#[cfg(any(windows, test))]
mod openers;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use jiff::Timestamp;
use kit::process::Table;

use super::location::Location;

pub const FOLDER: &str = "thread-writer-locks";

/// Asking is dear on Windows and macOS, so there a mere doubt waits this long after the last answer.
const PAUSE: Duration = Duration::from_secs(if cfg!(target_os = "linux") { 0 } else { 10 });

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lock {
    Held(u32),
    /// The file is there, and no process that we can see holds it. A killed writer leaves it so.
    Abandoned,
    Absent,
    /// There is no lock folder, or this system cannot say who holds the file.
    Unknowable,
}

/// The lock folder at one moment.
#[derive(PartialEq)]
struct Listing {
    threads: BTreeSet<String>,
    /// Tells that a file was removed and made again.
    modified: Option<SystemTime>,
}

impl Listing {
    fn of(folder: &Path) -> Option<Self> {
        let modified = folder.metadata().ok()?.modified().ok();
        let mut threads = BTreeSet::new();
        // A missing name proves that a thread has ended, so half a list is worse than none.
        for entry in folder.read_dir().ok()? {
            let path = entry.ok()?.path();
            threads.extend(thread_of(&path).map(String::from));
        }
        Some(Self { threads, modified })
    }
}

pub struct Locks {
    folder: PathBuf,
    /// `None` for a home on another system, where only a missing file tells anything.
    system: Option<system::Inquiry>,
    /// `None` without the folder.
    listing: Option<Listing>,
    /// What the system said of the listed files.
    answers: HashMap<String, Lock>,
    asked_at: Option<Instant>,
    is_in_doubt: bool,
    /// Each holder, and when it began if it is a Codex.
    writers: HashMap<u32, Option<Timestamp>>,
    /// When each abandoned lock was first found so. Empty where a holder could be out of our sight.
    abandoned_at: HashMap<String, Timestamp>,
}

impl Locks {
    pub fn new(location: &Location) -> Self {
        Self {
            folder: location.codex_home.join(FOLDER),
            system: location.foreign_home.is_none().then(Default::default),
            listing: None,
            answers: HashMap::new(),
            asked_at: None,
            is_in_doubt: false,
            writers: HashMap::new(),
            abandoned_at: HashMap::new(),
        }
    }

    /// For when a lock may have changed hands without a file or a holder coming or going.
    pub fn refresh(&mut self) {
        self.is_in_doubt = true;
        self.refresh_if_changed();
    }

    /// Asking the system blocks for milliseconds, so this asks only if a file or a holder has come or gone.
    pub fn refresh_if_changed(&mut self) {
        let listing = Listing::of(&self.folder);
        let is_due = self.is_in_doubt && self.asked_at.is_none_or(|at| at.elapsed() >= PAUSE);
        if is_due || listing != self.listing || self.has_lost_a_writer() {
            self.listing = listing;
            self.ask();
        }
    }

    fn has_lost_a_writer(&self) -> bool {
        self.writers.iter().any(|(&pid, &started_at)| {
            if cfg!(target_os = "linux") {
                !Path::new(&format!("/proc/{pid}")).exists()
            } else {
                // Windows soon gives a pid to another process.
                started_at.is_none() || Table::new(None).started_at(pid) != started_at
            }
        })
    }

    fn ask(&mut self) {
        let mut table = Table::new(None);
        self.answers = match (&mut self.system, &self.listing) {
            (Some(system), Some(listing)) if !listing.threads.is_empty() => {
                system.ask(&self.folder, &listing.threads, &mut table)
            }
            _ => HashMap::new(),
        };
        self.asked_at = Some(Instant::now());
        // Without a pid to watch, only asking again tells of an end.
        self.is_in_doubt =
            !PAUSE.is_zero() && self.answers.values().any(|lock| *lock == Lock::Unknowable);
        self.writers.clear();
        for lock in self.answers.values() {
            if let Lock::Held(pid) = *lock {
                let start = || is_codex(&mut table, pid).then(|| table.started_at(pid))?;
                self.writers.entry(pid).or_insert_with(start);
            }
        }
        self.note_abandoned();
    }

    fn note_abandoned(&mut self) {
        let before = std::mem::take(&mut self.abandoned_at);
        let now = Timestamp::now();
        for (thread, lock) in &self.answers {
            if *lock == Lock::Abandoned {
                let since = before.get(thread).copied().unwrap_or(now);
                self.abandoned_at.insert(thread.clone(), since);
            }
        }
        #[cfg(target_os = "linux")]
        if !self.abandoned_at.is_empty() && system::may_miss_holders(&self.folder) {
            self.abandoned_at.clear();
        }
    }

    pub fn of(&self, thread: &str) -> Lock {
        match &self.listing {
            Some(listing) if !listing.threads.contains(thread) => Lock::Absent,
            _ => *self.answers.get(thread).unwrap_or(&Lock::Unknowable),
        }
    }

    /// Since when nothing holds this thread's lock, if we would see whatever did.
    pub fn abandoned_at(&self, thread: &str) -> Option<Timestamp> {
        self.abandoned_at.get(thread).copied()
    }

    pub fn are_foreign(&self) -> bool {
        self.system.is_none()
    }

    pub fn holder(&self, thread: &str) -> Option<u32> {
        match self.of(thread) {
            Lock::Held(pid) => Some(pid),
            _ => None,
        }
    }

    pub fn writer_start(&self, thread: &str) -> Option<Timestamp> {
        *self.writers.get(&self.holder(thread)?)?
    }

    pub fn is_open(&self, thread: &str) -> bool {
        self.listing.is_some() && matches!(self.of(thread), Lock::Held(_) | Lock::Unknowable)
    }

    /// The threads that are open, or may be.
    pub fn open(&self) -> impl Iterator<Item = &String> {
        self.listing
            .iter()
            .flat_map(|listing| &listing.threads)
            .filter(|thread| self.is_open(thread))
    }

    pub fn holders(&self) -> impl Iterator<Item = u32> {
        self.writers.keys().copied()
    }
}

fn file_of(folder: &Path, thread: &str) -> PathBuf {
    folder.join(format!("{thread}.lock"))
}

fn thread_of(file: &Path) -> Option<&str> {
    let thread = file.file_name()?.to_str()?.strip_suffix(".lock")?;
    // Codex's lock on the folder as a whole has a hidden name.
    (!thread.starts_with('.')).then_some(thread)
}

fn is_codex(table: &mut Table, pid: u32) -> bool {
    let is_ours = |name: &str| name.starts_with("codex-discord-");
    table
        .name(pid)
        .is_some_and(|name| name.starts_with("codex") && !is_ours(&name))
}
