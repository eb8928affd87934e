//! The selected session's pending request or last reply: when to ask for it, and what came back.

use jiff::Timestamp;
use plugins_api::{Attention, Outcome, Session, SessionKey};

/// A session in one state. A preview is read once for each.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    pub session: SessionKey,
    attention: Option<Attention>,
    /// `None` at work, when the session changes too often to be read each time.
    stopped_at: Option<Timestamp>,
}

impl Subject {
    fn of(session: &Session) -> Self {
        let has_stopped = session.attention.is_some() || !session.activity.kind.is_working();
        Self {
            session: session.key(),
            attention: session.attention,
            stopped_at: session.last_activity.filter(|_| has_stopped),
        }
    }
}

#[derive(Default)]
pub struct Preview {
    /// One is read at a time, so that holding a key down does not queue a read for each row.
    is_reading: bool,
    last: Option<(Subject, Outcome)>,
}

impl Preview {
    /// What to ask for now, if anything.
    pub fn ask(&mut self, session: &Session) -> Option<Subject> {
        if self.is_reading || self.of(session).is_some() {
            return None;
        }
        self.is_reading = true;
        Some(Subject::of(session))
    }

    pub fn receive(&mut self, subject: Subject, outcome: Outcome) {
        self.is_reading = false;
        self.last = Some((subject, outcome));
    }

    /// `None` until it has been read.
    pub fn of(&self, session: &Session) -> Option<&Outcome> {
        let (subject, outcome) = self.last.as_ref()?;
        (*subject == Subject::of(session)).then_some(outcome)
    }
}
