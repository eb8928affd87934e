//! Messages for the user: what is wrong, and what to do when there are no sessions.

use plugins_api::{AgentPlugin, Delivery, PROGRAM};

use crate::dashboard::state::State;
use crate::dashboard::theme::{ALERT, Break, LOW, PLAIN, QUIET, Row, row, span, wrap};

/// What is wrong or worth knowing.
pub fn notices(state: &State) -> Vec<Row> {
    let snapshot = &state.snapshot;
    let mut rows = Vec::new();
    for problem in snapshot
        .problems
        .iter()
        .filter(|problem| problem.is_noteworthy())
    {
        rows.push(Row::from(vec![
            span(format!("{} (? for more): ", problem.plugin), ALERT),
            span(&problem.check.message, PLAIN),
        ]));
    }
    match &snapshot.discord {
        Some(Delivery::Unreachable { .. }) => {
            rows.push(row(
                "Start the Discord desktop app and the card follows; `doctor` says more.",
                LOW,
            ));
        }
        Some(Delivery::Rejected { reason }) => {
            rows.push(row(format!("Discord rejected the card: {reason}"), ALERT));
        }
        _ => {}
    }
    rows.extend(snapshot.notes.iter().map(|note| row(note, LOW)));
    rows
}

/// What to do next, in place of an empty table. It has no rows while there are sessions.
pub fn advice(state: &State, width: usize) -> Vec<Row> {
    if !state.order.is_empty() {
        return Vec::new();
    }
    let titles: Vec<_> = AgentPlugin::all().iter().map(|agent| agent.title).collect();
    let advice = format!(
        "Start an agent ({}) and it appears here. To see a sample, run `{PROGRAM} --demo`.",
        titles.join(", ")
    );
    let mut rows = Vec::new();
    for line in wrap(&advice, width, Break::AtWords) {
        rows.push(row(line, PLAIN));
    }
    for root in &state.snapshot.roots {
        rows.push(row(format!("Watching {}", root.path), QUIET));
    }
    rows
}
