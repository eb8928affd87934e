//! The frames, tables and scrolled texts that all panes are made of. It notes where each is, for the mouse.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Alignment, Constraint, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{
    Block, BorderType, HighlightSpacing, Padding, Paragraph, Row, Scrollbar, ScrollbarOrientation,
    ScrollbarState, StatefulWidget, Table, TableState, Widget,
};

use crate::dashboard::fitting::elide;
use crate::dashboard::panes::{Pane, Panes, Target};
use crate::dashboard::theme::{ACCENT, PLAIN, QUIET, SELECTED, STRONG, line, span};

/// The cells of a pane that its border and padding take.
pub const FRAME: Margin = Margin::new(2, 1);
pub const POINTER: &str = "▸";
/// A table with fewer rows than this has no heading.
const LEAST_FOR_HEADING: u16 = 4;

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub panes: &'a mut Panes,
}

pub struct Column {
    pub title: &'static str,
    pub width: Constraint,
    pub alignment: Alignment,
}

impl Column {
    pub fn text(title: &'static str, width: u16) -> Self {
        Self {
            title,
            width: Constraint::Length(width),
            alignment: Alignment::Left,
        }
    }

    pub fn figure(title: &'static str, width: u16) -> Self {
        Self {
            alignment: Alignment::Right,
            ..Self::text(title, width)
        }
    }
}

/// A table, before its rows are made.
pub struct Listing<'a> {
    pub pane: Pane,
    pub title: &'a str,
    pub columns: &'a [Column],
    pub gap: u16,
    pub rows: usize,
}

pub struct DrawnRow {
    pub index: usize,
    pub area: Rect,
}

/// The border of a pane, with its title.
pub fn frame(title: &str, area: Rect) -> Block<'static> {
    let title = elide(title, area.width.saturating_sub(4).into());
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(QUIET)
        .title(line(format!(" {title} "), STRONG.not_dim()))
        .padding(Padding::horizontal(1))
}

/// A remark in the bottom border.
pub fn caption(text: &str) -> Line<'static> {
    line(format!(" {text} "), PLAIN).right_aligned()
}

impl<'a> Canvas<'a> {
    pub fn new(buffer: &'a mut Buffer, panes: &'a mut Panes) -> Self {
        panes.targets.clear();
        Self { buffer, panes }
    }

    pub fn render(&mut self, widget: impl Widget, area: Rect) {
        let area = area.intersection(self.buffer.area);
        if !area.is_empty() {
            widget.render(area, self.buffer);
        }
    }

    pub fn target(&mut self, area: Rect, target: Target) {
        self.panes.targets.push((area, target));
    }

    /// The border of a pane that can take the arrow keys.
    pub fn pane(&mut self, pane: Pane, title: &str, area: Rect) -> Block<'static> {
        self.target(area, Target::Pane(pane));
        let block = frame(title, area);
        if self.panes.focus == pane {
            block.border_style(ACCENT)
        } else {
            block
        }
    }

    /// Makes only the rows in view.
    pub fn table(
        &mut self,
        listing: Listing<'_>,
        area: Rect,
        cells: impl Fn(usize) -> Vec<Span<'static>>,
    ) -> Vec<DrawnRow> {
        let Listing { pane, columns, .. } = listing;
        let row = |cells: Vec<Span<'static>>| {
            let cells = cells.into_iter().zip(columns);
            Row::new(cells.map(|(cell, column)| Line::from(cell).alignment(column.alignment)))
        };
        let mut table = Table::default()
            .widths(columns.iter().map(|column| column.width))
            .column_spacing(listing.gap)
            .highlight_symbol(POINTER)
            .highlight_spacing(HighlightSpacing::Always);
        let mut body = area.inner(Margin::new(1, 1));
        let has_titles = columns.iter().any(|column| !column.title.is_empty());
        if has_titles && body.height >= LEAST_FOR_HEADING {
            let titles = columns.iter().map(|column| span(column.title, QUIET));
            table = table.header(row(titles.collect()));
            body.y += 1;
            body.height -= 1;
        }
        let in_view = self.panes[pane].view_table(listing.rows, body.height);
        let selected = self.panes[pane].row;
        let has_focus = self.panes.focus == pane;
        let mut block = self.pane(pane, listing.title, area).padding(Padding::ZERO);
        if pane == Pane::Sessions || in_view.len() < listing.rows {
            block = block.title_bottom(caption(&format!("{} of {}", selected + 1, listing.rows)));
        }
        let table = table
            .rows(in_view.clone().map(cells).map(row))
            .row_highlight_style(if has_focus { SELECTED } else { STRONG })
            .block(block);
        // The first pane's selection decides what the rest of its tab shows.
        let is_marked = has_focus || pane == pane.tab().panes()[0];
        let marked = is_marked.then(|| selected - in_view.start);
        let mut state = TableState::new().with_selected(marked);
        StatefulWidget::render(table, area, self.buffer, &mut state);
        self.scrollbar(&in_view, listing.rows, area);

        let drawn = in_view.zip(body.rows());
        let drawn = drawn.map(|(index, area)| DrawnRow { index, area });
        drawn
            .inspect(|row| self.target(row.area, Target::Row(pane, row.index)))
            .collect()
    }

    /// The pane's text, from where the user has scrolled to.
    pub fn text(&mut self, pane: Pane, block: Block<'_>, lines: &[Line<'_>], area: Rect) {
        let in_view = self.panes[pane].view_text(lines.len(), block.inner(area).height);
        self.render(Paragraph::new(&lines[in_view.clone()]).block(block), area);
        self.scrollbar(&in_view, lines.len(), area);
    }

    /// On the right border of `area`, if not all rows are in view.
    pub fn scrollbar(&mut self, in_view: &Range<usize>, rows: usize, area: Rect) {
        let track = area.inner(Margin::new(0, 1));
        if in_view.len() == rows || track.is_empty() {
            return;
        }
        let mut state = ScrollbarState::new(rows - in_view.len() + 1)
            .position(in_view.start)
            .viewport_content_length(in_view.len());
        Scrollbar::new(ScrollbarOrientation::VerticalRight)
            .begin_symbol(None)
            .end_symbol(None)
            .track_symbol(None)
            .thumb_symbol("▐")
            .thumb_style(ACCENT.not_dim())
            .render(track, self.buffer, &mut state);
    }
}
