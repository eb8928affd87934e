//! Decides what to announce. It remembers earlier snapshots, so that each thing is announced once.

use std::collections::{BTreeMap, HashMap};
use std::mem;

use jiff::Timestamp;
use kit::label;
use kit::system::local_zone;
use plugins_api::config::Notifications;
use plugins_api::{AccountId, AgentId, Liveness, Session, SessionKey, Snapshot, Window};

/// Readings from two sessions can disagree by this much without any reset.
const DISAGREEMENT_PERCENT: u8 = 5;

pub struct Notice {
    pub title: String,
    pub body: String,
}

#[derive(Default)]
pub struct Announcer {
    /// The sessions that were within a turn at the last look.
    turns: HashMap<SessionKey, Turn>,
    /// The limit windows that are nearly used up, with their reset times.
    low_windows: BTreeMap<WindowKey, Option<Timestamp>>,
}

#[derive(Clone, Copy)]
struct Turn {
    began: Timestamp,
    needs_you: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct WindowKey {
    agent: AgentId,
    account: AccountId,
    name: String,
}

impl Announcer {
    pub fn awaits_reset(&self) -> bool {
        !self.low_windows.is_empty()
    }

    pub fn notices(
        &mut self,
        snapshot: &Snapshot,
        settings: &Notifications,
        now: Timestamp,
    ) -> Vec<Notice> {
        let mut notices = self.turn_notices(snapshot, settings, now);
        notices.extend(self.limit_notices(snapshot, settings, now));
        notices
    }

    fn turn_notices(
        &mut self,
        snapshot: &Snapshot,
        settings: &Notifications,
        now: Timestamp,
    ) -> Vec<Notice> {
        let mut notices = Vec::new();
        let mut earlier_turns = mem::take(&mut self.turns);
        for session in &snapshot.sessions {
            let earlier = earlier_turns.remove(&session.key());
            if session.is_in_turn() {
                let needed_you = earlier.is_some_and(|turn| turn.needs_you);
                if settings.needs_you && session.needs_you && !needed_you {
                    notices.push(needs_you(session));
                }
                let began = earlier.map(|turn| turn.began).or(session.since);
                let turn = Turn {
                    began: began.unwrap_or(now),
                    needs_you: session.needs_you,
                };
                self.turns.insert(session.key(), turn);
            } else if let Some(turn) = earlier {
                let long_seconds = i64::from(settings.long_turn_seconds);
                if long_seconds > 0 && now.duration_since(turn.began).as_secs() >= long_seconds {
                    notices.push(turn_ended(session, turn.began, now));
                }
            }
        }
        notices
    }

    fn limit_notices(
        &mut self,
        snapshot: &Snapshot,
        settings: &Notifications,
        now: Timestamp,
    ) -> Vec<Notice> {
        let has_passed = |moment: Option<Timestamp>| moment.is_some_and(|at| at <= now);
        let expired = self
            .low_windows
            .extract_if(.., |_, resets_at| has_passed(*resets_at));
        let mut reset: Vec<WindowKey> = expired.map(|(key, _)| key).collect();
        let mut notices = Vec::new();
        let low_percent = settings.limit_left_percent;
        for account in &snapshot.accounts {
            let Some(limits) = &account.limits else {
                continue;
            };
            for window in &limits.windows {
                let key = WindowKey {
                    agent: account.provider.clone(),
                    account: account.id.clone(),
                    name: limits.window_name(window),
                };
                let is_low = low_percent > 0 && window.left_percent <= low_percent;
                let has_recovered =
                    window.left_percent > low_percent.saturating_add(DISAGREEMENT_PERCENT);
                let was_low = self.low_windows.contains_key(&key);
                if is_low && !has_passed(window.resets_at) {
                    if !was_low {
                        notices.push(nearly_used_up(&key, window, now));
                    }
                    self.low_windows.insert(key, window.resets_at);
                } else if was_low && has_recovered {
                    self.low_windows.remove(&key);
                    reset.push(key);
                }
            }
        }
        if settings.limit_reset {
            notices.extend(reset.iter().map(has_reset));
        }
        notices
    }
}

fn needs_you(session: &Session) -> Notice {
    Notice {
        title: format!("{} needs you", session.provider.title()),
        body: format!("{}: {}", session.place(), session.doing()),
    }
}

fn turn_ended(session: &Session, began: Timestamp, now: Timestamp) -> Notice {
    let verb = match session.liveness {
        Liveness::Ended => "exited",
        _ => "finished",
    };
    Notice {
        title: format!("{} has {verb}", session.provider.title()),
        body: format!("{}, after {}", session.place(), label::age(began, now)),
    }
}

fn nearly_used_up(key: &WindowKey, window: &Window, now: Timestamp) -> Notice {
    let mut body = format!("{}: {}% left", key.name, window.left_percent);
    if let Some(at) = window.resets_at {
        body += &format!(", resets {}", label::moment(at, now, &local_zone()));
    }
    Notice {
        title: format!("A {} limit is nearly used up", key.agent.title()),
        body,
    }
}

fn has_reset(key: &WindowKey) -> Notice {
    Notice {
        title: format!("A {} limit has reset", key.agent.title()),
        body: format!("{} is available again", key.name),
    }
}

#[cfg(test)]
mod tests {
    use plugins_api::{Account, Kind, Limits, Scope};

    use super::*;

    fn titles(steps: impl IntoIterator<Item = (i64, Snapshot)>) -> Vec<String> {
        let mut announcer = Announcer::default();
        let mut titles = Vec::new();
        for (second, snapshot) in steps {
            let now = Timestamp::from_second(second).unwrap();
            for notice in announcer.notices(&snapshot, &Notifications::default(), now) {
                titles.push(format!("{second}: {}", notice.title));
            }
        }
        titles
    }

    fn account(agent: &'static str, home: &str, left_percent: Option<u8>) -> Account {
        let limits = |left_percent| Limits {
            limit_id: "codex".into(),
            limit_name: None,
            scope: Scope::Global,
            observed_at: Timestamp::UNIX_EPOCH,
            windows: vec![Window {
                minutes: 300,
                left_percent,
                resets_at: Timestamp::from_second(100).ok(),
                ..Window::default()
            }],
            credits: None,
            ..Limits::default()
        };
        let provider = AgentId::new(agent);
        Account {
            id: AccountId::new(&provider, home.as_ref()),
            provider,
            plan: None,
            limits: left_percent.map(limits),
        }
    }

    #[test]
    fn a_wait_and_a_long_turn_are_announced_once_and_a_short_turn_never() {
        use Kind::*;
        let steps = [
            (0, Thinking),
            (5, Approval),
            (6, Approval),
            (9, Running),
            (70, Waiting),
            (71, Waiting),
            (80, Thinking),
            (90, Waiting),
        ];
        let session = |kind: Kind| Session {
            activity: kind.into(),
            attention: (kind == Approval).then_some(plugins_api::Attention::Approval),
            needs_you: kind == Approval,
            provider: AgentId::new("Codex"),
            ..Session::default()
        };
        let steps = steps.map(|(second, kind)| {
            (
                second,
                Snapshot {
                    sessions: vec![session(kind)],
                    ..Snapshot::default()
                },
            )
        });
        assert_eq!(
            titles(steps),
            ["5: Codex needs you", "70: Codex has finished"]
        );
    }

    #[test]
    fn a_low_limit_and_its_reset_are_announced_once() {
        let steps = [
            (0, Some(50)),
            (1, Some(10)),
            (2, Some(11)),
            (3, Some(2)),
            (100, Some(2)),
            (101, None),
        ];
        let steps = steps.map(|(second, left)| {
            (
                second,
                Snapshot {
                    accounts: vec![account("Codex", "/a", left)],
                    ..Snapshot::default()
                },
            )
        });
        assert_eq!(
            titles(steps),
            [
                "1: A Codex limit is nearly used up",
                "100: A Codex limit has reset"
            ]
        );
    }

    #[test]
    fn every_account_is_watched_by_itself_and_its_agent_is_named() {
        let snapshot = |second_left, third_left| Snapshot {
            accounts: vec![
                account("Codex", "/a", Some(5)),
                account("Codex", "/b", Some(second_left)),
                account("Robot", "/a", Some(third_left)),
            ],
            ..Snapshot::default()
        };
        assert_eq!(
            titles([
                (0, snapshot(90, 90)),
                (1, snapshot(5, 90)),
                (2, snapshot(5, 5)),
                (3, snapshot(5, 90))
            ]),
            [
                "0: A Codex limit is nearly used up",
                "1: A Codex limit is nearly used up",
                "2: A Robot limit is nearly used up",
                "3: A Robot limit has reset"
            ]
        );
    }
}
