//! The top of the screen: how many sessions there are, and how the card fares.

use jiff::Timestamp;
use kit::label;
use plugins_api::{Counts, Delivery};

use crate::dashboard::state::State;
use crate::dashboard::theme::{ALERT, GOOD, PLAIN, QUIET, Row, STRONG, row, span, spread};

pub fn header(state: &State, width: usize, now: Timestamp) -> Vec<Row> {
    let snapshot = &state.snapshot;
    let counts = Counts::of(&snapshot.sessions);
    let summary = if snapshot.scanned {
        label::counts(counts)
    } else {
        "Looking for sessions".into()
    };
    let summary = row(summary, if counts.needs_you > 0 { ALERT } else { STRONG });
    let style = match snapshot.discord {
        Some(Delivery::Shown { .. }) => GOOD,
        Some(Delivery::Unreachable { .. } | Delivery::Rejected { .. }) => ALERT,
        _ => PLAIN,
    };
    let private = if snapshot.private { ", private" } else { "" };
    let discord = Row::from(vec![
        span("Discord: ", QUIET),
        span(label::discord(snapshot, now) + private, style),
    ]);
    // The longest wording is measured, so that the layout does not jump as the seconds pass.
    let longest_discord = "Discord: not publishing".len() + private.len();
    if summary.width() + longest_discord + 2 <= width {
        vec![spread(summary, discord, width)]
    } else {
        vec![summary, discord]
    }
}
