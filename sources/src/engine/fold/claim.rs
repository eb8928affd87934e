//! From the threads of one session to its claim.

use std::collections::{BTreeSet, HashSet};

use jiff::Timestamp;
use kit::catalog;
use plugins_api::{Claim, ContextUse, Kind, Ledger, Progress, SubagentWork, Tier, latest};

use super::Thread;

pub struct Threads<'a> {
    /// The session's own, oldest first: more than one after a rewind.
    pub own: Vec<&'a Thread>,
    pub subagents: Vec<Subagent<'a>>,
    /// What a log shows as unfinished from before this was left by a process that is gone.
    pub process_start: Option<Timestamp>,
}

pub struct Subagent<'a> {
    pub id: String,
    pub thread: &'a Thread,
    /// It was killed, and so has an open turn for ever.
    pub is_gone: bool,
}

/// What a session has used.
#[derive(Clone, Default)]
pub struct Totals {
    pub usage: Ledger,
    pub subagents_elsewhere: Vec<SubagentWork>,
}

impl<'a> Threads<'a> {
    fn newest<T>(&self, value: impl Fn(&'a Thread) -> Option<T>) -> Option<T> {
        self.own.iter().rev().find_map(|thread| value(thread))
    }

    fn visited(&self) -> BTreeSet<String> {
        self.own
            .iter()
            .flat_map(|thread| thread.visited.iter().cloned())
            .collect()
    }

    /// A response that two of the logs hold counts once.
    pub fn totals(&self) -> Totals {
        let (mut totals, visited) = (Totals::default(), self.visited());
        for thread in &self.own {
            totals.usage.absorb(&thread.bills.ledger(|_| true));
        }
        let mut counted = HashSet::new();
        for Subagent { thread, .. } in &self.subagents {
            let is_new =
                |id| !self.own.iter().any(|own| own.bills.has_seen(id)) && counted.insert(id);
            let usage = thread.bills.ledger(is_new);
            totals.usage.absorb(&usage);
            if !thread.visited.is_subset(&visited) {
                totals.subagents_elsewhere.push(SubagentWork {
                    visited: thread.visited.clone(),
                    usage,
                });
            }
        }
        totals
    }

    /// The context window that the logs themselves name.
    pub fn logged_window(&self) -> Option<u64> {
        self.newest(|thread| thread.context_window)
    }

    /// Adds what the logs say to `claim`. There are `totals` only once every log has been read whole.
    pub fn describe(&self, claim: Claim, totals: Option<Totals>) -> Claim {
        let Some(last) = self.own.last() else {
            return claim;
        };
        let model = self.newest(|thread| thread.model.clone());
        let window = self.logged_window();
        let window = window.or_else(|| {
            catalog::model(model.as_deref().filter(|_| !last.is_window_unknown)?)?.window
        });
        let progress = self.progress();
        let is_active_subagent = |progress: &&Progress| {
            let stands_by =
                progress.activity.kind == Kind::Idle && Some(progress.at) >= last.turn.started_at;
            progress.thread.is_some() && (progress.is_in_turn() || stands_by)
        };
        let all = self
            .own
            .iter()
            .copied()
            .chain(self.subagents.iter().map(|subagent| subagent.thread));
        let (usage, elsewhere) = totals
            .map(|totals| (totals.usage, totals.subagents_elsewhere))
            .unzip();
        Claim {
            title: claim
                .title
                .or_else(|| self.newest(|thread| thread.title.clone())),
            visited: self.visited(),
            effort: last.effort.clone(),
            fast: last
                .tier
                .map(|tier| matches!(tier, Tier::Fast | Tier::Ultrafast)),
            started_at: self
                .own
                .iter()
                .filter_map(|thread| thread.started_at)
                .min()
                .or(claim.started_at),
            resumed_at: self
                .newest(|thread| thread.resumed_at)
                .max(claim.resumed_at),
            last_activity: latest(
                all.filter_map(|thread| thread.last_activity),
                Timestamp::now(),
            ),
            recent: last.turn.recent(),
            context: self
                .newest(|thread| thread.context_used)
                .map(|used| ContextUse::new(used, window, 0)),
            subagents: progress.iter().filter(is_active_subagent).count() as u32,
            subagents_elsewhere: elsewhere.unwrap_or_default(),
            usage,
            model,
            progress,
            ..claim
        }
    }

    fn progress(&self) -> Vec<Progress> {
        let is_left_over =
            |progress: &Progress| self.process_start.is_some_and(|start| progress.at < start);
        let stopped = |progress: &Progress, at| Progress::new(progress.witness, Kind::Waiting, at);
        let mut all = Vec::new();
        if let Some(own) = self.newest(|thread| thread.turn.progress()) {
            all.push(if is_left_over(&own) {
                stopped(&own, own.at)
            } else {
                own
            });
        }
        let turn_start = self
            .newest(|thread| thread.turn.started_at)
            .unwrap_or(Timestamp::MIN);
        for subagent in &self.subagents {
            let Some(mut progress) = subagent.thread.turn.progress() else {
                continue;
            };
            if subagent.is_gone || is_left_over(&progress) {
                // As of the present turn, so that it also ends a wait that a hook reported.
                progress = stopped(&progress, progress.at.max(turn_start));
            }
            all.push(Progress {
                thread: Some(subagent.id.clone()),
                ..progress
            });
        }
        all
    }
}
