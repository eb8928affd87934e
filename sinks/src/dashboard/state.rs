//! What the dashboard knows.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use kit::text;
use plugins_api::config::Config;
use plugins_api::{Approval, Outcome, Session, SessionKey, Snapshot};

use super::Settings;
use super::history::History;
use super::inbox::Inbox;
use super::preview::Preview;
use super::spending::{Measure, Spending};

const MESSAGE_SECONDS: i64 = 6;

pub struct State {
    pub snapshot: Arc<Snapshot>,
    pub config: Arc<Config>,
    pub settings: Settings,
    pub zone: TimeZone,
    pub inbox: Inbox,
    /// Keys go into the filter.
    pub is_filtering: bool,
    pub histories: HashMap<SessionKey, History>,
    pub preview: Preview,
    pub spending: Spending,
    pub measure: Measure,
    message: Option<Message>,
}

/// The answer to the last key.
struct Message {
    outcome: Outcome,
    at: Timestamp,
}

impl State {
    pub fn new(config: Arc<Config>, zone: TimeZone) -> Self {
        Self {
            snapshot: Arc::default(),
            settings: Settings::of(&config),
            config,
            zone,
            inbox: Inbox::default(),
            is_filtering: false,
            histories: HashMap::new(),
            preview: Preview::default(),
            spending: Spending::default(),
            measure: Measure::default(),
            message: None,
        }
    }

    pub fn update(&mut self, snapshot: Arc<Snapshot>, now: Timestamp) {
        let mut old = mem::take(&mut self.histories);
        for session in &snapshot.sessions {
            let key = session.key();
            let mut history = old.remove(&key).unwrap_or_default();
            history.observe(session, now);
            self.histories.insert(key, history);
        }
        self.snapshot = snapshot;
    }

    /// The listed sessions, from the top.
    pub fn rows(&self) -> impl Iterator<Item = &Session> {
        let order = self.inbox.order.iter();
        order.map(|&index| &self.snapshot.sessions[index])
    }

    pub fn row(&self, row: usize) -> Option<&Session> {
        self.snapshot.sessions.get(*self.inbox.order.get(row)?)
    }

    pub fn approval_of(&self, session: &Session) -> Option<&Approval> {
        let key = session.key();
        let mut approvals = self.snapshot.approvals.iter();
        approvals.find(|approval| approval.session() == key)
    }

    pub fn today(&self, now: Timestamp) -> Date {
        self.zone.to_datetime(now).date()
    }

    pub fn say(&mut self, outcome: Outcome, now: Timestamp) {
        let outcome = match outcome {
            Ok(said) if said.is_empty() => Ok("saved".into()),
            Ok(said) => Ok(text::line(&said)),
            Err(why_not) => Err(text::line(&why_not)),
        };
        self.message = Some(Message { outcome, at: now });
    }

    pub fn clear_message(&mut self) {
        self.message = None;
    }

    pub fn message(&self, now: Timestamp) -> Option<&Outcome> {
        let message = self.message.as_ref()?;
        let is_recent = now.duration_since(message.at).as_secs() < MESSAGE_SECONDS;
        is_recent.then_some(&message.outcome)
    }
}
