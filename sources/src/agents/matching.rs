//! Pairs pi processes, and OMP processes without a breadcrumb, with session files, by folder and time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use kit::text;
use plugins_api::Provider;
use serde::Deserialize;

use super::Link;
use super::classify::Agent;
use crate::tail::first_line;

/// A process's first session gets its header time within this long of the start.
const START_UP: SignedDuration = SignedDuration::from_secs(30);
/// Start times are whole seconds on some systems, and file times lag the clock by a few milliseconds.
const SLACK: SignedDuration = SignedDuration::from_millis(50);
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
    owners: HashMap<PathBuf, (u32, Timestamp)>,
    pub searched: BTreeSet<PathBuf>,
}

fn modified(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}

impl Matcher {
    pub fn link(
        &mut self,
        agents: &[Agent],
        links: &mut HashMap<u32, Link>,
        folders_of: impl Fn(&Agent) -> Vec<PathBuf>,
    ) {
        let mut groups: BTreeMap<_, Vec<&Agent>> = BTreeMap::new();
        for agent in agents.iter().filter(|agent| {
            matches!(agent.provider, Provider::Pi | Provider::Omp)
                && !links.contains_key(&agent.pid)
        }) {
            groups
                .entry((
                    agent.provider,
                    agent.folder.as_deref(),
                    &agent.session_dir,
                    &agent.profile,
                ))
                .or_default()
                .push(agent);
        }
        self.searched.clear();
        let now = Timestamp::now();
        for ((_, cwd, ..), group) in &groups {
            let folders: BTreeSet<PathBuf> = folders_of(group[0]).into_iter().collect();
            let mut free = cwd
                .map(|cwd| candidates(&folders, cwd, group))
                .unwrap_or_default();
            self.searched.extend(folders);
            let is_anothers = |file: &Candidate| {
                let owner = self
                    .owners
                    .get(&file.path)
                    .filter(|(pid, _)| !group.iter().any(|agent| agent.pid == *pid));
                owner.is_some_and(|(_, seen)| file.modified <= *seen + TTY_STEP)
                    || links.values().any(|link| link.id == file.id)
            };
            free.retain(|file| !is_anothers(file));
            for (pid, file) in self.pair(group, free) {
                self.owners.insert(file.path.clone(), (pid, now));
                links.insert(
                    pid,
                    Link {
                        id: file.id,
                        transcript: Some(file.path),
                    },
                );
            }
        }
        let oldest = groups.values().map(|group| group[0].started_at).min();
        self.owners
            .retain(|_, (_, seen)| oldest.is_some_and(|oldest| oldest <= *seen));
    }

    /// `agents` and `free` are oldest first.
    fn pair(&self, agents: &[&Agent], mut free: Vec<Candidate>) -> BTreeMap<u32, Candidate> {
        let mut pairs = BTreeMap::new();
        for agent in agents {
            let own = free.extract_if(.., |file| {
                self.owners
                    .get(&file.path)
                    .is_some_and(|(pid, _)| *pid == agent.pid)
            });
            pairs.extend(
                own.max_by_key(|file| file.modified)
                    .map(|file| (agent.pid, file)),
            );
        }
        // Processes started together get their first sessions in the same order. Pairing by mtime would swap them.
        let begins_with = |agent: &Agent, file: &Candidate| {
            (-SLACK..START_UP).contains(&file.created.duration_since(agent.started_at))
        };
        let mut index = 0;
        while let Some(file) = free.get(index) {
            let claimants: Vec<_> = agents
                .iter()
                .filter(|agent| !pairs.contains_key(&agent.pid) && begins_with(agent, file))
                .collect();
            let enough_for_all = claimants.last().is_some_and(|last| {
                free[index..]
                    .iter()
                    .filter(|file| begins_with(last, file))
                    .count()
                    >= claimants.len()
            });
            // With too few files, some have had no prompt yet, and the start nearest to the header is the likeliest.
            match if enough_for_all {
                claimants.first()
            } else {
                claimants.last()
            } {
                Some(agent) => _ = pairs.insert(agent.pid, free.remove(index)),
                None => index += 1,
            }
        }
        // What is left was resumed, or begun with `/new`. It is taken only if one process alone can have written it.
        free.sort_by_key(|file| file.modified);
        for file in free {
            let could_write = |agent: &&&Agent| {
                let moved_on = pairs
                    .get(&agent.pid)
                    .is_none_or(|own| could_follow(own, &file, agent.started_at));
                let screen_changed = agent
                    .tty
                    .as_deref()
                    .and_then(modified)
                    .is_none_or(|shown| shown + TTY_STEP >= file.modified);
                file.modified + SLACK >= agent.started_at && moved_on && screen_changed
            };
            let (paired, unpaired): (Vec<&&Agent>, Vec<_>) = agents
                .iter()
                .filter(could_write)
                .partition(|agent| pairs.contains_key(&agent.pid));
            if let ([only], _) | ([], [only]) = (&unpaired[..], &paired[..]) {
                pairs.insert(only.pid, file);
            }
        }
        pairs
    }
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
    let is_new = |file: &Candidate| file.created + SLACK >= started_at;
    match is_new(next) {
        true => own.modified <= next.created && (!is_new(own) || maker(own) == maker(next)),
        false => own.modified <= next.modified,
    }
}

/// The files of sessions in `cwd` that were written since the first of `agents` began, oldest first.
fn candidates(folders: &BTreeSet<PathBuf>, cwd: &Path, agents: &[&Agent]) -> Vec<Candidate> {
    let files = folders
        .iter()
        .flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten());
    let mut files: Vec<_> = files
        .map(|entry| (entry.file_name(), entry))
        .filter(|(name, _)| name.as_encoded_bytes().ends_with(b".jsonl"))
        .collect();
    // Names begin with the time of creation. A long history is only looked through if the newest files leave a
    // process without one, or if a terminal has changed since, as it does on `/resume`.
    let split = files.len().saturating_sub(MOST_CANDIDATES);
    if split > 0 {
        files.select_nth_unstable_by(split, |a, b| a.0.cmp(&b.0));
    }
    let written = |(_, entry): &(OsString, DirEntry)| {
        let modified = Timestamp::try_from(entry.metadata().ok()?.modified().ok()?).ok()?;
        (modified + SLACK >= agents[0].started_at).then(|| (modified, entry.path()))
    };
    let mut recent: Vec<_> = files[split..].iter().filter_map(written).collect();
    recent.sort_by(|a, b| b.cmp(a));
    let shown = agents
        .iter()
        .filter_map(|agent| modified(agent.tty.as_deref()?))
        .max();
    if recent
        .get(agents.len() - 1)
        .is_none_or(|(written, _)| shown.is_some_and(|shown| shown > *written + SLACK))
    {
        recent.extend(files[..split].iter().filter_map(written));
        recent.sort_by(|a, b| b.cmp(a));
    }
    let same = |folder: &PathBuf| {
        folder == cwd || dunce::canonicalize(folder).is_ok_and(|real| real == cwd)
    };
    let read = |(modified, path): (Timestamp, PathBuf)| {
        let header = first_line(&path, |line: &Header| line.r#type == "session")
            .filter(|header| header.cwd.as_ref().is_some_and(same))?;
        Some(Candidate {
            id: text::name(&header.id?),
            created: header.timestamp.unwrap_or(modified),
            modified: modified.min(Timestamp::now()),
            path,
        })
    };
    let mut found: Vec<_> = recent
        .into_iter()
        .take(MOST_CANDIDATES)
        .filter_map(read)
        .collect();
    found.sort_by(|a, b| (a.created, &a.id).cmp(&(b.created, &b.id)));
    found
}
