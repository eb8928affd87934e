//! The chart of the days.

use jiff::ToSpan;
use jiff::civil::Date;
use ratatui::layout::{Constraint, Rect};
use ratatui::widgets::{Bar, BarChart};

use super::canvas::{Canvas, FRAME, caption, frame};
use super::scene::Scene;
use crate::dashboard::spending::{Amount, Measure, Project};
use crate::dashboard::theme::{ACCENT, GOOD, QUIET, STRONG, line};

const DAYS: u16 = 30;
/// Room for the day of the month, and a gap.
const NARROWEST_DAY: u16 = 3;
/// A bar's value is a whole number, so it is given in parts of the highest.
const PARTS: f64 = 10_000.0;

struct Day {
    date: Date,
    amount: Amount,
}

/// As many days as fit, up to today.
pub fn draw(canvas: &mut Canvas<'_>, scene: &Scene<'_>, project: &Project, area: Rect) {
    let measure = scene.state.measure;
    let inside = area.inner(FRAME);
    let day_width = ((inside.width + 1) / (DAYS - 1)).max(NARROWEST_DAY);
    let count = ((inside.width + 1) / day_width).min(DAYS);
    let today = scene.state.today(scene.now);
    let dates = today.series(-1.day()).take(count.into());
    let mut days = Vec::from_iter(dates.map(|date| Day {
        date,
        amount: project.on(date),
    }));
    days.reverse();

    let what = match measure {
        Measure::Cost => "cost",
        Measure::Tokens => "tokens",
    };
    let mut block = frame(&format!("{}: {what} by day", project.total.name), area);
    let value = |day: &Day| measure.of(day.amount);
    let peak = days.iter().max_by(|a, b| value(a).total_cmp(&value(b)));
    let Some(peak) = peak.filter(|peak| value(peak) > 0.0) else {
        return canvas.render(block, area);
    };
    let most = measure.label(peak.amount);
    let remark = format!("most: {most} on {}", peak.date.strftime("%b %-d"));
    block = block.title_bottom(caption(&remark));
    canvas.render(block, area);

    let bar_width = day_width - 1;
    let has_figures = days
        .iter()
        .all(|day| figure(measure, day.amount).len() <= bar_width.into());
    let rows = f64::from(inside.height.saturating_sub(1).max(1));
    let bar = |day: &Day| {
        let share = value(day) / value(peak);
        // A figure is printed on the bar's lowest cell, which it would make look full.
        let figure = (share * rows >= 1.0 && has_figures).then(|| figure(measure, day.amount));
        // A day with any use has at least the lowest bar, an eighth of a row.
        let least = if share > 0.0 { 1.0 / (8.0 * rows) } else { 0.0 };
        let [style, label_style] = if day.date == today {
            [GOOD, STRONG]
        } else {
            [ACCENT, QUIET]
        };
        let label = line(day.date.day().to_string(), label_style);
        Bar::with_label(label, (share.max(least) * PARTS).ceil() as u64)
            .text_value(figure.unwrap_or_default())
            .style(style)
            .value_style(style.reversed())
    };
    let chart = BarChart::new(Vec::from_iter(days.iter().map(bar))).bar_width(bar_width);
    let width = Constraint::Length(count * day_width - 1);
    canvas.render(chart, inside.centered_horizontally(width));
}

/// Short enough for a bar.
fn figure(measure: Measure, amount: Amount) -> String {
    match measure {
        Measure::Cost if amount.usd < 0.995 => format!("{:.0}c", amount.usd * 100.0),
        Measure::Cost => format!("${:.0}", amount.usd),
        Measure::Tokens => measure.label(amount),
    }
}
