//! Pairs pi processes, and OMP processes without a breadcrumb, with session files, by folder and time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use plugins_api::{AgentProcess, LiveSession};
use serde::Deserialize;

use crate::engine::listing::modified_at;
use crate::engine::pairing::{self, CLOCK_SLACK};
use crate::engine::tail::first_line;

/// Linux moves a terminal's times only in steps of this size.
const TTY_STEP: SignedDuration = SignedDuration::from_secs(8);
const MOST_CANDIDATES: usize = 64;

#[derive(Deserialize)]
struct Header {
    r#type: String,
    id: Option<String>,
    timestamp: Option<Timestamp>,
    cwd: Option<PathBuf>,
}

struct Candidate {
    id: String,
    path: PathBuf,
    created: Timestamp,
    modified: Timestamp,
}

#[derive(Default)]
pub struct Matcher {
    /// Each file that a process was paired with, and when. It stays that process's unless it is written again
    /// after the process has gone.
    owners: HashMap<PathBuf, Owner>,
    pub searched: BTreeSet<PathBuf>,
}

struct Owner {
    pid: u32,
    last_seen: Timestamp,
}

impl Matcher {
    /// Adds a session to `sessions` for each process that has none there, where the files prove one.
    pub fn pair(
        &mut self,
        processes: &[AgentProcess],
        sessions: &mut Vec<LiveSession>,
        folders_of: impl Fn(&AgentProcess) -> Vec<PathBuf>,
    ) {
        let mut groups: BTreeMap<_, Vec<&AgentProcess>> = BTreeMap::new();
        for process in processes
            .iter()
            .filter(|process| sessions.iter().all(|session| session.pid != process.pid))
        {
            groups
                .entry((process.folder.as_deref(), &process.launch.options))
                .or_default()
                .push(process);
        }
        self.searched.clear();
        let now = Timestamp::now();
        for ((cwd, _), group) in &groups {
            let folders: BTreeSet<PathBuf> = folders_of(group[0]).into_iter().collect();
            let mut free = cwd
                .map(|cwd| candidates(&folders, cwd, group))
                .unwrap_or_default();
            self.searched.extend(folders);
            free.retain(|file| {
                !self.is_anothers(file, group)
                    && sessions.iter().all(|session| session.id != file.id)
            });
            for (pid, file) in self.pair_group(group, free) {
                self.owners.insert(
                    file.path.clone(),
                    Owner {
                        pid,
                        last_seen: now,
                    },
                );
                sessions.push(LiveSession {
                    pid,
                    id: file.id,
                    log: Some(file.path.into()),
                    ..LiveSession::default()
                });
            }
        }
        let oldest = groups.values().map(|group| group[0].started_at).min();
        self.owners
            .retain(|_, owner| oldest.is_some_and(|oldest| oldest <= owner.last_seen));
    }

    fn is_anothers(&self, file: &Candidate, group: &[&AgentProcess]) -> bool {
        self.owners.get(&file.path).is_some_and(|owner| {
            group.iter().all(|process| process.pid != owner.pid)
                && file.modified <= owner.last_seen + TTY_STEP
        })
    }

    /// `group` and `free` are oldest first.
    fn pair_group(
        &self,
        group: &[&AgentProcess],
        mut free: Vec<Candidate>,
    ) -> BTreeMap<u32, Candidate> {
        let mut pairs = BTreeMap::new();
        for process in group {
            let is_own = |file: &mut Candidate| {
                self.owners
                    .get(&file.path)
                    .is_some_and(|owner| owner.pid == process.pid)
            };
            let newest = free.extract_if(.., is_own).max_by_key(|file| file.modified);
            pairs.extend(newest.map(|file| (process.pid, file)));
        }
        let unpaired: Vec<_> = group
            .iter()
            .copied()
            .filter(|process| !pairs.contains_key(&process.pid))
            .collect();
        pairs.extend(pairing::by_start(&unpaired, &mut free, |file| file.created));
        // What is left was resumed, or begun with `/new`. It is taken only if one process alone can have written it.
        free.sort_by_key(|file| file.modified);
        for file in free {
            let writers = group
                .iter()
                .filter(|process| could_write(process, pairs.get(&process.pid), &file));
            let (paired, unpaired): (Vec<&&AgentProcess>, Vec<_>) =
                writers.partition(|process| pairs.contains_key(&process.pid));
            if let ([only], _) | ([], [only]) = (&unpaired[..], &paired[..]) {
                pairs.insert(only.pid, file);
            }
        }
        pairs
    }
}

/// `own` is the file that the process is known to have written.
fn could_write(process: &AgentProcess, own: Option<&Candidate>, file: &Candidate) -> bool {
    let moved_on = own.is_none_or(|own| could_follow(own, file, process.started_at));
    let screen_changed = last_shown(process).is_none_or(|shown| shown + TTY_STEP >= file.modified);
    file.modified + CLOCK_SLACK >= process.started_at && moved_on && screen_changed
}

/// When its terminal was last written to.
fn last_shown(process: &AgentProcess) -> Option<Timestamp> {
    modified_at(process.tty.as_deref()?)
}

/// Whether the process that wrote `own` can have gone on to `next`.
fn could_follow(own: &Candidate, next: &Candidate, started_at: Timestamp) -> bool {
    // pi's UUIDv7s hold a counter that each process seeds at random, so its high digits tell who made an id (1.11).
    let maker = |file: &Candidate| {
        file.id
            .get(14..23)
            .filter(|digits| digits.starts_with('7'))
            .map(String::from)
    };
    let is_new = |file: &Candidate| file.created + CLOCK_SLACK >= started_at;
    match is_new(next) {
        true => own.modified <= next.created && (!is_new(own) || maker(own) == maker(next)),
        false => own.modified <= next.modified,
    }
}

/// The files of sessions in `cwd` that were written since the first of `group` began, oldest first.
fn candidates(folders: &BTreeSet<PathBuf>, cwd: &Path, group: &[&AgentProcess]) -> Vec<Candidate> {
    let is_cwd = |folder: &PathBuf| {
        folder == cwd || dunce::canonicalize(folder).is_ok_and(|real| real == cwd)
    };
    let read = |Written { modified, path }| {
        let header = first_line(&path, |line: &Header| line.r#type == "session");
        let header = header.filter(|header| header.cwd.as_ref().is_some_and(is_cwd))?;
        Some(Candidate {
            id: header.id?,
            created: header.timestamp.unwrap_or(modified),
            modified: modified.min(Timestamp::now()),
            path,
        })
    };
    let mut found: Vec<_> = written_since_start(folders, group)
        .into_iter()
        .take(MOST_CANDIDATES)
        .filter_map(read)
        .collect();
    found.sort_by(|a, b| (a.created, &a.id).cmp(&(b.created, &b.id)));
    found
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Written {
    modified: Timestamp,
    path: PathBuf,
}

/// Newest first. Names begin with the time of creation, so a long history is looked through only if the newest
/// files leave a process without one, or if a terminal has changed since, as it does on `/resume`.
fn written_since_start(folders: &BTreeSet<PathBuf>, group: &[&AgentProcess]) -> Vec<Written> {
    let entries = folders
        .iter()
        .flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten());
    let named = entries.map(|entry| (entry.file_name(), entry));
    let mut files: Vec<_> = named
        .filter(|(name, _)| name.as_encoded_bytes().ends_with(b".jsonl"))
        .collect();
    let split = files.len().saturating_sub(MOST_CANDIDATES);
    if split > 0 {
        files.select_nth_unstable_by(split, |a, b| a.0.cmp(&b.0));
    }
    let written = |(_, entry): &(OsString, DirEntry)| {
        let modified = Timestamp::try_from(entry.metadata().ok()?.modified().ok()?).ok()?;
        (modified + CLOCK_SLACK >= group[0].started_at).then(|| Written {
            modified,
            path: entry.path(),
        })
    };
    let mut recent: Vec<_> = files[split..].iter().filter_map(written).collect();
    recent.sort_by(|a, b| b.cmp(a));
    let shown = group.iter().filter_map(|process| last_shown(process)).max();
    let is_outdated =
        |file: &Written| shown.is_some_and(|shown| shown > file.modified + CLOCK_SLACK);
    if recent.get(group.len() - 1).is_none_or(is_outdated) {
        recent.extend(files[..split].iter().filter_map(written));
        recent.sort_by(|a, b| b.cmp(a));
    }
    recent
}
