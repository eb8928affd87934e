//! More about the selected session: its model, tokens, cost and last steps.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use kit::label;
use plugins_api::config::word;
use plugins_api::{Kind, Session, Snapshot, Step};

use crate::dashboard::history::History;
use crate::dashboard::state::State;
use crate::dashboard::theme::{ACCENT, PLAIN, QUIET, Row, STRONG, row, span, spread};

pub enum StepRows {
    OneEach,
    /// As many steps as fit share one row.
    Shared,
}

/// It has no rows while no session is selected.
pub fn details(state: &State, width: usize, step_rows: StepRows, now: Timestamp) -> Vec<Row> {
    let Some(session) = state.selected() else {
        return Vec::new();
    };
    let history = state.histories.get(&session.key());
    let mut rows = vec![heading(session, &state.snapshot)];
    if let Some(tokens) = label::token_breakdown(session) {
        rows.push(spread(
            row(tokens, PLAIN),
            token_rate(history, width, now),
            width,
        ));
    }
    if let Some(cost) = label::cost_breakdown(session) {
        rows.push(row(cost, PLAIN));
    }
    let steps = history.iter().flat_map(|history| &history.steps);
    let steps = steps.map(|step| step_row(step, &state.zone));
    match step_rows {
        StepRows::OneEach => rows.extend(steps),
        StepRows::Shared => rows.extend(join_fitting(steps, width)),
    }
    rows
}

fn heading(session: &Session, snapshot: &Snapshot) -> Row {
    let mut place = session.place();
    if let Some(branch) = &session.branch {
        place += &format!(" ({branch})");
    }
    let mut about = Vec::from_iter(label::model(session));
    if let Some(account) = snapshot.account_of(session)
        && let Some(plan) = &account.plan
    {
        about.push(format!("{} ({})", plan.label, word(&plan.source)));
    }
    if session.subagents > 0 {
        about.push(label::count(session.subagents.into(), "subagent") + " at work");
    }
    about.extend(session.title.clone());
    Row::from(vec![
        span(place, STRONG),
        span(format!("  {}", about.join(" · ")), PLAIN),
    ])
}

fn token_rate(history: Option<&History>, width: usize, now: Timestamp) -> Row {
    let minutes = if width < 100 { 10 } else { 30 };
    let sparkline = history
        .map(|history| history.sparkline(minutes, now))
        .unwrap_or_default();
    let mut spans = vec![span("tokens/min ", QUIET), span(sparkline.bars, ACCENT)];
    if width >= 110 && sparkline.peak > 0 {
        spans.push(span(
            format!(" peak {}", label::tokens(sparkline.peak)),
            QUIET,
        ));
    }
    Row::from(spans)
}

fn step_row(step: &Step, zone: &TimeZone) -> Row {
    let time = step.at.to_zoned_datetime(zone.clone());
    let (verb, unnamed_target) = match step.activity.kind {
        Kind::Reading => ("read", "files"),
        Kind::Editing => ("edited", "files"),
        Kind::Searching => ("searched", "files"),
        _ => ("ran", "a command"),
    };
    let target = step.activity.target.as_deref().unwrap_or(unnamed_target);
    Row::from(vec![
        span(time.strftime("%H:%M:%S ").to_string(), QUIET),
        span(format!("{verb} {target}   "), PLAIN),
    ])
}

/// `None` if not even the first fits.
fn join_fitting(parts: impl Iterator<Item = Row>, width: usize) -> Option<Row> {
    let mut joined = Row::default();
    for part in parts {
        if joined.width() + part.width() > width {
            break;
        }
        joined.spans.extend(part.spans);
    }
    (joined.width() > 0).then_some(joined)
}
