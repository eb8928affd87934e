//! From reports to a snapshot. Nothing here touches a file, a socket or a clock.

mod accounts;
mod card;
pub mod clock;
mod exposure;
mod leader;
mod merge;
mod pairing;
pub mod project;
pub mod public_fields;
mod session;
mod words;

use std::sync::Arc;

pub use accounts::{EarlierPlan, EarlierPlans};
use card::CardMemory;
use clock::Clock;
use jiff::Timestamp;
use kit::text;
use leader::Lead;
use plugins_api::{AccountClaim, Check, Problem, Report, Root, Session, Snapshot, Timing};
use public_fields::Surroundings;

use crate::compat::notes::notes;
use crate::ruled_sessions::RuledSessions;
use crate::seen_marks::SeenMarks;
use crate::settings::Settings;

/// Of each source.
const MOST_PROBLEMS: usize = 100;

/// What one resolution leaves for the next.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    lead: Option<Lead>,
    card: CardMemory,
    has_had_leader: bool,
    pub plans: EarlierPlans,
    /// Today's total, without the sessions that are kept off the card.
    pub today: Option<String>,
    pub ruled: Arc<RuledSessions>,
    pub seen: Arc<SeenMarks>,
}

pub struct Resolved {
    pub snapshot: Snapshot,
    pub memory: Memory,
    /// When the result next changes by the passing of time alone.
    pub next: Option<Timestamp>,
}

/// `reports` are by the name of their source.
pub fn resolve(
    reports: &[(&str, &Report)],
    settings: &Settings,
    timing: Timing,
    memory: &Memory,
    now: Timestamp,
) -> Resolved {
    let clock = Clock::new(now);
    let mut memory = memory.clone();
    let account_claims: Vec<&AccountClaim> = reports
        .iter()
        .flat_map(|(_, report)| &report.accounts)
        .collect();
    let mut sessions = Vec::new();
    for mut claim in merge::claims(
        reports.iter().flat_map(|(_, report)| &report.sessions),
        settings,
        now,
    ) {
        exposure::keep_applied_rules(&mut claim, settings, &mut memory.ruled);
        memory.seen.clear_endings(&mut claim, now);
        sessions.extend(session::from_claim(
            claim,
            &account_claims,
            settings,
            timing,
            &clock,
        ));
    }
    for session in &mut sessions {
        let held = reports.iter().flat_map(|(_, report)| &report.approvals);
        session::name_request(session, held);
    }
    sessions.sort_by(|a, b| leader::rank(a).cmp(&leader::rank(b)));
    let mut snapshot = Snapshot {
        accounts: accounts::accounts(
            &account_claims,
            &settings.config.openai_plan,
            &mut memory.plans,
            &clock,
        ),
        paused: !settings.config.presence_enabled,
        private: settings.config.privacy.enabled,
        ..Snapshot::default()
    };
    for (source, report) in reports {
        add_report(&mut snapshot, source, report);
    }
    snapshot
        .problems
        .extend(unmatched_rules(&sessions, settings));
    let leader = add_card(
        &mut snapshot,
        &sessions,
        settings,
        timing,
        &mut memory,
        &clock,
    );
    let in_use =
        accounts::codex_account_in_use(&snapshot.accounts, leader.into_iter().chain(&sessions));
    snapshot.limits = in_use.and_then(|account| account.limits.clone());
    snapshot.plan = in_use.and_then(|account| account.plan.clone());
    snapshot.notes = leader
        .or(sessions.first())
        .map(|first| notes(first, &snapshot))
        .unwrap_or_default();
    snapshot.sessions = sessions;
    Resolved {
        snapshot,
        memory,
        next: clock.next.get(),
    }
}

fn add_report(snapshot: &mut Snapshot, source: &str, report: &Report) {
    snapshot.approvals.extend(report.approvals.iter().cloned());
    snapshot.roots.extend(report.roots.iter().map(|path| Root {
        source: source.into(),
        path: text::line(path),
    }));
    snapshot.problems.extend(
        report
            .problems
            .iter()
            .take(MOST_PROBLEMS)
            .map(|check| problem(source, check)),
    );
}

/// A plugin's check, as one clean line.
pub fn problem(plugin: &str, check: &Check) -> Problem {
    let check = Check {
        level: check.level,
        message: text::line(&check.message),
        fix: check.fix.as_deref().map(text::line),
    };
    Problem {
        plugin: plugin.into(),
        check,
    }
}

/// Gives the session that the card is about.
fn add_card<'a>(
    snapshot: &mut Snapshot,
    sessions: &'a [Session],
    settings: &Settings,
    timing: Timing,
    memory: &mut Memory,
    clock: &Clock,
) -> Option<&'a Session> {
    let candidates = sessions
        .iter()
        .filter(|session| leader::may_lead(session, settings, timing, clock));
    let (pending, eligible): (Vec<&Session>, Vec<&Session>) =
        candidates.partition(|session| session.verdict.is_pending);
    let leader = leader::choose(&eligible, &mut memory.lead, clock);
    let surroundings = Surroundings {
        eligible: &eligible,
        account: leader.and_then(|leader| snapshot.account_of(leader)),
        today: memory.today.as_deref(),
    };
    let card = card::card(leader, &surroundings, settings, &mut memory.card, clock);
    memory.has_had_leader |= leader.is_some();
    // An idle card would keep the first real one waiting for Discord's update interval.
    let awaits_first_leader = !memory.has_had_leader && !pending.is_empty();
    snapshot.card = card.filter(|_| !snapshot.paused && !awaits_first_leader);
    snapshot.leader = leader.map(|session| session.id.clone());
    leader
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

#[cfg(test)]
mod tests;
