//! The Sessions tab: shares its room among the table, the preview, the limits and what else fits.

use plugins_api::{AgentPlugin, PROGRAM, Session};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::widgets::Paragraph;

use super::canvas::{Canvas, FRAME};
use super::limits::LimitsPanel;
use super::logo::Logo;
use super::preview::{self, Extent};
use super::scene::Scene;
use super::{chart, details, table};
use crate::dashboard::fitting::{cells, wrap_words};
use crate::dashboard::panes::Pane;
use crate::dashboard::theme::{PLAIN, QUIET, span};

/// From this width on, the preview stands beside the table.
const WIDE: u16 = 116;
/// The table's border and heading.
const TABLE_FRAME: u16 = 3;
/// The table keeps this many rows before anything optional gets one.
const LEAST_TABLE: u16 = 8;
const LEAST_PREVIEW: u16 = 5;
/// Below the table, the preview takes up to this many rows even from sessions that then have to be scrolled to.
const USUAL_PREVIEW: u16 = 7;
const LEAST_CHART: u16 = 8;
const TALLEST_CHART: u16 = 18;

pub fn draw(canvas: &mut Canvas<'_>, scene: &Scene<'_>, logo: &mut Logo, area: Rect) {
    match scene.selected {
        Some(session) if area.width >= WIDE => {
            let side = (area.width * 35 / 100).min(80);
            let [left, right] = area.layout(&Layout::horizontal([Fill(1), Length(side)]));
            let rest = draw_limits(canvas, scene, left);
            draw_overview(canvas, scene, logo, rest);
            draw_side(canvas, scene, session, right);
        }
        Some(session) => {
            let rest = draw_limits(canvas, scene, area);
            draw_stacked(canvas, scene, logo, session, rest);
        }
        None => {
            let rest = draw_limits(canvas, scene, area);
            draw_overview(canvas, scene, logo, rest);
        }
    }
    if scene.focus == Pane::Preview && !canvas.panes.is_drawn(Pane::Preview) {
        canvas.panes.focus = Pane::Sessions;
    }
}

/// Returns the room above them.
fn draw_limits(canvas: &mut Canvas<'_>, scene: &Scene<'_>, area: Rect) -> Rect {
    let limits = LimitsPanel::new(scene, area);
    let [rest, below] = area.layout(&Layout::vertical([Fill(1), Length(limits.height())]));
    limits.draw(canvas, below);
    rest
}

/// It goes by all sessions, so that nothing jumps while a filter is typed.
fn wanted_table_height(scene: &Scene<'_>) -> u16 {
    let sessions = cells(scene.state.snapshot.sessions.len());
    sessions.saturating_add(TABLE_FRAME).max(LEAST_TABLE)
}

/// The table, and in the rows that it does not need, the chart of the days.
fn draw_overview(canvas: &mut Canvas<'_>, scene: &Scene<'_>, logo: &mut Logo, area: Rect) {
    let spare = area.height.saturating_sub(wanted_table_height(scene));
    let report = scene.state.spending.report.as_ref();
    match report.filter(|report| spare >= LEAST_CHART && !report.all().models.is_empty()) {
        Some(report) => {
            let heights = [Fill(1), Length(spare.min(TALLEST_CHART))];
            let [above, below] = area.layout(&Layout::vertical(heights));
            draw_table(canvas, scene, logo, above);
            chart::draw(canvas, scene, report.all(), below);
        }
        None => draw_table(canvas, scene, logo, area),
    }
}

fn draw_stacked(
    canvas: &mut Canvas<'_>,
    scene: &Scene<'_>,
    logo: &mut Logo,
    session: &Session,
    area: Rect,
) {
    let most = area.height.saturating_sub(LEAST_TABLE);
    if most < LEAST_PREVIEW {
        return draw_table(canvas, scene, logo, area);
    }
    let spare = area.height.saturating_sub(wanted_table_height(scene));
    let height = spare.max(USUAL_PREVIEW.max(area.height / 3)).min(most);
    let [above, below] = area.layout(&Layout::vertical([Fill(1), Length(height)]));
    draw_table(canvas, scene, logo, above);
    preview::draw(canvas, scene, session, Extent::WithDetails, below);
}

fn draw_side(canvas: &mut Canvas<'_>, scene: &Scene<'_>, session: &Session, area: Rect) {
    if area.height < 2 * details::HEIGHT {
        return preview::draw(canvas, scene, session, Extent::WithDetails, area);
    }
    let height = details::HEIGHT.max(area.height * 2 / 5);
    let [above, below] = area.layout(&Layout::vertical([Fill(1), Length(height)]));
    preview::draw(canvas, scene, session, Extent::Alone, above);
    details::draw(canvas, scene, session, below);
}

fn draw_table(canvas: &mut Canvas<'_>, scene: &Scene<'_>, logo: &mut Logo, area: Rect) {
    let used = match scene.selected {
        Some(_) => table::draw(canvas, scene, area) + 1,
        None => draw_advice(canvas, scene, area),
    };
    let inside = area.inner(FRAME);
    let [_, unused] = inside.layout(&Layout::vertical([Length(used), Fill(1)]));
    logo.draw(canvas, unused);
}

/// What to do next, in place of an empty table. Returns how many rows that takes.
fn draw_advice(canvas: &mut Canvas<'_>, scene: &Scene<'_>, area: Rect) -> u16 {
    let snapshot = &scene.state.snapshot;
    let width = area.inner(FRAME).width;
    let lines = if !snapshot.scanned {
        wrap_words(span("Looking for sessions…", QUIET), width)
    } else if snapshot.sessions.is_empty() {
        let agents = Vec::from_iter(AgentPlugin::all().iter().map(|agent| agent.title));
        let advice = format!(
            "Start an agent ({}) and it appears here. To see a sample, run `{PROGRAM} --demo`.",
            agents.join(", ")
        );
        let mut lines = wrap_words(span(advice, PLAIN), width);
        for root in &snapshot.roots {
            lines.extend(wrap_words(
                span(format!("Watching {}", root.path), QUIET),
                width,
            ));
        }
        lines
    } else {
        wrap_words(span("No session matches. Esc shows all.", PLAIN), width)
    };
    let height = cells(lines.len());
    let block = canvas.pane(Pane::Sessions, &table::title(scene), area);
    canvas.render(Paragraph::new(lines).block(block), area);
    height
}
