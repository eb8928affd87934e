//! The Usage tab: totals, a chart of the days, and tables by project and model.

use jiff::ToSpan;
use kit::{label, text};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{LineGauge, Paragraph};

use super::canvas::{Canvas, Column, FRAME, Listing, frame};
use super::chart;
use super::scene::Scene;
use crate::dashboard::fitting::{Optional, cells, cut, elide, join_fitting, wrap_words};
use crate::dashboard::panes::Pane;
use crate::dashboard::spending::{Amount, Project, Report, Share};
use crate::dashboard::theme::{ACCENT, ALERT, PLAIN, QUIET, STRONG, line, span};

/// A narrower window shows one table at a time.
const WIDTH_FOR_BOTH: u16 = 76;
const WIDTH_FOR_SHARES: u16 = 56;
const LEAST_TABLE: u16 = 5;
const LEAST_CHART: u16 = 5;
const TOKENS_WIDTH: u16 = 6;
const COST_WIDTH: u16 = 9;

pub fn draw(canvas: &mut Canvas<'_>, scene: &Scene<'_>, area: Rect) {
    let spending = &scene.state.spending;
    let said = match (&spending.report, &spending.failure) {
        (Some(report), _) if !report.all().models.is_empty() => {
            return draw_report(canvas, scene, report, area);
        }
        (_, Some(why)) => span(format!("Could not count: {why}. r tries again."), ALERT),
        (Some(_), None) => span("Nothing was used in the last 30 days.", PLAIN),
        (None, None) => span("Counting…", QUIET),
    };
    let lines = wrap_words(said, area.inner(FRAME).width);
    canvas.render(Paragraph::new(lines).block(frame("Usage", area)), area);
}

fn draw_report(canvas: &mut Canvas<'_>, scene: &Scene<'_>, report: &Report, area: Rect) {
    let selected = canvas.panes[Pane::Projects].row;
    let project = report.projects.get(selected).unwrap_or(report.all());
    let width = area.width.saturating_sub(2);
    let mut summary = vec![totals(scene, project, width)];
    let mut problems = scene.state.spending.failure.iter().chain(&report.problems);
    if let Some(problem) = problems.next() {
        let problem = format!("Not counted: {}", text::line(problem));
        summary.push(cut(line(problem, ALERT), width));
    }
    let rest = area.height.saturating_sub(cells(summary.len()));
    let rows = report.projects.len().max(report.all().models.len());
    let for_tables = cells(rows + 3).min(rest / 2).max(LEAST_TABLE);
    let for_chart = match rest.saturating_sub(for_tables).min(rest * 3 / 5) {
        ..LEAST_CHART => 0,
        height => height,
    };
    let heights = [Length(cells(summary.len())), Length(for_chart), Fill(1)];
    let [top, middle, bottom] = area.layout(&Layout::vertical(heights));
    canvas.render(Paragraph::new(summary), top.inner(Margin::new(1, 0)));
    chart::draw(canvas, scene, project, middle);

    let projects = Shares {
        pane: Pane::Projects,
        title: "Projects, 30 days".into(),
        rows: report.projects.iter().map(|one| &one.total).collect(),
        whole: report.all().total.amount,
    };
    let models = Shares {
        pane: Pane::Models,
        title: format!("Models: {}", project.total.name),
        rows: project.models.iter().collect(),
        whole: project.total.amount,
    };
    if area.width >= WIDTH_FOR_BOTH {
        let [left, right] = bottom.layout(&Layout::horizontal([Fill(1); 2]));
        projects.draw(canvas, scene, left);
        models.draw(canvas, scene, right);
    } else if scene.focus == Pane::Models {
        models.draw(canvas, scene, bottom);
    } else {
        projects.draw(canvas, scene, bottom);
    }
}

fn totals(scene: &Scene<'_>, project: &Project, width: u16) -> Line<'static> {
    let today = scene.state.today(scene.now);
    let total = |name: &str, days, priority| {
        let dates = today.series(-1.day()).take(days);
        let amount = dates.map(|date| project.on(date)).sum();
        let figure = scene.state.measure.label(amount);
        Optional {
            line: span(format!("{name} "), PLAIN) + span(figure, STRONG),
            priority,
        }
    };
    let remark = Optional {
        line: line("costs are estimates at API prices", QUIET),
        priority: 0,
    };
    let parts = vec![
        total("Today", 1, 3),
        total("7 days", 7, 1),
        total("30 days", 30, 2),
        remark,
    ];
    join_fitting(parts, span(" · ", QUIET), width)
}

/// A table of the parts of a whole.
struct Shares<'a> {
    pane: Pane,
    title: String,
    rows: Vec<&'a Share>,
    whole: Amount,
}

impl Shares<'_> {
    fn draw(&self, canvas: &mut Canvas<'_>, scene: &Scene<'_>, area: Rect) {
        let share_width = match area.width {
            ..WIDTH_FOR_SHARES => 0,
            width => width / 4,
        };
        // The borders, the pointer and three gaps take six cells.
        let others = TOKENS_WIDTH + COST_WIDTH + share_width + 6;
        let name_width = area.width.saturating_sub(others);
        let listing = Listing {
            pane: self.pane,
            title: &self.title,
            columns: &[
                Column::text("", name_width),
                Column::figure("TOKENS", TOKENS_WIDTH),
                Column::figure("COST", COST_WIDTH),
                Column::text(" SHARE", share_width),
            ],
            gap: 1,
            rows: self.rows.len(),
        };
        let drawn = canvas.table(listing, area, |row| {
            let Share { name, amount } = self.rows[row];
            let name = elide(name, name_width.saturating_sub(1).into());
            vec![
                Span::raw(format!(" {name}")),
                Span::raw(label::tokens(amount.tokens)),
                Span::raw(amount.cost()),
            ]
        });
        let measure = scene.state.measure;
        let gauges =
            Layout::horizontal([Fill(1), Length(share_width.saturating_sub(1)), Length(1)]);
        for row in drawn {
            let share = measure.of(self.rows[row.index].amount) / measure.of(self.whole);
            let gauge = LineGauge::default()
                .ratio(if share > 0.0 { share.min(1.0) } else { 0.0 })
                .filled_symbol("■")
                .filled_style(ACCENT)
                .unfilled_symbol(" ");
            canvas.render(gauge, gauges.split(row.area)[1]);
        }
    }
}
