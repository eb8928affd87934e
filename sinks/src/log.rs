//! Log lines on standard output, where there is no dashboard.

use std::io::Write;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use plugins_api::{Delivery, Local, Mode, Sink, SinkPlugin, Snapshot};

inventory::submit! {
    SinkPlugin::local("log", "Log lines, when there is no dashboard", |_| Ok(Box::new(Log))).only_in(&[Mode::Headless, Mode::Service])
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
                writeln!(std::io::stdout(), "{:.0} {fact}", Timestamp::now()).ok();
            }
            last = facts;
        }
        Ok(())
    }
}

/// What is true now, a line each. A line is logged when it becomes true.
fn facts(snapshot: &Snapshot) -> Vec<String> {
    let roots = snapshot
        .roots
        .iter()
        .map(|root| format!("{}: watching {}", root.source, root.path));
    let needs = snapshot.sessions.iter().filter(|session| session.needs_you);
    let needs = needs.map(|session| {
        format!(
            "{}: {}: {}",
            session.provider.as_str(),
            session.place(),
            session.doing()
        )
    });
    let discord = match &snapshot.discord {
        _ if snapshot.paused => Some("paused".into()),
        None => (snapshot.scanned && snapshot.card.is_none()).then(|| "nothing to show".into()),
        Some(Delivery::Connecting | Delivery::Clearing) => None,
        Some(Delivery::Unreachable { reason }) => {
            Some(format!("not reachable, will retry: {reason}"))
        }
        Some(Delivery::Rejected { reason }) => Some(format!("card rejected: {reason}")),
        Some(Delivery::Shown { card, .. }) => Some(
            card.details
                .iter()
                .chain(&card.state)
                .cloned()
                .collect::<Vec<_>>()
                .join(" / "),
        ),
    };
    let problems = snapshot
        .problems
        .iter()
        .map(|problem| format!("{}: {}", problem.plugin, problem.check.message));
    roots
        .chain(problems)
        .chain(needs)
        .chain(discord.map(|state| format!("discord: {state}")))
        .collect()
}
