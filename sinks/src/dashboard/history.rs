//! What the dashboard has seen of a session while it was open: tokens by the minute, and steps across turns.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plugins_api::{Session, Step};

pub const KEPT_MINUTES: u16 = 60;
const KEPT_STEPS: usize = 24;

#[derive(Default)]
pub struct History {
    total: Option<u64>,
    by_minute: BTreeMap<i64, u64>,
    /// Newest first.
    pub steps: Vec<Step>,
}

impl History {
    pub fn observe(&mut self, session: &Session, now: Timestamp) {
        let minute = now.as_second() / 60;
        if let Some(total) = session.tokens.map(|tokens| tokens.total)
            && let Some(before) = self.total.replace(total).filter(|&before| total > before)
        {
            *self.by_minute.entry(minute).or_default() += total - before;
            self.by_minute
                .retain(|&kept, _| (minute - kept).abs() < KEPT_MINUTES.into());
        }
        if !self.steps.starts_with(&session.recent) {
            self.steps.retain(|old| {
                !session
                    .recent
                    .iter()
                    .any(|new| new.activity == old.activity)
            });
            self.steps.splice(..0, session.recent.iter().cloned());
            self.steps.truncate(KEPT_STEPS);
        }
    }

    /// The tokens of each of the last `minutes`, oldest first.
    pub fn by_minute(&self, minutes: u16, now: Timestamp) -> Vec<u64> {
        let this_minute = now.as_second() / 60;
        (this_minute - i64::from(minutes) + 1..=this_minute)
            .map(|minute| self.by_minute.get(&minute).copied().unwrap_or(0))
            .collect()
    }
}
