//! Decides what is worth an alert, and whether it still stands. Nothing here touches a file or a clock.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use plugins_api::config::Notifications;
use plugins_api::{Account, AlertKind, Attention, Limits, Liveness, Session, Snapshot, Window};

use super::memory::{Cause, LowWindow, Memory, Record, State, Subject, Turn};

/// What happened longer ago than this is no news. A request is news for as long as it waits.
pub const NEWS: SignedDuration = SignedDuration::from_hours(1);
const KEPT: SignedDuration = SignedDuration::from_hours(24);
/// Of alerts, and of turns. Far more than are ever open at once.
pub const MOST_REMEMBERED: usize = 1024;
/// Two sources date one wait up to this far apart.
const DISAGREEMENT: SignedDuration = SignedDuration::from_secs(2);
/// A source may date a wait that it finds at our start from then, until the others have reported.
const STARTING: SignedDuration = SignedDuration::from_secs(5);
/// Readings from two sessions can disagree by this much without any reset.
const DISAGREEMENT_PERCENT: u8 = 5;
/// The hub looks at least this often.
const NEXT_LOOK: SignedDuration = SignedDuration::from_secs(11);
/// An agent that exits this soon after its turn has done so by itself, as `codex exec` does.
const OWN_EXIT: SignedDuration = SignedDuration::from_secs(10);
const TURN_NOTED_EVERY: SignedDuration = SignedDuration::from_mins(5);
/// After this long out of sight, a session's turn may be another one.
const TURN_LOST: SignedDuration = SignedDuration::from_mins(15);

pub fn derive(
    snapshot: &Snapshot,
    settings: &Notifications,
    memory: &Memory,
    started_at: Timestamp,
    now: Timestamp,
) -> Memory {
    let mut look = Look {
        memory: memory.clone(),
        listed: BTreeSet::new(),
        settings,
        started_at,
        now,
    };
    look.memory
        .turns
        .retain(|_, turn| now.duration_since(turn.seen_at).abs() < TURN_LOST);
    look.at_reset_times();
    for session in &snapshot.sessions {
        look.at_session(session);
    }
    for account in &snapshot.accounts {
        for limits in account.limits.iter() {
            for window in &limits.windows {
                look.at_window(account, limits, window);
            }
        }
    }
    look.tidy();
    look.memory
}

struct Look<'a> {
    memory: Memory,
    listed: BTreeSet<Subject>,
    settings: &'a Notifications,
    /// When this run began.
    started_at: Timestamp,
    now: Timestamp,
}

impl Look<'_> {
    fn at_session(&mut self, session: &Session) {
        let subject = Subject::of_session(session);
        self.listed.insert(subject);
        let long_turn = self.follow_turn(subject, session);
        self.allow_for_start(subject, session);
        let earlier = self.memory.records.get(&subject);
        let cause = cause(session, long_turn);
        let is_new = |cause: &Cause| !earlier.is_some_and(|record| repeats(record, cause, session));
        if let Some(cause) = cause.filter(is_new) {
            let kind = cause.kind();
            let at = session.since.unwrap_or(self.now);
            let is_wanted = long_turn.is_some() && !kind.is_request() || self.settings.needs_you;
            let mut record = Record::new(subject, &session.provider, cause, at, self.now);
            record.is_muted = !is_wanted || !kind.is_request() && !self.is_news(at);
            self.memory.records.insert(subject, record);
        }
        if let Some(record) = self.memory.records.get_mut(&subject) {
            review(record, session, self.now);
        }
    }

    /// A wait that stood when an earlier run stopped, and seems to begin with this run, is the same wait.
    fn allow_for_start(&mut self, subject: Subject, session: &Session) {
        let start = self.started_at..self.started_at + STARTING;
        if let Some(record) = self.memory.records.get_mut(&subject)
            && let Some(since) = session.since.filter(|since| start.contains(since))
            && session.attention.is_some_and(Attention::is_request)
            && record.raised_at < self.started_at
            && !matches!(record.state, State::Over(_))
        {
            record.covers = record.covers.max(since);
        }
    }

    /// Gives the length of a long turn that has just ended.
    fn follow_turn(&mut self, subject: Subject, session: &Session) -> Option<SignedDuration> {
        let (turns, now) = (&mut self.memory.turns, self.now);
        let since = session.since.unwrap_or(now);
        if !session.is_in_turn() {
            let length = since.duration_since(turns.remove(&subject)?.began);
            let long_seconds = i64::from(self.settings.long_turn_seconds);
            return (long_seconds > 0 && length.as_secs() >= long_seconds).then_some(length);
        }
        let turn = turns.entry(subject).or_insert(Turn {
            began: since,
            seen_at: now,
        });
        if now.duration_since(turn.seen_at) > TURN_NOTED_EVERY {
            turn.seen_at = now;
        }
        None
    }

    /// A window is no longer listed once its time has come.
    fn at_reset_times(&mut self) {
        let passed = |(subject, record): (&Subject, &Record)| match &record.cause {
            Cause::LimitLow(low) => Some((*subject, low.resets_at.filter(|&at| at <= self.now)?)),
            _ => None,
        };
        let passed: Vec<_> = self.memory.records.iter().filter_map(passed).collect();
        for (subject, at) in passed {
            self.raise_reset(subject, at);
        }
    }

    fn at_window(&mut self, account: &Account, limits: &Limits, window: &Window) {
        let subject = Subject::of_window(account, limits, window);
        self.listed.insert(subject);
        let low_percent = self.settings.limit_left_percent;
        let is_current = window.resets_at.is_none_or(|at| at > self.now);
        let is_low = low_percent > 0 && window.left_percent <= low_percent && is_current;
        let is_above =
            |percent: u8| window.left_percent > percent.saturating_add(DISAGREEMENT_PERCENT);
        let cause = || Cause::LimitLow(low_window(limits, window));
        match self.memory.records.get_mut(&subject) {
            Some(Record {
                cause: Cause::LimitLow(low),
                state,
                ..
            }) => {
                *state = State::Stands;
                if is_low {
                    *low = low_window(limits, window);
                } else if is_above(low_percent) && is_above(low.left_percent) {
                    self.raise_reset(subject, self.now);
                } else if is_above(low_percent) {
                    // The setting has changed, and the limit has not.
                    self.memory.records.remove(&subject);
                }
            }
            _ if is_low => {
                let record = Record::new(subject, &account.provider, cause(), self.now, self.now);
                self.memory.records.insert(subject, record);
            }
            _ => {}
        }
    }

    fn raise_reset(&mut self, subject: Subject, at: Timestamp) {
        if let Some(Record {
            agent,
            cause: Cause::LimitLow(low),
            ..
        }) = self.memory.records.remove(&subject)
        {
            let mut record =
                Record::new(subject, &agent, Cause::LimitReset(low.name), at, self.now);
            record.state = State::Lasts;
            record.is_muted = !self.settings.limit_reset || !self.is_news(at);
            self.memory.records.insert(subject, record);
        }
    }

    fn is_news(&self, at: Timestamp) -> bool {
        self.now.duration_since(at) < NEWS
    }

    fn tidy(&mut self) {
        let (Memory { records, turns, .. }, now) = (&mut self.memory, self.now);
        for (subject, record) in records.iter_mut() {
            // The clock may have been set back.
            record.raised_at = record.raised_at.min(now);
            record.covers = record.covers.min(now + NEXT_LOOK);
            if let State::Absent(since) | State::Over(since) = &mut record.state {
                *since = now.min(*since);
            }
            if record.state == State::Stands && !self.listed.contains(subject) {
                record.state = State::Absent(now);
            }
        }
        records.retain(|_, record| match (record.state, &record.cause) {
            (State::Stands, _) => true,
            (_, Cause::LimitLow(low)) if low.resets_at.is_some() => true,
            (State::Lasts, _) => now.duration_since(record.raised_at) < KEPT,
            (State::Absent(since) | State::Over(since), _) => now.duration_since(since) < KEPT,
        });
        while records.len() > MOST_REMEMBERED {
            let worth = |subject: &Subject| {
                (
                    records[subject].state == State::Stands,
                    records[subject].raised_at,
                )
            };
            let least = records.keys().copied().min_by_key(worth);
            records.retain(|subject, _| Some(*subject) != least);
        }
        while turns.len() > MOST_REMEMBERED {
            turns.pop_last();
        }
    }
}

fn cause(session: &Session, long_turn: Option<SignedDuration>) -> Option<Cause> {
    match session.attention {
        Some(Attention::Approval) => Some(Cause::Approval),
        Some(Attention::Question) => Some(Cause::Question),
        Some(Attention::Failed) => Some(Cause::Failed(session.failure)),
        _ if session.liveness == Liveness::Ended => long_turn.map(Cause::Exited),
        _ => long_turn.map(Cause::Finished),
    }
}

fn repeats(record: &Record, cause: &Cause, session: &Session) -> bool {
    let (earlier, kind) = (record.cause.kind(), cause.kind());
    let is_alike = earlier == kind || earlier.is_request() && kind.is_request();
    // An exit moves `since`, and is not a second failure.
    let failed_and_left = kind == AlertKind::Failed
        && session.liveness == Liveness::Ended
        && !matches!(record.state, State::Over(_));
    is_alike && (failed_and_left || covers(record, session))
}

/// Whether the session's present state is the one that the alert was raised for. An alert that seemed over can stand
/// again: after a start, the source that knows of a wait may report later than the others.
fn covers(record: &Record, session: &Session) -> bool {
    match (record.state, session.since) {
        (State::Over(_), since) => since.is_some_and(|since| since <= record.covers),
        (_, since) => since.is_none_or(|since| since <= record.covers + DISAGREEMENT),
    }
}

fn review(record: &mut Record, session: &Session, now: Timestamp) {
    let kind = record.cause.kind();
    let since = session.since.unwrap_or(record.at);
    let is_wanted = match session.attention {
        Some(Attention::Approval | Attention::Question) => kind.is_request(),
        Some(Attention::Failed) => kind == AlertKind::Failed,
        Some(Attention::Done) => kind == AlertKind::Done,
        None => false,
    };
    let has_ended = session.liveness == Liveness::Ended;
    let left_by_itself = has_ended && !kind.is_request() && since <= record.at + OWN_EXIT;
    record.state = match record.state {
        State::Lasts if has_ended => State::Lasts,
        _ if left_by_itself => State::Lasts,
        _ if !has_ended && is_wanted && covers(record, session) => State::Stands,
        State::Over(at) => State::Over(at),
        _ => State::Over(now),
    };
    if record.state == State::Stands {
        // A time from a clock that is ahead of ours reads as `now` until it has come.
        let began_by = if since >= now { now + NEXT_LOOK } else { since };
        record.covers = record.covers.max(began_by);
    }
}

fn low_window(limits: &Limits, window: &Window) -> LowWindow {
    LowWindow {
        name: limits.window_name(window),
        left_percent: window.left_percent,
        resets_at: window.resets_at,
    }
}
