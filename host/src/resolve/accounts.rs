//! Each account's own limits and plan.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use kit::compat::CODEX;
use kit::label;
use plugins_api::config::{OpenAiPlan, PlanMode};
use plugins_api::{
    Account, AccountClaim, AccountId, Limits, Plan, PlanSource, Scope, Session, is_far_ahead,
};

use super::clock::Clock;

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

/// The global bucket if it has a window that has not reset, else the newest other one, else the credits alone.
fn limits<'a>(readings: impl Iterator<Item = &'a Limits>, clock: &Clock) -> Option<Limits> {
    /// Readings this close are of one state of the account.
    const SAME_MOMENT: SignedDuration = SignedDuration::from_mins(5);
    let freshness = |limits: &&Limits| {
        (
            !is_far_ahead(limits.observed_at, clock.now),
            limits.observed_at,
        )
    };
    let (bare, with_windows): (Vec<&Limits>, Vec<_>) =
        readings.partition(|reading| reading.windows.is_empty());
    let bare = bare
        .into_iter()
        .max_by_key(freshness)
        .filter(|bare| freshness(bare).0);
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
    if let Some(seen) = seen {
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
