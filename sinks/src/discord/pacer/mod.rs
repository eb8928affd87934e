//! Decides what to send on one connection, and when. It reads no clock and touches no socket.

use std::time::Duration;

use plugins_api::Card;
use tokio::time::Instant;

use super::budget::Budget;

/// An unchanged card is sent again this often.
const HEARTBEAT: Duration = Duration::from_secs(30);
const REPLY_TIME: Duration = Duration::from_secs(10);
/// When the user hides more, a reply is waited for only this long: hanging up removes the card too.
const URGENT_REPLY_TIME: Duration = Duration::from_secs(1);
/// Lets the other application's card go out first, so that the profile is never blank between the two.
const OVERLAP: Duration = Duration::from_millis(250);

/// What the user's profile should show.
pub enum Wanted {
    Card(Box<Card>),
    OtherApplicationsCard,
    Nothing,
}

impl Wanted {
    fn card(&self) -> Option<&Card> {
        match self {
            Self::Card(card) => Some(card),
            Self::OtherApplicationsCard | Self::Nothing => None,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Send the wanted card.
    Send,
    Clear,
    /// Ask again at this time, or sooner if anything happens.
    WaitUntil(Instant),
    /// Nothing is due until something happens.
    Wait,
    /// Discord has not replied in time.
    HangUp,
}

#[derive(Debug, PartialEq)]
pub enum AfterRejection {
    Continue,
    /// Discord has kept a card that must go, and only hanging up removes it.
    HangUp,
}

struct SentCard {
    card: Card,
    at: Instant,
}

pub struct Pacer {
    /// The least time between two cards.
    interval: Duration,
    wanted: Wanted,
    privacy_revision: u64,
    /// `None` at first, and after a clear.
    sent: Option<SentCard>,
    /// Set while a command awaits its reply. No other is sent then, since a clear can overtake a card.
    reply_due: Option<Instant>,
    /// Fixed when first worked out, or each card of the other application would put the clear off again.
    clear_due: Option<Instant>,
    /// Whether Discord may be showing something that the user has since hidden.
    may_show_hidden: bool,
}

impl Pacer {
    pub fn new(interval: Duration, privacy_revision: u64) -> Self {
        Self {
            interval,
            wanted: Wanted::Nothing,
            privacy_revision,
            sent: None,
            reply_due: None,
            clear_due: None,
            may_show_hidden: false,
        }
    }

    /// A new `privacy_revision` means that the user has hidden more.
    pub fn want(&mut self, wanted: Wanted, privacy_revision: u64, now: Instant) {
        let hides_more = privacy_revision != self.privacy_revision;
        self.privacy_revision = privacy_revision;
        self.wanted = wanted;
        if self.wanted.card().is_some() {
            self.clear_due = None;
        }
        if hides_more && self.sent.is_some() && !self.is_up_to_date() {
            self.may_show_hidden = true;
            self.reply_due = self.reply_due.map(|due| due.min(now + URGENT_REPLY_TIME));
        }
    }

    /// A `Send` or a `Clear` stays due until [`Self::record_sent`] is called.
    pub fn next(&mut self, now: Instant, budget: &Budget) -> Step {
        match self.reply_due {
            Some(due) if due <= now => return Step::HangUp,
            Some(due) => return Step::WaitUntil(due),
            None => {}
        }
        match self.update_due(now, budget) {
            None => Step::Wait,
            Some(due) if due > now => Step::WaitUntil(due),
            Some(_) if self.wanted.card().is_some() => Step::Send,
            Some(_) => Step::Clear,
        }
    }

    /// Notes that the wanted card, or else a clear, goes out now.
    pub fn record_sent(&mut self, now: Instant, budget: &mut Budget) {
        self.sent = self.wanted.card().map(|card| SentCard {
            card: card.clone(),
            at: now,
        });
        self.reply_due = Some(now + REPLY_TIME);
        if self.sent.is_some() {
            budget.record_card(now);
        } else {
            budget.record_update(now);
        }
    }

    pub fn record_accepted(&mut self) {
        self.reply_due = None;
        if self.is_up_to_date() {
            self.may_show_hidden = false;
        }
    }

    pub fn record_rejected(&mut self) -> AfterRejection {
        self.reply_due = None;
        if self.may_show_hidden || self.sent.is_none() {
            AfterRejection::HangUp
        } else {
            AfterRejection::Continue
        }
    }

    /// The card that was sent last, unless a clear has followed it.
    pub fn sent_card(&self) -> Option<&Card> {
        self.sent.as_ref().map(|sent| &sent.card)
    }

    fn is_up_to_date(&self) -> bool {
        self.wanted.card() == self.sent_card()
    }

    fn update_due(&mut self, now: Instant, budget: &Budget) -> Option<Instant> {
        if self.may_show_hidden && !self.is_up_to_date() {
            return Some(now);
        }
        let next_card = budget.next_card(self.interval, now);
        match (self.wanted.card(), &self.sent) {
            (None, None) => None,
            (None, Some(_)) => {
                let earliest = match self.wanted {
                    Wanted::OtherApplicationsCard => next_card + OVERLAP,
                    _ => now,
                };
                let clear_due = *self.clear_due.get_or_insert(earliest);
                Some(clear_due.max(budget.next_update(now)))
            }
            (Some(card), Some(sent)) if *card == sent.card => {
                Some(next_card.max(sent.at + HEARTBEAT))
            }
            (Some(_), _) => Some(next_card),
        }
    }
}

#[cfg(test)]
mod tests;
