//! Makes one session of what several sources claim about it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use plugins_api::{Claim, Kind, Liveness, Process, Progress, Standing, Witness, recency};

use super::{exposure, pairing};
use crate::settings::Settings;

/// One claim for each row.
pub fn claims<'a>(
    all: impl Iterator<Item = &'a Claim>,
    settings: &Settings,
    now: Timestamp,
) -> Vec<Claim> {
    let mut groups: BTreeMap<_, Vec<&Claim>> = BTreeMap::new();
    for claim in all {
        groups
            .entry((&claim.provider, &claim.host, &claim.id))
            .or_default()
            .push(claim);
    }
    let merged = groups.into_values().filter_map(|mut group| {
        // Usage is never added across sources: the one that has seen the most of the files speaks for them.
        group.sort_by_key(|claim| {
            Reverse((
                claim.standing,
                claim.last_activity,
                claim.process != Process::Elsewhere,
            ))
        });
        let mut group: Vec<Claim> = group.into_iter().cloned().collect();
        group
            .iter_mut()
            .for_each(|claim| exposure::check_age(claim, settings));
        group
            .into_iter()
            .reduce(|first, second| fill_in(first, second, now))
    });
    pairing::join_processes(merged.collect())
        .into_iter()
        .filter(|claim| claim.standing != Standing::Supplement)
        .collect()
}

fn fill_in(mut first: Claim, second: Claim, now: Timestamp) -> Claim {
    first.progress.extend(second.progress);
    // A hook's word that the session ended holds only until the files show more.
    let outdated = second.liveness == Liveness::Ended
        && second
            .ended_at
            .zip(first.last_activity)
            .is_some_and(|(end, last)| recency(end, now) < recency(last, now));
    Claim {
        account: first.account.or(second.account),
        surface: first.surface.or(second.surface),
        folder: first.folder.or(second.folder),
        verdict: first
            .verdict
            .into_iter()
            .chain(second.verdict)
            .reduce(exposure::combine),
        tmux: first.tmux.or(second.tmux),
        title: first.title.or(second.title),
        model: first.model.or(second.model),
        started_at: first.started_at.or(second.started_at),
        liveness: if outdated {
            first.liveness
        } else {
            first.liveness.max(second.liveness)
        },
        ended_at: first.ended_at.or(second.ended_at),
        process: first.process.max(second.process),
        ..first
    }
}

/// One thread's progress: the daemon's while it is connected, else the newer of hook and files.
fn thread_progress(seen: &[&Progress], auto_review: bool, now: Timestamp) -> Option<Progress> {
    let order = |progress: &Progress| recency(progress.at, now);
    let newest = |witness| {
        seen.iter()
            .copied()
            .filter(|progress| progress.witness == witness)
            .max_by_key(|progress| order(progress))
    };
    let files = newest(Witness::Files);
    let asks_nobody = |hook: &Progress| auto_review && hook.activity.kind == Kind::Approval;
    let hook = newest(Witness::Hook)
        .filter(|hook| !asks_nobody(hook) && files.is_none_or(|files| order(files) <= order(hook)));
    let Some(chosen) = newest(Witness::Daemon).or(hook) else {
        return files.cloned();
    };
    // The daemon and hooks know that the agent works, and the files know at what.
    let agrees = |files: &&Progress| match chosen.activity.kind {
        Kind::Thinking => files.activity.kind.is_working(),
        kind => kind == files.activity.kind && chosen.asking == files.asking,
    };
    if let Some(files) = files.filter(agrees) {
        return Some(files.clone());
    }
    // Nothing is written during a wait, so it began with the last that was.
    let last_written = hook.or(files).filter(|_| chosen.is_found_late);
    Some(Progress {
        since: last_written.map_or(chosen.since, |written| written.at),
        ..chosen.clone()
    })
}

/// The session's progress. A subagent's wait rolls up, and its work keeps the session working.
pub fn progress(claim: &Claim, now: Timestamp) -> Option<Progress> {
    let mut threads: BTreeMap<&Option<String>, Vec<&Progress>> = BTreeMap::new();
    claim
        .progress
        .iter()
        .for_each(|progress| threads.entry(&progress.thread).or_default().push(progress));
    let all: Vec<Progress> = threads
        .values()
        .filter_map(|seen| thread_progress(seen, claim.auto_review, now))
        .collect();
    let own = all.first().filter(|progress| progress.thread.is_none());
    let wait = all
        .iter()
        .filter(|progress| progress.request().is_some())
        .min_by_key(|progress| (progress.asking, progress.since));
    let working = all
        .iter()
        .filter(|progress| progress.activity.kind.is_working())
        .max_by_key(|progress| (progress.thread.is_none(), progress.at));
    match wait.or(working) {
        Some(helper) if helper.thread.is_some() && helper.activity.kind.is_working() => {
            Some(Progress {
                activity: Kind::Thinking.into(),
                ..helper.clone()
            })
        }
        chosen => chosen.or(own).cloned(),
    }
}
