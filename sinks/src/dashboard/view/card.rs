//! The card that Discord has accepted, or the one that it would get.

use jiff::Timestamp;
use kit::label;
use plugins_api::{Card, Delivery, Snapshot};
use ratatui::text::Line;

use super::scene::Scene;
use crate::dashboard::fitting::wrap_words;
use crate::dashboard::theme::{ACCENT, ALERT, GOOD, NOTICE, PLAIN, QUIET, STRONG, span};

/// A narrower window has no room in its top row for how the card fares, which then stands before the card.
pub const WIDTH_FOR_BOTH: u16 = 76;

fn shown(snapshot: &Snapshot) -> Option<&Card> {
    match &snapshot.discord {
        Some(Delivery::Shown { card, .. }) => Some(card),
        _ => None,
    }
}

fn card(snapshot: &Snapshot) -> Option<&Card> {
    shown(snapshot).or(snapshot.card.as_ref())
}

pub fn title(snapshot: &Snapshot) -> &'static str {
    if shown(snapshot).is_none() && snapshot.card.is_some() {
        "Would show"
    } else {
        "Others see"
    }
}

fn nothing(snapshot: &Snapshot) -> &'static str {
    if snapshot.paused {
        "nothing: paused (m resumes)"
    } else {
        "nothing"
    }
}

/// `Discord: shown`.
pub fn delivery(scene: &Scene<'_>) -> Line<'static> {
    let snapshot = &scene.state.snapshot;
    let words = label::discord(snapshot, scene.now);
    let state = match snapshot.discord {
        _ if snapshot.paused => span(words, NOTICE),
        // Without its age, which would change each second.
        Some(Delivery::Shown { .. }) => span("shown", GOOD),
        Some(Delivery::Unreachable { .. } | Delivery::Rejected { .. }) => span(words, ALERT),
        _ => span(words, PLAIN),
    };
    let private = if snapshot.private { ", private" } else { "" };
    span("Discord: ", QUIET) + state + span(private, PLAIN)
}

/// The card in one line.
pub fn summary(scene: &Scene<'_>, window_width: u16) -> Line<'static> {
    let snapshot = &scene.state.snapshot;
    let mut summary = if window_width >= WIDTH_FOR_BOTH {
        Line::from(span(title(snapshot), ACCENT))
    } else {
        delivery(scene)
    };
    let Some(card) = card(snapshot) else {
        return summary + span(format!("  {}", nothing(snapshot)), PLAIN);
    };
    for (text, style) in [(&card.details, STRONG), (&card.state, PLAIN)] {
        summary.extend(text.iter().map(|text| span(format!("  {text}"), style)));
    }
    summary
}

/// All that is on the card.
pub fn lines(scene: &Scene<'_>, width: u16) -> Vec<Line<'static>> {
    let snapshot = &scene.state.snapshot;
    let Some(card) = card(snapshot) else {
        return wrap_words(span(nothing(snapshot), PLAIN), width);
    };
    let mut texts = Vec::from_iter(card.name.iter().map(|name| span(name, STRONG)));
    texts.extend(card.details.iter().map(|details| span(details, STRONG)));
    texts.extend(card.state.iter().map(|state| span(state, PLAIN)));
    if let Some(start) = card.started_at {
        scene.tick();
        texts.push(span(elapsed(start, scene.now), GOOD));
    }
    for button in &card.buttons {
        texts.push(span(format!("[{}] {}", button.label, button.url), ACCENT));
    }
    for (size, image) in [("Large", &card.large_image), ("Small", &card.small_image)] {
        let Some(image) = image else { continue };
        let hover = image.text.as_ref().map(|text| format!(", \"{text}\""));
        let hover = hover.unwrap_or_default();
        texts.push(span(format!("{size} picture: {}{hover}", image.key), QUIET));
    }
    let wrapped = texts.into_iter().map(|text| wrap_words(text, width));
    wrapped.flatten().collect()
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
