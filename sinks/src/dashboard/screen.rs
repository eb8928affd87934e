//! Makes the rows of the whole window: a dialog, or the panels and the table.

use jiff::Timestamp;

use super::layout::{Layout, WantedRows};
use super::logo::Logo;
use super::panels::{self, StepRows};
use super::state::State;
use super::table::Table;
use super::theme::{PLAIN, QUIET, Row, fit, row, span};

/// Beyond this, the two ends of a row are too far apart to read as one.
const WIDEST: usize = 150;

pub fn lines(
    state: &mut State,
    logo: &mut Logo,
    columns: usize,
    height: usize,
    now: Timestamp,
) -> Vec<Row> {
    let margin = if columns < 46 {
        0
    } else {
        (columns.saturating_sub(WIDEST) / 2).max(1)
    };
    let width = columns - 2 * margin;
    let rows = match &mut state.dialog {
        Some(dialog) => dialog.lines(&state.snapshot, width, height),
        None => overview(state, logo, width, height, now),
    };
    let indent = |row: Row| {
        let mut row = trimmed(row, width);
        row.spans.insert(0, span(" ".repeat(margin), PLAIN));
        row
    };
    rows.into_iter().take(height).map(indent).collect()
}

fn trimmed(mut row: Row, width: usize) -> Row {
    if let Some(last) = row.spans.last_mut().filter(|last| last.style.bg.is_none()) {
        last.content = last.content.trim_end().to_owned().into();
    }
    fit(row, width)
}

fn overview(
    state: &mut State,
    logo: &mut Logo,
    width: usize,
    height: usize,
    now: Timestamp,
) -> Vec<Row> {
    let header = panels::header(state, width, now);
    let advice = panels::advice(state, width);
    let limits = panels::limits(state, width, now);
    let card = panels::card(state, width, now);
    let notices = panels::notices(state);
    let mut details = panels::details(state, width, StepRows::OneEach, now);
    let wanted = WantedRows {
        header: header.len(),
        sessions: state.order.len() + advice.len(),
        has_column_titles: advice.is_empty(),
        gauges: limits.gauges.len(),
        limit_notes: limits.notes.len(),
        card: card.len(),
        details: details.len(),
        notices: notices.len(),
    };
    let layout = Layout::new(&wanted, height);
    if !layout.has_row_for_each_step {
        details = panels::details(state, width, StepRows::Shared, now);
    }
    let rule = |label: &str| {
        layout
            .has_rules
            .then(|| row(format!("{label:─>width$}"), QUIET))
    };

    let mut rows = header;
    rows.extend(rule(""));
    rows.extend(advice.into_iter().take(layout.sessions));
    rows.extend(table_rows(state, &layout, width, now));
    rows.extend(rule(&scroll_position(state, layout.sessions)));
    rows.extend(limits.gauges);
    rows.extend(limits.notes.into_iter().take(layout.limit_notes));
    rows.extend(rule(""));
    rows.extend(card.into_iter().take(layout.card));
    if layout.details > 0 {
        rows.extend(rule(""));
        rows.extend(details.into_iter().take(layout.details));
    }
    let mut bottom: Vec<Row> = notices.into_iter().take(layout.notices).collect();
    bottom.extend(rule(""));
    bottom.push(panels::footer(state, width, now));
    let room = height.saturating_sub(rows.len() + bottom.len());
    rows.extend(logo.rows(width, room));
    rows.extend(bottom);
    rows
}

fn table_rows(state: &mut State, layout: &Layout, width: usize, now: Timestamp) -> Vec<Row> {
    let table = Table::new(width, state);
    let mut rows = table.rows(state, layout.sessions, now);
    if layout.has_column_titles {
        rows.insert(0, table.titles());
    }
    rows
}

/// Empty when every session is in view.
fn scroll_position(state: &State, in_view: usize) -> String {
    let total = state.order.len();
    if total <= in_view {
        return String::new();
    }
    format!(
        " {}–{} of {total} ─",
        state.scroll + 1,
        state.scroll + in_view
    )
}
