//! `discord-presence-metrics.json` and `.md`: totals of the whole sessions seen since this process started.

mod render;
mod totals;

use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use kit::files::{self, Keep};
use kit::wake::{SLOW_TICK, TICK, next_multiple};
use plugins_api::{Check, Context, Counts, Local, Sink, SinkPlugin, Snapshot};
use render::Metrics;
use totals::Seen;

inventory::submit! {
    SinkPlugin::local("metrics-json", "Totals in discord-presence-metrics.json", |context| {
        create(context, "json", render::json)
    })
}

inventory::submit! {
    SinkPlugin::local("metrics-markdown", "Totals in discord-presence-metrics.md", |context| {
        create(context, "md", render::markdown)
    })
}

type Render = fn(&Metrics) -> String;

struct MetricsFile {
    path: PathBuf,
    render: Render,
    seen: Seen,
    active_sessions: usize,
    changed: bool,
}

fn create(context: &Context, extension: &str, render: Render) -> Result<Box<dyn Sink<Local>>> {
    let path = context
        .codex_home
        .join("discord-presence-metrics")
        .with_extension(extension);
    Ok(Box::new(MetricsFile {
        path,
        render,
        seen: Seen::default(),
        active_sessions: 0,
        changed: true,
    }))
}

impl MetricsFile {
    fn observe(&mut self, snapshot: &Snapshot) {
        let active_sessions = Counts::of(&snapshot.sessions).open;
        self.changed |=
            self.seen.observe(&snapshot.sessions) || active_sessions != self.active_sessions;
        self.active_sessions = active_sessions;
    }

    /// On a full or read-only disk the old file stays, and the next tick tries again.
    fn write(&mut self, started: Timestamp) {
        let metrics = Metrics {
            totals: self.seen.totals(),
            active_sessions: self.active_sessions,
            started,
            now: Timestamp::now(),
        };
        self.changed = files::replace(
            &self.path,
            (self.render)(&metrics).as_bytes(),
            Keep::Derived,
        )
        .is_err();
    }
}

#[async_trait(?Send)]
impl Sink<Local> for MetricsFile {
    async fn run(&mut self, mut port: Local) -> Result<()> {
        let (started, mut due) = (Timestamp::now(), next_multiple(SLOW_TICK));
        loop {
            if self.changed {
                due = due.min(next_multiple(TICK));
            }
            tokio::select! {
                snapshot = port.feed.next() => match snapshot {
                    Some(snapshot) => self.observe(&snapshot),
                    None => break,
                },
                () = tokio::time::sleep_until(due) => {
                    due = next_multiple(SLOW_TICK);
                    self.write(started);
                }
            }
        }
        self.observe(&port.feed.latest());
        self.write(started);
        Ok(())
    }

    async fn check(&mut self) -> Vec<Check> {
        let folder = self
            .path
            .ancestors()
            .skip(1)
            .find(|folder| folder.exists())
            .unwrap_or(&self.path);
        vec![match tempfile::tempfile_in(folder) {
            Ok(_) => Check::ok(self.path.display().to_string()),
            Err(error) => Check::warning(
                format!("cannot write {}: {error}", self.path.display()),
                "make its folder writable",
            ),
        }]
    }
}
