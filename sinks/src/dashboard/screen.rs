//! Shares the window's rows among the panels. A small window loses details, never the state, the limits or the
//! Discord line.

use jiff::Timestamp;

use super::logo::Logo;
use super::panels;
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
    let mut limits = panels::limits(state, width, now);
    let gauges = state
        .snapshot
        .limits
        .as_ref()
        .map_or(1, |limits| limits.windows.len());
    let mut card = panels::card(state, width, now);
    let mut notices = panels::notices(state);
    let mut advice = if state.order.is_empty() {
        panels::no_sessions(state, width)
    } else {
        Vec::new()
    };
    let details = |state: &State, tall| {
        state
            .selected()
            .map(|session| panels::details(state, session, width, tall, now))
            .unwrap_or_default()
    };
    let (compact, listed) = (details(state, false), state.order.len() + advice.len());

    // Each line asks for more of what is left, in order of importance.
    let mut left = height.saturating_sub(header.len() + gauges + 2);
    let mut grant = |wanted: usize, at_least: usize| {
        let granted = Some(wanted.min(left))
            .filter(|&granted| granted >= at_least)
            .unwrap_or(0);
        left -= granted;
        granted
    };
    let mut notice_rows = grant(notices.len().min(1), 0);
    let mut session_rows = 1 + grant(listed.clamp(1, 3) - 1, 0);
    let mut card_rows = grant(card.len().min(2), 0);
    let limit_rows = gauges + grant(limits.len() - gauges, 0);
    let ruled = grant(4, 4) > 0;
    let titled = grant(usize::from(advice.is_empty()), 0) > 0;
    session_rows += grant(listed.min(5).saturating_sub(session_rows), 0);
    card_rows += grant(card.len() - card_rows, 0);
    // Always as many, so that the table does not change height as the selection moves.
    let mut detail_rows =
        grant(if compact.is_empty() || !ruled { 0 } else { 5 }, 3).saturating_sub(1);
    notice_rows += grant(notices.len().min(3) - notice_rows, 0);
    session_rows += grant(listed.saturating_sub(session_rows), 0);
    let tall = details(state, true);
    let extra = grant(
        if detail_rows > 0 {
            tall.len().min(11).saturating_sub(detail_rows)
        } else {
            0
        },
        2,
    );
    detail_rows += extra;

    let rule = |label: String| ruled.then(|| row(format!("{:─>width$}", label), QUIET));
    let table = Table::new(width, state);
    let mut rows = header;
    rows.extend(rule(String::new()));
    rows.extend(titled.then(|| table.titles()));
    advice.truncate(session_rows);
    rows.extend(
        advice
            .into_iter()
            .chain(table.rows(state, session_rows, now)),
    );
    let scrolls = state.order.len() > session_rows;
    rows.extend(rule(if scrolls {
        format!(
            " {}–{} of {} ─",
            state.scroll + 1,
            state.scroll + session_rows,
            listed
        )
    } else {
        String::new()
    }));
    rows.extend(limits.drain(..limit_rows));
    rows.extend(rule(String::new()));
    rows.extend(card.drain(..card_rows));
    if detail_rows > 0 {
        rows.extend(rule(String::new()));
        rows.extend(
            if extra > 0 { tall } else { compact }
                .into_iter()
                .take(detail_rows),
        );
    }
    let bottom: Vec<Row> = notices
        .drain(..notice_rows)
        .chain(rule(String::new()))
        .chain([panels::footer(state, width, now)])
        .collect();
    let room = height.saturating_sub(rows.len() + bottom.len());
    rows.extend(logo.rows(width, room));
    rows.extend(bottom);
    rows
}
