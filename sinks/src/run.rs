//! Alerts to a program of the user's, as one line of JSON on its input.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use async_trait::async_trait;
use kit::program;
use plugins_api::config::Secret;
use plugins_api::{
    Alert, AlertSink, Check, PublicSettings, Recipient, Retry, SinkPlugin, Undelivered,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

const RUN_TIME: Duration = Duration::from_secs(30);

inventory::submit! {
    SinkPlugin::alerts("run", "Alerts to a program of yours, once `command` is set", Recipient::Away(create))
        .settings::<Settings>()
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// A program and its arguments, as a list of words. No shell reads them. It gets each alert as JSON on its input.
    command: Option<Vec<Secret>>,
}

/// Any of its words may hold an address or a token.
struct Run {
    program: Secret,
    arguments: Vec<Secret>,
}

fn create(settings: &PublicSettings) -> Result<Option<Box<dyn AlertSink>>> {
    let Settings { command } = settings.section()?;
    let words = command.unwrap_or_default();
    Ok(words.split_first().map(|(program, arguments)| {
        Box::new(Run {
            program: program.clone(),
            arguments: arguments.into(),
        }) as _
    }))
}

#[async_trait(?Send)]
impl AlertSink for Run {
    /// A program that failed may have done part of its work, so it is not run again.
    async fn send(&self, alert: &Alert) -> Result<(), Undelivered> {
        self.run(alert).await.map_err(|error| Undelivered {
            reason: format!("{error:#}"),
            retry: Retry::No,
        })
    }

    async fn check(&self) -> Check {
        match self.find() {
            Ok(_) => Check::ok("on, and its program is there; `notify-test` runs it"),
            Err(error) => Check::warning(
                error.to_string(),
                r#"set plugins.run.command to a list of words: ["/path/to/program", "argument"]"#,
            ),
        }
    }
}

impl Run {
    fn find(&self) -> Result<PathBuf> {
        let word = self.program.reveal();
        let below_home = word.strip_prefix("~/").zip(std::env::home_dir());
        let path = below_home.map_or_else(|| word.into(), |(rest, home)| home.join(rest));
        which::which(path)
            .ok()
            .context("the command's first word is not a program that can be run")
    }

    async fn run(&self, alert: &Alert) -> Result<()> {
        // Its output could hold its secrets, and would scribble over the dashboard.
        let mut child = program::quiet(self.find()?)
            .args(self.arguments.iter().map(Secret::reveal))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("the command cannot be started")?;
        if let Some(mut input) = child.stdin.take() {
            // The line fits a pipe's buffer, and the program need not read it.
            let line = format!("{}\n", json!(alert));
            input.write_all(line.as_bytes()).await.ok();
        }
        let status = timeout(RUN_TIME, child.wait())
            .await
            .ok()
            .with_context(|| format!("the command was ended after {} s", RUN_TIME.as_secs()))??;
        ensure!(status.success(), "the command failed ({status})");
        Ok(())
    }
}
