//! Finds the silent files that belong with the followed ones: open threads, roots, rewinds and helpers.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::family::Family;
use super::history::{birth, thread_in_name};
use super::record::{Envelope, Header};
use crate::engine::tail::{first_line, open_unpacked};

/// Remembers what has been searched for, so that each search is made once.
#[derive(Default)]
pub struct KinSearch {
    /// Threads whose own files have been looked for.
    located: HashSet<String>,
    /// Roots whose helpers have been.
    gathered: HashSet<String>,
}

impl KinSearch {
    /// More files for `families` and for the `open` threads, or `None` once nothing is left to look for.
    pub fn next(
        &mut self,
        families: &[Family<'_>],
        open: &BTreeSet<&str>,
        unfollowed_since: impl Fn(Option<Timestamp>) -> Vec<PathBuf>,
    ) -> Option<Vec<PathBuf>> {
        let roots: BTreeMap<&str, Option<Timestamp>> = families
            .iter()
            .map(|family| (family.root, beginning(family)))
            .collect();
        let threads = roots.keys().chain(open).copied();
        let unlocated: BTreeSet<&str> = threads.filter(|id| !self.located.contains(*id)).collect();
        let ungathered = roots.keys().filter(|id| !self.gathered.contains(**id));
        let mut parents: BTreeSet<String> = ungathered.map(|id| id.to_string()).collect();
        let born = |id: &str| roots.get(id).copied().unwrap_or_else(|| birth(id));
        let wanted = unlocated
            .iter()
            .copied()
            .chain(parents.iter().map(String::as_str));
        let Some(since) = wanted.map(born).min() else {
            self.located
                .retain(|id| roots.contains_key(id.as_str()) || open.contains(id.as_str()));
            self.gathered.retain(|id| roots.contains_key(id.as_str()));
            return None;
        };
        self.gathered.extend(parents.iter().cloned());
        self.located
            .extend(unlocated.iter().map(|id| id.to_string()));
        let mut belongs = |path: &Path| {
            thread_in_name(path).is_some_and(|thread| unlocated.contains(thread))
                || adopt_helper(path, &mut parents)
        };
        Some(
            unfollowed_since(since)
                .into_iter()
                .filter(|path| belongs(path))
                .collect(),
        )
    }
}

/// No file of the family can be older than this, if it is known.
fn beginning(family: &Family<'_>) -> Option<Timestamp> {
    let first = family.own().next();
    let whole = first.filter(|file| {
        file.header()
            .is_some_and(|header| header.history_base.is_none())
    });
    [
        birth(family.root),
        whole.and_then(|file| file.state().started_at),
    ]
    .into_iter()
    .flatten()
    .min()
}

/// Whether the file is a helper of one of `parents`, which it then joins. A helper is created after the thread that
/// it works for, so one pass in order finds helpers of helpers.
fn adopt_helper(path: &Path, parents: &mut BTreeSet<String>) -> bool {
    if parents.is_empty() {
        return false;
    }
    match helper_header(path) {
        Some(helper) if helper.works_for().is_some_and(|id| parents.contains(id)) => {
            parents.insert(helper.id);
            true
        }
        _ => false,
    }
}

/// A file's header, unless its first bytes show that it is not a helper's.
fn helper_header(path: &Path) -> Option<Header> {
    let mut start = Vec::with_capacity(2048);
    open_unpacked(path)
        .ok()?
        .take(2048)
        .read_to_end(&mut start)
        .ok()?;
    let has = |text: &[u8]| memchr::memmem::find(&start, text).is_some();
    if has(br#""source":""#) && !has(b"parent_thread_id") {
        return None;
    }
    first_line(path, |_: &Envelope<Header>| true).map(|line| line.payload)
}
