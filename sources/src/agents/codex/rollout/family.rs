//! Folds the files of one session (its root thread, rewinds, subagents and reviews) into one claim.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use plugins_api::{Claim, ContextUse, Liveness, Process, Purpose};

use super::history::thread_in_name;
use super::location::is_of_other_system;
use super::locks::{Lock, Locks};
use super::reader::RolloutReader;
use super::record::{Header, surface};
use crate::agents::codex::claim_for;
use crate::engine::fold::{Folded, Repeats, Subagent, Thread, Threads};
use crate::engine::tail::{Tail, is_compressed};

/// 95% of 272,000, which is what Codex gives a model that it does not know.
const USUAL_WINDOW: u64 = 258_400;
/// Codex leaves this much out of both sides of its context percentage.
const BASELINE_TOKENS: u64 = 12_000;
/// The first minor version seen to take writer locks.
const FIRST_WITH_LOCKS: (u32, u32) = (0, 155);

/// A turn that was last written this long before its writer began was left open by a Codex that was killed.
const RESUME_SLACK: SignedDuration = SignedDuration::from_secs(10);

pub type RolloutTail = Tail<Folded<RolloutReader>>;

pub fn tail_of(path: PathBuf) -> RolloutTail {
    // A compressed file is long finished, and none of its lines can be gone back to.
    let purpose = if is_compressed(&path) {
        Purpose::Usage
    } else {
        Purpose::Everything
    };
    Tail::new(path, move || Folded {
        reader: Box::new(RolloutReader::new(purpose)),
        thread: Thread::new(Repeats::Nearby),
    })
}

pub struct File {
    pub tail: RolloutTail,
    /// When we last saw it change.
    pub touched: Timestamp,
    /// False once its session is too long over for the totals to be shown.
    pub worth_counting: bool,
}

impl File {
    pub fn reader(&self) -> &RolloutReader {
        &self.tail.parser().reader
    }

    pub fn state(&self) -> &Thread {
        &self.tail.parser().thread
    }

    pub fn header(&self) -> Option<&Header> {
        self.reader().header.as_ref()
    }

    pub fn is_being_counted(&self) -> bool {
        self.worth_counting && !self.tail.is_exact()
    }

    /// From the name if the first line is damaged.
    pub fn thread(&self) -> Option<&str> {
        self.header()
            .map(|header| header.id.as_str())
            .filter(|id| !id.is_empty())
            .or_else(|| thread_in_name(self.tail.path()))
    }

    pub fn is_helper(&self) -> bool {
        self.header().is_some_and(Header::is_helper)
    }

    fn takes_locks(&self) -> bool {
        let version = || {
            let mut numbers = self
                .header()?
                .cli_version
                .as_deref()?
                .split('.')
                .map(str::parse::<u32>);
            Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
        };
        self.reader().has_usage_records()
            || version().is_none_or(|version| version >= FIRST_WITH_LOCKS)
    }
}

/// The files of one session, oldest first.
pub struct Family<'a> {
    pub root: &'a str,
    pub files: Vec<&'a File>,
}

pub fn families<'a>(files: impl Iterator<Item = &'a File> + Clone) -> Vec<Family<'a>> {
    let parents: HashMap<&str, &str> = files
        .clone()
        .filter_map(|file| Some((file.thread()?, file.header()?.works_for()?)))
        .collect();
    let mut by_root: BTreeMap<&str, Vec<&File>> = BTreeMap::new();
    for file in files {
        let chain = std::iter::successors(file.thread(), |thread| parents.get(thread).copied());
        if let Some(root) = chain.take(64).last() {
            by_root.entry(root).or_default().push(file);
        }
    }
    by_root
        .values_mut()
        .for_each(|files| files.sort_by_key(|file| file.state().started_at));
    by_root
        .into_iter()
        .map(|(root, files)| Family { root, files })
        .collect()
}

impl<'a> Family<'a> {
    /// The root thread's files: more than one after a rewind.
    pub fn own(&self) -> impl DoubleEndedIterator<Item = &'a File> {
        self.files
            .iter()
            .copied()
            .filter(|file| !file.is_helper() && file.thread() == Some(self.root))
    }

    pub fn last_activity(&self) -> Option<Timestamp> {
        self.files
            .iter()
            .filter_map(|file| file.state().last_activity)
            .max()
    }

    /// Whether its latest turn was on the other side of WSL.
    fn is_elsewhere(&self) -> bool {
        let newest = self.own().next_back();
        newest
            .and_then(|file| file.state().folder.as_deref())
            .is_some_and(is_of_other_system)
    }

    /// A lock counts as abandoned only if we would see its holder. A thread that goes on after its lock was found
    /// so has one that we do not see.
    fn lock_of(&self, thread: &str, locks: &Locks) -> Lock {
        let is_silent_since = |since| {
            let mut files = self
                .files
                .iter()
                .filter(|file| file.thread() == Some(thread));
            files.all(|file| file.state().last_activity <= Some(since))
        };
        let is_proved =
            || !self.is_elsewhere() && locks.abandoned_at(thread).is_some_and(is_silent_since);
        match locks.of(thread) {
            Lock::Abandoned if !is_proved() => Lock::Unknowable,
            lock => lock,
        }
    }

    pub fn liveness(&self, locks: &Locks) -> (Liveness, Process) {
        let mut threads = [self.root]
            .into_iter()
            .chain(self.files.iter().filter_map(|file| file.thread()));
        if let Some(pid) = threads.find_map(|thread| locks.holder(thread)) {
            return (Liveness::Live, Process::Writer(pid));
        }
        let liveness = match self.lock_of(self.root, locks) {
            Lock::Abandoned => Liveness::Ended,
            Lock::Absent if self.own().any(File::takes_locks) => Liveness::Ended,
            _ => Liveness::Unknown,
        };
        if locks.are_foreign() {
            (liveness, Process::Elsewhere)
        } else {
            (liveness, Process::Unknown)
        }
    }

    /// All but the folder and the liveness. `None` for helpers whose root we lack: they never own a row.
    pub fn claim(&self, locks: &Locks) -> Option<Claim> {
        let newest = self.own().next_back()?;
        let helpers = self.files.iter().filter(|file| file.is_helper());
        let writer_start = locks.writer_start(self.root);
        let threads = Threads {
            own: self.own().map(File::state).collect(),
            subagents: helpers
                .filter_map(|helper| {
                    subagent(helper, newest, self.lock_of(helper.thread()?, locks))
                })
                .collect(),
            process_start: writer_start.map(|start| start - RESUME_SLACK),
        };
        let is_exact = self.files.iter().all(|file| file.tail.is_exact());
        let claim = threads.describe(claim_for(self.root), is_exact.then(|| threads.totals()));
        // A review's root thread has settings, and leaves all the work to its helper.
        let ran_a_model = self
            .own()
            .any(|file| file.reader().has_turn_model() || !file.state().bills.is_empty());
        let window = threads
            .logged_window()
            .or_else(|| kit::catalog::model(claim.model.as_deref()?)?.codex_window);
        let as_codex_shows_it = |context: ContextUse| {
            ContextUse::new(context.used, window.or(Some(USUAL_WINDOW)), BASELINE_TOKENS)
        };
        Some(Claim {
            last_activity: Some(claim.last_activity?),
            surface: newest
                .header()
                .map(|header| surface(header.originator.as_deref(), header.source.as_str())),
            transcript: Some(newest.tail.path().to_string_lossy().into_owned()),
            is_skimmed: !self.own().all(|file| file.tail.is_exact()),
            // The tail of a file does not tell whether the tier was ever recorded.
            fast: claim.fast.or((!newest.tail.is_exact()).then_some(false)),
            auto_review: newest.reader().auto_review,
            model: claim.model.filter(|_| ran_a_model),
            context: claim.context.map(as_codex_shows_it),
            ..claim
        })
    }
}

fn subagent<'a>(helper: &'a File, parent: &File, lock: Lock) -> Option<Subagent<'a>> {
    let id = helper.thread()?;
    let last_step = helper.state().turn.progress().map(|progress| progress.at);
    let is_gone = match lock {
        Lock::Held(_) => false,
        Lock::Abandoned => true,
        _ if helper.tail.is_missing() => true,
        _ => last_step < parent.state().turn.started_at,
    };
    Some(Subagent {
        id: id.into(),
        thread: helper.state(),
        is_gone,
    })
}
