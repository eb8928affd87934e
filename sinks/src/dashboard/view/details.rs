//! More about the selected session: its model, tokens, cost and last steps.

use jiff::tz::TimeZone;
use kit::label;
use plugins_api::{Kind, Session, Step};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Text};
use ratatui::widgets::Sparkline;

use super::canvas::{Canvas, FRAME, frame};
use super::scene::Scene;
use crate::dashboard::fitting::{cut, wrap_words};
use crate::dashboard::history::KEPT_MINUTES;
use crate::dashboard::theme::{ACCENT, PLAIN, QUIET, STRONG, line, span};

/// The least that its pane needs.
pub const HEIGHT: u16 = 14;

pub fn draw(canvas: &mut Canvas<'_>, scene: &Scene<'_>, session: &Session, area: Rect) {
    canvas.render(frame("Details", area), area);
    let inside = area.inner(FRAME);
    let [above, below] = inside.layout(&Layout::vertical([Fill(1), Length(1)]));
    canvas.render(Text::from(lines(scene, session, inside.width)), above);
    draw_rate(canvas, scene, session, below);
}

pub fn lines(scene: &Scene<'_>, session: &Session, width: u16) -> Vec<Line<'static>> {
    let mut about = Vec::from_iter(label::model(session));
    let account = scene.state.snapshot.account_of(session);
    if let Some(plan) = account.and_then(|account| account.plan.as_ref()) {
        about.push(format!(
            "{} ({})",
            plan.label,
            label::plan_source(plan.source)
        ));
    }
    let context_left = session.context.and_then(|context| context.left_percent);
    about.extend(context_left.map(|left| format!("{left}% of context left")));
    let mut lines = wrap_words(span(about.join(" · "), STRONG), width);
    let figures = [label::token_breakdown, label::cost_breakdown];
    for figure in figures.into_iter().filter_map(|label| label(session)) {
        lines.extend(wrap_words(span(figure, PLAIN), width));
    }
    lines.push(Line::default());
    let history = scene.state.histories.get(&session.key());
    let steps = history.iter().flat_map(|history| &history.steps);
    lines.extend(steps.map(|step| cut(step_line(step, &scene.state.zone), width)));
    lines
}

fn step_line(step: &Step, zone: &TimeZone) -> Line<'static> {
    let time = zone.to_datetime(step.at).strftime("%H:%M:%S ").to_string();
    let (verb, unnamed_target) = match step.activity.kind {
        Kind::Reading => ("read", "files"),
        Kind::Editing => ("edited", "files"),
        Kind::Searching => ("searched", "files"),
        _ => ("ran", "a command"),
    };
    let target = step.activity.target.as_deref().unwrap_or(unnamed_target);
    span(time, QUIET) + span(format!("{verb} {target}"), PLAIN)
}

/// Nothing is drawn until the dashboard has seen the session use tokens.
fn draw_rate(canvas: &mut Canvas<'_>, scene: &Scene<'_>, session: &Session, area: Rect) {
    let widths = [Length(11), Fill(1), Length(11)];
    let [name, bars, figure] = area.layout(&Layout::horizontal(widths));
    let Some(history) = scene.state.histories.get(&session.key()) else {
        return;
    };
    let counts = history.by_minute(bars.width.min(KEPT_MINUTES), scene.now);
    let Some(peak) = counts.iter().copied().max().filter(|&peak| peak > 0) else {
        return;
    };
    // A quiet minute gets the lowest bar, so that the line is whole.
    let heights = counts.iter().map(|&count| count.max(peak.div_ceil(8)));
    canvas.render(line("tokens/min", QUIET), name);
    canvas.render(Sparkline::default().data(heights).style(ACCENT), bars);
    let peak = format!("peak {}", label::tokens(peak));
    canvas.render(line(peak, QUIET).right_aligned(), figure);
}
