//! From reports to a snapshot. Nothing here touches a file, a socket or a clock.

mod accounts;
mod card;
mod exposure;
mod merge;
mod pairing;
pub mod project;
mod words;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use accounts::{EarlierPlan, EarlierPlans};
pub use card::button_address;
use jiff::{SignedDuration, Timestamp};
use kit::text;
use plugins_api::{
    AccountId, Application, Check, Exposure, Kind, Liveness, Plan, Problem, Report, Root, Session,
    SessionKey, Snapshot, Timing,
};

use crate::ruled_sessions::RuledSessions;
use crate::settings::Settings;

/// Two busy sessions do not trade the card more often than this.
const HOLD: SignedDuration = SignedDuration::from_secs(30);
/// A new session's first lines come within this time, and its first card should have them all.
const OPENING: SignedDuration = SignedDuration::from_millis(500);
const MOST_PROBLEMS: usize = 100;

/// What one resolution leaves for the next.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The session on the card, and since when.
    leader: Option<(SessionKey, Timestamp)>,
    /// The timer of each session that has had the card, for as long as it could have it again.
    timers: BTreeMap<SessionKey, Timestamp>,
    /// The idle card stays with the application that was last active.
    application: Application,
    has_had_card: bool,
    pub plans: EarlierPlans,
    /// Today's total, without the sessions that are kept off the card.
    pub today: Option<String>,
    pub ruled: Arc<RuledSessions>,
}

pub struct Resolved {
    pub snapshot: Snapshot,
    pub memory: Memory,
    /// When the result next changes by the passing of time alone.
    pub next: Option<Timestamp>,
}

/// The present time, and the soonest future moment that was asked about.
struct Clock {
    now: Timestamp,
    next: std::cell::Cell<Option<Timestamp>>,
}

impl Clock {
    fn before(&self, moment: Timestamp) -> bool {
        if self.now < moment {
            self.next.set(Some(
                self.next.get().map_or(moment, |next| next.min(moment)),
            ));
        }
        self.now < moment
    }

    fn within(&self, span: SignedDuration, of: Option<Timestamp>) -> bool {
        of.is_some_and(|of| self.before(of.checked_add(span).unwrap_or(Timestamp::MAX)))
    }
}

pub fn resolve(
    reports: &[(&str, &Report)],
    settings: &Settings,
    timing: Timing,
    memory: &Memory,
    now: Timestamp,
) -> Resolved {
    let clock = Clock {
        now,
        next: None.into(),
    };
    let all = || reports.iter().map(|(_, report)| *report);
    let account_claims = || all().flat_map(|report| &report.accounts);
    let is_fast_by_default = |id: &AccountId| {
        account_claims().any(|account| account.id == *id && account.fast_by_default)
    };
    let (mut sessions, mut fast_guessed) = (Vec::new(), Vec::new());
    let mut memory = memory.clone();
    for mut claim in merge::claims(all().flat_map(|report| &report.sessions), settings) {
        exposure::keep_applied_rules(&mut claim, settings, &mut memory.ruled);
        let guessed =
            claim.fast.is_none() && claim.account.as_ref().is_some_and(is_fast_by_default);
        if let Some(session) = merge::session(claim, settings, timing, &clock) {
            fast_guessed.extend(guessed.then(|| session.id.clone()));
            sessions.push(Session {
                fast: session.fast || guessed,
                ..session
            });
        }
    }
    sessions.sort_by(|a, b| rank(a).cmp(&rank(b)));

    let mut snapshot = Snapshot {
        accounts: accounts::accounts(
            account_claims(),
            &settings.config.openai_plan,
            &mut memory.plans,
            &clock,
        ),
        paused: !settings.config.presence_enabled,
        private: settings.config.privacy.enabled,
        approvals: all()
            .flat_map(|report| report.approvals.iter().cloned())
            .collect(),
        ..Snapshot::default()
    };
    for (source, report) in reports {
        snapshot.roots.extend(report.roots.iter().map(|path| Root {
            source: (*source).into(),
            path: text::line(path),
        }));
        let problem = |check: &Check| Problem {
            plugin: (*source).into(),
            check: Check {
                message: text::line(&check.message),
                ..check.clone()
            },
        };
        snapshot
            .problems
            .extend(report.problems.iter().take(MOST_PROBLEMS).map(problem));
    }

    snapshot
        .problems
        .extend(unmatched_rules(&sessions, settings));

    let (pending, eligible): (Vec<&Session>, Vec<&Session>) = sessions
        .iter()
        .filter(|session| may_lead(session, settings, timing, &clock))
        .partition(|session| session.verdict.is_pending);
    let leader = choose_leader(&eligible, &mut memory, &clock);
    snapshot.card = card::card(leader, &eligible, &snapshot, settings, &mut memory, &clock)
        .filter(|_| !snapshot.paused);
    // An idle card would keep the real one waiting for Discord's update interval.
    if leader.is_none() && !pending.is_empty() && !memory.has_had_card {
        snapshot.card = None;
    }
    memory.has_had_card |= snapshot.card.is_some() && leader.is_some();
    let in_use =
        accounts::codex_account_in_use(&snapshot.accounts, leader.into_iter().chain(&sessions));
    snapshot.limits = in_use.and_then(|account| account.limits.clone());
    snapshot.plan = in_use.and_then(|account| account.plan.clone());
    snapshot.leader = leader.map(|session| session.id.clone());
    if let Some(first) = leader.or(sessions.first()) {
        snapshot.notes = notes(
            first,
            snapshot
                .account_of(first)
                .and_then(|account| account.plan.as_ref()),
            fast_guessed.contains(&first.id),
        );
    }
    snapshot.sessions = sessions;
    Resolved {
        snapshot,
        memory,
        next: clock.next.get(),
    }
}

/// A rule may be meant for another machine, so this is a remark and no fault.
fn unmatched_rules(sessions: &[Session], settings: &Settings) -> Vec<Problem> {
    let applies = |rule| {
        sessions
            .iter()
            .any(|session| session.verdict.rules.contains(rule))
    };
    let unmatched = settings
        .rules_without_folder
        .iter()
        .filter(|rule| !applies(rule));
    unmatched
        .map(|rule| Problem {
            plugin: "config".into(),
            check: Check::info(format!(
                "the rule for {} matches no folder here",
                text::visible(&rule.path)
            )),
        })
        .collect()
}

fn rank(session: &Session) -> impl Ord {
    let class = match session.activity.kind {
        Kind::Idle => 2,
        Kind::Waiting => 1,
        _ => 0,
    };
    (
        Reverse(session.last_activity),
        Reverse(session.pending_calls),
        class,
        &session.id,
    )
}

fn may_lead(session: &Session, settings: &Settings, timing: Timing, clock: &Clock) -> bool {
    let config = &settings.config;
    session.liveness != Liveness::Ended
        && session.exposure != Exposure::Hidden
        && config.discord.providers.contains(&session.provider)
        && session
            .host
            .as_ref()
            .is_none_or(|host| config.remote.publishes(host))
        && clock.within(timing.horizon(), session.last_activity)
        && (session.model.is_some()
            || !clock.within(
                OPENING,
                session.started_at.filter(|&started| started <= clock.now),
            ))
}

fn choose_leader<'a>(
    eligible: &[&'a Session],
    memory: &mut Memory,
    clock: &Clock,
) -> Option<&'a Session> {
    let first = eligible.first().copied();
    let holding = memory.leader.as_ref().and_then(|(key, since)| {
        Some((
            *eligible.iter().find(|session| session.key() == *key)?,
            *since,
        ))
    });
    let (leader, since) = match holding {
        Some((held, since)) if first.is_some_and(|first| std::ptr::eq(first, held)) => {
            (Some(held), since)
        }
        // `since` is in the future after the clock was set back.
        Some((held, since))
            if held.activity.kind.is_working()
                && since <= clock.now
                && clock.within(HOLD, Some(since)) =>
        {
            (Some(held), since)
        }
        _ => (first, clock.now),
    };
    memory.leader = leader.map(|leader| (leader.key(), since));
    memory
        .timers
        .retain(|key, _| eligible.iter().any(|session| session.key() == *key));
    leader
}

fn notes(session: &Session, plan: Option<&Plan>, fast_guessed: bool) -> Vec<String> {
    let spark = session
        .model
        .as_deref()
        .is_some_and(|model| model.starts_with("gpt-5.3-codex-spark"));
    let anomaly = plan.filter(|plan| spark && !plan.id.starts_with("pro"));
    let notes = [
        anomaly.map(|plan| format!("Telemetry anomaly: Spark is Pro-only, but the plan is {}", plan.label)),
        fast_guessed
            .then(|| "Fast mode is Codex's default; this thread recorded no tier, so it is priced as standard".into()),
    ];
    notes.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests;
