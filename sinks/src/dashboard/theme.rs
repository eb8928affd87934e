//! Styles. Only the terminal's own foreground and named colours are used, so light and dark themes both work, and
//! every colour repeats something that a word or a mark also says.

use plugins_api::{Attention, Liveness, Session};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

pub const PLAIN: Style = Style::new();
pub const QUIET: Style = Style::new().dim();
pub const STRONG: Style = Style::new().bold();
pub const GOOD: Style = Style::new().green();
/// Yellow would be the usual choice, but cannot be read on many light themes.
pub const NOTICE: Style = Style::new().magenta();
pub const ALERT: Style = Style::new().red().bold();
pub const ACCENT: Style = Style::new().cyan();
pub const SELECTED: Style = Style::new().cyan().reversed().not_dim();

pub fn span(text: impl Into<String>, style: Style) -> Span<'static> {
    Span::styled(text.into(), style)
}

pub fn line(text: impl Into<String>, style: Style) -> Line<'static> {
    span(text, style).into()
}

/// The mark of a session's state, in the state's style.
pub fn mark(session: &Session) -> Span<'static> {
    let (mark, style) = match session.attention {
        _ if session.liveness == Liveness::Ended => (" ", QUIET),
        Some(Attention::Approval) => ("!", NOTICE.bold()),
        Some(Attention::Question) => ("?", NOTICE.bold()),
        Some(Attention::Failed) => ("✗", ALERT),
        Some(Attention::Done) => ("✓", GOOD),
        None if session.activity.kind.is_working() => ("●", ACCENT),
        None => (" ", QUIET),
    };
    Span::styled(mark, style)
}
