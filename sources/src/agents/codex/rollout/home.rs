//! One Codex home: which of its rollouts are followed, and what they add up to.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use kit::folder::Folders;
use kit::text;
use kit::wake::Changes;
use plugins_api::{
    AccountClaim, ActionKind, Check, Claim, Depth, Folder, Liveness, Process, Report, Standing,
    Timing,
};

use super::family::{Family, File, families, tail_of};
use super::history::{History, Scope, is_rollout, last_written};
use super::kin::KinSearch;
use super::location::Location;
use super::locks::{self, Lock, Locks};
use super::reader::RolloutReader;
use super::titles::Titles;
use crate::agents::codex::{ID, claim_for};
use crate::engine::fold::Quota;
use crate::engine::tail::{Budget, plain_name};
use crate::engine::urgency::{LiveFile, Urgency};

/// How many old files a round looks at on each tick: as a net under events, and in their stead.
const ROUND_WITH_EVENTS: i64 = 16;
const ROUND_POLLING: i64 = 100;

/// How changes come to our notice.
#[derive(Clone, Copy, PartialEq)]
pub enum Watching {
    Events,
    Polling,
}

/// What is still done with a session's files.
#[derive(Clone, Copy, PartialEq)]
enum Retention {
    Count,
    /// It is over, and is only watched in case it is resumed.
    Follow,
    Forget,
}

/// Whether a session lives, as far as its locks and our own memory tell.
struct Life {
    liveness: Liveness,
    process: Process,
    ended_at: Option<Timestamp>,
}

pub struct Home {
    pub location: Location,
    timing: Timing,
    depth: Depth,
    history: History,
    locks: Locks,
    /// By name, so that a file that moves, or lies in two folders, counts once.
    files: BTreeMap<OsString, File>,
    kin: KinSearch,
    /// Sessions that we saw alive, and when they ended.
    seen_alive: HashMap<String, Option<Timestamp>>,
    folders: Folders,
    titles: Titles,
    quota: Quota,
    budget: Budget,
    is_first_read: bool,
}

impl Home {
    pub fn new(location: Location, timing: Timing, depth: Depth) -> Self {
        Self {
            folders: location.folders(),
            titles: Titles::new(&location.codex_home),
            history: History::new(location.sessions(), timing.horizon().unsigned_abs()),
            locks: Locks::new(&location),
            location,
            timing,
            depth,
            files: BTreeMap::new(),
            kin: KinSearch::default(),
            seen_alive: HashMap::new(),
            quota: Quota::default(),
            budget: Budget::for_first_report(depth),
            is_first_read: true,
        }
    }

    pub fn writers(&self) -> impl Iterator<Item = u32> {
        self.locks.holders()
    }

    pub fn rollouts(&self) -> impl Iterator<Item = &RolloutReader> {
        self.files.values().map(File::reader)
    }

    pub fn live_files(&self) -> impl Iterator<Item = LiveFile> {
        let present = self.files.values().filter(|file| !file.tail.is_missing());
        present.map(|file| LiveFile {
            urgency: if file.worth_counting {
                Urgency::of(file.state())
            } else {
                Urgency::default()
            },
            path: file.tail.path().into(),
        })
    }

    pub fn current_folders(&self) -> Vec<PathBuf> {
        self.history.current_folders()
    }

    /// Looks at what `changes` points to, and adds this home's part to the report.
    pub fn read(&mut self, changes: &Changes, watching: Watching, report: &mut Report) {
        let now = Timestamp::now();
        if changes.due {
            self.folders.forget_all();
        }
        let grown = self.refresh(changes, now);
        self.search(changes, watching);
        self.follow_suspects(now);
        self.refresh_locks(changes, &grown);
        self.follow_kin(now);
        for file in self.files.values() {
            self.quota.absorb(&file.state().quota);
        }
        if self.is_first_read && self.quota.limits.is_empty() {
            self.recall_limits();
        }
        let of_other_homes = report.sessions.len();
        self.report_sessions(now, report);
        self.titles.add_to(&mut report.sessions[of_other_homes..]);
        self.report_home(report);
        self.is_first_read = false;
        self.budget = Budget::for_later_report(self.depth);
    }

    /// Reads what followed files have gained, and returns the threads that did.
    fn refresh(&mut self, changes: &Changes, now: Timestamp) -> Vec<String> {
        let mut grown = Vec::new();
        let everything = changes.due || changes.polled || changes.lost || changes.structural;
        for file in self.files.values_mut() {
            let is_due =
                everything || file.is_being_counted() || changes.paths.contains(file.tail.path());
            let budget = if file.worth_counting {
                &mut self.budget
            } else {
                &mut { Budget::NOTHING }
            };
            if is_due && file.tail.refresh(budget) {
                file.touched = now;
                if let Some(folder) = &file.state().folder {
                    self.folders.forget(folder);
                }
                grown.extend(file.thread().map(String::from));
            }
        }
        // A helper that was archived or compressed was still billed.
        self.files
            .retain(|_, file| !file.tail.is_missing() || file.is_helper());
        grown
    }

    fn search(&mut self, changes: &Changes, watching: Watching) {
        let followed = &|name: &OsString| {
            self.files
                .get(name)
                .is_some_and(|file| !file.tail.is_missing())
        };
        if self.is_first_read || changes.lost {
            return self.history.sweep_all(followed);
        }
        let root = self.location.sessions();
        for path in changes.paths.iter().filter(|path| path.starts_with(&root)) {
            if path.file_name().is_some_and(is_rollout) {
                self.history.suspects.insert(path.clone());
            } else if path.is_dir() {
                self.history.sweep(path, followed);
            }
        }
        let is_unwatched = watching == Watching::Polling || !self.history.errors.is_empty();
        if changes.polled || changes.due && is_unwatched {
            self.history.sweep_current(followed);
        }
        if changes.due && is_unwatched {
            self.history
                .sweep_some(Scope::Warm, ROUND_POLLING, followed);
            self.history.sweep_some(Scope::All, ROUND_POLLING, followed);
        } else if changes.due {
            self.history
                .sweep_some(Scope::All, ROUND_WITH_EVENTS, followed);
        }
    }

    fn follow_suspects(&mut self, now: Timestamp) {
        for path in std::mem::take(&mut self.history.suspects) {
            if follows(&self.files, &path) {
                continue;
            }
            match last_written(&path) {
                Ok(time) if now.duration_since(time) > self.timing.horizon() => {
                    log::debug!(
                        "codex: {} is no session: it has been silent since {time}",
                        path.display()
                    );
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                // An unreadable file is followed too, so that it is reported.
                _ => self.follow(path, now),
            }
        }
    }

    fn follow(&mut self, path: PathBuf, now: Timestamp) {
        log::debug!("codex: following {}", path.display());
        let name = key_of(&path);
        let mut tail = tail_of(path);
        tail.refresh(&mut self.budget);
        self.files.insert(
            name,
            File {
                tail,
                touched: now,
                worth_counting: true,
            },
        );
    }

    fn refresh_locks(&mut self, changes: &Changes, grown: &[String]) {
        let locks = &mut self.locks;
        let is_lock = |path: &PathBuf| {
            let mut itself_and_parent = path.ancestors().take(2);
            itself_and_parent.any(|folder| folder.ends_with(locks::FOLDER))
        };
        let was_revived = grown
            .iter()
            .any(|thread| locks.of(thread) == Lock::Abandoned);
        if changes.paths.iter().any(is_lock) || was_revived || changes.lost || changes.exited {
            locks.refresh();
        } else {
            locks.refresh_if_changed();
        }
    }

    fn follow_kin(&mut self, now: Timestamp) {
        loop {
            let open: BTreeSet<&str> = self.locks.open().map(String::as_str).collect();
            let unfollowed_since = |since| {
                let mut paths = self.history.created_since(since, &self.location.archive());
                paths.retain(|path| !follows(&self.files, path));
                paths
            };
            let Some(found) =
                self.kin
                    .next(&families(self.files.values()), &open, unfollowed_since)
            else {
                return;
            };
            for path in found {
                // For a moment, a file is there both plain and compressed.
                if !follows(&self.files, &path) {
                    self.follow(path, now);
                }
            }
        }
    }

    /// Limits outlast the session that saw them, so the end of the last session that had a response is worth a look.
    fn recall_limits(&mut self) {
        for (_, path) in self.history.newest.iter().rev() {
            let mut tail = tail_of(path.clone());
            tail.refresh(&mut { Budget::NOTHING });
            let thread = &tail.parser().thread;
            self.quota.absorb(&thread.quota);
            if !thread.bills.is_empty() || !self.quota.limits.is_empty() {
                return;
            }
        }
    }

    fn life_of(&self, family: &Family<'_>, now: Timestamp) -> Life {
        let (liveness, process) = family.liveness(&self.locks);
        let was_resumed_unseen = |ended_at: Option<Timestamp>| {
            liveness == Liveness::Unknown && ended_at.is_some() && family.last_activity() > ended_at
        };
        match self.seen_alive.get(family.root) {
            Some(&ended_at) if liveness != Liveness::Live && !was_resumed_unseen(ended_at) => {
                Life {
                    liveness: Liveness::Ended,
                    process,
                    ended_at: ended_at.or(Some(now)),
                }
            }
            _ => Life {
                liveness,
                process,
                ended_at: None,
            },
        }
    }

    fn retention_of(&self, family: &Family<'_>, life: &Life, now: Timestamp) -> Retention {
        let silence = |since: Option<Timestamp>| {
            since
                .max(life.ended_at)
                .map(|since| now.duration_since(since))
        };
        let mut threads = family.files.iter().filter_map(|file| file.thread());
        let is_open = threads.any(|id| self.locks.is_open(id));
        let touched = family.files.iter().map(|file| file.touched).max();
        if !is_open && silence(touched) > Some(self.timing.horizon()) {
            Retention::Forget
        } else if life.liveness == Liveness::Ended
            && silence(family.last_activity()) > Some(self.timing.stale)
        {
            Retention::Follow
        } else {
            Retention::Count
        }
    }

    fn report_sessions(&mut self, now: Timestamp, report: &mut Report) {
        let mut seen_alive = HashMap::new();
        let mut retentions: HashMap<PathBuf, Retention> = HashMap::new();
        for family in families(self.files.values()) {
            let life = self.life_of(&family, now);
            if life.liveness == Liveness::Live || life.ended_at.is_some() {
                seen_alive.insert(family.root.to_owned(), life.ended_at);
            }
            let retention = self.retention_of(&family, &life, now);
            retentions.extend(
                family
                    .files
                    .iter()
                    .map(|file| (file.tail.path().into(), retention)),
            );
            let is_archived = |file: &File| file.tail.path().starts_with(self.location.archive());
            if retention != Retention::Count || family.own().next_back().is_some_and(is_archived) {
                log::debug!("codex: {} is not listed: it has ended", family.root);
            } else if let Some(claim) = family.claim(&self.locks) {
                report.sessions.push(Claim {
                    account: Some(self.location.account()),
                    offers: vec![ActionKind::Focus, ActionKind::Preview],
                    folder: folder(&family, &mut self.folders),
                    liveness: life.liveness,
                    process: life.process,
                    ended_at: life.ended_at,
                    ..claim
                });
            }
        }
        self.seen_alive = seen_alive;
        self.files.retain(|_, file| {
            let retention = retentions
                .get(file.tail.path())
                .copied()
                .unwrap_or(Retention::Count);
            file.worth_counting = retention == Retention::Count;
            retention != Retention::Forget
        });
        report.sessions.extend(self.threads_without_file());
    }

    /// A thread takes its lock before the first prompt creates its file.
    fn threads_without_file(&self) -> Vec<Claim> {
        let has_file: HashSet<&str> = self.files.values().filter_map(File::thread).collect();
        let claim = |thread: &String| {
            let pid = self.locks.holder(thread)?;
            Some(Claim {
                account: Some(self.location.account()),
                process: Process::Writer(pid),
                standing: Standing::Supplement,
                liveness: Liveness::Live,
                ..claim_for(text::name(thread))
            })
        };
        self.locks
            .open()
            .filter(|thread| !has_file.contains(thread.as_str()))
            .filter_map(claim)
            .collect()
    }

    fn report_home(&self, report: &mut Report) {
        report.accounts.push(AccountClaim {
            id: self.location.account(),
            provider: ID,
            limits: self.quota.limits.clone(),
            plan: self.quota.plan.clone(),
            fast_by_default: false,
        });
        report.partial |=
            self.depth == Depth::Whole && self.files.values().any(File::is_being_counted);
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

fn key_of(path: &Path) -> OsString {
    plain_name(&path.file_name().unwrap_or_default().to_string_lossy()).into()
}

fn follows(files: &BTreeMap<OsString, File>, path: &Path) -> bool {
    files
        .get(&key_of(path))
        .is_some_and(|file| !file.tail.is_missing())
}

fn folder(family: &Family<'_>, folders: &mut Folders) -> Option<Folder> {
    let newest = family.own().next_back()?;
    let cwd = newest.state().folder.as_deref()?;
    let begun_in = newest.header().and_then(|header| header.cwd.as_deref());
    let recorded = newest
        .header()
        .and_then(|header| header.git.clone())
        .filter(|_| begun_in == Some(cwd));
    let mut folder = folders.get(cwd, &recorded.unwrap_or_default());
    // A session that was resumed elsewhere is still about the folder where it began.
    folder.aliases.extend(
        begun_in
            .filter(|begun_in| *begun_in != cwd)
            .map(String::from),
    );
    Some(folder)
}
