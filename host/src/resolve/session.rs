//! From a session's merged claim to its row.

use accounting::pricing;
use jiff::Timestamp;
use plugins_api::config::Pricing;
use plugins_api::{
    AccountClaim, Activity, Approval, Attention, Claim, Kind, Liveness, ModelUsage, Process,
    Progress, Session, Step, Timing, Tokens, Verdict, is_far_ahead, latest, round_usd,
};

use super::clock::Clock;
use super::{exposure, merge, project};
use crate::settings::Settings;

/// Whether a session lives, and what it does.
struct State {
    liveness: Liveness,
    ended_at: Option<Timestamp>,
    last_activity: Option<Timestamp>,
    /// `None` once it has ended.
    progress: Option<Progress>,
}

impl State {
    fn of(claim: &Claim, now: Timestamp) -> Self {
        let progress = merge::progress(claim, now);
        let waits_since = progress
            .as_ref()
            .filter(|progress| progress.request().is_some())
            .map(|progress| progress.since);
        let (liveness, ended_at) = match claim.process {
            // The daemon keeps a thread loaded for a minute after its terminal quits.
            Process::Quit(at) if !progress.as_ref().is_some_and(Progress::is_in_turn) => {
                (Liveness::Ended, Some(at))
            }
            _ => (claim.liveness, claim.ended_at),
        };
        Self {
            liveness,
            ended_at,
            last_activity: claim
                .last_activity
                .and_then(|last| latest(waits_since.into_iter().chain([last]), now)),
            progress: progress.filter(|_| liveness != Liveness::Ended),
        }
    }

    fn is_listed(&self, process: Process, timing: Timing, clock: &Clock) -> bool {
        match self.liveness {
            Liveness::Live => true,
            Liveness::Ended => clock.within(timing.stale, self.ended_at.max(self.last_activity)),
            Liveness::Unknown if matches!(process, Process::Terminal(_)) => true,
            Liveness::Unknown if self.progress.is_some() => {
                clock.within(timing.horizon(), self.last_activity)
            }
            Liveness::Unknown => clock.within(timing.stale, self.last_activity),
        }
    }
}

/// `None` for a session that is no longer listed.
pub fn from_claim(
    claim: Claim,
    accounts: &[&AccountClaim],
    settings: &Settings,
    timing: Timing,
    clock: &Clock,
) -> Option<Session> {
    let state = State::of(&claim, clock.now);
    if !state.is_listed(claim.process, timing, clock) {
        log::debug!(
            "{}: {} is not listed: it has ended or been silent too long",
            claim.provider,
            claim.id
        );
        return None;
    }
    let has_fast_account = accounts
        .iter()
        .any(|own| own.fast_by_default && claim.account.as_ref() == Some(&own.id));
    let is_fast_by_default = claim.fast.is_none() && has_fast_account;
    let recent = steps_taken(&claim, &state);
    let pricing = &settings.config.pricing;
    let models = claim
        .usage
        .as_ref()
        .map(|usage| pricing::by_model(usage, pricing));
    let verdict = with_withheld_priced(claim.verdict.clone().unwrap_or_default(), pricing);
    let mut session = Session {
        exposure: exposure::exposure(&claim, &verdict, settings),
        verdict,
        project: claim.folder.as_ref().and_then(project::name),
        branch: claim
            .folder
            .as_ref()
            .and_then(|folder| folder.branch.clone()),
        folder: claim
            .folder
            .map(|folder| project::without_home_checkout(folder, &settings.homes)),
        pid: claim.process.pid(),
        fast: claim.fast.unwrap_or(is_fast_by_default),
        is_fast_by_default,
        id: claim.id,
        provider: claim.provider,
        surface: claim.surface,
        host: claim.host,
        account: claim.account,
        title: claim.title,
        transcript: claim.transcript,
        tmux: claim.tmux,
        recent,
        started_at: claim.started_at,
        resumed_at: claim.resumed_at,
        model: claim.model,
        effort: claim.effort,
        subagents: claim.subagents,
        context: claim.context,
        ..Session::default()
    };
    add_state(&mut session, state, timing, clock.now);
    if let Some(models) = models {
        add_usage(&mut session, models);
    }
    Some(session)
}

/// Names a wait for approval after the request that we hold. An agent may write its call down only once it is answered.
pub fn name_request<'a>(session: &mut Session, mut held: impl Iterator<Item = &'a Approval>) {
    if session.activity.kind == Kind::Approval
        && let Some(request) = held.find(|request| request.session() == session.key())
    {
        session.activity = Kind::Approval.on(Some(request.kind.replace('_', " ")));
    }
}

/// The newest call has not run while it awaits approval.
fn steps_taken(claim: &Claim, state: &State) -> Vec<Step> {
    let asks = |own: &Progress| own.thread.is_none() && own.activity.kind == Kind::Approval;
    let is_pending = |step: &Step| {
        let mut own = claim.progress.iter().filter(|seen| seen.thread.is_none());
        own.any(|seen| seen.pending_calls > 0 && seen.activity.target == step.activity.target)
    };
    match claim.recent.split_first() {
        Some((newest, older))
            if state.progress.as_ref().is_some_and(asks) && is_pending(newest) =>
        {
            older.to_vec()
        }
        _ => claim.recent.clone(),
    }
}

fn add_state(session: &mut Session, state: State, timing: Timing, now: Timestamp) {
    let since = state.progress.as_ref().map(|progress| progress.since);
    let since = since
        .or(state.ended_at)
        .or(state.last_activity)
        .or(session.started_at);
    session.since = since.map(|since| since.min(now));
    // A time from before the clock was set back must not outrank every real one.
    session.last_activity = state.last_activity.map(|time| {
        if is_far_ahead(time, now) {
            now - timing.stale
        } else {
            time.min(now)
        }
    });
    session.liveness = state.liveness;
    session.attention = state.progress.as_ref().and_then(Progress::attention);
    session.failure = state
        .progress
        .as_ref()
        .and_then(|progress| progress.ending?.failure());
    session.needs_you = session.attention.is_some_and(Attention::needs_you);
    session.pending_calls = state
        .progress
        .as_ref()
        .map_or(0, |progress| progress.pending_calls);
    session.activity = state
        .progress
        .map_or_else(Activity::default, |progress| progress.activity);
}

fn add_usage(session: &mut Session, models: Vec<ModelUsage>) {
    let mut tokens = Tokens::default();
    models.iter().for_each(|model| tokens += model.tokens);
    let costs: Vec<f64> = models
        .iter()
        .filter_map(|model| Some(model.cost?.total()))
        .collect();
    if !costs.is_empty() || models.is_empty() {
        session.cost_usd = Some(round_usd(costs.iter().fold(0.0, |sum, cost| sum + cost)));
        session.cost_partial = costs.len() < models.len();
    }
    session.tokens = Some(tokens);
    session.models = models;
}

fn with_withheld_priced(mut verdict: Verdict, pricing: &Pricing) -> Verdict {
    for model in pricing::by_model(&verdict.withheld_usage, pricing) {
        verdict.withheld.tokens = verdict.withheld.tokens.saturating_add(model.tokens.total);
        verdict.withheld.cost_usd += model.cost.map_or(0.0, |cost| cost.total());
    }
    verdict
}
