//! Makes text fit a width: by wrapping it, shortening it, or leaving parts out.

use std::mem;

use kit::text;
use ratatui::text::{Line, Span};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

#[derive(Clone, Copy, PartialEq)]
pub enum Break {
    AtWords,
    Anywhere,
}

/// Breaks text into rows of at most `width` cells, losing nothing. Unlike a `Paragraph`, it tells how many rows that
/// takes, and keeps every space.
pub fn wrap(text: &str, width: usize, breaks: Break) -> Vec<String> {
    let mut rows = Vec::new();
    let mut row = String::new();
    let mut used = 0;
    for c in text.chars() {
        let cells = c.width().unwrap_or(0);
        while used + cells > width && !row.is_empty() {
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

/// A gap between fields is preferred to a space, so that they stay whole where they can.
fn after_last_gap(row: &str) -> Option<usize> {
    [" • ", " · ", " "]
        .into_iter()
        .find_map(|gap| Some(row.rfind(gap)? + gap.len()))
}

/// Our own prose, or a reply, as lines.
pub fn wrap_words(text: Span<'_>, width: u16) -> Vec<Line<'static>> {
    let rows = wrap(&text.content, width.into(), Break::AtWords).into_iter();
    rows.map(|row| Span::styled(row, text.style).into())
        .collect()
}

/// Cuts out the middle, since long names often differ only at their end.
pub fn elide(name: &str, width: usize) -> String {
    if name.width() <= width {
        return name.into();
    }
    let end = ending(name, (width * 2 / 5).min(10));
    text::fit(name, width - end.width()) + end
}

/// As much of the end of `text` as fits.
pub fn ending(text: &str, width: usize) -> &str {
    let mut used = 0;
    let fitting = text.char_indices().rev().take_while(|(_, c)| {
        used += c.width().unwrap_or(0);
        used <= width
    });
    let starts = fitting.filter(|(_, c)| c.width() != Some(0));
    starts.last().map_or("", |(start, _)| &text[start..])
}

/// Cuts a line to `width` cells, with an ellipsis.
pub fn cut(mut line: Line<'_>, width: u16) -> Line<'_> {
    let mut room = usize::from(width);
    for span in &mut line.spans {
        if span.width() > room {
            span.content = text::fit(&span.content, room).into();
        }
        room = room.saturating_sub(span.width());
    }
    line
}

/// A part of a line that can be done without.
pub struct Optional {
    pub line: Line<'static>,
    /// The part with the lowest priority is the first to go.
    pub priority: u8,
}

pub fn join_fitting(mut parts: Vec<Optional>, gap: Span<'static>, width: u16) -> Line<'static> {
    let with_gap = |part: &Optional| part.line.width() + gap.width();
    while parts.iter().map(with_gap).sum::<usize>() > usize::from(width) + gap.width()
        && let Some(lowest) = (0..parts.len()).min_by_key(|&index| parts[index].priority)
    {
        parts.remove(lowest);
    }
    let mut joined = Line::default();
    for part in parts {
        if !joined.spans.is_empty() {
            joined.push_span(gap.clone());
        }
        joined.extend(part.line);
    }
    joined
}

/// A count of rows or cells as ratatui takes it.
pub fn cells(count: usize) -> u16 {
    count.try_into().unwrap_or(u16::MAX)
}
