//! Styles and small pieces of layout. Only the terminal's own foreground and named colours are used, so light and
//! dark themes both work, and every colour repeats something that a word or a mark also says.

use std::mem;

use kit::text;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub const PLAIN: Style = Style::new();
pub const QUIET: Style = Style::new().dim();
pub const STRONG: Style = Style::new().bold();
pub const GOOD: Style = Style::new().green();
pub const LOW: Style = Style::new().magenta();
pub const ALERT: Style = Style::new().red().bold();
pub const ACCENT: Style = Style::new().cyan();

pub type Row = Line<'static>;

pub fn span(text: impl Into<String>, style: Style) -> Span<'static> {
    Span::styled(text.into(), style)
}

pub fn row(text: impl Into<String>, style: Style) -> Row {
    span(text, style).into()
}

/// Cuts a row to `width` cells, with an ellipsis.
pub fn fit(mut row: Row, mut width: usize) -> Row {
    for span in &mut row.spans {
        if span.width() > width {
            span.content = text::fit(&span.content, width).into();
        }
        width -= span.width().min(width);
    }
    row
}

/// `right` at the right edge, or nothing of it if both do not fit.
pub fn spread(mut left: Row, right: Row, width: usize) -> Row {
    if let Some(gap) = width
        .checked_sub(left.width() + right.width())
        .filter(|&gap| gap >= 2)
    {
        left.spans.push(span(" ".repeat(gap), PLAIN));
        left.spans.extend(right.spans);
    }
    left
}

#[derive(Clone, Copy, PartialEq)]
pub enum Break {
    AtWords,
    Anywhere,
}

/// Breaks text into rows of at most `width` cells, losing nothing.
pub fn wrap(text: &str, width: usize, breaks: Break) -> Vec<String> {
    let mut rows = Vec::new();
    let mut row = String::new();
    let mut used = 0;
    for c in text.chars() {
        let cells = c.width().unwrap_or(0);
        if used + cells > width && !row.is_empty() {
            let end = match breaks {
                Break::AtWords => after_last_gap(&row).unwrap_or(row.len()),
                Break::Anywhere => row.len(),
            };
            let rest = row.split_off(end);
            used = rest.width();
            rows.push(mem::replace(&mut row, rest));
        }
        row.push(c);
        used += cells;
    }
    rows.push(row);
    rows
}

/// A gap between the card's fields is preferred to a space, so that they stay whole where they can.
fn after_last_gap(row: &str) -> Option<usize> {
    [" • ", " "]
        .into_iter()
        .find_map(|gap| Some(row.rfind(gap)? + gap.len()))
}
