//! Follows the logs of one live session: its own, and its subagents'.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use kit::text;
use plugins_api::{
    Agent, Check, Claim, Depth, Kind, LineReader, LiveState, Log, Phase, Progress, Purpose, Reader,
    StoreReader, Witness,
};

use super::fold::{Folded, Quota, Repeats, Subagent, Thread, Threads, Totals};
use super::tail::{Budget, Tail};
use super::urgency::{LiveFile, Urgency};

const LONGEST_TITLE: usize = 64;

/// One short line, or nothing.
pub fn clean_title(title: &str) -> Option<String> {
    Some(text::clean(title, LONGEST_TITLE)).filter(|title| !title.is_empty())
}

enum FollowedLog {
    Lines(Box<Tail<Folded<dyn LineReader>>>),
    Store(Box<FollowedStore>),
}

struct FollowedStore {
    reader: Box<dyn StoreReader>,
    thread: Thread,
    problem: Option<Check>,
}

impl FollowedLog {
    fn open(agent: &mut dyn Agent, log: &Log, depth: Depth, repeats: Repeats) -> Self {
        let purpose = if depth == Depth::Whole {
            Purpose::Everything
        } else {
            Purpose::State
        };
        match agent.reader(log, purpose) {
            Reader::Lines(new_reader) => {
                let new_parser = move || Folded {
                    reader: new_reader(),
                    thread: Thread::new(repeats),
                };
                Self::Lines(Box::new(Tail::new(log.path.clone(), new_parser)))
            }
            Reader::Store(reader) => Self::Store(Box::new(FollowedStore {
                reader,
                thread: Thread::new(repeats),
                problem: None,
            })),
        }
    }

    /// Returns whether anything was new.
    fn refresh(&mut self, budget: &mut Budget) -> bool {
        let store = match self {
            Self::Lines(tail) => return tail.refresh(budget),
            Self::Store(store) => &mut **store,
        };
        let mut changed = false;
        let result = store.reader.read(&mut |event| {
            changed = true;
            store.thread.apply(event);
        });
        store.problem = result
            .err()
            .map(|error| Check::warning(format!("{error:#}"), "it is read again by itself"));
        changed
    }

    fn thread(&self) -> &Thread {
        match self {
            Self::Lines(tail) => &tail.parser().thread,
            Self::Store(store) => &store.thread,
        }
    }

    /// Only its ends have been read so far.
    fn is_skimmed(&self) -> bool {
        matches!(self, Self::Lines(tail) if !tail.is_exact())
    }

    fn problem(&self) -> Option<Check> {
        match self {
            Self::Lines(tail) => tail.problem(),
            Self::Store(store) => store.problem.clone(),
        }
    }
}

pub struct FollowedSession {
    log: Log,
    own: FollowedLog,
    subagents: BTreeMap<Log, FollowedLog>,
    /// Where subagents' logs are, or would be.
    pub subagent_folders: Vec<PathBuf>,
    depth: Depth,
    totals: Option<Totals>,
}

impl FollowedSession {
    pub fn open(agent: &mut dyn Agent, log: Log, depth: Depth) -> Self {
        Self {
            own: FollowedLog::open(agent, &log, depth, Repeats::Anywhere),
            log,
            subagents: BTreeMap::new(),
            subagent_folders: Vec::new(),
            depth,
            totals: None,
        }
    }

    fn logs(&self) -> impl Iterator<Item = &FollowedLog> {
        std::iter::once(&self.own).chain(self.subagents.values())
    }

    pub fn follows(&self, path: &Path) -> bool {
        self.log.path == path || self.subagents.keys().any(|log| log.path == path)
    }

    pub fn is_skimmed(&self) -> bool {
        self.logs().any(FollowedLog::is_skimmed)
    }

    pub fn urgency(&self) -> Urgency {
        Urgency::of(self.own.thread())
    }

    pub fn subagent_files(&self) -> impl Iterator<Item = LiveFile> {
        self.subagents.iter().map(|(log, followed)| LiveFile {
            urgency: Urgency::of(followed.thread()),
            path: log.path.clone(),
        })
    }

    pub fn quota(&self) -> Quota {
        let mut quota = Quota::default();
        for log in self.logs() {
            quota.absorb(&log.thread().quota);
        }
        quota
    }

    pub fn problems(&self) -> impl Iterator<Item = Check> {
        self.logs().filter_map(FollowedLog::problem)
    }

    /// A subagent whose log has gone stays, since it was billed.
    pub fn find_subagents(&mut self, agent: &mut dyn Agent) {
        let found = agent.subagents(&self.log);
        self.subagent_folders = found.folders;
        for log in found.logs {
            let open = |log: &Log| FollowedLog::open(agent, log, self.depth, Repeats::AlsoInParent);
            self.subagents.entry(log).or_insert_with_key(open);
        }
    }

    pub fn refresh(&mut self, budget: &mut Budget) {
        let mut changed = self.own.refresh(budget);
        for subagent in self.subagents.values_mut() {
            changed |= subagent.refresh(budget);
        }
        if changed || self.totals.is_none() {
            let has_failed = |log: &FollowedLog| matches!(log, FollowedLog::Store(store) if store.problem.is_some());
            let is_whole =
                self.depth == Depth::Whole && !self.is_skimmed() && !self.logs().any(has_failed);
            self.totals = is_whole.then(|| self.threads(None).totals());
        }
    }

    fn threads(&self, process_start: Option<Timestamp>) -> Threads<'_> {
        let subagents = self.subagents.iter().map(|(log, followed)| Subagent {
            id: log
                .key
                .clone()
                .unwrap_or_else(|| log.path.to_string_lossy().into_owned()),
            thread: followed.thread(),
            is_gone: false,
        });
        Threads {
            own: vec![self.own.thread()],
            subagents: subagents.collect(),
            process_start,
        }
    }

    pub fn describe(&self, claim: Claim, process_start: Timestamp) -> Claim {
        let claim = Claim {
            resumed_at: Some(process_start),
            is_skimmed: self.own.is_skimmed(),
            ..claim
        };
        let mut claim = self
            .threads(Some(process_start))
            .describe(claim, self.totals.clone());
        claim
            .progress
            .retain(|progress| progress.thread.is_none() || progress.is_in_turn());
        claim
    }
}

/// The state that an agent gives overrules its log, which adds only the tool in use and how the turn ended.
pub fn apply_live_state(claim: &mut Claim, state: LiveState) {
    let own = claim
        .progress
        .first()
        .filter(|progress| progress.thread.is_none());
    let call = own
        .filter(|own| own.pending_calls > 0 && !own.asking)
        .cloned();
    let ended = own.filter(|own| own.ending.is_some()).cloned();
    let plain = |kind: Kind| Progress::new(Witness::Files, kind, state.since);
    let progress = match state.phase {
        Phase::Working => call.unwrap_or_else(|| plain(Kind::Thinking)),
        Phase::Approval => Progress {
            pending_calls: call.as_ref().map_or(0, |call| call.pending_calls),
            activity: Kind::Approval.on(call.and_then(|call| call.activity.target)),
            ..plain(Kind::Approval)
        },
        Phase::Question => Progress {
            asking: true,
            ..plain(Kind::Waiting)
        },
        // It has had no prompt yet.
        Phase::Finished if claim.transcript.is_none() => return,
        Phase::Finished => {
            claim.subagents = 0;
            ended.unwrap_or_else(|| plain(Kind::Waiting))
        }
    };
    let times = claim.last_activity.into_iter().chain([state.since]);
    claim.last_activity = plugins_api::latest(times, jiff::Timestamp::now());
    claim.progress = vec![progress];
}
