//! The bottom row: the answer to the last key, or else as many keys as fit.

use jiff::Timestamp;

use crate::dashboard::state::State;
use crate::dashboard::theme::{ACCENT, ALERT, GOOD, QUIET, Row, row, span};

const GAP: &str = "  ";

struct KeyHint {
    key: &'static str,
    does: &'static str,
    /// In a narrow window, the hint with the lowest priority is the first to go.
    priority: u8,
}

pub fn footer(state: &State, width: usize, now: Timestamp) -> Row {
    match state.message(now) {
        Some(Ok(done)) => row(done, GOOD),
        Some(Err(why_not)) => row(format!("Not done: {why_not}"), ALERT),
        None => fitting_hints(key_hints(state), width),
    }
}

fn key_hints(state: &State) -> Vec<KeyHint> {
    let snapshot = &state.snapshot;
    let answer_priority = if snapshot.approvals.is_empty() { 4 } else { 9 };
    let pause = if snapshot.paused { "resume" } else { "pause" };
    let notify = if state.config.notifications.enabled {
        "notify: on"
    } else {
        "notify: off"
    };
    let hint = |key, does, priority| KeyHint {
        key,
        does,
        priority,
    };
    vec![
        hint("↑↓", "move", 3),
        hint("⏎", "focus", 5),
        hint("a", "answer", answer_priority),
        hint("s", "steer", 1),
        hint("x", "interrupt", 0),
        hint("h", "hide", 5),
        hint("v", "privacy", 7),
        hint("m", pause, 6),
        hint("n", notify, 1),
        hint("p", "plan", 2),
        hint("?", "help", 10),
        hint("q", "quit", 10),
    ]
}

fn fitting_hints(mut hints: Vec<KeyHint>, width: usize) -> Row {
    // The gap after the last hint need not fit.
    while hint_row(&hints).width() > width + GAP.len()
        && let Some(lowest) = (0..hints.len()).min_by_key(|&index| hints[index].priority)
    {
        hints.remove(lowest);
    }
    hint_row(&hints)
}

fn hint_row(hints: &[KeyHint]) -> Row {
    let spans = |hint: &KeyHint| {
        [
            span(hint.key, ACCENT),
            span(format!(" {}{GAP}", hint.does), QUIET),
        ]
    };
    hints.iter().flat_map(spans).collect()
}
