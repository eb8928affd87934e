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
use std::{fs, io};

use jiff::{SignedDuration, Timestamp};
use kit::files;

use super::line::classify;
use crate::engine::tail::{last_lines, plain_name, with_line};

/// How long a session may have been open, with a frozen mtime, and still be found by the first look.
const FROZEN_FOR: Duration = Duration::from_secs(7 * 86_400);
const KEPT_NEWEST: usize = 16;
const DEEPEST: usize = 6;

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

pub struct History {
    root: PathBuf,
    horizon: Duration,
    folders: BTreeMap<PathBuf, Seen>,
    hasher: RandomState,
    /// Where the slow round through all folders has got to, and how many files it may still look at.
    round: PathBuf,
    credit: i64,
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
            round: root.clone(),
            root,
            horizon,
            folders: BTreeMap::new(),
            hasher: RandomState::new(),
            credit: 0,
            suspects: BTreeSet::new(),
            newest: BTreeSet::new(),
            errors: BTreeMap::new(),
        }
    }

    pub fn sweep_all(&mut self, followed: Followed<'_>) {
        self.sweep_where(followed, |_| true);
    }

    pub fn sweep_warm(&mut self, followed: Followed<'_>) {
        self.sweep_where(followed, |seen| seen.warm);
    }

    fn sweep_where(&mut self, followed: Followed<'_>, wanted: fn(&Seen) -> bool) {
        let known = self
            .folders
            .iter()
            .filter(|(path, seen)| wanted(seen) && **path != self.root);
        for folder in [self.root.clone()]
            .into_iter()
            .chain(known.map(|(path, _)| path.clone()))
            .collect::<Vec<_>>()
        {
            self.sweep(&folder, followed);
        }
    }

    /// Goes on with the slow round, for about `files` files.
    pub fn sweep_some(&mut self, files: i64, followed: Followed<'_>) {
        self.credit = (self.credit + files).min(files);
        for _ in 0..self.folders.len() {
            if self.credit <= 0 {
                break;
            }
            let after = self
                .folders
                .range::<PathBuf, _>((Bound::Excluded(&self.round), Bound::Unbounded))
                .next();
            self.round = after.map_or(&self.root, |(path, _)| path).clone();
            self.credit -= self.sweep(&self.round.clone(), followed) as i64 + 8;
        }
    }

    /// Lists one folder, and any new ones below it. Returns how many rollouts the folder holds.
    pub fn sweep(&mut self, folder: &Path, followed: Followed<'_>) -> usize {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) => {
                self.folders.retain(|path, _| !path.starts_with(folder));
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
