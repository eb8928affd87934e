//! The tool calls of a turn: which are pending, and which ran last.

use std::collections::VecDeque;

use jiff::Timestamp;
use kit::text;
use plugins_api::{Activity, Kind, Step};

const MOST_PENDING: usize = 64;
const MOST_RECENT: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calls {
    pending: VecDeque<(String, Activity)>,
    recent: VecDeque<Step>,
}

impl Calls {
    /// A call that blocks on the user's answer has the kind `Waiting`.
    pub fn begin(&mut self, id: &str, activity: Activity, at: Timestamp) {
        self.note(&activity, at);
        // Some agents write a call again as it goes on.
        let id = text::name(id);
        self.pending
            .retain(|(pending, _)| id.is_empty() || *pending != id);
        if self.pending.len() == MOST_PENDING {
            self.pending.pop_front();
        }
        self.pending.push_back((id, activity));
    }

    pub fn finish(&mut self, id: &str, at: Timestamp) -> Option<Activity> {
        let id = text::name(id);
        let (_, activity) = self.pending.remove(
            self.pending
                .iter()
                .position(|(pending, _)| *pending == id)?,
        )?;
        self.note(&activity, at);
        Some(activity)
    }

    pub fn abandon(&mut self) {
        self.pending.clear();
    }

    fn note(&mut self, activity: &Activity, at: Timestamp) {
        if !matches!(activity.kind, Kind::Thinking | Kind::Waiting) {
            self.recent.retain(|step| step.activity != *activity);
            self.recent.push_front(Step {
                at,
                activity: activity.clone(),
            });
            self.recent.truncate(MOST_RECENT);
        }
    }

    pub fn current(&self) -> Option<&Activity> {
        self.pending.back().map(|(_, activity)| activity)
    }

    pub fn asking(&self) -> bool {
        self.current()
            .is_some_and(|activity| activity.kind == Kind::Waiting)
    }

    pub fn pending(&self) -> u32 {
        self.pending.len() as u32
    }

    /// Newest first.
    pub fn recent(&self) -> Vec<Step> {
        self.recent.iter().cloned().collect()
    }
}
