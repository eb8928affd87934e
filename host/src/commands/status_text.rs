//! `status` for people.

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use kit::label;
use kit::system::local_zone;
use plugins_api::config::word;
use plugins_api::{Counts, Limits, Session, Snapshot};

use super::paint;

const DIM: Style = Style::new().dimmed();
const BOLD: Style = Style::new().bold();

pub fn report(snapshot: &Snapshot, now: Timestamp) -> String {
    let mut report = String::new();
    let mut section = |title: &str, lines: Vec<String>| {
        for (index, line) in lines.iter().enumerate() {
            report += &format!(
                "{} {line}\n",
                paint(DIM, format!("{:<8}", if index == 0 { title } else { "" }))
            );
        }
    };
    let instance = match snapshot.running {
        Some(running) => format!(
            "running (pid {}) · Discord: {}",
            running.pid,
            label::discord(snapshot, now)
        ),
        None => "not running".into(),
    };
    section("Instance", vec![instance]);
    section(
        "Roots",
        snapshot
            .roots
            .iter()
            .map(|root| format!("{} ({})", root.path, root.source))
            .collect(),
    );
    let sessions = snapshot
        .sessions
        .iter()
        .flat_map(|session| session_lines(session, now));
    section(
        "Sessions",
        [label::counts(Counts::of(&snapshot.sessions))]
            .into_iter()
            .chain(sessions)
            .collect(),
    );
    section(
        "Limits",
        snapshot
            .limits
            .as_ref()
            .map_or_else(|| vec!["unknown".into()], |limits| limit_lines(limits, now)),
    );
    section(
        "Plan",
        vec![snapshot.plan.as_ref().map_or("Unknown".into(), |plan| {
            format!("{} ({})", plan.label, word(&plan.source))
        })],
    );
    section(
        "Card",
        match &snapshot.card {
            Some(card) => {
                let buttons = card
                    .buttons
                    .iter()
                    .map(|button| format!("[{}] {}", button.label, button.url));
                card.details
                    .iter()
                    .chain(&card.state)
                    .cloned()
                    .chain(buttons)
                    .collect()
            }
            None => vec![
                if snapshot.paused {
                    "none: paused"
                } else {
                    "none"
                }
                .into(),
            ],
        },
    );
    section("Notes", snapshot.notes.clone());
    let problems = snapshot
        .problems
        .iter()
        .filter(|problem| problem.is_noteworthy());
    section(
        "Problems",
        problems
            .map(|problem| {
                paint(
                    AnsiColor::Red.on_default(),
                    format!("{}: {}", problem.plugin, problem.check.message),
                )
            })
            .collect(),
    );
    report
}

fn session_lines(session: &Session, now: Timestamp) -> Vec<String> {
    let (mark, style) = match session.activity.kind {
        _ if session.needs_you => ('!', AnsiColor::Red.on_default().bold()),
        kind if kind.is_working() => ('>', AnsiColor::Green.on_default()),
        _ => ('-', Style::new()),
    };
    let branch = session
        .branch
        .as_ref()
        .map(|branch| format!(" ({branch})"))
        .unwrap_or_default();
    let since = session
        .since
        .map(|since| format!(" for {}", label::age(since, now)))
        .unwrap_or_default();
    let head = format!(
        "{mark} {} {}{branch}: {}{since}",
        session.provider.as_str(),
        paint(BOLD, session.place()),
        paint(style, session.doing())
    );
    let figures = [
        label::model(session),
        session
            .context
            .and_then(|context| context.left_percent)
            .map(|left| format!("context {left}% left")),
        (session.subagents > 0).then(|| label::count(session.subagents.into(), "subagent")),
    ];
    let figures = figures
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" · ");
    let below = [figures]
        .into_iter()
        .chain(label::token_breakdown(session))
        .chain(label::cost_breakdown(session));
    [head]
        .into_iter()
        .chain(
            below
                .filter(|line| !line.is_empty())
                .map(|line| format!("  {line}")),
        )
        .collect()
}

fn limit_lines(limits: &Limits, now: Timestamp) -> Vec<String> {
    let zone = local_zone();
    let windows = limits.windows.iter().map(|window| {
        let resets = window
            .resets_at
            .map(|at| format!(", resets {}", label::moment(at, now, &zone)))
            .unwrap_or_default();
        format!(
            "{} {}{resets}",
            limits.window_name(window),
            paint(BOLD, format!("{}% left", window.left_percent))
        )
    });
    let source = paint(
        DIM,
        format!(
            "{} · Updated: {} ago",
            limits.source(),
            label::age(limits.observed_at, now)
        ),
    );
    windows
        .chain(limits.credits.as_ref().and_then(|credits| credits.label()))
        .chain([source])
        .collect()
}
