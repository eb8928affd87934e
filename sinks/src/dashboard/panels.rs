//! The parts of the screen around the table. Each gives its rows with the most important first.

use jiff::Timestamp;
use kit::{label, text};
use plugins_api::config::word;
use plugins_api::{Counts, Delivery, Kind, Limits, PROGRAM, Session, Step, Window};

use super::state::State;
use super::theme::{ACCENT, ALERT, GOOD, LOW, PLAIN, QUIET, Row, STRONG, row, span, spread, wrap};

const NEARLY_USED: u8 = 10;
const RUNNING_LOW: u8 = 25;

pub fn header(state: &State, width: usize, now: Timestamp) -> Vec<Row> {
    let snapshot = &state.snapshot;
    let counts = Counts::of(&snapshot.sessions);
    let summary = row(
        if snapshot.scanned {
            label::counts(counts)
        } else {
            "Looking for sessions".into()
        },
        if counts.needs_you > 0 { ALERT } else { STRONG },
    );
    let style = match snapshot.discord {
        Some(Delivery::Shown { .. }) => GOOD,
        Some(Delivery::Unreachable { .. } | Delivery::Rejected { .. }) => ALERT,
        _ => PLAIN,
    };
    let private = if snapshot.private { ", private" } else { "" };
    let discord = Row::from(vec![
        span("Discord: ", QUIET),
        span(label::discord(snapshot, now) + private, style),
    ]);
    // Judged by its longest wording, so that the layout does not jump as the seconds pass.
    if summary.width() + "Discord: not publishing".len() + private.len() + 2 <= width {
        vec![spread(summary, discord, width)]
    } else {
        vec![summary, discord]
    }
}

/// What to do next, in place of an empty table.
pub fn no_sessions(state: &State, width: usize) -> Vec<Row> {
    let advice = format!(
        "Start Codex, Claude Code, pi or OMP and it appears here. To see a sample, run `{PROGRAM} --demo`."
    );
    let roots = state
        .snapshot
        .roots
        .iter()
        .map(|root| row(format!("Watching {}", root.path), QUIET));
    wrap(&advice, width, true)
        .into_iter()
        .map(|line| row(line, PLAIN))
        .chain(roots)
        .collect()
}

pub fn limits(state: &State, width: usize, now: Timestamp) -> Vec<Row> {
    let Some(limits) = &state.snapshot.limits else {
        return vec![row("Limits: none reported yet", QUIET)];
    };
    let names = limits
        .windows
        .iter()
        .map(|window| limits.window_name(window).chars().count())
        .max()
        .unwrap_or(0)
        .min(width / 3);
    let source = format!(
        "{} · Updated: {} ago",
        limits.source(),
        label::age(limits.observed_at, now)
    );
    let (soonest, forecast) = forecast(state, limits, now);
    let mut notes = vec![
        row(source, QUIET),
        row(forecast, if soonest { LOW } else { QUIET }),
    ];
    let mut rows: Vec<Row> = limits
        .windows
        .iter()
        .map(|window| gauge(state, limits, window, names, width, now))
        .collect();
    // Each note goes beside a gauge if it fits there, and below them otherwise.
    let widest = rows.iter().map(Row::width).max().unwrap_or(0);
    for gauge in &mut rows {
        if let Some(index) = notes
            .iter()
            .position(|note| widest + note.width() + 2 <= width)
        {
            *gauge = spread(gauge.clone(), notes.remove(index), width);
        }
    }
    rows.extend(notes.into_iter().rev());
    rows
}

fn gauge(
    state: &State,
    limits: &Limits,
    window: &Window,
    names: usize,
    width: usize,
    now: Timestamp,
) -> Row {
    let style = match window.left_percent {
        ..=NEARLY_USED => ALERT,
        left if left <= RUNNING_LOW => LOW,
        _ => GOOD,
    };
    let cells = match width {
        ..46 => 5,
        46..100 => 10,
        _ => 24,
    };
    let filled = (usize::from(window.left_percent) * cells + 50) / 100;
    let name = limits.window_name(window);
    let name = if name.chars().count() > names {
        format!("Model {}", window.name())
    } else {
        text::pad(&name, names)
    };
    let resets = window
        .resets_at
        .map(|at| format!(", resets {}", label::moment(at, now, &state.zone)))
        .unwrap_or_default();
    Row::from(vec![
        span(name + " ", STRONG),
        span("■".repeat(filled), style),
        span("·".repeat(cells.saturating_sub(filled)), QUIET),
        span(
            format!(" {:>3}% left", window.left_percent),
            if style == GOOD { PLAIN } else { style },
        ),
        span(resets, PLAIN),
    ])
}

/// Whether a window runs out before its reset, and the words for it.
fn forecast(state: &State, limits: &Limits, now: Timestamp) -> (bool, String) {
    match limits
        .windows
        .iter()
        .filter_map(|window| Some((window.runs_out(now)?, window)))
        .min_by_key(|(at, _)| *at)
    {
        Some((_, window)) if window.left_percent == 0 => {
            (true, format!("{} is used up", window.name()))
        }
        Some((at, window)) => (
            true,
            format!(
                "{} runs out about {} at this pace",
                window.name(),
                label::moment(at, now, &state.zone)
            ),
        ),
        None => (false, "on pace to last".into()),
    }
}

/// The card that Discord has accepted, or the one that it would get.
pub fn card(state: &State, width: usize, now: Timestamp) -> Vec<Row> {
    let snapshot = &state.snapshot;
    let (title, card) = match &snapshot.discord {
        Some(Delivery::Shown { card, .. }) => ("Others see", Some(&**card)),
        _ if snapshot.card.is_some() => ("Would show", snapshot.card.as_ref()),
        _ => ("Others see", None),
    };
    let Some(card) = card else {
        return vec![Row::from(vec![
            span(format!("{title}  "), ACCENT),
            span(
                if snapshot.paused {
                    "nothing: paused (m resumes)"
                } else {
                    "nothing"
                },
                PLAIN,
            ),
        ])];
    };
    let buttons = card
        .buttons
        .iter()
        .map(|button| format!("[{}] {}", button.label, button.url));
    let lines = card
        .details
        .iter()
        .chain(&card.state)
        .cloned()
        .chain(buttons);
    let pieces = lines.enumerate().flat_map(|(line, text)| {
        wrap(&text, width.saturating_sub(12), true)
            .into_iter()
            .map(move |piece| (line, piece))
    });
    let titled = |(index, (line, piece)): (usize, (usize, String))| {
        Row::from(vec![
            span(
                format!("{:12}", if index == 0 { title } else { "" }),
                ACCENT,
            ),
            span(piece, if line == 0 { STRONG } else { PLAIN }),
        ])
    };
    let mut rows: Vec<Row> = pieces.enumerate().map(titled).collect();
    if let Some((first, start)) = rows.first_mut().zip(card.started_at) {
        let seconds = now.duration_since(start).as_secs().max(0);
        let clock = match seconds / 3600 {
            0 => format!("{:02}:{:02}", seconds / 60, seconds % 60),
            hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
        };
        *first = spread(first.clone(), row(clock + " elapsed", QUIET), width);
    }
    rows
}

/// The selected session. With `tall`, each step gets a row.
pub fn details(
    state: &State,
    session: &Session,
    width: usize,
    tall: bool,
    now: Timestamp,
) -> Vec<Row> {
    let history = state.histories.get(&session.key());
    let branch = session
        .branch
        .as_ref()
        .map(|branch| format!(" ({branch})"))
        .unwrap_or_default();
    let plan = state
        .snapshot
        .account_of(session)
        .and_then(|account| account.plan.as_ref());
    let about = [
        label::model(session),
        plan.map(|plan| format!("{} ({})", plan.label, word(&plan.source))),
        session.title.clone(),
    ];
    let about = about.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let mut rows = vec![Row::from(vec![
        span(session.place() + &branch, STRONG),
        span(format!("  {about}"), PLAIN),
    ])];

    if let Some(tokens) = label::token_breakdown(session) {
        let (bars, peak) = history
            .map(|history| history.sparkline(if width < 100 { 10 } else { 30 }, now))
            .unwrap_or_default();
        let peak = if width >= 110 && peak > 0 {
            format!(" peak {}", label::tokens(peak))
        } else {
            String::new()
        };
        rows.push(spread(
            row(tokens, PLAIN),
            Row::from(vec![
                span("tokens/min ", QUIET),
                span(bars, ACCENT),
                span(peak, QUIET),
            ]),
            width,
        ));
    }
    rows.extend(label::cost_breakdown(session).map(|cost| row(cost, PLAIN)));

    let step = |step: &Step| {
        let time = step
            .at
            .to_zoned_datetime(state.zone.clone())
            .strftime("%H:%M:%S ")
            .to_string();
        let verb = match step.activity.kind {
            Kind::Reading => "read",
            Kind::Editing => "edited",
            Kind::Searching => "searched",
            _ => "ran",
        };
        [
            span(time, QUIET),
            span(
                format!(
                    "{verb} {}   ",
                    step.activity.target.as_deref().unwrap_or(if verb == "ran" {
                        "a command"
                    } else {
                        "files"
                    })
                ),
                PLAIN,
            ),
        ]
    };
    let steps = history.iter().flat_map(|history| &history.steps).map(step);
    if tall {
        rows.extend(steps.map(Row::from_iter));
    } else {
        let mut used = 0;
        let fitting = steps.take_while(|spans| {
            used += spans[0].width() + spans[1].width();
            used <= width
        });
        rows.extend(Some(fitting.flatten().collect::<Row>()).filter(|row| row.width() > 0));
    }
    rows
}

/// What is wrong or worth knowing.
pub fn notices(state: &State) -> Vec<Row> {
    let snapshot = &state.snapshot;
    let failed = snapshot
        .problems
        .iter()
        .filter(|problem| problem.is_noteworthy());
    let problems = failed.map(|problem| {
        Row::from(vec![
            span(format!("{} (? for more): ", problem.plugin), ALERT),
            span(&problem.check.message, PLAIN),
        ])
    });
    let discord = match &snapshot.discord {
        Some(Delivery::Unreachable { .. }) => Some(row(
            "Start the Discord desktop app and the card follows; `doctor` says more.",
            LOW,
        )),
        Some(Delivery::Rejected { reason }) => {
            Some(row(format!("Discord rejected the card: {reason}"), ALERT))
        }
        _ => None,
    };
    problems
        .chain(discord)
        .chain(snapshot.notes.iter().map(|note| row(note, LOW)))
        .collect()
}

/// The answer to the last key, or else as many keys as fit.
pub fn footer(state: &State, width: usize, now: Timestamp) -> Row {
    match state.message(now) {
        Some(Ok(done)) => return row(done, GOOD),
        Some(Err(why_not)) => return row(format!("Not done: {why_not}"), ALERT),
        None => {}
    }
    let snapshot = &state.snapshot;
    // With the order in which they give way.
    let mut keys = vec![
        ("↑↓", "move", 3),
        ("⏎", "focus", 5),
        (
            "a",
            "answer",
            if snapshot.approvals.is_empty() { 4 } else { 9 },
        ),
        ("s", "steer", 1),
        ("x", "interrupt", 0),
        ("h", "hide", 5),
        ("v", "privacy", 7),
        ("m", if snapshot.paused { "resume" } else { "pause" }, 6),
        (
            "n",
            if state.config.notifications.enabled {
                "notify: on"
            } else {
                "notify: off"
            },
            1,
        ),
        ("p", "plan", 2),
        ("?", "help", 10),
        ("q", "quit", 10),
    ];
    loop {
        let spans = keys
            .iter()
            .flat_map(|(key, does, _)| [span(*key, ACCENT), span(format!(" {does}  "), QUIET)]);
        let line: Row = spans.collect();
        match keys.iter().enumerate().min_by_key(|(_, (.., rank))| *rank) {
            Some((least, _)) if line.width() > width + 2 => _ = keys.remove(least),
            _ => return line,
        }
    }
}
