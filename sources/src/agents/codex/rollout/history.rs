//! Finds the few rollouts that may be active among years of finished ones.
//!
//! Only a fingerprint is kept for each folder, so memory does not grow with the number of files. An mtime never
//! rules a file out for good: on Windows it stands still while Codex appends, so sizes are compared too.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io, iter, mem};

use jiff::{SignedDuration, Timestamp};
use kit::files;

use super::line::classify;
use crate::engine::tail::{last_lines, plain_name, with_line};

/// How long a session may have been open, with a frozen mtime, and still be found by the first look.
const FROZEN_FOR: Duration = Duration::from_secs(7 * 86_400);
const KEPT_NEWEST: usize = 16;
const DEEPEST: usize = 6;
/// Opening a folder takes as long as looking at this many files.
const COST_OF_FOLDER: i64 = 8;

pub fn is_rollout(name: &OsStr) -> bool {
    name.as_encoded_bytes().ends_with(b".jsonl")
}

/// The thread id in `rollout-<time>-<id>.jsonl` or `rollout-<time>-<id>_<other>.jsonl`.
pub fn thread_in_name(path: &Path) -> Option<&str> {
    let stem = plain_name(path.file_name()?.to_str()?).strip_suffix(".jsonl")?;
    stem.get("rollout-2027-01-02T15-56-05-".len()..)?
        .split('_')
        .next()
}

/// When a UUIDv7 was made.
pub fn birth(id: &str) -> Option<Timestamp> {
    let digits = id
        .get(..13)
        .filter(|_| id.get(13..15) == Some("-7"))?
        .replace('-', "");
    Timestamp::from_millisecond(i64::from_str_radix(&digits, 16).ok()?).ok()
}

/// The time of a file's last readable line, else its mtime.
pub fn last_written(path: &Path) -> io::Result<Timestamp> {
    let file = files::open(path)?;
    let metadata = file.metadata()?;
    let time_of = |span| with_line(&file, span, |line| classify(line)?.1.parse(line)).ok();
    let by_line = last_lines(&file, metadata.len()).take(8).find_map(time_of);
    by_line.map_or_else(
        || Timestamp::try_from(metadata.modified()?).map_err(io::Error::other),
        Ok,
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Sizes {
    FromListing,
    FromEachFile,
}

/// One folder, without the rollouts that are followed.
#[derive(Default)]
struct Content {
    seen: Seen,
    rollouts: Vec<Listed>,
    folders: Vec<PathBuf>,
}

struct Listed {
    name: OsString,
    is_recent: bool,
}

#[derive(Default)]
struct Seen {
    /// Of the names and sizes of the rollouts that nobody follows.
    fingerprint: u64,
    /// It holds folders or recent files, so it is where something new is most likely to appear.
    warm: bool,
}

/// Which folders a round goes through.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Warm,
    All,
}

/// A walk through folders, a slice at a time, that begins anew when it ends.
#[derive(Default)]
struct Round {
    /// The folder that was listed last.
    place: PathBuf,
    /// How many files it may still look at. A large folder leaves a debt.
    credit: i64,
}

pub struct History {
    root: PathBuf,
    horizon: Duration,
    folders: BTreeMap<PathBuf, Seen>,
    hasher: RandomState,
    warm_round: Round,
    whole_round: Round,
    /// Files that deserve a look at their last line.
    pub suspects: BTreeSet<PathBuf>,
    /// The few that were modified last, oldest first.
    pub newest: BTreeSet<(SystemTime, PathBuf)>,
    pub errors: BTreeMap<PathBuf, io::Error>,
}

/// Says whether a file of this name is already followed.
pub type Followed<'a> = &'a dyn Fn(&OsString) -> bool;

impl History {
    pub fn new(root: PathBuf, horizon: Duration) -> Self {
        Self {
            root,
            horizon,
            folders: BTreeMap::new(),
            hasher: RandomState::new(),
            warm_round: Round::default(),
            whole_round: Round::default(),
            suspects: BTreeSet::new(),
            newest: BTreeSet::new(),
            errors: BTreeMap::new(),
        }
    }

    pub fn sweep_all(&mut self, followed: Followed<'_>) {
        let below = self.folders.keys().filter(|path| **path != self.root);
        let folders: Vec<PathBuf> = iter::once(&self.root).chain(below).cloned().collect();
        for folder in folders {
            self.sweep(&folder, followed);
        }
    }

    /// Where Codex would put a new rollout. It goes by the local date, which is within a day of UTC's.
    pub fn current_folders(&self) -> Vec<PathBuf> {
        let now = Timestamp::now();
        let folder = |hours| {
            let day = (now + SignedDuration::from_hours(hours)).strftime("%Y/%m/%d");
            // Joined part by part, so that the separators are the system's.
            let mut folder = self.root.clone();
            folder.extend(day.to_string().split('/'));
            folder
        };
        [-24, 0, 24].map(folder).into()
    }

    pub fn sweep_current(&mut self, followed: Followed<'_>) {
        for folder in iter::once(self.root.clone()).chain(self.current_folders()) {
            self.sweep(&folder, followed);
        }
    }

    /// Goes on with a round, for about `files` files.
    pub fn sweep_some(&mut self, scope: Scope, files: i64, followed: Followed<'_>) {
        let Round { mut place, credit } = mem::take(self.round(scope));
        let mut credit = (credit + files).min(files);
        let mut first = None;
        while credit > 0
            && let Some(next) = self.folder_after(&place, scope)
            && first.as_ref() != Some(&next)
        {
            credit -= self.sweep(&next, followed) as i64 + COST_OF_FOLDER;
            first.get_or_insert_with(|| next.clone());
            place = next;
        }
        *self.round(scope) = Round { place, credit };
    }

    fn round(&mut self, scope: Scope) -> &mut Round {
        match scope {
            Scope::Warm => &mut self.warm_round,
            Scope::All => &mut self.whole_round,
        }
    }

    /// After the last comes the first.
    fn folder_after(&self, place: &Path, scope: Scope) -> Option<PathBuf> {
        let later = (Bound::Excluded(place), Bound::Unbounded);
        let mut folders = self.folders.range::<Path, _>(later).chain(&self.folders);
        let (folder, _) = folders.find(|(_, seen)| scope == Scope::All || seen.warm)?;
        Some(folder.clone())
    }

    /// Lists one folder, and any new ones below it. Returns how many rollouts the folder holds.
    pub fn sweep(&mut self, folder: &Path, followed: Followed<'_>) -> usize {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) => {
                if self.folders.contains_key(folder) {
                    self.folders.retain(|path, _| !path.starts_with(folder));
                }
                self.errors.remove(folder);
                if error.kind() != io::ErrorKind::NotFound {
                    self.errors.insert(folder.into(), error);
                }
                return 0;
            }
        };
        self.errors.remove(folder);
        let before = self.folders.get(folder).map(|seen| seen.fingerprint);
        // A listing on Windows gives the size that an open file had when it was opened.
        let sizes = if cfg!(windows) && before.is_some() {
            Sizes::FromEachFile
        } else {
            Sizes::FromListing
        };
        let Content {
            seen,
            rollouts,
            folders,
        } = self.list(entries, sizes, followed);
        let is_suspect = |rollout: &&Listed| {
            before.map_or(rollout.is_recent, |before| before != seen.fingerprint)
        };
        self.suspects.extend(
            rollouts
                .iter()
                .filter(is_suspect)
                .map(|rollout| folder.join(&rollout.name)),
        );
        self.folders.insert(folder.into(), seen);
        for below in folders {
            let is_within_reach = below
                .ancestors()
                .take(DEEPEST)
                .any(|above| above == self.root);
            if is_within_reach && !self.folders.contains_key(&below) {
                self.sweep(&below, followed);
            }
        }
        rollouts.len()
    }

    fn list(&mut self, entries: fs::ReadDir, sizes: Sizes, followed: Followed<'_>) -> Content {
        let recent_since = SystemTime::now()
            .checked_sub(self.horizon + FROZEN_FOR)
            .unwrap_or(SystemTime::UNIX_EPOCH);
        let mut content = Content::default();
        for entry in entries.flatten() {
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else {
                continue;
            };
            if !is_rollout(&name) {
                if kind.is_dir() || kind.is_symlink() && entry.path().is_dir() {
                    content.folders.push(entry.path());
                }
                continue;
            }
            if followed(&name) {
                content.seen.warm = true;
                continue;
            }
            let asks_file = sizes == Sizes::FromEachFile || kind.is_symlink();
            let Ok(metadata) = (if asks_file {
                fs::metadata(entry.path())
            } else {
                entry.metadata()
            }) else {
                continue;
            };
            let modified = metadata.modified().unwrap_or(recent_since);
            if self.newest.len() < KEPT_NEWEST
                || self
                    .newest
                    .first()
                    .is_some_and(|(oldest, _)| modified > *oldest)
            {
                self.newest.insert((modified, entry.path()));
                if self.newest.len() > KEPT_NEWEST {
                    self.newest.pop_first();
                }
            }
            let is_recent = modified >= recent_since;
            content.seen.fingerprint ^= self.hasher.hash_one((&name, metadata.len()));
            content.seen.warm |= is_recent;
            content.rollouts.push(Listed { name, is_recent });
        }
        content.seen.warm |= !content.folders.is_empty() || content.rollouts.is_empty();
        content
    }

    /// The rollouts here and in `archive` that can have been created at or after `since`, oldest first.
    pub fn created_since(&self, since: Option<Timestamp>, archive: &Path) -> Vec<PathBuf> {
        // Folders and files are named by local date, in whatever zone the machine was in.
        let earliest =
            since.and_then(|since| since.checked_sub(SignedDuration::from_hours(13)).ok());
        let day = |format| {
            earliest
                .map(|day| day.strftime(format).to_string())
                .unwrap_or_default()
        };
        let (first_folder, first_name) = (self.root.join(day("%Y/%m/%d")), day("rollout-%Y-%m-%d"));
        let folders = self
            .folders
            .keys()
            .filter(|path| **path >= first_folder || **path == self.root);
        let archived =
            files::list(archive).filter(|path| path.file_name() >= Some(first_name.as_ref()));
        let mut paths: Vec<_> = folders
            .flat_map(|folder| files::list(folder))
            .chain(archived)
            .collect();
        paths.retain(|path| thread_in_name(path).is_some());
        paths.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
        paths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_looks_at_a_slice_each_time_and_comes_to_every_folder() {
        let root = tempfile::tempdir().unwrap();
        let write_all = |text: &str| {
            for day in 0..30 {
                let folder = root.path().join(day.to_string());
                fs::create_dir_all(&folder).unwrap();
                fs::write(folder.join("rollout.jsonl"), text).unwrap();
            }
        };
        let nothing_followed = &|_: &OsString| false;
        for scope in [Scope::Warm, Scope::All] {
            write_all("");
            let mut history = History::new(root.path().into(), Duration::ZERO);
            history.sweep_all(nothing_followed);
            history.suspects.clear();
            write_all("grown");
            let mut found_after_slice = || {
                history.sweep_some(scope, 10 * (COST_OF_FOLDER + 1), nothing_followed);
                history.suspects.len()
            };
            assert_eq!([(); 4].map(|()| found_after_slice()), [10, 20, 30, 30]);
        }
    }
}
