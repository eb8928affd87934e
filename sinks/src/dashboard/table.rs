//! The table of sessions. Narrow windows lose columns, and only the rows in view are made.

use jiff::Timestamp;
use kit::{label, text};
use plugins_api::{Exposure, Liveness, Session};
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::state::State;
use super::theme::{ALERT, GOOD, LOW, PLAIN, QUIET, Row, STRONG, span};

const MARKS: usize = 3;
const GAP: usize = 2;
const LEAST_PROJECT: usize = 8;
const ROOM_FOR_ACTIVITY: usize = 10;
/// The activity is cut to make room for the subagents, but to no less than this.
const LEAST_ACTIVITY: usize = 20;
const NEARLY_FULL: u8 = 15;

#[derive(Clone, Copy)]
enum Field {
    Agent,
    Project,
    Doing,
    For,
    Model,
    Context,
    Tokens,
    Cost,
}

#[derive(Clone, Copy)]
struct Column {
    field: Field,
    title: &'static str,
    width: usize,
    /// In a narrower window the column is left out.
    least_window_width: usize,
}

impl Column {
    const fn new(field: Field, title: &'static str, width: usize) -> Self {
        Self {
            field,
            title,
            width,
            least_window_width: 0,
        }
    }

    const fn needs_window(self, least_window_width: usize) -> Self {
        Self {
            least_window_width,
            ..self
        }
    }

    /// Figures are aligned to the right.
    fn align(&self, content: &str) -> String {
        let width = self.width;
        match self.field {
            Field::For | Field::Context | Field::Tokens | Field::Cost => {
                format!("{:>width$}", text::fit(content, width))
            }
            Field::Agent | Field::Project | Field::Doing | Field::Model => {
                text::pad(content, width)
            }
        }
    }
}

/// Each column at its least width.
const COLUMNS: [Column; 8] = [
    Column::new(Field::Agent, "AGENT", 6).needs_window(56),
    Column::new(Field::Project, "PROJECT", LEAST_PROJECT),
    Column::new(Field::Doing, "DOING", 18),
    Column::new(Field::For, "FOR", 3),
    Column::new(Field::Model, "MODEL", 24).needs_window(110),
    Column::new(Field::Context, "CONTEXT", 9).needs_window(76),
    Column::new(Field::Tokens, "TOKENS", 6).needs_window(66),
    Column::new(Field::Cost, "COST", 7).needs_window(56),
];

pub struct Table {
    columns: Vec<Column>,
}

impl Table {
    /// Spare width goes mostly to the activity until that has room, and then to projects with long names.
    pub fn new(width: usize, state: &State) -> Self {
        let mut columns = COLUMNS.to_vec();
        columns.retain(|column| width >= column.least_window_width);
        let used: usize = columns.iter().map(|column| column.width + GAP).sum();
        let spare = (width + GAP).saturating_sub(MARKS + used);
        let longest = state
            .rows()
            .map(|session| session.place().width() + folder_rule(session).len())
            .max();
        let wanted = longest.unwrap_or(0).saturating_sub(LEAST_PROJECT);
        let for_project = wanted
            .min(spare.saturating_sub(ROOM_FOR_ACTIVITY))
            .max(spare * 2 / 7);
        for column in &mut columns {
            match column.field {
                Field::Project => column.width += for_project,
                Field::Doing => column.width += spare - for_project,
                _ => {}
            }
        }
        Self { columns }
    }

    fn row(&self, marks: [Span<'static>; 2], cell: impl Fn(&Column) -> Span<'static>) -> Row {
        let mut spans = marks.to_vec();
        for (index, column) in self.columns.iter().enumerate() {
            let gap = " ".repeat(if index == 0 { 1 } else { GAP });
            let cell = cell(column);
            spans.push(span(gap + &column.align(&cell.content), cell.style));
        }
        Row::from(spans)
    }

    pub fn titles(&self) -> Row {
        self.row([span(" ", PLAIN), span(" ", PLAIN)], |column| {
            span(column.title, QUIET)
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
        rows.map(|(index, session)| {
            let row = SessionRow {
                session,
                is_selected: index == selected,
                now,
            };
            self.row(row.marks(), |column| row.cell(column))
        })
        .collect()
    }
}

struct SessionRow<'a> {
    session: &'a Session,
    is_selected: bool,
    now: Timestamp,
}

impl SessionRow<'_> {
    fn marks(&self) -> [Span<'static>; 2] {
        [
            span(if self.is_selected { ">" } else { " " }, STRONG),
            span(if self.session.needs_you { "!" } else { " " }, ALERT),
        ]
    }

    fn cell(&self, column: &Column) -> Span<'static> {
        let session = self.session;
        let context_left = session.context.and_then(|context| context.left_percent);
        let content = match column.field {
            Field::Agent => Some(session.provider.to_string()),
            Field::Project => Some(project(session, column.width)),
            Field::Doing => Some(activity(session, column.width)),
            Field::For => session.since.map(|since| label::age(since, self.now)),
            Field::Model => label::model(session),
            Field::Context => context_left.map(|left| format!("{left}% left")),
            Field::Tokens => session.tokens.map(|tokens| label::tokens(tokens.total)),
            Field::Cost => label::session_cost(session),
        };
        let style = match column.field {
            Field::Project if self.is_selected => STRONG,
            Field::Doing if session.needs_you => ALERT,
            Field::Doing if session.activity.kind.is_working() => GOOD,
            Field::Context if context_left.is_some_and(|left| left <= NEARLY_FULL) => LOW,
            _ if session.liveness == Liveness::Ended => QUIET,
            _ => PLAIN,
        };
        match content {
            Some(content) => span(content, style),
            None => span("–", QUIET),
        }
    }
}

fn folder_rule(session: &Session) -> &'static str {
    match session.exposure {
        Exposure::Shown => "",
        Exposure::Alias(_) => " [alias]",
        Exposure::Private => " [private]",
        Exposure::Hidden => " [hidden]",
    }
}

fn short_folder_rule(session: &Session) -> &'static str {
    match session.exposure {
        Exposure::Shown => "",
        Exposure::Alias(_) => " [a]",
        Exposure::Private => " [p]",
        Exposure::Hidden => " [h]",
    }
}

/// The name is cut where needed, and the folder rule never.
fn project(session: &Session, width: usize) -> String {
    let rule = if width < 16 {
        short_folder_rule(session)
    } else {
        folder_rule(session)
    };
    let room = width.saturating_sub(rule.width()).max(1);
    text::fit(&session.place(), room) + rule
}

/// Subagents are named in full or not at all, since a bare number reads as a count of approvals or files.
fn activity(session: &Session, width: usize) -> String {
    let doing = session.doing();
    if session.subagents == 0 {
        return doing;
    }
    let subagents = format!(" ({})", label::count(session.subagents.into(), "subagent"));
    let room = width.saturating_sub(subagents.width());
    if room < doing.width().min(LEAST_ACTIVITY) {
        return doing;
    }
    text::fit(&doing, room) + &subagents
}
