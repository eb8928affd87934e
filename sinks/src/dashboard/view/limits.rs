//! Every account's limits: a gauge for each window, with its reset or forecast, and where the figures are from.

use kit::{label, text};
use plugins_api::{Account, Credits, Limits, Scope, Window};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::text::Span;
use ratatui::widgets::LineGauge;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, FRAME, caption, frame};
use super::scene::Scene;
use crate::dashboard::fitting::{cells, elide};
use crate::dashboard::theme::{ALERT, GOOD, NOTICE, PLAIN, QUIET, STRONG, span};

const NEARLY_USED: u8 = 10;
const RUNNING_LOW: u8 = 25;
const WINDOWS_IN_A_ROW: usize = 2;
/// The heights of the tab from which each form is used.
const HEIGHT_FOR_A_SOURCE: u16 = 10;
const HEIGHT_FOR_BORDER: u16 = 14;
const HEIGHT_FOR_SOURCES: u16 = 30;
/// Three cells, and a gap on each side.
const LEAST_BAR: u16 = 5;
const WIDEST_GAUGE: u16 = 60;
/// `100%`.
const PERCENT_WIDTH: u16 = 4;
const LEFT: &str = " left";

struct Entry<'a> {
    account: &'a Account,
    limits: &'a Limits,
    name: String,
}

impl Entry<'_> {
    fn gauge_rows(&self) -> u16 {
        cells(self.limits.windows.len().div_ceil(WINDOWS_IN_A_ROW))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Bare,
    /// The source of the selected session's account stands below the gauges.
    Captioned,
    /// It stands in the border.
    Framed,
    /// Each account has a row for its own.
    WithSources,
}

pub struct LimitsPanel<'a> {
    scene: &'a Scene<'a>,
    entries: Vec<Entry<'a>>,
    /// The accounts that have no room.
    left_out: usize,
    form: Form,
}

impl<'a> LimitsPanel<'a> {
    /// `room` is what it shares with the table.
    pub fn new(scene: &'a Scene<'a>, room: Rect) -> Self {
        let mut entries = entries(&scene.state.snapshot.accounts);
        let count = entries.len();
        let most = usize::from(room.height / 5).max(2);
        if let Some(own) = entries.iter().position(|entry| is_selected(scene, entry))
            && own >= most
        {
            entries.swap(own, most - 1);
        }
        entries.truncate(most);
        let form = match room.height {
            _ if entries.is_empty() => Form::Bare,
            HEIGHT_FOR_SOURCES.. => Form::WithSources,
            HEIGHT_FOR_BORDER.. => Form::Framed,
            HEIGHT_FOR_A_SOURCE.. => Form::Captioned,
            _ => Form::Bare,
        };
        Self {
            scene,
            left_out: count - entries.len(),
            entries,
            form,
        }
    }

    fn height_of(&self, entry: &Entry<'_>) -> u16 {
        entry.gauge_rows() + u16::from(self.form == Form::WithSources)
    }

    pub fn height(&self) -> u16 {
        let heights = self.entries.iter().map(|entry| self.height_of(entry));
        let rows = heights.fold(0, u16::saturating_add);
        match self.form {
            Form::Bare => rows.max(1),
            Form::Captioned => rows.saturating_add(1),
            Form::Framed | Form::WithSources => rows.saturating_add(2),
        }
    }

    pub fn draw(&self, canvas: &mut Canvas<'_>, area: Rect) {
        let mut inside = area.inner(Margin::new(1, 0));
        if self.entries.is_empty() {
            return canvas.render(span("Limits: none reported yet", QUIET), inside);
        }
        match self.form {
            Form::Bare => {}
            Form::Captioned => {
                let [_, last] = inside.layout(&Layout::vertical([Fill(1), Length(1)]));
                canvas.render(span(self.selected_source(last.width), QUIET), last);
            }
            Form::Framed | Form::WithSources => {
                self.draw_frame(canvas, area);
                inside = area.inner(FRAME);
            }
        }
        let widest = self.entries.iter().map(|entry| entry.name.width()).max();
        let name_width = cells(widest.unwrap_or(0)).min(inside.width * 3 / 10);
        let heights = self.entries.iter().map(|entry| self.height_of(entry));
        let areas = Layout::vertical(heights.map(Length)).split(inside);
        for (entry, &area) in self.entries.iter().zip(areas.iter()) {
            self.draw_entry(canvas, entry, name_width, area);
        }
    }

    fn draw_frame(&self, canvas: &mut Canvas<'_>, area: Rect) {
        let title = match self.left_out {
            0 => "Limits left".into(),
            more => format!("Limits left ({more} more in a taller window)"),
        };
        let mut block = frame(&title, area);
        if self.form == Form::Framed {
            block = block.title_bottom(caption(&self.selected_source(area.inner(FRAME).width)));
        }
        canvas.render(block, area);
    }

    /// That of the selected session's account, or else of the first.
    fn selected_source(&self, width: u16) -> String {
        let own = self.entries.iter().find(|one| is_selected(self.scene, one));
        let shown = own.or(self.entries.first());
        shown.map_or_else(String::new, |entry| self.source(entry.limits, width))
    }

    /// Where the figures are from and their age, which is never cut, and then whatever else fits.
    fn source(&self, limits: &Limits, width: u16) -> String {
        let width = usize::from(width);
        let age = format!(" · Updated: {} ago", self.scene.age(limits.observed_at));
        let mut source = text::fit(&limits.source(), width.saturating_sub(age.width())) + &age;
        let credits = limits.credits.as_ref().and_then(Credits::label);
        for more in [self.forecast(limits), credits].into_iter().flatten() {
            let longer = format!("{source} · {more}");
            if longer.width() <= width {
                source = longer;
            }
        }
        source
    }

    fn draw_entry(&self, canvas: &mut Canvas<'_>, entry: &Entry<'_>, name_width: u16, area: Rect) {
        let columns = Layout::horizontal([Length(name_width), Fill(1)]).spacing(2);
        let [name, right] = area.layout(&columns);
        let is_own = is_selected(self.scene, entry);
        let style = if is_own { STRONG } else { PLAIN };
        canvas.render(span(elide(&entry.name, name_width.into()), style), name);

        let mut rows = right.rows();
        let gauge_width = (right.width.saturating_sub(2) / 2).min(WIDEST_GAUGE);
        let gauges = Layout::horizontal([Length(gauge_width); WINDOWS_IN_A_ROW]).spacing(2);
        for (windows, row) in entry.limits.windows.chunks(WINDOWS_IN_A_ROW).zip(&mut rows) {
            for (window, &(mut area)) in windows.iter().zip(gauges.split(row).iter()) {
                // A model's name takes the place of a second gauge, if there is none.
                if let (Some(model), 1) = (&window.model, windows.len()) {
                    area.width = row.width.min(area.width + cells(model.width()) + 1);
                }
                self.draw_gauge(canvas, window, area);
            }
        }
        if let Some(row) = rows.next() {
            canvas.render(span(self.source(entry.limits, row.width), QUIET), row);
        }
    }

    fn draw_gauge(&self, canvas: &mut Canvas<'_>, window: &Window, area: Rect) {
        let name = window_name(window);
        let left = window.left_percent;
        let style = match left {
            ..=NEARLY_USED => ALERT,
            _ if left <= RUNNING_LOW => NOTICE,
            _ => GOOD,
        };
        let room = area
            .width
            .saturating_sub(cells(name.width()) + LEAST_BAR + PERCENT_WIDTH);
        let (outlook, outlook_width) = match self.widest_outlook() {
            widest if widest <= room => (self.outlook(window), widest),
            _ if cells(LEFT.len()) <= room => (span(LEFT, QUIET), cells(LEFT.len())),
            _ => (Span::default(), 0),
        };
        let widths = [Fill(1), Length(PERCENT_WIDTH + outlook_width)];
        let [bar, figure] = area.layout(&Layout::horizontal(widths).spacing(1));
        // The gauge rounds down, which on a short bar would hide much of what is left.
        let half_cell = 0.5 / f64::from(bar.width.saturating_sub(cells(name.width()) + 1).max(1));
        let gauge = LineGauge::default()
            .label(name)
            .ratio((f64::from(left) / 100.0 + half_cell).min(1.0))
            .filled_symbol("■")
            .filled_style(style)
            .unfilled_symbol("·")
            .unfilled_style(QUIET);
        canvas.render(gauge, bar);
        let style = if style == GOOD { STRONG } else { style };
        canvas.render(span(format!("{left:>3}%"), style) + outlook, figure);
    }

    /// Each gauge leaves this much room, so that all bars are alike.
    fn widest_outlook(&self) -> u16 {
        let windows = self.entries.iter().flat_map(|entry| &entry.limits.windows);
        let widths = windows.map(|window| self.outlook(window).width());
        cells(widths.max().unwrap_or(0))
    }

    /// When the window resets or, if that is sooner, runs out.
    fn outlook(&self, window: &Window) -> Span<'static> {
        let Scene { now, state, .. } = self.scene;
        // There is room for a weekday or a time, but not for both.
        let moment = |at| {
            let moment = label::moment(at, *now, &state.zone);
            match moment.split_once(' ') {
                Some((weekday, time)) if time.contains(':') => weekday.to_owned(),
                _ => moment,
            }
        };
        match (window.runs_out(*now), window.resets_at) {
            (Some(at), _) if window.left_percent > 0 => {
                span(format!(" runs out {}", moment(at)), NOTICE)
            }
            (_, Some(at)) => span(format!(" until {}", moment(at)), QUIET),
            (_, None) => span(LEFT, QUIET),
        }
    }

    /// Says of the window that is the first to run out what its gauge has no room for.
    fn forecast(&self, limits: &Limits) -> Option<String> {
        let Scene { now, state, .. } = self.scene;
        let moment = |at| label::moment(at, *now, &state.zone);
        let windows = limits.windows.iter().filter(|one| one.left_percent > 0);
        let running_out = windows.filter_map(|window| Some((window.runs_out(*now)?, window)));
        let (at, window) = running_out.min_by_key(|(at, _)| *at)?;
        let (name, reset) = (window_name(window), window.resets_at?);
        Some(format!(
            "{name} runs out {}, resets {}",
            moment(at),
            moment(reset)
        ))
    }
}

/// A model that all the windows are of is named once, with the account.
fn window_name(window: &Window) -> String {
    match &window.model {
        Some(model) => format!("{model} {}", window.name()),
        None => window.name(),
    }
}

fn is_selected(scene: &Scene<'_>, entry: &Entry<'_>) -> bool {
    let own = scene.selected.and_then(|session| session.account.as_ref());
    own == Some(&entry.account.id)
}

fn entries(accounts: &[Account]) -> Vec<Entry<'_>> {
    let entry = |account| {
        let name = name(account, accounts);
        let limits = account.limits.as_ref()?;
        (!limits.windows.is_empty()).then_some(Entry {
            account,
            limits,
            name,
        })
    };
    accounts.iter().filter_map(entry).collect()
}

/// `Codex Pro`, with the model if the limits are one model's.
fn name(account: &Account, accounts: &[Account]) -> String {
    let mut words = vec![label::account(account, accounts)];
    words.extend(account.plan.iter().map(|plan| plan.label.clone()));
    if let Some(limits) = &account.limits
        && limits.scope == Scope::Model
    {
        words.push(limits.limit_name.as_deref().unwrap_or("Model").into());
    }
    words.join(" ")
}
