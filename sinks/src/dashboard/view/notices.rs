//! What is wrong or worth knowing, above the bottom row.

use plugins_api::Delivery;
use ratatui::text::Line;

use super::scene::Scene;
use crate::dashboard::theme::{ALERT, NOTICE, PLAIN, line, span};

/// The most important come first.
pub fn lines(scene: &Scene<'_>) -> Vec<Line<'static>> {
    let snapshot = &scene.state.snapshot;
    let problems = snapshot.problems.iter();
    let mut lines: Vec<_> = problems
        .filter(|problem| problem.is_noteworthy())
        .map(|problem| span("Problem (? for more): ", ALERT) + span(&problem.check.message, PLAIN))
        .collect();
    match &snapshot.discord {
        Some(Delivery::Unreachable { .. }) => lines.push(line(
            "Start the Discord desktop app and the card follows; `doctor` says more.",
            NOTICE,
        )),
        Some(Delivery::Rejected { reason }) => {
            lines.push(line(format!("Discord rejected the card: {reason}"), ALERT));
        }
        _ => {}
    }
    lines.extend(snapshot.notes.iter().map(|note| line(note, NOTICE)));
    lines
}
