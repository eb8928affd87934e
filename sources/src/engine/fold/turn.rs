//! What a thread is doing.

use jiff::Timestamp;
use plugins_api::{Activity, Ending, Event, Kind, Progress, Step, Witness};

use super::calls::Calls;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    pub started_at: Option<Timestamp>,
    /// What holds while no call is pending.
    between_calls: Activity,
    calls: Calls,
    /// The command that the last early return left running.
    background: Option<Activity>,
    awaits_approval: bool,
    /// Holds only while the thread waits for its next prompt.
    ending: Option<Ending>,
    /// The time of the newest event, and of the first that told the present activity.
    newest: Option<Timestamp>,
    since: Timestamp,
}

impl Turn {
    /// Gives the event's time, if it told anything.
    pub fn apply(&mut self, event: Event<'_>) -> Option<Timestamp> {
        let before = self.newest.map(|_| self.activity());
        let at = self.change(event)?;
        let activity = self.activity();
        if activity.kind != Kind::Waiting || self.calls.asking() {
            self.ending = None;
        }
        if before != Some(activity) {
            self.since = at;
        }
        self.newest = Some(at);
        Some(at)
    }

    fn change(&mut self, event: Event<'_>) -> Option<Timestamp> {
        Some(match event {
            Event::TurnBegan(at) => self.reset(Kind::Thinking, Some(at), at),
            Event::TurnEnded(at) => self.end(Some(Ending::Finished), at),
            Event::TurnStopped(at) => self.end(None, at),
            // An agent that retries writes each error, and the user has been kept waiting since the first.
            Event::TurnFailed(failure, at) if self.ending.and_then(Ending::failure).is_some() => {
                self.ending = Some(Ending::Failed(failure));
                at
            }
            Event::TurnFailed(failure, at) => self.end(Some(Ending::Failed(failure)), at),
            Event::Replied(at) => {
                self.calls.abandon();
                self.between_calls = Kind::Waiting.into();
                self.ending = Some(Ending::Finished);
                self.since = at;
                at
            }
            Event::Doing(activity, at) => {
                self.between_calls = activity;
                at
            }
            Event::Continued(at) => {
                if !self.between_calls.kind.is_working() {
                    self.between_calls = Kind::Thinking.into();
                }
                at
            }
            Event::CallBegan(id, activity, at) => self.begin_call(id, activity, at),
            Event::CallWaits(id, at) => self.begin_call(
                id,
                self.background
                    .clone()
                    .unwrap_or_else(|| Kind::Running.into()),
                at,
            ),
            // An end without its call is a late line, and reopens nothing.
            Event::CallEnded(id, at) => self.calls.finish(id, at).map(|_| at)?,
            Event::CallLeftRunning(id, at) => {
                self.between_calls = self.calls.finish(id, at)?;
                self.background = Some(self.between_calls.clone());
                at
            }
            Event::CallsDropped => {
                self.calls.abandon();
                return None;
            }
            Event::ApprovalAsked(at) | Event::ApprovalEnded(at) => {
                self.awaits_approval = matches!(event, Event::ApprovalAsked(_));
                at
            }
            _ => return None,
        })
    }

    /// The steps go too, since a reader that catches up may skip those of finished turns.
    fn reset(&mut self, kind: Kind, started_at: Option<Timestamp>, at: Timestamp) -> Timestamp {
        *self = Self {
            started_at,
            between_calls: kind.into(),
            since: at,
            ..Self::default()
        };
        at
    }

    fn end(&mut self, ending: Option<Ending>, at: Timestamp) -> Timestamp {
        self.reset(Kind::Waiting, self.started_at, at);
        self.ending = ending;
        at
    }

    fn begin_call(&mut self, id: &str, activity: Activity, at: Timestamp) -> Timestamp {
        self.between_calls = Kind::Thinking.into();
        self.calls.begin(id, activity, at);
        at
    }

    fn activity(&self) -> Activity {
        let call = self.calls.current();
        if self.awaits_approval {
            return Kind::Approval.on(call.and_then(|call| call.target.clone()));
        }
        call.unwrap_or(&self.between_calls).clone()
    }

    pub fn progress(&self) -> Option<Progress> {
        Some(Progress {
            since: self.since,
            ending: self.ending,
            asking: self.calls.asking() && !self.awaits_approval,
            pending_calls: self.calls.pending(),
            ..Progress::new(Witness::Files, self.activity(), self.newest?)
        })
    }

    pub fn recent(&self) -> Vec<Step> {
        self.calls.recent()
    }
}
