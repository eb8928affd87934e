//! What one frame is drawn from.

use std::cell::Cell;

use jiff::Timestamp;
use kit::label;
use plugins_api::Session;

use crate::dashboard::inbox;
use crate::dashboard::panes::{Pane, Panes};
use crate::dashboard::state::State;

/// How soon time alone changes a frame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    Seconds,
    Minutes,
}

impl Pace {
    /// How long the frame can stand.
    pub fn seconds(self) -> u32 {
        match self {
            Self::Seconds => 1,
            Self::Minutes => 10,
        }
    }
}

pub struct Scene<'a> {
    pub state: &'a State,
    pub selected: Option<&'a Session>,
    pub focus: Pane,
    pub now: Timestamp,
    pace: Cell<Pace>,
}

impl<'a> Scene<'a> {
    pub fn new(state: &'a State, panes: &Panes, now: Timestamp) -> Self {
        Self {
            state,
            selected: state.row(panes[Pane::Sessions].row),
            focus: panes.focus,
            now,
            pace: Cell::new(Pace::Minutes),
        }
    }

    pub fn pace(&self) -> Pace {
        self.pace.get()
    }

    /// Says that something in this frame counts seconds.
    pub fn tick(&self) {
        self.pace.set(Pace::Seconds);
    }

    pub fn age(&self, then: Timestamp) -> String {
        if self.now.duration_since(then).as_mins() < 1 {
            self.tick();
        }
        label::age(then, self.now)
    }

    pub fn title_of<'s>(&self, session: &'s Session) -> Option<&'s str> {
        inbox::title(session, self.state.settings)
    }
}
