//! Counts each response of a log once, with the figures that were written last.

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;

use jiff::Timestamp;
use kit::system::fingerprint;
use kit::text;
use plugins_api::{Billed, Ledger, Response};

/// A response can be written again with larger figures, but not after this many others.
const OPEN_RESPONSES: usize = 32;

/// Where a log's responses may be repeated, which decides how much is remembered.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Repeats {
    /// Memory stays flat.
    #[default]
    Nearby,
    /// About ten bytes a response.
    Anywhere,
    /// A subagent's log, which its parent's may repeat: about a hundred bytes a response.
    AlsoInParent,
}

#[derive(Debug, PartialEq)]
struct Open {
    id: u64,
    model: Option<Rc<str>>,
    at: Timestamp,
    response: Response,
}

#[derive(Debug, Default, PartialEq)]
pub struct Bills {
    pub repeats: Repeats,
    open: VecDeque<Open>,
    closed: Ledger,
    seen: HashSet<u64>,
    last_model: Option<Rc<str>>,
}

impl Bills {
    pub fn new(repeats: Repeats) -> Self {
        Self {
            repeats,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty() && self.closed.0.is_empty()
    }

    pub fn record(&mut self, billed: Billed<'_>) {
        if self.last_model.as_deref() != billed.model {
            self.last_model = billed.model.map(|model| text::name(model).into());
        }
        let (model, response) = (self.last_model.clone(), billed.response);
        let Some(id) = billed.id.map(fingerprint) else {
            return self.closed.record(model.as_deref(), billed.at, response);
        };
        let mut newest = self.open.iter_mut().rev().take(OPEN_RESPONSES);
        if let Some(open) = newest.find(|open| open.id == id) {
            *open = Open {
                id,
                model,
                at: billed.at,
                response,
            };
        } else if self.repeats == Repeats::Nearby || self.seen.insert(id) {
            self.open.push_back(Open {
                id,
                model,
                at: billed.at,
                response,
            });
        }
        if self.repeats != Repeats::AlsoInParent
            && self.open.len() > OPEN_RESPONSES
            && let Some(oldest) = self.open.pop_front()
        {
            self.closed
                .record(oldest.model.as_deref(), oldest.at, oldest.response);
        }
    }

    /// Never counts this response, which another session paid for.
    pub fn disown(&mut self, billed: Billed<'_>) {
        self.seen.extend(billed.id.map(fingerprint));
    }

    pub fn has_seen(&self, id: u64) -> bool {
        self.seen.contains(&id)
    }

    /// `is_new` is asked of each response that another log may have counted.
    pub fn ledger(&self, mut is_new: impl FnMut(u64) -> bool) -> Ledger {
        let mut ledger = self.closed.clone();
        for open in &self.open {
            if self.repeats != Repeats::AlsoInParent || is_new(open.id) {
                ledger.record(open.model.as_deref(), open.at, open.response);
            }
        }
        ledger
    }
}
