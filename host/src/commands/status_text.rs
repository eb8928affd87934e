//! `status` for people.

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use kit::label;
use kit::system::local_zone;
use plugins_api::{Account, Attention, Counts, Limits, Plan, Problem, Session, Snapshot};

use super::paint;

const DIM: Style = Style::new().dimmed();
const BOLD: Style = Style::new().bold();

pub fn report(snapshot: &Snapshot, now: Timestamp) -> String {
    let instance = match snapshot.running {
        Some(running) => format!(
            "running (pid {}) · Discord: {}",
            running.pid,
            label::discord(snapshot, now)
        ),
        None => "not running".into(),
    };
    let folders = snapshot.roots.iter().map(|root| root.path.clone());
    let mut in_order: Vec<&Session> = snapshot.sessions.iter().collect();
    in_order.sort_by_key(|session| session.inbox_order());
    let mut sessions = vec![label::counts(Counts::of(&snapshot.sessions))];
    sessions.extend(
        in_order
            .into_iter()
            .flat_map(|session| session_lines(session, now)),
    );
    let problem = |problem: &Problem| {
        paint(
            AnsiColor::Red.on_default(),
            format!("{}: {}", problem.plugin, problem.check.message),
        )
    };
    let problems = snapshot
        .problems
        .iter()
        .filter(|problem| problem.is_noteworthy())
        .map(problem);
    [
        section("Instance", vec![instance]),
        section("Watching", folders.collect()),
        section("Sessions", sessions),
        account_sections(snapshot, now),
        section("Card", card_lines(snapshot)),
        section("Notes", snapshot.notes.clone()),
        section("Problems", problems.collect()),
    ]
    .concat()
}

fn section(title: &str, lines: Vec<String>) -> String {
    let titles = [title].into_iter().chain(std::iter::repeat(""));
    titles
        .zip(lines)
        .map(|(title, line)| format!("{} {line}\n", paint(DIM, format!("{title:<8}"))))
        .collect()
}

/// An account is named only where there are several with figures.
fn account_sections(snapshot: &Snapshot, now: Timestamp) -> String {
    let figures = |limits: &Option<Limits>, plan: &Option<Plan>| {
        let limits = limits
            .as_ref()
            .map_or_else(|| vec!["unknown".into()], |limits| limit_lines(limits, now));
        let plan = plan.as_ref().map_or("Unknown".into(), |plan| {
            format!("{} ({})", plan.label, label::plan_source(plan.source))
        });
        section("Limits", limits) + &section("Plan", vec![plan])
    };
    let known: Vec<_> = snapshot
        .accounts
        .iter()
        .filter(|account| account.limits.is_some() || account.plan.is_some())
        .collect();
    let is_in_use =
        |account: &&Account| account.limits == snapshot.limits && account.plan == snapshot.plan;
    if known.len() <= 1 && known.iter().all(is_in_use) {
        return figures(&snapshot.limits, &snapshot.plan);
    }
    let named = |account: &&Account| {
        section(
            "Account",
            vec![label::account(account, known.iter().copied())],
        ) + &figures(&account.limits, &account.plan)
    };
    known.iter().map(named).collect()
}

fn card_lines(snapshot: &Snapshot) -> Vec<String> {
    let Some(card) = &snapshot.card else {
        return vec![
            if snapshot.paused {
                "none: paused"
            } else {
                "none"
            }
            .into(),
        ];
    };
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

fn session_lines(session: &Session, now: Timestamp) -> Vec<String> {
    let (mark, style) = match session.activity.kind {
        _ if session.needs_you => ('!', AnsiColor::Red.on_default().bold()),
        _ if session.attention == Some(Attention::Done) => ('✓', AnsiColor::Cyan.on_default()),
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
        session.title.as_ref().map(|title| format!("“{title}”")),
        session.tmux.as_ref().map(|window| format!("tmux {window}")),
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
