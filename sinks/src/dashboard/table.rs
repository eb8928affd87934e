//! The table of sessions. Narrow windows lose columns, and only the rows in view are made.

use jiff::Timestamp;
use kit::{label, text};
use plugins_api::{Exposure, Liveness, Session};
use ratatui::style::Style;
use unicode_width::UnicodeWidthStr;

use super::state::State;
use super::theme::{ALERT, GOOD, LOW, PLAIN, QUIET, Row, STRONG, span};

const MARKS: usize = 3;
const GAP: usize = 2;
const LEAST_PROJECT: usize = 8;
const ROOM_FOR_ACTIVITY: usize = 10;
const NEARLY_FULL: u8 = 15;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Agent,
    Project,
    Doing,
    For,
    Model,
    Context,
    Tokens,
    Cost,
}

/// Each column with its title, its least width, and the window width that it needs.
const COLUMNS: [(Column, &str, usize, usize); 8] = [
    (Column::Agent, "AGENT", 6, 56),
    (Column::Project, "PROJECT", LEAST_PROJECT, 0),
    (Column::Doing, "DOING", 18, 0),
    (Column::For, "FOR", 3, 0),
    (Column::Model, "MODEL", 24, 110),
    (Column::Context, "CONTEXT", 9, 76),
    (Column::Tokens, "TOKENS", 6, 66),
    (Column::Cost, "COST", 7, 56),
];

pub struct Table(Vec<(Column, &'static str, usize)>);

fn folder_rule(session: &Session) -> &'static str {
    match session.exposure {
        Exposure::Shown => "",
        Exposure::Alias(_) => " [alias]",
        Exposure::Private => " [private]",
        Exposure::Hidden => " [hidden]",
    }
}

impl Table {
    /// Spare width goes mostly to the activity until that has room, and then to projects with long names.
    pub fn new(width: usize, state: &State) -> Self {
        let shown = || COLUMNS.iter().filter(|(.., needs)| width >= *needs);
        let spare = (width + GAP)
            .saturating_sub(MARKS + shown().map(|(_, _, least, _)| least + GAP).sum::<usize>());
        let longest = state
            .rows()
            .map(|session| session.place().width() + folder_rule(session).len())
            .max();
        let wanted = longest.unwrap_or(0).saturating_sub(LEAST_PROJECT);
        let for_project = wanted
            .min(spare.saturating_sub(ROOM_FOR_ACTIVITY))
            .max(spare * 2 / 7);
        let sized = shown().map(|&(column, title, least, _)| match column {
            Column::Project => (column, title, least + for_project),
            Column::Doing => (column, title, least + spare - for_project),
            _ => (column, title, least),
        });
        Self(sized.collect())
    }

    fn row(
        &self,
        marks: [ratatui::text::Span<'static>; 2],
        cell: impl Fn(Column, &'static str, usize) -> (String, Style),
    ) -> Row {
        let cells = self
            .0
            .iter()
            .enumerate()
            .map(|(index, &(column, title, width))| {
                let (content, style) = cell(column, title, width);
                let figure = matches!(
                    column,
                    Column::For | Column::Context | Column::Tokens | Column::Cost
                );
                let content = if figure {
                    format!("{:>width$}", text::fit(&content, width))
                } else {
                    text::pad(&content, width)
                };
                span(
                    " ".repeat(if index == 0 { 1 } else { GAP }) + &content,
                    style,
                )
            });
        marks.into_iter().chain(cells).collect()
    }

    pub fn titles(&self) -> Row {
        self.row([span(" ", PLAIN), span(" ", PLAIN)], |_, title, _| {
            (title.into(), QUIET)
        })
    }

    /// At most `count` rows, scrolled so that the selected one is among them.
    pub fn rows(&self, state: &mut State, count: usize, now: Timestamp) -> Vec<Row> {
        let selected = state.selected_row();
        state.scroll = state
            .scroll
            .min(selected)
            .max((selected + 1).saturating_sub(count))
            .min(state.order.len().saturating_sub(count));
        let rows = state.rows().enumerate().skip(state.scroll).take(count);
        rows.map(|(index, session)| self.session(session, index == selected, now))
            .collect()
    }

    fn session(&self, session: &Session, selected: bool, now: Timestamp) -> Row {
        let base = if session.liveness == Liveness::Ended {
            QUIET
        } else {
            PLAIN
        };
        let marks = [
            span(if selected { ">" } else { " " }, STRONG),
            span(if session.needs_you { "!" } else { " " }, ALERT),
        ];
        self.row(marks, |column, _, width| {
            // What matters most in a cell is its end, which survives the cut.
            let ending = |start: String, end: String| {
                text::fit(&start, width.saturating_sub(end.width()).max(1)) + &end
            };
            let left = session.context.and_then(|context| context.left_percent);
            let (content, style) = match column {
                Column::Agent => (Some(session.provider.to_string()), base),
                Column::Project => {
                    let rule = folder_rule(session);
                    let rule = if width < 16 && !rule.is_empty() {
                        format!(" [{}]", &rule[2..3])
                    } else {
                        rule.into()
                    };
                    (
                        Some(ending(session.place(), rule)),
                        if selected { STRONG } else { base },
                    )
                }
                Column::Doing => {
                    let helpers = if session.subagents > 0 {
                        format!(" +{}", session.subagents)
                    } else {
                        String::new()
                    };
                    let style = if session.activity.kind.is_working() {
                        GOOD
                    } else {
                        base
                    };
                    (
                        Some(ending(session.doing(), helpers)),
                        if session.needs_you { ALERT } else { style },
                    )
                }
                Column::For => (session.since.map(|since| label::age(since, now)), base),
                Column::Model => (label::model(session), base),
                Column::Context => (
                    left.map(|left| format!("{left}% left")),
                    if left.is_some_and(|left| left <= NEARLY_FULL) {
                        LOW
                    } else {
                        base
                    },
                ),
                Column::Tokens => (
                    session.tokens.map(|tokens| label::tokens(tokens.total)),
                    base,
                ),
                Column::Cost => (label::session_cost(session), base),
            };
            content.map_or(("–".into(), QUIET), |content| (content, style))
        })
    }
}
