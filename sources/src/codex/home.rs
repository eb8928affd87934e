//! One Codex home: which of its rollouts are followed, and what they add up to.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use kit::files;
use kit::folder::Folders;
use kit::wake::Changes;
use plugins_api::{Check, Claim, Depth, Folder, Liveness, Process, Report, Standing, Timing};

use super::family::{Family, File, families};
use super::history::{History, birth, is_rollout, last_written, thread_in_name};
use super::locks::{self, Lock, Locks};
use super::quota::Quota;
use super::record::{Envelope, Header};
use super::rollout::Rollout;
use super::root::Location;
use crate::tail::{Budget, first_line, read_at};

/// How many old files the slow round looks at each time: as a net under events, in their stead, and in their
/// stead on a slow mount.
const ROUND_WITH_EVENTS: i64 = 16;
const ROUND_POLLING: i64 = 2000;
const ROUND_FOREIGN: i64 = 200;

pub struct Home {
    pub location: Location,
    timing: Timing,
    depth: Depth,
    history: History,
    /// `None` on another system, whose locks say nothing here.
    locks: Option<Locks>,
    /// By name, so that a file that moves, or lies in two folders, counts once.
    files: BTreeMap<OsString, File>,
    /// Threads whose own files have been looked for, and roots whose helpers have.
    located: HashSet<String>,
    gathered: HashSet<String>,
    /// Sessions that we saw alive, and when they ended.
    lives: HashMap<String, Option<Timestamp>>,
    folders: Folders,
    pub quota: Quota,
    first: bool,
}

impl Home {
    pub fn new(location: Location, timing: Timing, depth: Depth) -> Self {
        Self {
            folders: location.folders(),
            history: History::new(location.sessions(), timing.horizon().unsigned_abs()),
            locks: location
                .foreign_home
                .is_none()
                .then(|| Locks::new(&location.codex_home)),
            location,
            timing,
            depth,
            files: BTreeMap::new(),
            located: HashSet::new(),
            gathered: HashSet::new(),
            lives: HashMap::new(),
            quota: Quota::default(),
            first: true,
        }
    }

    pub fn writers(&self) -> impl Iterator<Item = u32> {
        self.locks.iter().flat_map(Locks::holders)
    }

    pub fn rollouts(&self) -> impl Iterator<Item = &Rollout> {
        self.files.values().map(File::rollout)
    }

    pub fn has_compressed_files(&self) -> bool {
        self.history.saw_compressed
    }

    /// Looks at what `changes` points to, and adds this home's part to the report.
    pub fn read(&mut self, changes: &Changes, polling: bool, report: &mut Report) {
        let now = Timestamp::now();
        let first = std::mem::take(&mut self.first);
        let mut budget = Budget::new(self.depth, first);
        if changes.due {
            self.folders.forget_all();
        }
        let grown = self.refresh(changes, &mut budget, now);
        self.search(changes, polling, first);
        for path in std::mem::take(&mut self.history.suspects) {
            let recent = |time: Timestamp| now.duration_since(time) <= self.timing.horizon();
            // An unreadable file is followed too, so that it is reported.
            if !self.follows(&path)
                && last_written(&path)
                    .map_or_else(|error| error.kind() != ErrorKind::NotFound, recent)
            {
                self.follow(path, &mut budget, now);
            }
        }
        if let Some(locks) = &mut self.locks {
            let touched = changes.paths.iter().any(|path| {
                path.parent()
                    .is_some_and(|folder| folder.ends_with(locks::FOLDER))
            });
            let revived = grown
                .iter()
                .any(|thread| locks.of(thread) == Lock::Abandoned);
            locks.refresh(touched || revived || changes.lost || changes.exited);
        }
        self.complete_families(&mut budget, now);
        self.files
            .values()
            .for_each(|file| self.quota.absorb(&file.rollout().quota));
        if first && self.quota.limits.is_empty() {
            self.recall_limits();
        }
        self.report(now, report);
    }

    /// Reads what followed files have gained, and returns the threads that did.
    fn refresh(&mut self, changes: &Changes, budget: &mut Budget, now: Timestamp) -> Vec<String> {
        let mut grown = Vec::new();
        let everything = changes.due || changes.lost || changes.structural;
        self.files.retain(|_, file| {
            let counting = file.worth_counting && !file.tail.is_exact();
            if everything || counting || changes.paths.contains(file.tail.path()) {
                let mut nothing = Budget::new(Depth::Windows, false);
                if file.tail.refresh(if file.worth_counting {
                    budget
                } else {
                    &mut nothing
                }) {
                    file.touched = now;
                    file.rollout()
                        .cwd
                        .iter()
                        .for_each(|cwd| self.folders.forget(cwd));
                    grown.extend(file.thread().map(String::from));
                }
            }
            !file.tail.is_missing()
        });
        grown
    }

    fn search(&mut self, changes: &Changes, polling: bool, first: bool) {
        let followed = &|name: &OsString| self.files.contains_key(name);
        if first || changes.lost {
            return self.history.sweep_all(followed);
        }
        let root = self.location.sessions();
        for path in &changes.paths {
            if path.starts_with(&root) && path.file_name().is_some_and(is_rollout) {
                self.history.suspects.insert(path.clone());
            } else if path.starts_with(&root) && path.is_dir() {
                self.history.sweep(path, followed);
            }
        }
        if changes.due {
            let round = match (&self.location.foreign_home, polling) {
                (Some(_), _) => ROUND_FOREIGN,
                (None, true) => ROUND_POLLING,
                (None, false) => ROUND_WITH_EVENTS,
            };
            if round != ROUND_WITH_EVENTS || !self.history.errors.is_empty() {
                self.history.sweep_warm(followed);
            }
            self.history.sweep_some(round, followed);
        }
    }

    fn follows(&self, path: &Path) -> bool {
        path.file_name()
            .is_some_and(|name| self.files.contains_key(name))
    }

    fn follow(&mut self, path: PathBuf, budget: &mut Budget, now: Timestamp) {
        let name = path.file_name().unwrap_or_default().to_owned();
        let mut tail = Rollout::tail(path);
        tail.refresh(budget);
        self.files.insert(
            name,
            File {
                tail,
                touched: now,
                worth_counting: true,
            },
        );
    }

    /// Follows the silent files that belong with the followed ones: open threads, roots, rewinds and helpers.
    fn complete_families(&mut self, budget: &mut Budget, now: Timestamp) {
        loop {
            let roots: BTreeMap<String, Option<Timestamp>> = families(self.files.values())
                .iter()
                .map(|family| {
                    let first = family.own().next().map(File::rollout);
                    let begun = first.filter(|first| {
                        first
                            .header
                            .as_ref()
                            .is_some_and(|header| header.history_base.is_none())
                    });
                    (
                        family.root.to_owned(),
                        [birth(family.root), begun.and_then(|first| first.started_at)]
                            .into_iter()
                            .flatten()
                            .min(),
                    )
                })
                .collect();
            let open: BTreeSet<&String> = self.locks.iter().flat_map(Locks::open).collect();
            let born = |id: &String| roots.get(id).copied().unwrap_or_else(|| birth(id));
            let lost: BTreeSet<&String> = roots
                .keys()
                .chain(open.iter().copied())
                .filter(|id| !self.located.contains(*id))
                .collect();
            let mut kin: BTreeSet<String> = roots
                .keys()
                .filter(|id| !self.gathered.contains(*id))
                .cloned()
                .collect();
            let Some(since) = lost.iter().copied().chain(&kin).map(born).min() else {
                self.located
                    .retain(|id| roots.contains_key(id) || open.contains(&id));
                return self.gathered.retain(|id| roots.contains_key(id));
            };
            self.gathered.extend(kin.iter().cloned());
            self.located.extend(lost.iter().copied().cloned());
            // A helper is created after the thread that it works for, so one pass finds helpers of helpers.
            let mut belongs = |path: &PathBuf| {
                if thread_in_name(path).is_some_and(|thread| lost.contains(&thread.to_owned())) {
                    return true;
                }
                let helper = (!kin.is_empty()).then(|| helper_header(path)).flatten();
                helper
                    .filter(|helper| helper.employer().is_some_and(|id| kin.contains(id)))
                    .map(|helper| kin.insert(helper.id))
                    .is_some()
            };
            let found: Vec<_> = self
                .history
                .created_since(since)
                .filter(|path| !self.follows(path) && belongs(path))
                .collect();
            found
                .into_iter()
                .for_each(|path| self.follow(path, budget, now));
        }
    }

    /// Limits outlast the session that saw them, so the end of the last session is worth one look.
    fn recall_limits(&mut self) {
        if let Some((_, path)) = self.history.newest.clone() {
            let mut tail = Rollout::tail(path);
            tail.refresh(&mut Budget::new(Depth::Windows, false));
            self.quota.absorb(&tail.parser().quota);
        }
    }

    fn report(&mut self, now: Timestamp, report: &mut Report) {
        let mut lives = HashMap::new();
        let mut verdicts: HashMap<PathBuf, Option<bool>> = HashMap::new();
        for family in families(self.files.values()) {
            let (mut liveness, process) = self
                .locks
                .as_ref()
                .map_or((Liveness::Unknown, Process::Elsewhere), |locks| {
                    family.liveness(locks)
                });
            let mut ended_at = None;
            if liveness == Liveness::Live {
                lives.insert(family.root.to_owned(), None);
            } else if let Some(ended) = self.lives.get(family.root) {
                (liveness, ended_at) = (Liveness::Ended, ended.or(Some(now)));
                lives.insert(family.root.to_owned(), ended_at);
            }
            let silence = |since: Option<Timestamp>| since.map(|since| now.duration_since(since));
            let over = liveness == Liveness::Ended
                && silence(ended_at.max(family.last_activity())) > Some(self.timing.stale);
            let open = self.locks.as_ref().is_some_and(|locks| {
                family
                    .files
                    .iter()
                    .filter_map(|file| file.thread())
                    .any(|id| locks.is_open(id))
            });
            let forgotten = !open
                && silence(
                    family
                        .files
                        .iter()
                        .map(|file| file.touched)
                        .max()
                        .max(ended_at),
                ) > Some(self.timing.horizon());
            verdicts.extend(
                family
                    .files
                    .iter()
                    .map(|file| (file.tail.path().into(), (!forgotten).then_some(!over))),
            );
            if let Some(claim) = family.claim(self.locks.as_ref()).filter(|_| !over) {
                let folder = folder(&family, &mut self.folders);
                report.sessions.push(Claim {
                    folder,
                    liveness,
                    process,
                    ended_at,
                    ..claim
                });
            }
        }
        self.lives = lives;
        self.files.retain(|_, file| {
            let verdict = verdicts
                .get(file.tail.path())
                .copied()
                .unwrap_or(Some(true));
            file.worth_counting = verdict == Some(true);
            verdict.is_some()
        });

        // A thread takes its lock before the first prompt creates its file.
        if let Some(locks) = &self.locks {
            let has_file: HashSet<&str> = self.files.values().filter_map(File::thread).collect();
            for thread in locks
                .open()
                .filter(|thread| !has_file.contains(thread.as_str()))
            {
                if let Lock::Held(pid) = locks.of(thread) {
                    let (id, process) = (kit::text::name(thread), Process::Writer(pid));
                    report.sessions.push(Claim {
                        id,
                        process,
                        standing: Standing::Remark,
                        liveness: Liveness::Live,
                        ..Claim::default()
                    });
                }
            }
        }
        report.partial |= self.depth == Depth::Whole
            && self
                .files
                .values()
                .any(|file| file.worth_counting && !file.tail.is_exact());
        report
            .roots
            .push(self.location.sessions().to_string_lossy().into_owned());
        report
            .problems
            .extend(self.files.values().filter_map(|file| file.tail.problem()));
        report
            .problems
            .extend(self.history.errors.iter().map(|(folder, error)| {
                Check::warning(
                    format!("cannot read {}: {error}", folder.display()),
                    "make it a folder that your user can read, or set CODEX_HOME",
                )
            }));
    }
}

fn folder(family: &Family<'_>, folders: &mut Folders) -> Option<Folder> {
    let rollout = family.own().next_back()?.rollout();
    let header = rollout.header.as_ref();
    let (cwd, begun_in) = (
        rollout.cwd.as_deref()?,
        header.and_then(|header| header.cwd.as_deref()),
    );
    let recorded = header
        .and_then(|header| header.git.clone())
        .filter(|_| begun_in == Some(cwd))
        .unwrap_or_default();
    let mut folder = folders.get(cwd, &recorded);
    // A session that was resumed elsewhere is still about the folder where it began.
    folder.aliases.extend(
        begun_in
            .filter(|begun_in| *begun_in != cwd)
            .map(String::from),
    );
    Some(folder)
}

/// A file's header, unless its first bytes show that it is not a helper's.
fn helper_header(path: &Path) -> Option<Header> {
    let mut start = [0; 2048];
    let length = read_at(&files::open(path).ok()?, &mut start, 0).ok()?;
    let has = |text: &[u8]| memchr::memmem::find(&start[..length], text).is_some();
    if has(br#""source":""#) && !has(b"parent_thread_id") {
        return None;
    }
    first_line(path, |_: &Envelope<Header>| true).map(|line| line.payload)
}
