//! The time, as `resolve` may ask about it.

use std::cell::Cell;

use jiff::{SignedDuration, Timestamp};

/// The present time, and the soonest future moment that was asked about.
pub struct Clock {
    pub now: Timestamp,
    pub next: Cell<Option<Timestamp>>,
}

impl Clock {
    pub fn new(now: Timestamp) -> Self {
        Self {
            now,
            next: Cell::new(None),
        }
    }

    pub fn before(&self, moment: Timestamp) -> bool {
        if self.now < moment {
            self.next.set(Some(
                self.next.get().map_or(moment, |next| next.min(moment)),
            ));
        }
        self.now < moment
    }

    pub fn within(&self, span: SignedDuration, of: Option<Timestamp>) -> bool {
        of.is_some_and(|of| self.before(of.checked_add(span).unwrap_or(Timestamp::MAX)))
    }
}
