//! What the dashboard has seen of a session while it was open: tokens by the minute, and steps across turns.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plugins_api::{Session, Step};

const KEPT_MINUTES: i64 = 60;
const KEPT_STEPS: usize = 24;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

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
                .retain(|&kept, _| (minute - kept).abs() < KEPT_MINUTES);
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

    /// One bar for each of the last `minutes`, and the highest of them.
    pub fn sparkline(&self, minutes: i64, now: Timestamp) -> (String, u64) {
        let counts = || {
            (0..minutes).rev().map(|ago| {
                self.by_minute
                    .get(&(now.as_second() / 60 - ago))
                    .copied()
                    .unwrap_or(0)
            })
        };
        let peak = counts().max().unwrap_or(0);
        (
            counts()
                .map(|count| BARS[(count as f64 / peak.max(1) as f64 * 7.0).ceil() as usize])
                .collect(),
            peak,
        )
    }
}
