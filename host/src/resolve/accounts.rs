//! Each account's own limits and plan.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kit::compat::CODEX;
use kit::label;
use plugins_api::config::{OpenAiPlan, PlanMode};
use plugins_api::{
    Account, AccountClaim, AccountId, Limits, Plan, PlanSource, SAME_MOMENT, Scope, Session,
    Window, is_far_ahead,
};

use super::clock::Clock;

/// Credits have no reset that would tell when a figure no longer holds.
const CREDITS_LAST: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A plan that an account was seen to have earlier, in this run or the last.
#[derive(Clone, Debug, PartialEq)]
pub struct EarlierPlan {
    pub id: String,
    pub source: PlanSource,
}

pub type EarlierPlans = BTreeMap<AccountId, EarlierPlan>;

pub fn accounts(
    claims: &[&AccountClaim],
    setting: &OpenAiPlan,
    earlier: &mut EarlierPlans,
    clock: &Clock,
) -> Vec<Account> {
    let mut by_id: BTreeMap<&AccountId, Vec<&AccountClaim>> = BTreeMap::new();
    for claim in claims {
        by_id.entry(&claim.id).or_default().push(claim);
    }
    let account = |claims: Vec<&AccountClaim>| Account {
        id: claims[0].id.clone(),
        provider: claims[0].provider.clone(),
        plan: plan(&claims, setting, earlier, clock.now),
        limits: limits(claims.iter().flat_map(|claim| &claim.limits), clock),
    };
    by_id.into_values().map(account).collect()
}

/// The account of the first of `sessions` that is Codex's, else the one that has reported last.
pub fn codex_account_in_use<'a>(
    accounts: &'a [Account],
    mut sessions: impl Iterator<Item = &'a Session>,
) -> Option<&'a Account> {
    let of_codex = || accounts.iter().filter(|account| account.provider == CODEX);
    let recency = |account: &&Account| {
        (
            account.limits.as_ref().map(|limits| limits.observed_at),
            account.plan.is_some(),
        )
    };
    sessions
        .find_map(|session| {
            of_codex().find(|account| session.account.as_ref() == Some(&account.id))
        })
        .or_else(|| of_codex().max_by_key(recency))
}

fn limits<'a>(readings: impl Iterator<Item = &'a Limits>, clock: &Clock) -> Option<Limits> {
    let (partial, whole): (Vec<&Limits>, Vec<_>) =
        readings.partition(|reading| reading.origin.is_some());
    newest_of_each_window(partial, clock).or_else(|| best_bucket(whole, clock))
}

/// A reading from before the clock was set back is older than any other.
fn freshness(limits: &Limits, clock: &Clock) -> impl Ord + use<> {
    (
        !is_far_ahead(limits.observed_at, clock.now),
        limits.observed_at,
    )
}

/// Puts together readings that each know only some windows. The result has the origin and time of the newest one
/// that it draws a window from.
fn newest_of_each_window(mut readings: Vec<&Limits>, clock: &Clock) -> Option<Limits> {
    readings.sort_by_key(|reading| Reverse(freshness(reading, clock)));
    let mut newest: BTreeMap<_, (&Limits, &Window)> = BTreeMap::new();
    for &reading in &readings {
        for window in &reading.windows {
            let key = (&window.model, window.minutes);
            newest.entry(key).or_insert((reading, window));
        }
    }
    newest.retain(|_, (reading, window)| match window.resets_at {
        Some(reset) => clock.before(reset),
        None => clock.within(
            SignedDuration::from_mins(window.minutes.into()),
            Some(reading.observed_at),
        ),
    });
    let used = newest.values().map(|(reading, _)| *reading);
    let leading = used.max_by_key(|reading| freshness(reading, clock))?;
    let dated = |(reading, window): (&Limits, &Window)| Window {
        observed_at: Some(reading.observed_at).filter(|at| *at != leading.observed_at),
        ..window.clone()
    };
    let recent = |reading: &&&Limits| clock.within(CREDITS_LAST, Some(reading.observed_at));
    Some(Limits {
        windows: newest.into_values().map(dated).collect(),
        credits: readings
            .iter()
            .filter(recent)
            .find_map(|reading| reading.credits.clone()),
        ..leading.clone()
    })
}

/// The global bucket if it has a window that has not reset, else the newest other one, else the credits alone.
fn best_bucket(readings: Vec<&Limits>, clock: &Clock) -> Option<Limits> {
    let freshness = |limits: &&Limits| freshness(limits, clock);
    let (bare, with_windows): (Vec<&Limits>, Vec<_>) = readings
        .into_iter()
        .partition(|reading| reading.windows.is_empty());
    let bare = bare
        .into_iter()
        .max_by_key(freshness)
        .filter(|bare| !is_far_ahead(bare.observed_at, clock.now));
    let mut newest: BTreeMap<&str, &Limits> = BTreeMap::new();
    for reading in with_windows {
        let known = newest.entry(&reading.limit_id).or_insert(reading);
        *known = std::cmp::max_by_key(*known, reading, freshness);
    }
    let current = newest.into_values().cloned().filter_map(|mut limits| {
        // An account that has run out reports no windows, and what they had left before is no longer true.
        if bare
            .is_some_and(|bare| bare.observed_at.duration_since(limits.observed_at) > SAME_MOMENT)
        {
            limits.windows.retain(|window| window.left_percent == 0);
        }
        limits
            .windows
            .retain(|window| window.resets_at.is_none_or(|reset| clock.before(reset)));
        (!limits.windows.is_empty()).then_some(limits)
    });
    let has_credits = |limits: &&Limits| {
        limits
            .credits
            .as_ref()
            .is_some_and(|credits| credits.label().is_some())
    };
    current
        .max_by_key(|limits| (limits.scope == Scope::Global, limits.observed_at))
        .or_else(|| bare.filter(has_credits).cloned())
}

fn plan(
    claims: &[&AccountClaim],
    setting: &OpenAiPlan,
    earlier: &mut EarlierPlans,
    now: Timestamp,
) -> Option<Plan> {
    let account = claims.first()?;
    let seen = claims
        .iter()
        .filter_map(|claim| claim.plan.as_ref())
        .max_by_key(|signal| signal.weight(now));
    // Codex's readings may lack the plan. With another agent, no plan means that the user has logged out.
    if let Some(seen) = seen.filter(|_| account.provider == CODEX) {
        earlier.insert(
            account.id.clone(),
            EarlierPlan {
                id: seen.id.clone(),
                source: PlanSource::Memory,
            },
        );
    }
    let (id, source) = match seen {
        _ if setting.mode == PlanMode::Manual && account.provider == CODEX => {
            (setting.tier.id(), PlanSource::Manual)
        }
        Some(seen) => (seen.id.clone(), PlanSource::Telemetry),
        None => earlier
            .get(&account.id)
            .map(|plan| (plan.id.clone(), plan.source))?,
    };
    Some(Plan {
        label: label::plan(&id, setting.show_price),
        id,
        source,
    })
}
