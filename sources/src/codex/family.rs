//! Folds the files of one session (its root thread, rewinds, subagents and reviews) into one claim.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use kit::catalog;
use plugins_api::{
    Claim, ContextUse, Kind, Ledger, Liveness, Process, Progress, SubagentWork, Tier,
};

use super::history::thread_in_name;
use super::locks::{Lock, Locks};
use super::record::{Header, surface};
use super::rollout::Rollout;
use crate::tail::Tail;

/// 95% of 272,000, which is what Codex gives a model that it does not know.
const USUAL_WINDOW: u64 = 258_400;
/// Codex leaves this much out of both sides of its context percentage.
const BASELINE_TOKENS: u64 = 12_000;
/// The first minor version seen to take writer locks.
const FIRST_WITH_LOCKS: (u32, u32) = (0, 155);

pub struct File {
    pub tail: Tail<Rollout>,
    /// When we last saw it change.
    pub touched: Timestamp,
    /// False once its session is too long over for the totals to be shown.
    pub worth_counting: bool,
}

impl File {
    pub fn rollout(&self) -> &Rollout {
        self.tail.parser()
    }

    fn header(&self) -> Option<&Header> {
        self.rollout().header.as_ref()
    }

    /// From the name if the first line is damaged.
    pub fn thread(&self) -> Option<&str> {
        self.header()
            .map(|header| header.id.as_str())
            .filter(|id| !id.is_empty())
            .or_else(|| thread_in_name(self.tail.path()))
    }

    fn is_helper(&self) -> bool {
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
        self.rollout().has_records || version().is_none_or(|version| version >= FIRST_WITH_LOCKS)
    }
}

/// The files of one session, oldest first.
pub struct Family<'a> {
    pub root: &'a str,
    pub files: Vec<&'a File>,
}

pub fn families<'a>(files: impl Iterator<Item = &'a File> + Clone) -> Vec<Family<'a>> {
    let employers: HashMap<&str, &str> = files
        .clone()
        .filter_map(|file| Some((file.thread()?, file.header()?.employer()?)))
        .collect();
    let mut by_root: BTreeMap<&str, Vec<&File>> = BTreeMap::new();
    for file in files {
        let chain = std::iter::successors(file.thread(), |thread| employers.get(thread).copied());
        if let Some(root) = chain.take(64).last() {
            by_root.entry(root).or_default().push(file);
        }
    }
    by_root
        .values_mut()
        .for_each(|files| files.sort_by_key(|file| file.rollout().started_at));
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
            .filter_map(|file| file.rollout().last_activity)
            .max()
    }

    pub fn liveness(&self, locks: &Locks) -> (Liveness, Process) {
        let holder = |thread| {
            if let Lock::Held(pid) = locks.of(thread) {
                Some(pid)
            } else {
                None
            }
        };
        if let Some(pid) =
            holder(self.root).or_else(|| self.files.iter().find_map(|file| holder(file.thread()?)))
        {
            return (Liveness::Live, Process::Writer(pid));
        }
        let ended = match locks.of(self.root) {
            Lock::Absent => self.own().any(File::takes_locks),
            lock => lock == Lock::Abandoned,
        };
        (
            if ended {
                Liveness::Ended
            } else {
                Liveness::Unknown
            },
            Process::Unknown,
        )
    }

    /// All but the folder and the liveness. `None` for helpers whose root we lack: they never own a row.
    pub fn claim(&self, locks: Option<&Locks>) -> Option<Claim> {
        let newest = self.own().next_back()?;
        let rollout = newest.rollout();
        let own = || self.own().rev().map(File::rollout);
        let model = own()
            .find_map(|rollout| rollout.model.clone())
            .filter(|_| own().any(Rollout::ran_a_model));
        let window = own().find_map(|rollout| rollout.context_window.get());
        let window = window
            .or_else(|| catalog::model(model.as_deref()?)?.window)
            .unwrap_or(USUAL_WINDOW);
        let exact = self.files.iter().all(|file| file.tail.is_exact());

        let mut progress: Vec<Progress> = own()
            .find_map(|rollout| rollout.turn.progress())
            .into_iter()
            .collect();
        // A turn left open by a Codex that was killed stays so in the file when another resumes the thread.
        let resumed_by = locks.and_then(|locks| locks.writer_start(self.root));
        for left in progress.iter_mut().filter(|own| {
            resumed_by.is_some_and(|start| start.duration_since(own.at).as_secs() > 10)
        }) {
            *left = Progress::new(left.witness, Kind::Waiting, left.at);
        }
        let mut subagents = 0;
        for helper in self.files.iter().filter(|file| file.is_helper()) {
            let (Some(thread), Some(mut own)) = (helper.thread(), helper.rollout().turn.progress())
            else {
                continue;
            };
            // A helper that was killed has an open turn for ever.
            let alive = match locks.map(|locks| locks.of(thread)) {
                Some(Lock::Held(_)) => true,
                Some(Lock::Abandoned) => false,
                _ => rollout.turn.started_at <= Some(own.at),
            };
            if !alive {
                // As of the present turn, so that it also ends a wait that a hook reported.
                own = Progress::new(
                    own.witness,
                    Kind::Waiting,
                    own.at.max(rollout.turn.started_at.unwrap_or(own.at)),
                );
            }
            subagents += 1;
            progress.push(Progress {
                thread: Some(thread.into()),
                ..own
            });
        }
        let visited: BTreeSet<String> = own()
            .flat_map(|rollout| rollout.visited.iter().cloned())
            .collect();
        let elsewhere = self
            .files
            .iter()
            .map(|file| file.rollout())
            .filter(|other| !other.visited.is_subset(&visited));
        Some(Claim {
            id: self.root.into(),
            subagents_elsewhere: elsewhere
                .map(|helper| SubagentWork {
                    visited: helper.visited.clone(),
                    usage: helper.ledger.clone(),
                })
                .collect(),
            visited,
            is_skimmed: !self.own().all(|file| file.tail.is_exact()),
            surface: newest
                .header()
                .map(|header| surface(header.originator.as_deref(), header.source.as_str())),
            transcript: Some(newest.tail.path().to_string_lossy().into_owned()),
            effort: rollout.effort.clone(),
            // The tail of a file does not tell whether the tier was ever recorded.
            fast: rollout
                .tier
                .map(|tier| matches!(tier, Tier::Fast | Tier::Ultrafast))
                .or((!newest.tail.is_exact()).then_some(false)),
            started_at: own().filter_map(|rollout| rollout.started_at).min(),
            resumed_at: own().find_map(|rollout| rollout.resumed_at),
            last_activity: Some(self.last_activity()?),
            recent: rollout.turn.recent(),
            auto_review: rollout.auto_review,
            usage: exact.then(|| {
                let mut usage = Ledger::default();
                self.files
                    .iter()
                    .for_each(|file| usage.absorb(&file.rollout().ledger));
                usage
            }),
            context: own()
                .find_map(|rollout| rollout.context_used.get())
                .map(|used| ContextUse::new(used, Some(window), BASELINE_TOKENS)),
            model,
            progress,
            subagents,
            ..Claim::default()
        })
    }
}
