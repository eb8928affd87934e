//! The newest limits of each bucket, and the plan.

use jiff::Timestamp;
use kit::text;
use plugins_api::{Credits, GLOBAL_LIMIT, Limits, PlanSignal, Scope, Window, is_far_ahead};

use super::record::{RateLimits, RateWindow};

const MOST_BUCKETS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quota {
    pub limits: Vec<Limits>,
    pub plan: Option<PlanSignal>,
}

impl Quota {
    pub fn observe(&mut self, envelope: RateLimits, observed_at: Timestamp) {
        let limit_id = text::name(envelope.limit_id.as_deref().unwrap_or(GLOBAL_LIMIT));
        let scope = if limit_id == GLOBAL_LIMIT {
            Scope::Global
        } else {
            Scope::Model
        };
        if let Some(id) = envelope
            .plan_type
            .as_deref()
            .map(text::name)
            .filter(|id| !id.is_empty() && id != "unknown")
        {
            self.offer_plan(&PlanSignal {
                id,
                scope,
                observed_at,
            });
        }
        // Only files from before `window_minutes` need the position to say how long a window is.
        let window = |window: Option<RateWindow>, usual_minutes| {
            window.map(|window| Window {
                minutes: window.window_minutes.unwrap_or(usual_minutes),
                left_percent: (100.0 - window.used_percent).clamp(0.0, 100.0).round() as u8,
                resets_at: window
                    .resets_at
                    .and_then(|seconds| Timestamp::from_second(seconds).ok()),
            })
        };
        let mut windows: Vec<_> = [
            window(envelope.primary, 300),
            window(envelope.secondary, 10_080),
        ]
        .into_iter()
        .flatten()
        .collect();
        windows.sort_by_key(|window| window.minutes);
        // An API key gets an envelope without windows, which must not displace a real one.
        if !windows.is_empty() {
            let limit_name = envelope.limit_name.as_deref().map(text::name);
            let credits = envelope.credits.map(|credits| Credits {
                balance: credits.balance.as_deref().map(text::name),
                ..credits
            });
            self.offer_limits(&Limits {
                limit_id,
                limit_name,
                scope,
                observed_at,
                windows,
                credits,
            });
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        other
            .limits
            .iter()
            .for_each(|limits| self.offer_limits(limits));
        other.plan.iter().for_each(|plan| self.offer_plan(plan));
    }

    fn offer_limits(&mut self, offered: &Limits) {
        // A reading from before the clock was set back would otherwise stay the newest for hours.
        let now = Timestamp::now();
        let freshness =
            |limits: &Limits| (!is_far_ahead(limits.observed_at, now), limits.observed_at);
        let room = self.limits.len() < MOST_BUCKETS || offered.scope == Scope::Global;
        match self
            .limits
            .iter_mut()
            .find(|known| known.limit_id == offered.limit_id)
        {
            Some(known) if freshness(known) <= freshness(offered) => known.clone_from(offered),
            None if room => self.limits.push(offered.clone()),
            _ => {}
        }
    }

    fn offer_plan(&mut self, offered: &PlanSignal) {
        if self
            .plan
            .as_ref()
            .is_none_or(|known| known.weight() <= offered.weight())
        {
            self.plan = Some(offered.clone());
        }
    }
}
