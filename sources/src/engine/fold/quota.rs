//! The newest limits of each bucket, and the plan.

use jiff::Timestamp;
use plugins_api::{Limits, PlanSignal, Scope, recency};

const MOST_BUCKETS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quota {
    pub limits: Vec<Limits>,
    pub plan: Option<PlanSignal>,
}

impl Quota {
    pub fn absorb(&mut self, other: &Self) {
        other
            .limits
            .iter()
            .for_each(|limits| self.offer_limits(limits));
        other.plan.iter().for_each(|plan| self.offer_plan(plan));
    }

    pub fn offer_limits(&mut self, offered: &Limits) {
        let now = Timestamp::now();
        let freshness = |limits: &Limits| recency(limits.observed_at, now);
        let room = self.limits.len() < MOST_BUCKETS || offered.scope == Scope::Global;
        match self.limits.iter_mut().find(|known| {
            known.limit_id == offered.limit_id
                && known.windows.is_empty() == offered.windows.is_empty()
        }) {
            Some(known) if freshness(known) <= freshness(offered) => known.clone_from(offered),
            None if room => self.limits.push(offered.clone()),
            _ => {}
        }
    }

    pub fn offer_plan(&mut self, offered: &PlanSignal) {
        let now = Timestamp::now();
        if self
            .plan
            .as_ref()
            .is_none_or(|known| known.weight(now) <= offered.weight(now))
        {
            self.plan = Some(offered.clone());
        }
    }
}
