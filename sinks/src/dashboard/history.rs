//! What the dashboard has seen of a session while it was open: tokens by the minute, and steps across turns.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plugins_api::{Session, Step};

const KEPT_MINUTES: i64 = 60;
const KEPT_STEPS: usize = 24;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

#[derive(Default)]
pub struct Sparkline {
    pub bars: String,
    /// The tokens of the busiest minute.
    pub peak: u64,
}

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

    /// One bar for each of the last `minutes`.
    pub fn sparkline(&self, minutes: i64, now: Timestamp) -> Sparkline {
        let this_minute = now.as_second() / 60;
        let counts: Vec<u64> = (this_minute - minutes + 1..=this_minute)
            .map(|minute| self.by_minute.get(&minute).copied().unwrap_or(0))
            .collect();
        let peak = counts.iter().copied().max().unwrap_or(0);
        let bar = |&count: &u64| {
            let share = count as f64 / peak.max(1) as f64;
            BARS[(share * (BARS.len() - 1) as f64).ceil() as usize]
        };
        Sparkline {
            bars: counts.iter().map(bar).collect(),
            peak,
        }
    }
}
