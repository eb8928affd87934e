//! The labelled text of a dialog: wrapped, scrolled, and with a record of how much has been on the screen.

use kit::text;
use plugins_api::Detail;

use super::theme::{ACCENT, Break, PLAIN, QUIET, Row, STRONG, span, wrap};

/// In a narrower window rows are cut, and so do not count as read.
const NARROWEST_READABLE: usize = 20;

#[derive(Clone, Copy)]
pub enum TextKind {
    /// Our own words.
    Prose,
    /// A request's text. A bar sets it apart from our labels, so that the one cannot pose as the other.
    Quoted,
}

pub struct Pager {
    details: Vec<Detail>,
    kind: TextKind,
    rows: Vec<Row>,
    /// The width that `rows` were wrapped to.
    width: usize,
    /// How many rows fit on the screen.
    height: usize,
    /// The first row in view.
    top: usize,
    /// How many rows from the start have been on the screen, with none skipped.
    rows_read: usize,
}

impl Pager {
    pub fn new(details: Vec<Detail>, kind: TextKind) -> Self {
        Self {
            details,
            kind,
            rows: Vec::new(),
            width: 0,
            height: 1,
            top: 0,
            rows_read: 0,
        }
    }

    /// False until it has been drawn.
    pub fn is_read(&self) -> bool {
        !self.rows.is_empty() && self.rows_read >= self.rows.len()
    }

    pub fn scroll_rows(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows);
    }

    pub fn scroll_pages(&mut self, pages: isize) {
        self.scroll_rows(pages * self.height as isize);
    }

    pub fn rows_below(&self) -> usize {
        self.rows.len().saturating_sub(self.top + self.height)
    }

    /// The rows in view, which then count as read. A `chosen` row is kept in view, and marked.
    pub fn show(&mut self, width: usize, height: usize, chosen: Option<usize>) -> Vec<Row> {
        if self.width != width {
            self.rewrap(width);
        }
        self.height = height;
        if let Some(chosen) = chosen {
            self.top = (chosen + 1).saturating_sub(height);
        }
        self.top = self.top.min(self.rows.len().saturating_sub(height));
        let end = self.rows.len().min(self.top + height);
        if self.top <= self.rows_read && width >= NARROWEST_READABLE {
            self.rows_read = self.rows_read.max(end);
        }
        let mut in_view = self.rows[self.top..end].to_vec();
        if let Some(chosen) = chosen
            && let Some(row) = in_view.get_mut(chosen.saturating_sub(self.top))
            && let [_label, separator, content] = &mut row.spans[..]
        {
            *separator = span("> ", STRONG);
            content.style = STRONG;
        }
        in_view
    }

    fn rewrap(&mut self, width: usize) {
        let was_read = self.is_read();
        self.rows = self.wrapped(width);
        self.width = width;
        self.top = 0;
        self.rows_read = if was_read { self.rows.len() } else { 0 };
    }

    fn wrapped(&self, width: usize) -> Vec<Row> {
        let (separator, breaks) = match self.kind {
            TextKind::Prose => ("  ", Break::AtWords),
            TextKind::Quoted => (" │ ", Break::Anywhere),
        };
        let label_lengths = self
            .details
            .iter()
            .map(|detail| detail.label.chars().count());
        let label_width = label_lengths.max().unwrap_or(0).min(width / 3);
        let mut rows = Vec::new();
        for detail in &self.details {
            let mut label = detail.label.as_str();
            for piece in wrap(&detail.text, width.saturating_sub(label_width + 3), breaks) {
                rows.push(Row::from(vec![
                    span(text::pad(label, label_width), ACCENT),
                    span(separator, QUIET),
                    span(piece, PLAIN),
                ]));
                label = "";
            }
        }
        rows
    }
}
