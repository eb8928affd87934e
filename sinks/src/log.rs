//! Log lines on standard output, where there is no dashboard.

use std::io::{Write, stdout};

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use plugins_api::{Delivery, Local, Mode, Sink, SinkPlugin, Snapshot};

inventory::submit! {
    SinkPlugin::local("log", "Log lines, when there is no dashboard", |_| Ok(Box::new(Log)))
        .only_in(&[Mode::Headless, Mode::Service])
}

struct Log;

#[async_trait(?Send)]
impl Sink<Local> for Log {
    async fn run(&mut self, mut port: Local) -> Result<()> {
        let mut last = Vec::new();
        while let Some(snapshot) = port.feed.next().await {
            let facts = facts(&snapshot);
            for fact in facts.iter().filter(|fact| !last.contains(*fact)) {
                // Presence goes on when nobody reads the log.
                writeln!(stdout(), "{:.0} {fact}", Timestamp::now()).ok();
            }
            last = facts;
        }
        Ok(())
    }
}

/// What is true now, a line each. A line is logged when it becomes true.
fn facts(snapshot: &Snapshot) -> Vec<String> {
    let mut facts = Vec::new();
    for root in &snapshot.roots {
        facts.push(format!("{}: watching {}", root.source, root.path));
    }
    for problem in &snapshot.problems {
        facts.push(format!("{}: {}", problem.plugin, problem.check.message));
    }
    for session in snapshot.sessions.iter().filter(|session| session.needs_you) {
        facts.push(format!(
            "{}: {}: {}",
            session.provider,
            session.place(),
            session.doing()
        ));
    }
    if let Some(state) = discord_state(snapshot) {
        facts.push(format!("discord: {state}"));
    }
    facts
}

/// `None` for a passing state that is not worth a line.
fn discord_state(snapshot: &Snapshot) -> Option<String> {
    if snapshot.paused {
        return Some("paused".into());
    }
    match &snapshot.discord {
        None if snapshot.scanned && snapshot.card.is_none() => Some("nothing to show".into()),
        None | Some(Delivery::Connecting | Delivery::Clearing) => None,
        Some(Delivery::Unreachable { reason }) => {
            Some(format!("not reachable, will retry: {reason}"))
        }
        Some(Delivery::Rejected { reason }) => Some(format!("card rejected: {reason}")),
        Some(Delivery::Shown { card, .. }) => {
            let lines: Vec<_> = card.details.iter().chain(&card.state).cloned().collect();
            Some(lines.join(" / "))
        }
    }
}
