//! Sums the sessions that were seen, in memory that does not grow with their number.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use plugins_api::{Cost, ModelUsage, Session, SessionKey, Tokens};

/// A session that comes back is recognized, unless so many others have left the list since.
const REMEMBERED_SESSIONS: usize = 1024;

#[derive(Clone, Default)]
pub struct Sum {
    pub tokens: Tokens,
    pub cost: Cost,
    /// Sessions, by how many of their responses have a price.
    pub all_priced: usize,
    pub some_priced: usize,
    pub none_priced: usize,
}

impl Sum {
    fn add_session(&mut self, share: &[&ModelUsage]) {
        for usage in share {
            self.tokens += usage.tokens;
            self.cost += usage.cost.unwrap_or_default();
        }
        match share.iter().filter(|usage| usage.cost.is_some()).count() {
            0 => self.none_priced += 1,
            priced if priced == share.len() => self.all_priced += 1,
            _ => self.some_priced += 1,
        }
    }

    pub fn sessions(&self) -> usize {
        self.all_priced + self.some_priced + self.none_priced
    }

    /// `None` if there are sessions and none has a price.
    pub fn usd(&self) -> Option<f64> {
        (self.none_priced == 0 || self.none_priced < self.sessions()).then(|| self.cost.total())
    }

    pub fn is_exact(&self) -> bool {
        self.all_priced == self.sessions()
    }
}

#[derive(Clone, Default)]
pub struct Totals {
    pub all: Sum,
    by_model: BTreeMap<String, Sum>,
}

impl Totals {
    fn add_session(&mut self, models: &[ModelUsage]) {
        self.all.add_session(&Vec::from_iter(models));
        for model in models
            .iter()
            .map(|usage| &usage.model)
            .collect::<BTreeSet<_>>()
        {
            let share: Vec<_> = models
                .iter()
                .filter(|usage| usage.model == *model)
                .collect();
            self.by_model
                .entry(model.as_deref().unwrap_or("unknown").into())
                .or_default()
                .add_session(&share);
        }
    }

    pub fn dearest_models_first(&self) -> Vec<(&String, &Sum)> {
        let mut models = Vec::from_iter(&self.by_model);
        models.sort_by(|(_, a), (_, b)| b.cost.total().total_cmp(&a.cost.total()));
        models
    }
}

#[derive(Default)]
struct Remembered {
    models: Vec<ModelUsage>,
    /// The last look at which it was listed.
    look: u64,
}

#[derive(Default)]
pub struct Seen {
    remembered: HashMap<SessionKey, Remembered>,
    /// Of the sessions that are no longer remembered.
    earlier: Totals,
    looks: u64,
}

impl Seen {
    /// Returns whether any figure has changed.
    pub fn observe(&mut self, sessions: &[Session]) -> bool {
        self.looks += 1;
        let mut changed = false;
        for session in sessions.iter().filter(|session| !session.models.is_empty()) {
            let known = self.remembered.entry(session.key()).or_default();
            known.look = self.looks;
            if known.models != session.models {
                known.models.clone_from(&session.models);
                changed = true;
            }
        }
        if self.remembered.len() > sessions.len() + 2 * REMEMBERED_SESSIONS {
            self.forget_oldest();
        }
        changed
    }

    fn forget_oldest(&mut self) {
        let mut left: Vec<_> = self
            .remembered
            .extract_if(|_, known| known.look < self.looks)
            .collect();
        left.sort_by_key(|(_, known)| known.look);
        self.remembered
            .extend(left.split_off(left.len().saturating_sub(REMEMBERED_SESSIONS)));
        for (_, known) in left {
            self.earlier.add_session(&known.models);
        }
    }

    pub fn totals(&self) -> Totals {
        let mut totals = self.earlier.clone();
        self.remembered
            .values()
            .for_each(|known| totals.add_session(&known.models));
        totals
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_session_counts_once_while_few_are_remembered() {
        let session = |id: usize| Session {
            id: id.to_string(),
            models: vec![ModelUsage {
                model: None,
                tokens: Tokens::new(1, 0, 0, 0, 0),
                cost: None,
            }],
            ..Session::default()
        };
        let mut seen = Seen::default();
        for id in 0..10_000 {
            seen.observe(&[session(id), session(id.saturating_sub(100)), session(0)]);
        }
        assert_eq!(seen.totals().all.tokens.total, 10_000);
        assert!(seen.remembered.len() <= 2 * REMEMBERED_SESSIONS + 3);
    }
}
