//! The top row: the tabs, and what matters on all of them.

use kit::label;
use plugins_api::Counts;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::Tabs;

use super::canvas::Canvas;
use super::card;
use super::scene::Scene;
use crate::dashboard::fitting::{Optional, cells, join_fitting};
use crate::dashboard::panes::{Tab, Target};
use crate::dashboard::theme::{ACCENT, GOOD, NOTICE, PLAIN, QUIET, SELECTED, line, span};

/// In a narrower window only the open tab has its name.
const WIDTH_FOR_NAMES: u16 = 48;

pub fn draw(canvas: &mut Canvas<'_>, scene: &Scene<'_>, area: Rect) {
    let open = scene.focus.tab();
    let titles = Tab::ALL.map(|tab| title(tab, open, area.width));
    let widths = titles.each_ref().map(|title| Length(cells(title.width())));
    let constraints = widths.into_iter().chain([Length(1), Fill(1), Length(1)]);
    let [sessions, usage, discord, _, right, _] = area.layout(&Layout::horizontal(constraints));
    for (tab, area) in Tab::ALL.into_iter().zip([sessions, usage, discord]) {
        canvas.target(area, Target::Tab(tab));
    }
    let tabs = Tabs::new(titles)
        .select(open as usize)
        .highlight_style(SELECTED.bold())
        .padding("", "")
        .divider("");
    canvas.render(tabs, area);

    let mut parts = counts(scene);
    parts.extend(today(scene));
    if area.width >= card::WIDTH_FOR_BOTH {
        let line = card::delivery(scene);
        parts.push(Optional { line, priority: 9 });
    }
    let summary = join_fitting(parts, span(" · ", QUIET), right.width);
    canvas.render(summary.right_aligned(), right);
}

fn title(tab: Tab, open: Tab, width: u16) -> Line<'static> {
    let name = match tab {
        _ if tab != open && width < WIDTH_FOR_NAMES => "",
        Tab::Sessions => "Sessions ",
        Tab::Usage => "Usage ",
        Tab::Discord => "Discord ",
    };
    span(format!(" {} ", tab as usize + 1), ACCENT) + span(name, PLAIN)
}

fn counts(scene: &Scene<'_>) -> Vec<Optional> {
    let counts = Counts::of(&scene.state.snapshot.sessions);
    let count = |count: usize, state| (count > 0).then(|| format!("{count} {state}"));
    let part = |words: Option<String>, style, priority| {
        let line = line(words?, style);
        Some(Optional { line, priority })
    };
    let parts = [
        part(label::needing_you(counts), NOTICE.bold(), 8),
        part(count(counts.done, "done"), GOOD, 6),
        part(count(counts.working, "working"), PLAIN, 5),
        part(count(counts.waiting - counts.done, "idle"), QUIET, 1),
    ];
    parts.into_iter().flatten().collect()
}

fn today(scene: &Scene<'_>) -> Option<Optional> {
    let report = scene.state.spending.report.as_ref()?;
    let cost = report.all().on(scene.state.today(scene.now)).cost();
    Some(Optional {
        line: span("today ", QUIET) + span(cost, PLAIN),
        priority: 7,
    })
}
