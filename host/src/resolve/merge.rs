//! Makes one session of what several sources claim about it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use plugins_api::{
    Activity, Claim, Kind, Liveness, Process, Progress, Session, Standing, Timing, Tokens, Witness,
    is_far_ahead, round_usd,
};

use super::{Clock, exposure, pairing, project};
use crate::pricing;
use crate::settings::Settings;

/// One claim for each row.
pub fn claims<'a>(all: impl Iterator<Item = &'a Claim>, settings: &Settings) -> Vec<Claim> {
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
        group.into_iter().reduce(fill_in)
    });
    pairing::join_processes(merged.collect())
        .into_iter()
        .filter(|claim| claim.standing != Standing::Supplement)
        .collect()
}

fn fill_in(mut first: Claim, second: Claim) -> Claim {
    first.progress.extend(second.progress);
    // A hook's word that the session ended holds only until the files show more.
    let outdated = second.liveness == Liveness::Ended
        && second.ended_at.is_some()
        && second.ended_at < first.last_activity;
    Claim {
        account: first.account.or(second.account),
        surface: first.surface.or(second.surface),
        folder: first.folder.or(second.folder),
        verdict: first
            .verdict
            .into_iter()
            .chain(second.verdict)
            .reduce(exposure::combine),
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
fn thread_progress<'a>(seen: &[&'a Progress], auto_review: bool) -> Option<&'a Progress> {
    let newest = |witness| {
        seen.iter()
            .copied()
            .filter(|progress| progress.witness == witness)
            .max_by_key(|progress| progress.at)
    };
    let files = newest(Witness::Files);
    let asks_nobody = |hook: &Progress| auto_review && hook.activity.kind == Kind::Approval;
    let hook = newest(Witness::Hook)
        .filter(|hook| !asks_nobody(hook) && files.is_none_or(|files| files.at <= hook.at));
    let Some(chosen) = newest(Witness::Daemon).or(hook) else {
        return files;
    };
    // The daemon and hooks know that the agent works, and the files know at what.
    let agrees = |files: &&Progress| match chosen.activity.kind {
        Kind::Thinking => files.activity.kind.is_working(),
        kind => kind == files.activity.kind && chosen.asking == files.asking,
    };
    files.filter(agrees).or(Some(chosen))
}

/// The session's progress. A subagent's wait rolls up, and its work keeps the session working.
fn progress(claim: &Claim) -> Option<Progress> {
    let mut threads: BTreeMap<&Option<String>, Vec<&Progress>> = BTreeMap::new();
    claim
        .progress
        .iter()
        .for_each(|progress| threads.entry(&progress.thread).or_default().push(progress));
    let all: Vec<&Progress> = threads
        .values()
        .filter_map(|seen| thread_progress(seen, claim.auto_review))
        .collect();
    let own = all
        .first()
        .copied()
        .filter(|progress| progress.thread.is_none());
    let wait = all
        .iter()
        .copied()
        .find(|p| p.activity.kind == Kind::Approval)
        .or_else(|| all.iter().copied().find(|p| p.asking));
    let working = all
        .iter()
        .copied()
        .filter(|progress| progress.activity.kind.is_working())
        .max_by_key(|p| (p.thread.is_none(), p.at));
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

/// `None` for a session that is no longer listed.
pub fn session(
    claim: Claim,
    settings: &Settings,
    timing: Timing,
    clock: &Clock,
) -> Option<Session> {
    let mut progress = progress(&claim);

    let waits_since = progress
        .as_ref()
        .filter(|progress| progress.needs_you())
        .map(|progress| progress.since);
    let last_activity = claim
        .last_activity
        .map(|last| last.max(waits_since.unwrap_or(last)));
    let in_turn = progress.as_ref().is_some_and(Progress::is_in_turn);
    let (liveness, ended_at) = match claim.process {
        // The daemon keeps a thread loaded for a minute after its terminal quits.
        Process::Quit(at) if !in_turn => (Liveness::Ended, Some(at)),
        _ => (claim.liveness, claim.ended_at),
    };
    progress.take_if(|_| liveness == Liveness::Ended);
    let listed = match liveness {
        Liveness::Live => true,
        Liveness::Ended => clock.within(timing.stale, ended_at.max(last_activity)),
        Liveness::Unknown if matches!(claim.process, Process::Terminal(_)) => true,
        Liveness::Unknown => clock.within(
            if progress.is_some() {
                timing.horizon()
            } else {
                timing.stale
            },
            last_activity,
        ),
    };
    if !listed {
        return None;
    }

    let models = claim
        .usage
        .as_ref()
        .map(|usage| pricing::by_model(usage, &settings.config.pricing));
    let priced = || models.iter().flatten().filter_map(|model| model.cost);
    let unpriced = models.iter().flatten().any(|model| model.cost.is_none());
    let known_cost = models.is_some() && (priced().next().is_some() || !unpriced);
    let past = |time: Option<jiff::Timestamp>| time.map(|time| time.min(clock.now));
    let mut verdict = claim.verdict.clone().unwrap_or_default();
    for model in pricing::by_model(&verdict.withheld_usage, &settings.config.pricing) {
        verdict.withheld.tokens = verdict.withheld.tokens.saturating_add(model.tokens.total);
        verdict.withheld.cost_usd += model.cost.map_or(0.0, |cost| cost.total());
    }
    Some(Session {
        exposure: exposure::exposure(&claim, &verdict, settings),
        verdict,
        project: claim.folder.as_ref().and_then(project::name),
        branch: claim
            .folder
            .as_ref()
            .and_then(|folder| folder.branch.clone()),
        pid: claim.process.pid(),
        liveness,
        needs_you: progress.as_ref().is_some_and(Progress::needs_you),
        since: past(
            progress
                .as_ref()
                .map(|progress| progress.since)
                .or(ended_at)
                .or(last_activity)
                .or(claim.started_at),
        ),
        pending_calls: progress
            .as_ref()
            .map_or(0, |progress| progress.pending_calls),
        activity: progress.map_or_else(Activity::default, |progress| progress.activity),
        // A time from before the clock was set back must not outrank every real one.
        last_activity: last_activity.map(|time| {
            if is_far_ahead(time, clock.now) {
                clock.now - timing.stale
            } else {
                time.min(clock.now)
            }
        }),
        fast: claim.fast.unwrap_or(false),
        tokens: models.as_ref().map(|models| {
            let mut tokens = Tokens::default();
            models.iter().for_each(|model| tokens += model.tokens);
            tokens
        }),
        cost_usd: known_cost.then(|| round_usd(priced().fold(0.0, |sum, cost| sum + cost.total()))),
        cost_partial: known_cost && unpriced,
        models: models.unwrap_or_default(),
        id: claim.id,
        provider: claim.provider,
        surface: claim.surface,
        host: claim.host,
        account: claim.account,
        folder: claim
            .folder
            .map(|folder| project::without_home_checkout(folder, &settings.homes)),
        title: claim.title,
        transcript: claim.transcript,
        recent: claim.recent,
        started_at: claim.started_at,
        resumed_at: claim.resumed_at,
        model: claim.model,
        effort: claim.effort,
        subagents: claim.subagents,
        context: claim.context,
    })
}
