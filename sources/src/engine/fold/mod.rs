//! The one fold: from a reader's events to the state of a thread, and from a session's threads to its claim.

mod bills;
mod calls;
mod claim;
mod quota;
mod turn;

use std::collections::BTreeSet;
use std::fs::File;

use bills::Bills;
pub use bills::Repeats;
pub use claim::{Subagent, Threads, Totals};
use jiff::{SignedDuration, Timestamp};
use kit::text;
use plugins_api::{Damage, Event, Line, LineReader, Tier, is_far_ahead, latest};
pub use quota::Quota;
use turn::Turn;

use super::tail::Parser;

/// A pause after which the card's timer starts again.
const LONG_PAUSE: SignedDuration = SignedDuration::from_hours(1);

/// All that is kept of one log: a session's own, or a subagent's.
#[derive(Debug, Default, PartialEq)]
pub struct Thread {
    pub started_at: Option<Timestamp>,
    pub last_activity: Option<Timestamp>,
    pub folder: Option<String>,
    pub quota: Quota,
    pub turn: Turn,
    pub bills: Bills,
    resumed_at: Option<Timestamp>,
    visited: BTreeSet<String>,
    title: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    tier: Option<Tier>,
    context_used: Option<u64>,
    context_window: Option<u64>,
    is_window_unknown: bool,
}

impl Thread {
    pub fn new(repeats: Repeats) -> Self {
        Self {
            bills: Bills::new(repeats),
            ..Self::default()
        }
    }

    pub fn apply(&mut self, event: Event<'_>) {
        match event {
            Event::Began(at) => self.started_at = Some(at),
            Event::Folder(folder) => self.move_to(folder),
            Event::PartOf(_) => {}
            Event::Title(title) => self.title = Some(text::name(title)),
            Event::Model(model) => set_name(&mut self.model, Some(model)),
            Event::Effort(effort) => set_name(&mut self.effort, effort),
            Event::Tier(tier) => self.tier = Some(tier),
            Event::Active(at) => self.saw(at),
            Event::Billed(billed) => self.bills.record(billed),
            Event::Copied(billed) => self.bills.disown(billed),
            Event::ContextUsed(used) => self.context_used = used,
            Event::ContextWindow(window) => self.context_window = Some(window),
            Event::ContextWindowUnknown => {
                self.context_window = None;
                self.is_window_unknown = true;
            }
            Event::Limits(limits) => self.quota.offer_limits(&limits),
            Event::Plan(plan) => self.quota.offer_plan(&plan),
            Event::Restarted => *self = Self::new(self.bills.repeats),
            Event::CallBegan(id, activity, at) => {
                let activity = activity.in_folder(self.folder.as_deref().unwrap_or("."));
                self.advance_turn(Event::CallBegan(id, activity, at));
            }
            Event::TurnBegan(at) => {
                if self
                    .last_activity
                    .is_some_and(|last| at.duration_since(last) > LONG_PAUSE)
                {
                    self.resumed_at = Some(at);
                }
                self.advance_turn(event);
            }
            other => self.advance_turn(other),
        }
    }

    fn advance_turn(&mut self, event: Event<'_>) {
        if let Some(at) = self.turn.apply(event) {
            self.saw(at);
        }
    }

    fn saw(&mut self, at: Timestamp) {
        let last = self.last_activity.unwrap_or(at);
        // Most lines follow each other closely, and then the clock need not be read.
        self.last_activity = if is_far_ahead(last.max(at), last.min(at)) {
            latest([last, at], Timestamp::now())
        } else {
            Some(last.max(at))
        };
    }

    fn move_to(&mut self, folder: &str) {
        if self.folder.as_deref() != Some(folder) {
            self.visited.insert(folder.into());
            self.folder = Some(folder.into());
        }
    }

    /// Whatever the head of a log said of these may have changed in the part that is skipped.
    fn forget_present(&mut self) {
        self.turn = Turn::default();
        self.quota = Quota::default();
        self.context_used = None;
        self.effort = None;
        self.tier = None;
    }
}

/// Most replies repeat the name, and then nothing is allocated.
fn set_name(kept: &mut Option<String>, name: Option<&str>) {
    if kept.as_deref() != name {
        *kept = name.map(text::name);
    }
}

/// A reader, with the thread that its events have made.
#[derive(Debug, PartialEq)]
pub struct Folded<R: ?Sized> {
    pub reader: Box<R>,
    pub thread: Thread,
}

impl<R: LineReader + ?Sized> Parser for Folded<R> {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Damage> {
        self.reader
            .line(line, &mut |event| self.thread.apply(event))
    }

    fn finish_batch(&mut self, file: &File) -> Vec<Damage> {
        self.reader
            .finish_batch(file, &mut |event| self.thread.apply(event))
    }

    fn skip(&mut self) {
        self.reader.skip();
        self.thread.forget_present();
    }

    fn knows_present(&self) -> bool {
        self.thread.turn.progress().is_some() && self.thread.context_used.is_some()
    }
}
