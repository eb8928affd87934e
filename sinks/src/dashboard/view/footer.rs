//! The bottom row: the filter being typed, the answer to the last key, or else as many keys as fit.

use plugins_api::Attention;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Clear;

use super::canvas::Canvas;
use super::dialog::input_line;
use super::scene::Scene;
use crate::dashboard::fitting::{Optional, cells, join_fitting, wrap_words};
use crate::dashboard::panes::Tab;
use crate::dashboard::theme::{ACCENT, ALERT, GOOD, QUIET, span};

const MOST_MESSAGE_ROWS: usize = 4;

pub fn draw(canvas: &mut Canvas<'_>, scene: &Scene<'_>, area: Rect) {
    let said = match scene.state.message(scene.now) {
        _ if scene.state.is_filtering => return canvas.render(filter(scene, area.width), area),
        None => return canvas.render(fitting(hints(scene), area.width), area),
        Some(Ok(done)) => span(done, GOOD),
        Some(Err(why_not)) => span(format!("Not done: {why_not}"), ALERT),
    };
    scene.tick();
    draw_message(canvas, said, area);
}

/// A long one grows upwards, over the tab.
fn draw_message(canvas: &mut Canvas<'_>, said: Span<'_>, row: Rect) {
    let lines = wrap_words(said, row.width);
    let height = cells(lines.len().min(MOST_MESSAGE_ROWS));
    let area = Rect {
        y: row.bottom().saturating_sub(height),
        height,
        ..row
    };
    canvas.render(Clear, area);
    canvas.render(Text::from(lines), area);
}

fn filter(scene: &Scene<'_>, width: u16) -> Line<'static> {
    let typed = Optional {
        line: input_line("/", &scene.state.inbox.filter, width),
        priority: 9,
    };
    let keys = [hint("⏎", "keep", 2), hint("esc", "show all", 1)];
    fitting([typed].into_iter().chain(keys).collect(), width)
}

fn fitting(hints: Vec<Optional>, width: u16) -> Line<'static> {
    join_fitting(hints, Span::raw("  "), width)
}

fn hint(key: &str, does: &str, priority: u8) -> Optional {
    Optional {
        line: span(key, ACCENT) + span(format!(" {does}"), QUIET),
        priority,
    }
}

fn hints(scene: &Scene<'_>) -> Vec<Optional> {
    let state = scene.state;
    let mut hints = match scene.focus.tab() {
        Tab::Sessions => session_hints(scene),
        Tab::Usage => vec![
            hint("↑↓", "select", 5),
            hint("←→", "pane", 7),
            hint("t", "tokens or cost", 8),
            hint("r", "count again", 4),
        ],
        Tab::Discord => vec![
            hint("↑↓", "select", 5),
            hint("←→", "switches or rules", 7),
            hint("space", "change", 8),
        ],
    };
    let pause = if state.snapshot.paused {
        "resume"
    } else {
        "pause"
    };
    let notify = if state.config.notifications.enabled {
        "notify: on"
    } else {
        "notify: off"
    };
    hints.extend([
        hint("v", "privacy", 5),
        hint("m", pause, 4),
        hint("n", notify, 2),
        hint("p", "plan", 1),
        hint("?", "help", 10),
        hint("q", "quit", 10),
    ]);
    hints
}

/// Keys that would do nothing now are left out.
fn session_hints(scene: &Scene<'_>) -> Vec<Optional> {
    let snapshot = &scene.state.snapshot;
    let mut hints = Vec::new();
    if let Some(session) = scene.selected {
        hints.extend([hint("↑↓", "select", 3), hint("⏎", "go", 7)]);
        if matches!(session.attention, Some(Attention::Done | Attention::Failed)) {
            hints.push(hint("d", "seen", 9));
        }
    }
    if snapshot.sessions.iter().any(|one| one.attention.is_some()) {
        hints.push(hint("tab", "next", 8));
    }
    if !snapshot.approvals.is_empty() {
        hints.push(hint("a", "answer", 9));
    }
    hints.push(match scene.state.inbox.filter.as_str() {
        "" => hint("/", "filter", 6),
        _ => hint("esc", "show all", 9),
    });
    if let Some(session) = scene.selected {
        if session.is_in_turn() {
            hints.extend([hint("s", "steer", 0), hint("x", "interrupt", 0)]);
        }
        hints.push(hint("h", "hide", 4));
    }
    hints
}
