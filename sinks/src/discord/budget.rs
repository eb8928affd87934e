//! Discord passes on 5 updates in 20 s for a user, so both applications draw on one budget.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

const UPDATES_PER_WINDOW: usize = 5;
/// The quarter second is a margin for an update that reaches Discord late.
const WINDOW: Duration = Duration::from_millis(20_250);

pub struct Budget {
    /// When the last few cards and clears were sent, newest first.
    updates: VecDeque<Instant>,
    last_card: Option<Instant>,
}

impl Budget {
    pub const fn new() -> Self {
        Self {
            updates: VecDeque::new(),
            last_card: None,
        }
    }

    /// The earliest time from `now` on for any update, a clear included.
    pub fn next_update(&self, now: Instant) -> Instant {
        match self.updates.get(UPDATES_PER_WINDOW - 1) {
            Some(&oldest) => now.max(oldest + WINDOW),
            None => now,
        }
    }

    /// The earliest time from `now` on for a card, which must also be `interval` after the last one.
    pub fn next_card(&self, interval: Duration, now: Instant) -> Instant {
        let next_update = self.next_update(now);
        match self.last_card {
            Some(last) => next_update.max(last + interval),
            None => next_update,
        }
    }

    pub fn record_card(&mut self, now: Instant) {
        self.record_update(now);
        self.last_card = Some(now);
    }

    pub fn record_update(&mut self, now: Instant) {
        self.updates.push_front(now);
        self.updates.truncate(UPDATES_PER_WINDOW);
    }
}
