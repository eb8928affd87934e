//! The card that Discord has accepted, or the one that it would get.

use jiff::Timestamp;
use plugins_api::{Card, Delivery};

use crate::dashboard::state::State;
use crate::dashboard::theme::{ACCENT, Break, PLAIN, QUIET, Row, STRONG, row, span, spread, wrap};

const TITLE_WIDTH: usize = 12;

pub fn card(state: &State, width: usize, now: Timestamp) -> Vec<Row> {
    let snapshot = &state.snapshot;
    if let Some(Delivery::Shown { card, .. }) = &snapshot.discord {
        return card_rows("Others see", card, width, now);
    }
    if let Some(card) = &snapshot.card {
        return card_rows("Would show", card, width, now);
    }
    let nothing = if snapshot.paused {
        "nothing: paused (m resumes)"
    } else {
        "nothing"
    };
    vec![Row::from(vec![
        span("Others see  ", ACCENT),
        span(nothing, PLAIN),
    ])]
}

fn card_rows(title: &str, card: &Card, width: usize, now: Timestamp) -> Vec<Row> {
    let mut lines: Vec<String> = card.details.iter().chain(&card.state).cloned().collect();
    for button in &card.buttons {
        lines.push(format!("[{}] {}", button.label, button.url));
    }
    let mut rows = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let style = if index == 0 { STRONG } else { PLAIN };
        for piece in wrap(line, width.saturating_sub(TITLE_WIDTH), Break::AtWords) {
            let title = if rows.is_empty() { title } else { "" };
            rows.push(Row::from(vec![
                span(format!("{title:TITLE_WIDTH$}"), ACCENT),
                span(piece, style),
            ]));
        }
    }
    if let Some(first) = rows.first_mut()
        && let Some(start) = card.started_at
    {
        *first = spread(first.clone(), row(elapsed(start, now), QUIET), width);
    }
    rows
}

/// The timer as Discord shows it.
fn elapsed(start: Timestamp, now: Timestamp) -> String {
    let total = now.duration_since(start).as_secs().max(0);
    let minutes = total / 60 % 60;
    let seconds = total % 60;
    match total / 3600 {
        0 => format!("{minutes:02}:{seconds:02} elapsed"),
        hours => format!("{hours}:{minutes:02}:{seconds:02} elapsed"),
    }
}
