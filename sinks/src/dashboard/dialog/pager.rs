//! Labelled text: wrapped, scrolled, and with a record of how much has been on the screen.

use std::ops::Range;

use kit::text;
use plugins_api::{Approval, Detail};
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use crate::dashboard::fitting::{Break, wrap};
use crate::dashboard::panes::Cursor;
use crate::dashboard::theme::{ACCENT, PLAIN, QUIET, line, span};

/// In a narrower window rows are cut, and so do not count as read.
const NARROWEST_READABLE: u16 = 20;

pub fn detail(label: &str, text: impl Into<String>) -> Detail {
    Detail {
        label: label.into(),
        text: text.into(),
    }
}

#[derive(Clone, Copy)]
pub enum TextKind {
    /// Our own words.
    Prose,
    /// A request's text. A bar sets it apart from our labels, so that the one cannot pose as the other.
    Quoted(Break),
}

impl TextKind {
    /// In a command every space counts, so its rows are filled to the edge.
    pub fn of(approval: &Approval) -> Self {
        Self::Quoted(match approval.kind.as_str() {
            "question" | "plan" => Break::AtWords,
            _ => Break::Anywhere,
        })
    }

    pub fn lines(self, details: &[Detail], width: u16) -> Vec<Line<'static>> {
        let width = usize::from(width);
        let label_widths = details.iter().map(|detail| detail.label.width());
        let fitting = label_widths.filter(|&label| label <= width / 3);
        let label_width = fitting.max().unwrap_or(0);
        let (separator, breaks) = match self {
            Self::Prose if label_width == 0 => ("", Break::AtWords),
            Self::Prose => ("  ", Break::AtWords),
            Self::Quoted(breaks) => (" │ ", breaks),
        };
        let room = width.saturating_sub(label_width + separator.width());
        let mut lines = Vec::new();
        for detail in details {
            let mut label = detail.label.as_str();
            if label.width() > label_width {
                let rows = wrap(label, width, Break::Anywhere).into_iter();
                lines.extend(rows.map(|row| line(row, ACCENT)));
                label = "";
            }
            for piece in wrap(&detail.text, room, breaks) {
                lines.push(Line::from(vec![
                    span(text::pad(label, label_width), ACCENT),
                    span(separator, QUIET),
                    span(piece, PLAIN),
                ]));
                label = "";
            }
        }
        lines
    }
}

pub struct Pager {
    details: Vec<Detail>,
    kind: TextKind,
    pub lines: Vec<Line<'static>>,
    pub cursor: Cursor,
    /// The width that `lines` were wrapped to.
    width: Option<u16>,
    /// How many lines from the start have been on the screen, with none skipped.
    lines_read: usize,
}

impl Pager {
    pub fn new(details: Vec<Detail>, kind: TextKind) -> Self {
        Self {
            details,
            kind,
            lines: Vec::new(),
            cursor: Cursor::default(),
            width: None,
            lines_read: 0,
        }
    }

    /// False until it has been drawn.
    pub fn is_read(&self) -> bool {
        !self.lines.is_empty() && self.lines_read >= self.lines.len()
    }

    pub fn wrap_to(&mut self, width: u16) {
        if self.width.replace(width) == Some(width) {
            return;
        }
        let was_read = self.is_read();
        self.lines = self.kind.lines(&self.details, width);
        self.cursor.row = 0;
        self.lines_read = if was_read { self.lines.len() } else { 0 };
    }

    /// The lines in view, which then count as read.
    pub fn show(&mut self, height: u16) -> Range<usize> {
        self.cursor.view_text(self.lines.len(), height);
        // A jump past unread lines would leave the user at the end with no way to tell what is missing.
        if matches!(self.kind, TextKind::Quoted(_)) {
            self.cursor.row = self.cursor.row.min(self.lines_read);
        }
        let in_view = self.cursor.view_text(self.lines.len(), height);
        if self.width >= Some(NARROWEST_READABLE) {
            self.lines_read = self.lines_read.max(in_view.end);
        }
        in_view
    }
}
